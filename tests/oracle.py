"""An independent solver for tiny models: every policy, in rational arithmetic.

A model is a list over states of lists of pairs, and a pair is (reward, [(probability, next state,
duration), ...]). Each row is read as summing to 1.
"""

from fractions import Fraction
from itertools import product
from math import inf

import numpy as np

from prudent.runtime.arrays import offsets
from prudent.table.arrays import from_outcomes
from prudent.table.names import Names
from prudent.table.table import Outcomes


class NoSum(Exception):
    """The total reward of some policy does not exist."""


def random_model(rng, *, durations=(1,), rewards=None, tiny=True):
    """With ties, free loops, ended and unreachable states, and probabilities of 1e-12."""
    states = int(rng.integers(1, 6))
    rewards = rewards or [[0, 0, 1, -1, 2.5, -3], [0, 0, 1, 2], [0, -1, -0.3]][rng.integers(3)]
    weights = [1, 1, 2, 0.7] + [1e-12] * (tiny and rng.random() < 0.4)

    def pair():
        targets = rng.choice(states, min(states, rng.choice([1, 1, 2, 2, 3])), replace=False)
        chances = rng.choice(weights, len(targets))
        steps = zip(chances / chances.sum(), targets, strict=True)
        row = [(float(p), int(to), int(rng.choice(durations))) for p, to in steps]
        return float(rng.choice(rewards)), row

    return [[pair() for _ in range(rng.choice([0, 1, 2, 2, 3]))] for _ in range(states)]


def as_mdp(model, **fields):
    pairs = [pair for state in model for pair in state]
    steps = np.array([(*step, reward) for reward, row in pairs for step in row]).reshape(-1, 4)
    timed = (steps[:, 2] != 1).any()
    return from_outcomes(
        states=Names(range(len(model))),
        action_names=Names(range(3)),
        state_ptr=offsets([len(state) for state in model]),
        pair_action=np.array([k for state in model for k in range(len(state))]),
        outcomes=Outcomes(
            offsets([len(row) for _, row in pairs]),
            steps[:, 1].astype(int),
            steps[:, 0],
            steps[None, :, 3],
            steps[:, 2] if timed else None,
        ),
        **fields,
    )


def policies(model):
    return product(*(range(len(state)) if state else [None] for state in model))


def exact(pair):
    reward, row = pair
    mass = sum(Fraction(p) for p, _, _ in row)
    return Fraction(reward), [(Fraction(p) / mass, to, duration) for p, to, duration in row]


def chain_of(model, policy):
    """For each state, its exact pair or None. An entry of `policy` may be a dict of shares."""
    chain = []
    for state, choice in zip(model, policy, strict=True):
        if choice is None:
            chain.append(None)
            continue
        shares = choice if isinstance(choice, dict) else {choice: 1}
        mass = sum(map(Fraction, shares.values()))
        parts = [(Fraction(share) / mass, *exact(state[k])) for k, share in shares.items()]
        row = [(share * p, to, d) for share, _, steps in parts for p, to, d in steps]
        chain.append((sum(share * reward for share, reward, _ in parts), row))
    return chain


def linear(chain, unknown, paid, known, discount=1):
    """x(s) = paid(s) + sum of p discount^d x(next) on `unknown`, and x = `known` elsewhere."""
    column = {state: k for k, state in enumerate(unknown)}
    rows = []
    for state in unknown:
        row = [Fraction(k == column[state]) for k in range(len(unknown))] + [paid(state)]
        for p, to, duration in chain[state][1]:
            weight = p * Fraction(discount) ** duration
            if to in column:
                row[column[to]] -= weight
            else:
                row[-1] += weight * known[to]
        rows.append(row)
    for k in range(len(rows)):
        rows[k] = [x / rows[k][k] for x in rows[k]]
        for j in range(len(rows)):
            if j != k and rows[j][k]:
                rows[j] = [a - rows[j][k] * b for a, b in zip(rows[j], rows[k], strict=True)]
    return [rows[column[s]][-1] if s in column else known[s] for s in range(len(chain))]


def reachable(chain):
    seen = [{state} for state in range(len(chain))]
    for _ in chain:
        for state, pair in enumerate(chain):
            for _, to, _ in pair[1] if pair else ():
                seen[state] |= seen[to]
    return seen


def closed_classes(chain):
    seen = reachable(chain)
    recurrent = [s for s, pair in enumerate(chain) if pair and all(s in seen[t] for t in seen[s])]
    return {frozenset(seen[state]) for state in recurrent}


def class_gain(chain, members, timed=True):
    """Reward over time, between two visits to one of the states."""
    first, *others = members

    def cycle(paid):
        rest = linear(chain, others, paid, [0] * len(chain))
        return paid(first) + sum(p * rest[to] for p, to, _ in chain[first][1])

    time = cycle(lambda s: sum(p * (d if timed else 1) for p, _, d in chain[s][1]))
    return cycle(lambda s: chain[s][0]) / time


def transient(chain):
    recurrent = set().union(*closed_classes(chain))
    return [s for s, pair in enumerate(chain) if pair and s not in recurrent]


def discounted(chain, discount, final=None):
    live = [s for s, pair in enumerate(chain) if pair]
    return linear(chain, live, lambda s: chain[s][0], final or [0] * len(chain), discount)


def gain(chain):
    known = [0] * len(chain)
    for members in closed_classes(chain):
        for state in members:
            known[state] = class_gain(chain, members)
    return linear(chain, transient(chain), lambda s: 0, known)


def reach(chain, target):
    chain = [None if s in target else pair for s, pair in enumerate(chain)]
    return linear(
        chain, transient(chain), lambda s: 0, [int(s in target) for s in range(len(chain))]
    )


def total(chain, final=None):
    """None stands for a sum that does not exist."""
    seen = reachable(chain)
    known = [0 if pair or not final else final[s] for s, pair in enumerate(chain)]
    values = linear(chain, transient(chain), lambda s: chain[s][0], known)
    limits = [set() for _ in chain]
    for members in closed_classes(chain):
        if any(chain[state][0] for state in members):
            rate = class_gain(chain, members, timed=False)
            for state in range(len(chain)):
                if members <= seen[state]:
                    limits[state].add(inf if rate > 0 else -inf if rate < 0 else None)
    return [
        value if not limit else limit.pop() if len(limit) == 1 else None
        for value, limit in zip(values, limits, strict=True)
    ]


def until(chain, target):
    chain = [None if s in target else pair for s, pair in enumerate(chain)]
    return [v if p == 1 else inf for v, p in zip(total(chain), reach(chain, target), strict=True)]


def optimum(model, value_of, lowest):
    """The value of each state, where the mover minimises in those for which `lowest` is true."""
    replies = {}
    for policy in policies(model):
        values = value_of(chain_of(model, policy))
        if None in values:
            raise NoSum
        mine = tuple(choice for choice, low in zip(policy, lowest, strict=True) if not low)
        replies[mine] = list(map(min, replies.get(mine, values), values))
    return [max(column) for column in zip(*replies.values(), strict=True)]


def stages(model, horizon, discount, final, lowest, plan=None):
    """The values at each time, of the best policy or of `plan(time)`."""
    values = {horizon: list(map(Fraction, final))}
    for time in reversed(range(horizon)):

        def value_of(chain, time=time):
            def paid(state):
                reward, row = chain[state]
                later = [(p, values[min(time + d, horizon)][to], d) for p, to, d in row if d]
                return reward + sum(p * Fraction(discount) ** d * v for p, v, d in later)

            live = [s for s, pair in enumerate(chain) if pair]
            return linear(chain, live, paid, values[horizon], discount=0)

        if plan:
            values[time] = value_of(chain_of(model, plan(time)))
        else:
            values[time] = optimum(model, value_of, lowest)
    return values
