"""Where the process is under a policy: over time, and in the long run. These carry no bound."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import count

import numpy as np

from prudent.errors import NotConverged
from prudent.exact.chain import chain_of
from prudent.exact.elimination import eliminate
from prudent.exact.goal import Goal
from prudent.exact.graph import components, end_components
from prudent.exact.iteration import Iteration
from prudent.exact.linear import MOST_WORK
from prudent.exact.problem import Problem
from prudent.exact.system import System
from prudent.runtime.arrays import Floats, group_sums, owners
from prudent.table.table import Table

_FAINT = 1e-200  # a leak too slow to matter, whatever the chain's own pace
_MOST_STEPS = 20_000


def over_time(
    problem: Problem, weights_at: Callable[[int], Floats], start: Floats
) -> Iterator[Floats]:
    """The distribution of the state at times 0, 1, ... A state is occupied while its step lasts."""
    table, duration, live = problem.mdp.table, problem.mdp.duration, problem.live
    parts = {}  # for each duration: the table of those entries alone, and its share of each pair
    for delay in problem.delays.tolist():
        share = table.probability * (True if duration is None else duration == delay)
        share /= group_sums(table.row_ptr, table.probability)[owners(table.row_ptr)]
        parts[delay] = table._replace(probability=share), group_sums(table.row_ptr, share)
    arriving: dict[int, Floats] = defaultdict(lambda: np.zeros(len(start)), {0: start.copy()})
    leaving: dict[int, Floats] = defaultdict(lambda: np.zeros(len(start)))
    ended = np.zeros(len(start))
    for time in count():
        leaving.pop(time, None)
        if time == problem.horizon:
            yield sum(leaving.values(), ended + arriving[time])
            return
        weights = weights_at(time)
        for _ in range(_MOST_STEPS):
            mass = arriving.pop(time, np.zeros(len(start)))
            if mass.sum() < 1e-300 or (mass.sum() < 1e-18 and 0 in parts):
                break
            ended = ended + mass * ~live
            flow = weights * problem.base.of_pairs(mass)
            for delay, (part, row_share) in parts.items():
                arriving[time + delay] += _pushed(part, flow)
                if delay:
                    leaving[time + delay] += group_sums(
                        table.state_ptr, flow * row_share[table.pair_row]
                    )
        else:
            raise NotConverged(f"Steps of duration 0 were still going on after {_MOST_STEPS:,}.")
        yield sum(leaving.values(), ended)


def long_run(chain: System, time: Floats | None, start: Floats) -> Floats:
    """The long-run share of time in each state. `time` is the duration of each pair."""
    shares = _long_run_visits(chain, start)
    if time is None:
        return shares
    label, weighted = components(chain.table).label, shares.copy()
    weighted[chain.live] *= time
    totals = np.bincount(label, weighted)
    return weighted * (np.bincount(label, shares) / np.where(totals > 0, totals, 1))[label]


def bias(chain: System, time: Floats | None, gain: Floats, goal: Goal) -> Floats:
    """The total by which rewards exceed the gain from each state, with a long-run mean of 0."""
    live, label = chain.live, end_components(chain, ~chain.no_pairs()).label
    shares = long_run(chain, time, np.full(chain.states, 1 / chain.states))
    time = np.ones(chain.pairs) if time is None else time
    # The sum stops at the busiest state of each closed class, whose own value is found last.
    ranked = np.lexsort((-shares, label))
    anchors = ranked[(np.diff(label[ranked], prepend=-1) > 0)]
    choice = chain.first_pairs()
    choice[anchors] = -1
    rest = chain._replace(reward=chain.reward - gain[live] * time, final=np.zeros(chain.states))
    rest = rest.follow(choice)
    iteration = Iteration(rest, goal)
    values = iteration.solve(rest, lambda v: 1e-12 * goal.sizes(v))
    means = np.bincount(label + 1, shares * values)[1:] / np.bincount(label + 1, shares)[1:]
    rest.final[anchors] = -means
    return iteration.solve(rest, lambda v: 1e-12 * goal.sizes(v), values)


def _long_run_visits(chain: System, start: Floats) -> Floats:
    """Under a faint leak, the process is almost surely in its long run when it leaks. Elimination
    finds where exactly, periodic or not. A chain too tangled for that is one that mixes fast."""
    live, table = chain.live, chain.table
    order = np.flatnonzero(live).astype(np.int32)
    leaky = chain._replace(keep=np.ones(1), leak=np.full(1, _FAINT))
    if factors := eliminate(chain_of(leaky, chain.first_pairs(), order), MOST_WORK / 4):
        visits = factors.solve(start[order], transposed=True)
        shares = start + _pushed(table, visits * (visits < _FAINT**-0.75))
        shares[order] = np.where(visits < _FAINT**-0.25, 0, visits * _FAINT)
        return shares / shares.sum()
    shares = start
    for _ in range(_MOST_STEPS):
        moved = _pushed(table, shares[live]) + shares * ~live
        if abs(moved - shares).sum() < 1e-13:
            return moved / moved.sum()
        shares = (shares + moved) / 2
    raise NotConverged("This chain is too large to eliminate, and too slow to settle by iteration.")


def _pushed(table: Table, flow: Floats) -> Floats:
    """Where a flow through the pairs arrives."""
    rows = np.bincount(table.pair_row, flow, len(table.row_ptr) - 1)
    entries = table.probability * np.repeat(rows, np.diff(table.row_ptr))
    return np.bincount(table.successor, entries, len(table.state_ptr) - 1).astype(float)
