"""The best reward per unit of time inside each end component.

For any relative values h, the advantages r + E[h(next)] - h bound the gain: no policy earns more
per unit of time than their largest, and the greedy one earns at least the least of its own.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from prudent.exact.backup import greedy, shifted
from prudent.exact.goal import Goal
from prudent.exact.graph import EndComponents
from prudent.exact.iteration import Iteration
from prudent.exact.precision import eps_of, is_long, like, longer_copies
from prudent.exact.system import System
from prudent.runtime.arrays import EPS, Floats, Ints


class Gains(NamedTuple):
    lower: Floats  # (components,)
    upper: Floats
    choice: Ints  # (states,) a policy that stays inside and earns at least `lower`
    relative: Floats  # (states,) unproven


def gains(
    system: System,
    ends: EndComponents,
    time: Floats | None,
    goal: Goal,
    enough: Callable[[Floats, Floats], bool],
) -> Gains:
    """Narrow the bounds until they are `enough`, or can't be narrowed further.

    `time` is positive for each pair, or None for 1.
    """
    inside, pairs = system.restrict(ends.pairs)
    inside = inside._replace(final=np.zeros(system.states))
    members = np.flatnonzero(ends.label >= 0)
    if len(members) < system.states:
        inside = _without_other_states(inside, members)
    label = ends.label[members]
    time = np.ones(1) if time is None else time[pairs]
    found = _narrow(inside, label, time, goal, enough)
    for context, long in () if enough(*found[:2]) else longer_copies(inside):
        with context:
            found = _narrow(long, label, like(long.reward, time), goal, enough)
        if enough(*found[:2]):
            break
    choice, relative = np.full(system.states, -1), np.zeros(system.states)
    choice[members], relative[members] = pairs[found.choice], found.relative
    return found._replace(choice=choice, relative=relative)


def _without_other_states(system: System, members: Ints) -> System:
    """Rows that lead elsewhere are not in use, so it does no harm that they lose their meaning."""
    table, number = system.table, np.zeros(system.states, np.int32)
    number[members] = np.arange(len(members))
    state_ptr = np.append(table.state_ptr[members], system.pairs)
    table = table._replace(state_ptr=state_ptr, successor=number[table.successor])
    return system._replace(table=table, final=system.final[members])


def _narrow(
    system: System, label: Ints, time: Any, goal: Goal, enough: Callable[[Floats, Floats], bool]
) -> Gains:
    """Each round improves h by the values of the advantages under a slight discount. The rounds
    converge whether or not the chain is periodic, and the faster the slighter the discount."""
    order = np.argsort(label, kind="stable")
    groups = np.flatnonzero(np.diff(label[order], prepend=-1))
    long, eps = is_long(system.reward), eps_of(system.reward)
    rate = (eps.sqrt().sqrt() * eps.sqrt().sqrt().sqrt() if long else 1e-5) / time.max()
    least_time = time.min()
    relative, step, iteration, width = system.final, system.final, None, np.inf
    found = None
    for _ in range(4 if long else 30):
        system, relative = shifted(system, step, goal.threads), relative + step
        floor = system._replace(reward=(system.reward - system.doubt) / time)
        ceiling = system._replace(reward=(system.reward + system.doubt) / time)
        choice = greedy(floor)
        lower = np.minimum.reduceat(floor.reward[choice][order], groups)
        upper = np.maximum.reduceat(ceiling.reward[greedy(ceiling)][order], groups)
        previous, width = width, float((upper - lower).max())
        if found is None or width < float((found.upper - found.lower).max()):
            low, high = lower.astype(float), upper.astype(float)
            low, high = low - 4 * EPS * abs(low), high + 4 * EPS * abs(high)
            found = Gains(low, high, choice, relative.astype(float))
        if enough(found.lower, found.upper) or not width < np.inf:
            break
        if not long and width > 0.1 * previous:
            if rate * time.max() < 1e-13 and width > 0.7 * previous:
                break
            rate = max(rate / 1000, 1e-14 / time.max())
        middle = (lower + upper) / 2
        reward = system.reward - system.of_pairs(middle[label]) * time
        slight = system._replace(reward=reward, keep=1 - rate * time, leak=rate * time)
        iteration = iteration or Iteration(slight, goal)
        wanted = ((upper - lower)[label] * least_time).astype(float) * 1e-4
        step = iteration.solve(slight, wanted)
        step = step - step[order[groups]][label]
    assert found is not None
    return found
