"""An independent enumerator: a dict search, with SciPy's probabilities."""

import itertools
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from prudent import explore
from prudent.model.backend import force


class Undecided(Exception):
    """Carries the options of the first draw that the script doesn't cover."""


class Scripted:
    def __init__(self, script):
        self.script = list(script)

    def among(self, options):
        if not self.script:
            raise Undecided(list(options()))
        return self.script.pop(0)

    def draw(self, dist):
        return self.among(dist.items)

    def flip(self, p=0.5):
        return self.among(lambda: [(True, p), (False, 1 - p)])

    def integer(self, n):
        return self.pick([1] * n)

    def pick(self, weights):
        return self.among(lambda: enumerate(np.divide(weights, sum(weights))))

    def binomial(self, n, p):
        return self.among(lambda: enumerate(stats.binom.pmf(range(n + 1), n, p)))

    def poisson(self, rate, cap):
        law = stats.poisson
        return self.among(lambda: enumerate([*law.pmf(range(cap), rate), law.sf(cap - 1, rate)]))

    def multinomial(self, n, weights):
        ways = [it for it in itertools.product(range(n + 1), repeat=len(weights)) if sum(it) == n]
        shares = np.divide(weights, sum(weights))
        return self.among(lambda: zip(ways, stats.multinomial.pmf(ways, n, shares), strict=True))


def outcomes(function, *arguments, script=()):
    try:
        return [(function(*arguments, Scripted(script)), 1.0)]
    except Undecided as draw:
        return [
            (result, float(share) * rest)
            for value, share in draw.args[0]
            if share > 0
            for result, rest in outcomes(function, *arguments, script=(*script, value))
        ]


def table_by_hand(model):
    """{state: {action: (successors' probabilities, mean reward)}}"""
    waiting, table = [state for state, _ in outcomes(model.start)], {}
    waiting += model.states() if hasattr(model, "states") else []
    while waiting:
        state = waiting.pop()
        if state not in table:
            table[state] = {}
            for action in model.actions(state):
                row, mean = Counter(), 0
                for (successor, reward, *_), share in outcomes(model.step, state, action):
                    row[successor] += share
                    mean += share * np.atleast_1d(reward)
                table[state][action] = dict(row), mean
                waiting += row
    return table


def require_table(model, backends=("compiled", "interpreted")):
    """Each backend gives the table made by hand, and all give the same arrays."""
    expected, found = table_by_hand(model), []
    for backend in backends:
        with force(backend):
            found.append(explore(model))
    mdp, table = found[0], found[0].table
    assert len(mdp.states) == len(expected)
    for position, state in enumerate(mdp.states):
        assert mdp.actions(state) == list(expected[state])
        for pair, (row, mean) in zip(mdp.pairs_of(position), expected[state].values(), strict=True):
            entries = range(*table.row_ptr[table.pair_row[pair] :][:2])
            ours = Counter()
            for entry in entries:
                ours[mdp.states[int(table.successor[entry])]] += table.probability[entry]
            assert dict(ours) == pytest.approx(row, rel=1e-9)
            assert mdp.rewards[:, pair] == pytest.approx(mean, rel=1e-9, abs=1e-12)
    for other in found[1:]:
        assert list(other.states) == list(mdp.states)
        assert all(map(np.array_equal, (*other.table, other.rewards), (*table, mdp.rewards)))
    return mdp
