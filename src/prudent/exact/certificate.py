"""Solve a system in which the best policy ends or is discounted, and prove the bounds.

The proof is a margin e >= 0 for which, around the values v, with every inequality strict,

    each pair takes  v + e  below itself, and the chosen pair takes  v - e  above itself

(the other way round for a minimizer). Then no policy beats v + e, and the chosen one ends and
earns at least v - e. One Bellman step with its rounding counted checks this, however e was found.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from prudent.exact.backup import greedy, shifted
from prudent.exact.ceiling import ceiling
from prudent.exact.chain import chain_of
from prudent.exact.elimination import eliminate
from prudent.exact.goal import Goal
from prudent.exact.iteration import Iteration
from prudent.exact.linear import MOST_WORK
from prudent.exact.precision import eps_of, like, longer_copies
from prudent.exact.system import NOBODY, Answer, System
from prudent.runtime.arrays import EPS, Floats, Ints

_UNDERFLOW = 1e-305  # more than all that a row can lose to underflow


def certified(
    system: System, goal: Goal, iteration: Iteration, initial: Floats | None = None
) -> Answer:
    """The first answer that meets the goal, from ever more careful methods; else the nearest."""
    if not system.pairs:
        return Answer.exactly(system.final, system.first_pairs())
    unknown = np.full(system.states, np.inf)
    nearest, least = _around(system, system.final.copy(), unknown, system.first_pairs()), np.inf
    for answer in _attempts(system, goal.among(system.live), iteration, initial):
        if answer is not None:
            shortfall = goal.shortfall(answer)
            if shortfall <= 1:
                return answer
            if shortfall < least:
                nearest, least = answer, shortfall
    return nearest


def _attempts(
    system: System, goal: Goal, iteration: Iteration, initial: Floats | None
) -> Iterator[Answer | None]:
    # Each refinement solves for the error of the last, and so adds digits to it.
    rest, total, share = system, np.zeros(system.states), goal.tolerance * 1e-4
    moved = np.zeros(system.states)

    def target(step: Floats) -> Floats:
        return share * goal.sizes(total + step)

    for refinement in range(4):
        step = iteration.solve(rest, target, initial)
        if not np.isfinite(step).all():
            break
        rest, total, initial = shifted(rest, step, goal.threads), total + step, None
        moved += abs(total)
        margin, choice = _margin(rest, goal.sizes(total), 1e-4**refinement, iteration, goal)
        yield None if margin is None else _around(system, total, margin + EPS * moved, choice)
        if not refinement and system.pairs > system.live.sum():
            yield _in_a_hurry(system, total, goal, iteration)
        if iteration.lingers:  # more digits in the values won't help then
            break
        share *= 1e-4
    if system.pairs == system.live.sum():
        yield _by_elimination(system)
    for context, long in longer_copies(system):
        with context:
            values = iteration.solve(long, goal.sizes)
            floats = values.astype(float)
            sizes = like(values, np.minimum(goal.sizes(floats), 1e300))
            spread = eps_of(values).sqrt()
            margin, choice = _margin(shifted(long, values), sizes, spread, iteration, goal)
        yield None if margin is None else _around(system, floats, margin.astype(float), choice)


def _in_a_hurry(system: System, values: Floats, goal: Goal, iteration: Iteration) -> Answer | None:
    """A small toll on each step gives a policy that does not linger. States that it brings near
    the ceiling need no proof that their other pairs are no better."""
    top, allowed = ceiling(system), goal.tolerance * goal.typical(values) / 8
    if not (system.live & (values >= top - allowed)).any():
        return None
    iteration, limit, values = iteration.afresh(system), 1e20 * abs(values).max(), system.final
    for toll in allowed * np.array([1e4, 1, 1e-4]):  # each policy is a brisk start for the next
        taxed = system._replace(reward=system.reward - toll)
        values = iteration.solve(taxed, toll / 10, values, useless=limit)
        if not abs(values).max() <= limit:
            return None
    rest = shifted(system, values, goal.threads)
    needed = ~system.of_pairs(values >= top - allowed / 2)
    needed[greedy(rest)[system.live]] = True
    rest, pairs = rest.restrict(needed)
    margin, choice = _margin(rest, goal.sizes(values), 1.0, iteration.afresh(rest), goal)
    if margin is None:
        return None
    return _around(system, values, margin + allowed + EPS * top, choice).renumbered(pairs)


def _margin(
    rest: System, sizes: Any, spread: Any, iteration: Iteration, goal: Goal
) -> tuple[Any, Ints]:
    """The margin around the values whose advantages are the rewards of `rest`, or None; and the
    policy for which it holds."""
    choice, live = greedy(rest), rest.live
    chosen, cost = choice[live], rest.reward.copy()
    if len(rest.minimizer):
        cost[rest.of_pairs(rest.minimizer)] *= -1
    cost[chosen] = abs(cost[chosen])
    cost += rest.doubt
    costs = rest._replace(reward=cost, minimizer=NOBODY, doubt=rest.doubt[:0])
    # Solving for higher costs leaves room for that solution's own residual. Spreading the
    # mean cost over all states makes it quick to find, but is dear where the process lingers.
    slack = rest.final.copy()
    slack[live] = cost[chosen]
    level = spread * max((slack / sizes).sum() / len(chosen), eps_of(sizes) / 1000)
    slack = np.maximum(slack, level * sizes)
    raised = costs._replace(reward=cost + costs.of_pairs(slack))
    margin = iteration.solve(raised, slack / 2, rough=True, useless=sizes.max())
    check = shifted(costs, margin, goal.threads)
    holds = (check.reward + check.doubt < -like(sizes, _UNDERFLOW) * eps_of(sizes)).all()
    return margin if holds and (margin >= 0).all() else None, choice


def _around(system: System, values: Floats, margin: Floats, choice: Ints) -> Answer:
    margin = np.where(system.live, margin * (1 + 4 * EPS) + 2 * EPS * abs(values) + _UNDERFLOW, 0)
    return Answer(values, values - margin, values + margin, choice)


def _by_elimination(system: System) -> Answer | None:
    """A chain, with a bound that needs no residual.

    The solution is a ratio of two polynomials with positive coefficients, each linear in every
    row (the matrix-tree theorem). So a step of elimination that changes m rows by a relative d
    changes the solution by at most 2 m d, if the right-hand side has one sign.
    """
    order, choice = np.flatnonzero(system.live).astype(np.int32), system.first_pairs()
    chain = chain_of(system, choice, order)
    factors = eliminate(chain, MOST_WORK)
    if factors is None or factors.smallest() < 1e-150:  # a product might have underflowed
        return None
    b = shifted(system, system.final)
    entries = np.diff(system.table.row_ptr)[system.table.pair_row].sum()
    relative = 2 * EPS * (factors.work + 2 * entries) + 8 * (system.noise + EPS) * len(order)
    gains, losses, doubt = (
        factors.solve(part) for part in (np.maximum(b.reward, 0), np.maximum(-b.reward, 0), b.doubt)
    )
    values, margin = system.final.copy(), np.zeros(system.states)
    values[order] = gains - losses
    underflow = factors.solve(np.full(len(order), _UNDERFLOW))
    margin[order] = relative * (gains + losses) + 2 * (doubt + underflow)
    return _around(system, values, margin, choice) if relative < 0.1 else None
