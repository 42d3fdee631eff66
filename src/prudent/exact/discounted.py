"""Discounted reward."""

import numpy as np

from prudent.exact.certificate import certified
from prudent.exact.goal import Goal
from prudent.exact.graph import Graph
from prudent.exact.iteration import Iteration, Round
from prudent.exact.system import Answer, System
from prudent.exact.zeros import certain_zeros
from prudent.runtime.arrays import EPS, Floats


def discounted(system: System, goal: Goal, initial: Floats | None = None) -> Answer:
    """No policy may avoid the discount for ever."""
    iteration = Iteration(system, goal)
    if len(system.leak) > 1 or not system.leak[0]:
        answer = certified(system, goal, iteration, initial)
    else:
        answer = _with_one_discount(system, goal, iteration, initial)
    _settle_zeros(system, answer)
    return answer


def _with_one_discount(
    system: System, goal: Goal, iteration: Iteration, initial: Floats | None
) -> Answer:
    """Span bounds cost nothing, so they are tried first. They are as wide in every state as in
    the worst, so values of very different sizes need the general certificate."""
    leak = system.leak[0]
    width = int(np.diff(system.table.row_ptr).max(initial=0))

    def target(values: Floats) -> float:
        return goal.tolerance * leak * max(goal.typical(values), abs(values).min()) / 4

    for last in iteration.rounds(system, target, initial):
        if np.ptp(last.best - last.values) <= 4 * target(last.best):
            answer = _span_bounds(system, last, width)
            if goal.shortfall(answer) <= 1:
                return answer
    return certified(system, goal, iteration, last.values)


def _span_bounds(system: System, last: Round, width: int) -> Answer:
    """If a Bellman step changes each value by between a and b, then all the later steps, optimal
    or of the greedy policy, add between a and b times discount / (1 - discount)."""
    values, best, choice = last
    change = best - values
    largest = max(abs(values).max(), abs(best).max())
    rounding = 2 * ((width + 6) * EPS + 3 * system.noise) * largest + 1e-305
    rounding += system.doubt.max(initial=0)
    later = system.keep[0] / system.leak[0]
    least = (change.min() - rounding) * later - rounding
    most = (change.max() + rounding) * later + rounding
    spare = 4 * (EPS + system.noise) * max(abs(least), abs(most))
    live = choice >= 0
    lower, upper = best + (least - spare) * live, best + (most + spare) * live
    return Answer(best + change.mean() * later * live, lower, upper, choice)


def _settle_zeros(system: System, answer: Answer) -> None:
    maybe = (answer.lower <= 0) & (answer.upper >= 0)
    if (maybe & (answer.choice >= 0)).any():
        # The other states end, with a value of the sign that they are known to have.
        among, pairs = system.restrict(system.of_pairs(maybe))
        among = among._replace(final=np.where(maybe, system.final, answer.values))
        zeros, choice = certain_zeros(Graph(among), among)
        answer.settle(zeros, 0.0, np.append(pairs, -1)[choice])
