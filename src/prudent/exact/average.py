"""Average reward: the gain of each end component, and then the best one to make for."""

import numpy as np

from prudent.exact.backup import backup, pair_means, shifted
from prudent.exact.gains import Gains, gains
from prudent.exact.goal import Goal
from prudent.exact.graph import EndComponents, Graph, end_components
from prudent.exact.iteration import Iteration
from prudent.exact.quotient import Quotient
from prudent.exact.system import NONE, Answer, System
from prudent.exact.total import total
from prudent.runtime.arrays import EPS, Floats, Ints, Mask


def average(system: System, time: Floats | None, goal: Goal) -> Answer:
    """The best long-run reward per unit of time, which is 0 once the process has ended.

    `time` is each pair's expected duration, or None for 1. No policy may stop the clock for ever.
    """
    system = system._replace(final=np.zeros(system.states))
    ends = end_components(system, ~system.no_pairs())
    if not ends.total:
        return Answer.exactly(system.final, system.first_pairs())
    time, blur = (None, 0.0) if time is None else _all_positive(system, time, goal)

    def enough(lower: Floats, upper: Floats) -> bool:
        # A gain is often far smaller than the rewards of states that are seldom seen.
        sizes = np.maximum(np.maximum(lower, -upper), 1e-4 * goal.reward_size)
        return bool((upper - lower <= goal.tolerance / 8 * sizes).all())

    gain = gains(system, ends, time, goal, enough)
    low, high = gain.lower - blur * abs(gain.lower), gain.upper + blur * abs(gain.upper)
    gain = gain._replace(lower=low, upper=high)
    moves = system._replace(reward=np.zeros(system.pairs), doubt=NONE)
    if ends.total == 1 and system.live.all():
        lower, upper = np.full(system.states, low[0]), np.full(system.states, high[0])
        choice = np.where(ends.label >= 0, gain.choice, system.first_pairs())
    else:
        lower, upper, choice = _best_destination(moves, ends, gain, goal.tightened(1 / 8))
    answer = Answer((lower + upper) / 2, lower, upper, choice)
    if system.pairs == system.live.sum():
        return answer
    return _with_a_good_way_there(system, moves, time, ends, gain, answer, goal)


def _all_positive(system: System, time: Floats, goal: Goal) -> tuple[Floats, float]:
    """Durations that give every policy the same gain but are never 0, and their relative error.

    Each step of little or no duration borrows some time from the longer step that follows it.
    """
    blur = (np.diff(system.table.row_ptr).max() + 4) * EPS + 3 * system.noise
    brief = time < 1e-4 * time.max()
    if time[brief].any() and end_components(system, brief).total:
        brief = time == 0
    if not brief.any():
        return time, blur
    instant, _ = system.restrict(brief)
    instant = System(
        instant.table, np.ones(instant.pairs), instant.keep, instant.leak, system.final
    )
    steps = Iteration(instant, goal).solve(instant, 0.01)
    loan = steps * time[~brief].min() / (2 * steps.max())
    changed = shifted(system._replace(reward=time, doubt=blur * time), -loan)
    if not (changed.reward > 2 * changed.doubt).all():
        return np.ones(system.pairs), np.inf
    return changed.reward, 2 * float((changed.doubt / changed.reward).max())


def _best_destination(
    moves: System, ends: EndComponents, gain: Gains, goal: Goal
) -> tuple[Floats, Floats, Ints]:
    def with_prizes(prizes: Floats) -> Answer:
        quotient = Quotient(moves, ends, prizes)
        return quotient.lift(total(quotient.system, goal), gain.choice)

    cautious = with_prizes(gain.lower)
    return cautious.lower, with_prizes(gain.upper).upper, cautious.choice


def _with_a_good_way_there(
    system: System,
    moves: System,
    time: Floats | None,
    ends: EndComponents,
    gain: Gains,
    answer: Answer,
    goal: Goal,
) -> Answer:
    """The gain is blind to what is earned on the way to a component, but users are not. Among the
    pairs that keep the gain, take those that earn most meanwhile, if that is proven harmless."""
    staying: Mask = np.append(gain.upper, -np.inf)[ends.label] >= answer.lower
    staying = np.isin(ends.label, ends.label[staying])
    if (staying | ~system.live).all():
        return answer
    hope = pair_means(system.table, answer.upper, range(system.pairs))
    allowed = system.of_pairs(~staying) & (
        hope + 4 * EPS * abs(hope) >= system.of_pairs(answer.lower)
    )
    excess = system.reward - system.of_pairs(answer.values) * (1 if time is None else time)
    way, pairs = system._replace(reward=excess, final=gain.relative * staying).restrict(allowed)
    values = Iteration(way, goal, endless=True).solve(way, lambda v: goal.tolerance * goal.sizes(v))
    choice = np.append(pairs, -1)[Graph(way).make_proper(backup(way, values, goal.threads)[1])]
    choice = np.where(staying, gain.choice, np.where(choice >= 0, choice, answer.choice))

    prizes = np.where(staying, gain.lower[ends.label], 0)
    chain = moves._replace(final=prizes).follow(np.where(staying, -1, choice))
    if end_components(chain, ~chain.no_pairs()).total:
        return answer
    lower = np.minimum(answer.lower, total(chain, goal.tightened(1 / 8), answer.lower).lower)
    better = answer._replace(lower=lower, choice=choice)
    return better if goal.shortfall(better) <= 1 else answer
