"""`solve` and `evaluate`."""

from collections.abc import Mapping
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np

from prudent.display.progress import progress
from prudent.errors import ModelError
from prudent.exact.criteria import answer_to
from prudent.exact.policies import depends_on_time, is_array
from prudent.exact.problem import EVERYONE, Problem
from prudent.exact.question import Question
from prudent.exact.solution import Extend, Solution
from prudent.exact.system import Answer
from prudent.exact.textbook import by_sweeps
from prudent.model.criterion import Objective
from prudent.model.policy import as_policy
from prudent.runtime.arrays import Floats
from prudent.table.mdp import MDP

_CHEAP_TO_CLOSE = 50_000  # states


def solve(
    model: Any,
    *,
    discount: float | None = None,
    horizon: int | None = None,
    average: bool = False,
    reach: Any = None,
    avoid: Any = None,
    until: Any = None,
    minimize: bool | None = None,
    objective: Objective | None = None,
    against: Mapping[int, Any] | None = None,
    tolerance: float = 1e-6,
    initial: Any = None,
    threads: int | None = None,
) -> Solution:
    """The best policy for a `Model` or an `MDP`, and its values within proven bounds.

    The criterion is the total reward, under any `discount` and `horizon` (the model's own by
    default); or the `average` reward per unit of time; or the probability to `reach` some states
    before those to `avoid`. `until` ends the process in some states. States are given by a label,
    a function of the state, a set of states or one state.

    `objective` names the reward stream, or gives a weight for each. `against` fixes the policies
    of some players of a game, as in `{1: "uniform"}`. `initial` is a guess at the values: an
    earlier solution, a mapping or an array.

    Raises `ModelError` if the model is faulty or the question has no answer, and `NotConverged`
    if the relative `tolerance` can't be proven.
    """
    question = Question.of(
        model,
        discount=discount,
        horizon=horizon,
        average=average,
        reach=reach,
        avoid=avoid,
        until=until,
        minimize=minimize,
        objective=objective,
        tolerance=tolerance,
        threads=threads,
    )
    if against is not None and (not isinstance(against, Mapping) or EVERYONE in against):
        raise TypeError("against= maps players to policies, as in against={1: 'uniform'}.")
    return _solve(model, question, dict((against or {}).items()), initial)


def evaluate(
    model: Any,
    policy: Any = "uniform",
    *,
    discount: float | None = None,
    horizon: int | None = None,
    average: bool = False,
    reach: Any = None,
    avoid: Any = None,
    until: Any = None,
    minimize: bool | None = None,
    objective: Objective | None = None,
    tolerance: float = 1e-6,
    initial: Any = None,
    theta: float | None = None,
    threads: int | None = None,
) -> Solution:
    """The values of `policy`, within proven bounds. The keywords are those of `solve`.

    A policy is a function or a mapping from a state (and the time, under a horizon) to an action
    or a `Dist` of actions; or a solution or a `Searcher`; or "uniform". An `MDP` also takes an
    array, with an action for each state or a probability for each pair. A chain needs none.

    With `theta`, the values are those of the textbook algorithm: from `initial`, sweep the states
    in order and in place, until a sweep changes no value by `theta`. `error` is still proven.
    """
    question = Question.of(
        model,
        discount=discount,
        horizon=horizon,
        average=average,
        reach=reach,
        avoid=avoid,
        until=until,
        minimize=minimize,
        objective=objective,
        tolerance=tolerance,
        threads=threads,
    )
    if is_array(policy) and not isinstance(model, MDP):
        raise TypeError("An array is a policy only for an MDP: pass prudent.explore(model).")
    if theta is not None:
        if not isinstance(theta, Real) or not float(theta) > 0:
            raise ValueError(f"theta must be a positive number, not {theta!r}.")
        if average or question.criterion.horizon is not None:
            raise ValueError("theta= does not go with a horizon or average=True. Leave it out.")
    return _solve(model, question, {EVERYONE: policy}, initial, theta)


def solve_table(
    problem: Problem, initial: Any, extend: Extend | None, theta: float | None = None
) -> Solution:
    guess = None if initial is None else problem.sign * _by_state(problem.mdp, initial)
    with progress("Solving") as update, np.errstate(all="ignore"):
        found = answer_to(problem, guess, lambda note: update(note=note))
        if theta is None or not isinstance(found, Answer):
            return Solution(problem, found, extend)
        answer, sweeps = by_sweeps(problem, found, guess, float(theta))
    solution = Solution(problem, answer, extend)
    solution.sweeps = sweeps
    return solution


def _solve(
    model: Any,
    question: Question,
    policies: dict[int | None, Any],
    initial: Any,
    theta: float | None = None,
    roots: tuple[Any, ...] = (),
) -> Solution:
    def extend(state: Any) -> Solution:
        guess = initial if isinstance(initial, Mapping) else None
        return _solve(model, question, policies, guess, theta, (state,))

    mdp = model if isinstance(model, MDP) else _explore(model, question, policies, roots)
    with np.errstate(all="ignore"):
        problem = Problem(mdp, question, policies)
    return solve_table(problem, initial, None if mdp is model else extend, theta)


def _explore(
    model: Any, question: Question, policies: dict[int | None, Any], roots: tuple[Any, ...]
) -> MDP:
    """As little as the question needs."""
    from prudent.table.exploration import explore

    horizon, policy = question.criterion.horizon, policies.get(EVERYONE)
    options: dict[str, Any] = {
        "roots": roots,
        "stop": question.stop(model),
        "threads": question.threads,
    }
    if EVERYONE in policies and not depends_on_time(policy, model, horizon):
        rule, anything = as_policy(policy, model, horizon), as_policy("uniform", model)
        if roots:
            options["policy"] = lambda state: (anything if state in roots else rule)(state)
        elif not rule.uniform:
            options["policy"] = rule
    mdp = explore(model, horizon=horizon, **options)
    if mdp.frontier is not None:
        # If the states soon run out, it is worth having the value of each at every time.
        with suppress(ModelError):
            return explore(model, max_states=2 * len(mdp.states) + _CHEAP_TO_CLOSE, **options)
    return mdp


def _by_state(mdp: MDP, initial: Any) -> Floats:
    """A guess at the values, as an array. States that it leaves out count as 0."""
    if isinstance(initial, Solution):
        values = np.nan_to_num(initial.values, posinf=0, neginf=0)
        if initial.states is mdp.states or initial.states == mdp.states:
            return values
        initial = dict(zip(initial.states, values.tolist(), strict=True))
    if isinstance(initial, Mapping):
        initial = [initial.get(state, 0) for state in mdp.states]
    values = np.array(initial, dtype=float)
    if values.shape != (len(mdp.states),) or not np.isfinite(values).all():
        raise ValueError(
            f"initial needs a finite number for each of the {len(mdp.states):,} states: "
            "an array in their order, a mapping, or an earlier solution."
        )
    return values
