"""Total reward, and the probability of reaching a target, which is a total too.

The graph settles what is infinite or exactly zero, and free loops are collapsed. In what remains,
going on for ever is an infinite loss, which is what the certificate needs.
"""

from dataclasses import replace

import numpy as np

from prudent.exact.certificate import certified
from prudent.exact.gains import gains
from prudent.exact.goal import Goal
from prudent.exact.graph import EndComponents, Graph, end_components
from prudent.exact.iteration import Iteration
from prudent.exact.quotient import Quotient
from prudent.exact.system import Answer, System, Undefined
from prudent.exact.zeros import certain_zeros
from prudent.runtime.arrays import Floats, Ints, Mask


def total(
    system: System, goal: Goal, initial: Floats | None = None, must_end: bool = False
) -> Answer:
    """The best expected sum of rewards; with `must_end`, among the policies that surely end,
    of which there must be one. A game must have no end component."""
    graph = Graph(system)
    ending = graph.attractor(~system.live, needs_all=True, seed_pairs=system.leaking)
    if ending.states.all():
        return _finite(graph, goal, initial, endless=False)
    ends = end_components(system, ~ending.pairs)
    free = ends.pairs & (system.reward == 0)
    only_free = (free == ends.pairs).all()
    loops = ends if only_free else end_components(system, free)
    if not loops.total:
        return _with_costly_loops(system, ends, goal, initial, must_end)
    quotient = Quotient(system, loops, None if must_end else np.zeros(loops.total))
    merged = quotient.system
    if goal.starts is not None:
        starts = np.zeros_like(goal.starts)
        starts[quotient.head[goal.starts]] = True
        goal = replace(goal, starts=starts)
    if only_free:
        return quotient.lift(_finite(Graph(merged), goal, initial, endless=False))
    ends = end_components(merged, ~merged.leaking)
    return quotient.lift(_with_costly_loops(merged, ends, goal, initial, must_end))


def total_until(
    system: System, target: Mask, miss: float, goal: Goal, initial: Floats | None = None
) -> Answer:
    """The sum until the target, where a policy that may miss it is worth `miss`, an infinity."""
    spoiler = system.minimizing if miss < 0 else ~system.minimizing
    sure, allowed, spoiling = Graph(system).almost_sure(target, spoiler)
    rest, pairs = system.restrict(allowed)
    answer = total(rest, goal, initial, must_end=True).renumbered(pairs)
    answer.settle(~sure, miss, spoiling)
    return answer


def _with_costly_loops(
    system: System, ends: EndComponents, goal: Goal, initial: Floats | None, must_end: bool
) -> Answer:
    """Every loop that is left pays or costs something, and its gain says which infinity."""
    graph, nobody = Graph(system), np.zeros(system.states, bool)
    earning, earn, balanced = _earning_loops(system, ends, goal)
    if must_end and earning.any():
        raise Undefined(
            "No policy is best: the cycle through {states} gains as much as one likes before the "
            "process ends. Add a discount or a horizon, or make the cycle cost something.",
            earning,
        )
    safe, allowed, _ = graph.almost_sure(~system.live | earning, nobody, system.leaking)
    rich = graph.attractor(earning, allowed=allowed)
    if (balanced & ~rich.states).any():
        raise Undefined(
            "The total reward does not exist: gains and losses balance on the cycle through "
            "{states}, so their sum never settles. Add a discount or a horizon, or use "
            "average=True.",
            ends.label == ends.label[np.argmax(balanced & ~rich.states)],
        )
    torn = graph.attractor(earning).states & ~rich.states
    if torn.any():
        raise Undefined(
            "The total reward does not exist: from {states}, chance decides between an infinite "
            "gain and an infinite loss. Add a discount or a horizon, or use average=True.",
            torn,
        )
    rest, pairs = system.restrict(allowed & ~system.of_pairs(rich.states))
    answer = _finite(Graph(rest), goal, initial, endless=True).renumbered(pairs)
    answer.settle(~safe, -np.inf, system.first_pairs())
    answer.settle(rich.states, np.inf, np.where(earning, earn, rich.witness))
    return answer


def _earning_loops(system: System, ends: EndComponents, goal: Goal) -> tuple[Mask, Ints, Mask]:
    """The states where a policy earns for ever, that policy, and the states of components whose
    best gain can't be told from zero."""
    paying, nowhere = ends.pairs & (system.reward > 0), np.zeros(system.states, bool)
    if not paying.any():
        return nowhere, system.first_pairs(), nowhere
    lossless = end_components(system, ends.pairs & (system.reward >= 0)).pairs
    plain = Graph(system).attractor(nowhere, seed_pairs=paying, allowed=lossless)
    unclear = np.setdiff1d(ends.label[system.owner[paying]], ends.label[plain.states])
    if not len(unclear):
        return plain.states, plain.witness, nowhere
    mixed = end_components(system, ends.pairs & system.of_pairs(np.isin(ends.label, unclear)))
    gain = gains(system, mixed, None, goal, lambda low, high: bool(((low > 0) | (high < 0)).all()))
    positive, negative = (
        np.append(x, False)[mixed.label] for x in (gain.lower > 0, gain.upper < 0)
    )
    balanced = (mixed.label >= 0) & ~positive & ~negative
    return plain.states | positive, np.where(positive, gain.choice, plain.witness), balanced


def _finite(graph: Graph, goal: Goal, initial: Floats | None, endless: bool) -> Answer:
    system = graph.system
    certain = [(0.0, *certain_zeros(graph, system))]
    if goal.starts is not None and system.final.any():
        # A probability is exactly 1 where that of failing is exactly 0.
        one = system.final[np.argmax(system.final != 0)]
        failing = system._replace(
            reward=system.reward - one * system.leak, final=system.final - one * ~system.live
        )
        certain.append((one, *certain_zeros(graph, failing)))
    known = np.logical_or.reduce([states for _, states, _ in certain])
    rest, pairs = system.restrict(~system.of_pairs(known))
    rest = rest._replace(final=system.final + certain[-1][0] * certain[-1][1])
    answer = certified(rest, goal, Iteration(rest, goal, endless), initial).renumbered(pairs)
    for value, states, choice in certain:
        answer.settle(states, value, choice)
    return answer
