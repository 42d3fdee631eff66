"""Send a problem to its criterion, and accept the answer only if it meets the goal."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from prudent.errors import ModelError, NotConverged
from prudent.exact.average import average
from prudent.exact.discounted import discounted
from prudent.exact.games import by_best_replies
from prudent.exact.goal import Goal, reward_size
from prudent.exact.graph import end_components
from prudent.exact.horizon import Horizon
from prudent.exact.problem import Problem
from prudent.exact.system import Answer, System, Undefined
from prudent.exact.total import total, total_until
from prudent.runtime.arrays import Floats, Ints

MOST_HORIZON_WORK = 1e13  # transitions read
_CALLS = 50_000  # the transitions that could be read in the time that a step's calls take


def answer_to(
    problem: Problem, initial: Floats | None, report: Callable[[str], None]
) -> Answer | Horizon:
    """In the problem's own orientation, and the numbers of the table's pairs."""
    question, mdp = problem.question, problem.mdp
    goal = Goal(question.tolerance, question.threads, report, reward_size(problem.base))
    if question.reach is not None:
        goal = replace(goal, starts=problem.live if mdp.start is None else mdp.start > 0)
    try:
        if problem.horizon is not None or problem.discount < 1 or question.average:
            problem.check_that_time_passes()
        if problem.horizon is None:
            answer = problem.mixture().lift(_without_horizon(problem, goal, initial))
            _accept(problem, answer, goal)
            return answer
        if problem.horizon * (len(mdp.table.successor) + _CALLS) > MOST_HORIZON_WORK:
            raise ModelError(
                f"A horizon of {problem.horizon:,} steps would take many hours on this table. "
                "For the long run, use a discount or average=True."
            )
        times = problem.delays, problem.discount, problem.horizon
        stages = Horizon(problem.mixture, *times, problem.last, mdp.frontier, goal)
        _accept(problem, stages.at(0).answer, goal)
        return stages
    except Undefined as refusal:
        names = [repr(mdp.states[int(k)]) for k in np.flatnonzero(refusal.states)[:7]]
        shown = ", ".join(names[:6] + ["..."] * (len(names) > 6))
        label = "state " if len(names) == 1 else "states "
        raise ModelError(str(refusal).replace("{states}", label + shown)) from None


def _without_horizon(problem: Problem, goal: Goal, initial: Floats | None) -> Answer:
    question, mixture = problem.question, problem.mixture()
    system = mixture.system
    if problem.discount < 1:
        return discounted(system, goal, initial)
    time = None
    if question.average and problem.durations is not None:
        time = mixture.mean(problem.durations)
        goal = replace(goal, reward_size=goal.reward_size / time.max(initial=1))

    def solve(goal: Goal, part: System, pairs: Ints | slice, sign: float) -> Answer:
        if question.average:
            return average(part, None if time is None else time[pairs], goal)
        if question.until is not None:
            return total_until(part, problem.target, sign * problem.sign * np.inf, goal, initial)
        return total(part, goal, initial)

    if len(system.minimizer) and end_components(system, ~system.no_pairs()).total:
        return by_best_replies(system, time, goal, partial(solve, goal.tightened(0.25)))
    return solve(goal, system, slice(None), 1.0)


def _accept(problem: Problem, answer: Answer, goal: Goal) -> None:
    if problem.mdp.frontier is not None:  # values that depend on unexplored states aren't offered
        covered = np.isfinite(answer.upper - answer.lower)
        answer = Answer(*(np.where(covered, array, 0) for array in answer))
    shortfall = goal.shortfall(answer)
    if shortfall > 1:
        shown = answer if problem.sign > 0 else answer.negated()
        reached = "No bound was proven"
        if shortfall < np.inf:
            reached = f"The bounds proven are good to {shortfall * goal.tolerance:.1e}"
        raise NotConverged(
            f"The answer can't be certified to a tolerance of {goal.tolerance:g}. {reached}. "
            "Ask for a larger tolerance, or make the process end or forget sooner, for example "
            "with a smaller discount or a horizon.",
            problem.mdp.states,
            shown.lower,
            shown.upper,
        )
