"""`Solution`: certified values and a policy, in the user's own names."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np

from prudent.errors import ModelError
from prudent.exact import occupancy
from prudent.exact.backup import pair_means
from prudent.exact.goal import Goal, reward_size
from prudent.exact.horizon import Horizon
from prudent.exact.mixture import Mixture, mix
from prudent.exact.presentation import Presentation
from prudent.exact.problem import EVERYONE, Problem
from prudent.exact.system import NONE, Answer, System
from prudent.probability.dist import Dist
from prudent.runtime.arrays import EPS, Floats, Ints, Mask

# Solves the same question again so as to cover a state, with all its actions.
Extend = Callable[[Any], "Solution"]


class Solution(Presentation):
    """The result of `solve` or `evaluate`, and itself a policy.

    Every true value lies within `bounds`, and so does the value of the policy given by `action`.
    Arrays follow the order of `states`, or of the pairs of `mdp`.
    """

    sweeps: int | None = None  # how many the textbook algorithm took, with `theta`

    def __init__(self, problem: Problem, found: Answer | Horizon, extend: Extend | None) -> None:
        self._problem, self._found, self._extend = problem, found, extend
        self._extensions: list[Solution] = []
        self._latest: tuple[int, Answer] | None = None
        self.mdp, self.states = problem.mdp, problem.mdp.states
        self.criterion, self.average = problem.question.criterion, problem.question.average
        self.is_probability = problem.question.reach is not None
        self.optimal = EVERYONE not in problem.policies

    # One state

    def value(self, state: Any, time: int = 0) -> float:
        """The expected reward, the probability, or under `average` the gain."""
        solution, position = self._locate(state, time)
        return float(solution._answer(time).values[position])

    def bounds(self, state: Any, time: int = 0) -> tuple[float, float]:
        """Proven lower and upper bounds on the value."""
        solution, position = self._locate(state, time)
        answer = solution._answer(time)
        return float(answer.lower[position]), float(answer.upper[position])

    def action(self, state: Any, time: int = 0) -> Any:
        """What the policy does: an action, or a `Dist` where a fixed policy randomises."""
        solution, position, pairs = self._choosing(state, time)
        pair = solution._answer(time).choice[position]
        if pair >= 0:
            return self._name(solution, pair)
        weights = solution._fixed_weights(time)
        return Dist({self._name(solution, k): weights[k] for k in pairs if weights[k]})

    def q(self, state: Any, time: int = 0) -> dict[Any, float]:
        """The value of each action, with the policy followed after it. Under `average`, where
        the gain can't tell actions apart, these are relative values."""
        solution, _, pairs = self._choosing(state, time, every_action=True)
        values = solution._pair_values(time, pairs, "values")
        return {self._name(solution, k): float(q) for k, q in zip(pairs, values, strict=True)}

    def optimal_actions(self, state: Any, time: int = 0) -> list[Any]:
        """The actions that the bounds can't tell from the best of `q`."""
        solution, position, pairs = self._choosing(state, time, every_action=True)
        ties = solution._ties(time, range(position, position + 1))
        return [self._name(solution, k) for k, tied in zip(pairs, ties, strict=True) if tied]

    def relative_value(self, state: Any) -> float:
        """Under `average`: how much more than the gain is earned from `state` in all."""
        solution, position = self._locate(state, 0)
        return float(solution.relative_values[position])

    # All states

    @property
    def values(self) -> Floats:
        return self._answer(0).values

    def at(self, time: int) -> tuple[Floats, Floats, Floats]:
        """The values, lower bounds and upper bounds at a time under a horizon."""
        return self._answer(time)[:3]

    @property
    def lower(self) -> Floats:
        return self._answer(0).lower

    @property
    def upper(self) -> Floats:
        return self._answer(0).upper

    @cached_property
    def error(self) -> float:
        """The most by which a finite value can be wrong, or the policy fall short of it."""
        if isinstance(self._found, Horizon):
            return float(self._found.error)
        finite = np.isfinite(self.lower)
        return float((self.upper[finite] - self.lower[finite]).max(initial=0))

    @property
    def start_value(self) -> float:
        """The value at the start, or its mean where the start is random."""
        start = self._start(None)
        values, chances = self.values[start > 0], start[start > 0]
        if np.isposinf(values).any() and np.isneginf(values).any():
            raise ModelError("Some starts are worth +inf and others -inf. Ask for value(state).")
        return float(values[0] if (values == values[0]).all() else values @ chances)

    @cached_property
    def relative_values(self) -> Floats:
        """Under `average`: the policy's bias, whose long-run mean is 0. It carries no bound."""
        if not self.average:
            raise ValueError("Only a solution with average=True has relative values.")
        problem, chain = self._problem, self._chain()
        goal = Goal(1e-9, problem.question.threads, lambda _: None, reward_size(chain.system))
        time = None if problem.durations is None else chain.mean(problem.durations)
        return problem.sign * occupancy.bias(chain.system, time, problem.sign * self.values, goal)

    @property
    def description(self) -> str:
        chain = self.mdp.action_names == [None]
        text = self._problem.question.describe(self.optimal, chain, self.mdp.streams)
        own_view = self.mdp.player is None or self.is_probability or len(self.mdp.streams) > 1
        return text if own_view else f"{text}, for player 0"

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader of the values should know."""
        notes = self.mdp.notes
        if np.isinf(self.values).any() and self._problem.question.until is not None:
            notes += ("A value is infinite where the policy may never reach the target.",)
        elif np.isinf(self.values).any():
            notes += ("Some totals are infinite. For the reward per step, use average=True.",)
        return notes

    def choices(self, time: int = 0) -> Ints:
        """The pair that each state takes; -1 where it has ended or randomises."""
        return self._answer(time).choice

    def pair_probabilities(self, time: int = 0) -> Floats:
        """How likely the policy is to take each pair, in that pair's state."""
        problem, choice = self._problem, self.choices(time)
        weights = np.zeros(problem.base.pairs)
        if problem.policies and time != problem.horizon:
            weights += self._fixed_weights(time) * problem.base.of_pairs(problem.fixed)
        weights[choice[choice >= 0]] = 1
        return weights

    def pair_values(self, time: int = 0) -> Floats:
        """`q` for every pair."""
        return self._pair_values(time, range(self._problem.base.pairs), "values")

    def optimal_pairs(self, time: int = 0) -> Mask:
        """`optimal_actions` for every state."""
        return self._ties(time, range(len(self.states)))

    # What happens under the policy

    def stream(self, name: Any, discount: float | None = None) -> "Solution":
        """The value of one reward stream, or of a weighted sum, under this policy."""
        from prudent.exact.solving import solve_table

        question = self._problem.question
        criterion = type(self.criterion).of(self.criterion, objective=name, discount=discount)
        if self.is_probability:
            raise ValueError("A probability has no streams. Use evaluate(model, solution, ...).")
        average = self.average and discount is None
        question = replace(question, criterion=criterion, average=average)
        wider = self._extend
        extend = None if wider is None else lambda state: wider(state).stream(name, discount)
        return solve_table(Problem(self.mdp, question, {EVERYONE: self}), None, extend)

    def occupancy(self, steps: int, start: Any = None) -> Floats:
        """The probability of each state (columns) at the times 0 to `steps` (rows)."""
        return np.array(list(self._over_time(steps, start)))

    def time_to_finish(self, steps: int, start: Any = None) -> Floats:
        """The probability that the process ends at each of the times 0 to `steps`."""
        ended = ~self._problem.live
        return np.diff([mass[ended].sum() for mass in self._over_time(steps, start)], prepend=0)

    def long_run_occupancy(self, start: Any = None) -> Floats:
        """The share of all time that is spent in each state."""
        if self.criterion.horizon is not None:
            raise ValueError("A process with a horizon has no long run. Use occupancy(steps).")
        chain, durations = self._chain(), self._problem.durations
        time = None if durations is None else chain.mean(durations)
        return occupancy.long_run(chain.system, time, self._start(start))

    def _over_time(self, steps: int, start: Any) -> Iterator[Floats]:
        horizon = self.criterion.horizon
        if not isinstance(steps, Integral) or not 0 <= steps <= (
            steps if horizon is None else horizon
        ):
            limit = "" if horizon is None else f" up to the horizon, {horizon}"
            raise ValueError(f"steps must be a whole number{limit}, not {steps!r}.")
        steady = self.pair_probabilities()
        weights_at = (lambda _: steady) if horizon is None else self.pair_probabilities
        return islice(occupancy.over_time(self._problem, weights_at, self._start(start)), steps + 1)

    def _start(self, state: Any) -> Floats:
        if state is not None:
            return (np.arange(len(self.states)) == self.mdp.position(state)).astype(float)
        if self.mdp.start is None:
            raise ModelError(
                "This table names no start. Give start= when you build or load it, or ask about "
                "one state."
            )
        return self.mdp.start

    def _chain(self) -> Mixture:
        base = self._problem.base
        plain = System(self.mdp.table, base.reward, np.ones(1), np.zeros(1), base.final, doubt=NONE)
        return mix(plain, self.pair_probabilities(), self._problem.live, plain.states)

    # Looking things up

    def _answer(self, time: int) -> Answer:
        """In the user's orientation."""
        horizon = self.criterion.horizon
        if horizon is None:
            time = 0
        elif not isinstance(time, Integral) or not 0 <= time <= horizon:
            raise ValueError(f"time must be a whole number from 0 to {horizon}, not {time!r}.")
        latest = self._latest
        if latest is None or latest[0] != time:
            found = self._found
            answer = found.at(time).answer if isinstance(found, Horizon) else found
            answer = answer if self._problem.sign > 0 else answer.negated()
            if self.is_probability:
                covered = ~np.isnan(answer.values)
                values, lower, upper = (np.where(covered, np.clip(x, 0, 1), x) for x in answer[:3])
                answer = Answer(values, lower, upper, answer.choice)
            for array in answer:
                array.flags.writeable = False
            self._latest = latest = time, answer
        return latest[1]

    def _locate(self, state: Any, time: int, every_action: bool = False) -> tuple["Solution", int]:
        """The solution that covers `state`, which may be an extension of this one."""
        for solution in (self, *reversed(self._extensions)):
            if state in solution.states:
                position = solution.states.find(state)
                covered = not np.isnan(solution._answer(time).values[position])
                if covered and not (every_action and solution._lacks_actions(state, position)):
                    return solution, position
        if self._extend is None or (self.optimal and self.mdp.frontier is None):
            return self, self.mdp.position(state)
        solution = self._extend(state)
        self._extensions = [*self._extensions[-7:], solution]
        return solution, solution.mdp.position(state)

    def _lacks_actions(self, state: Any, position: int) -> bool:
        if self._extend is None or self.optimal or not self._problem.live[position]:
            return False
        return len(self.mdp.pairs_of(position)) < len(list(self.mdp.source.actions(state)))

    def _choosing(
        self, state: Any, time: int, every_action: bool = False
    ) -> tuple["Solution", int, range]:
        solution, position = self._locate(state, time, every_action)
        if time == self.criterion.horizon:
            raise ValueError(f"Nothing is decided at the horizon. Give a time below {time}.")
        if not solution._problem.live[position]:
            raise ModelError(f"The process has ended in state {state!r}, so it has no action.")
        return solution, position, solution.mdp.pairs_of(position)

    @staticmethod
    def _name(solution: "Solution", pair: int) -> Any:
        return solution.mdp.action_names[int(solution.mdp.pair_action[pair])]

    def _fixed_weights(self, time: int) -> Floats:
        problem = self._problem
        return problem.weights(time) if problem.timed else problem.steady_weights

    def _pair_values(self, time: int, pairs: range, field: str) -> Floats:
        """Reward plus what follows, by the `field` "values", "lower" or "upper" of the answer."""
        problem, found = self._problem, self._found
        base, part = problem.base, slice(pairs.start, pairs.stop)
        reward = problem.sign * base.reward[part]
        if isinstance(found, Horizon):
            own = (
                {"lower": "upper", "upper": "lower"}.get(field, field)
                if problem.sign < 0
                else field
            )
            later = problem.sign * found.stacked(time, found.at(time), own)
        elif self.average:
            later, durations = self.relative_values, problem.durations
            gain = pair_means(base.table, self.values, pairs)
            reward = reward - gain * (1 if durations is None else durations[part])
        else:
            later = getattr(self._answer(0), field)
        keep = base.keep[part] if len(base.keep) > 1 else base.keep
        return reward + keep * pair_means(base.table, later, pairs) + 0.0

    def _ties(self, time: int, states: range) -> Mask:
        problem, table = self._problem, self.mdp.table
        ptr = table.state_ptr[states.start : states.stop + 1]
        pairs, counts = range(ptr[0], ptr[-1]), np.diff(ptr)
        if not pairs:
            return np.zeros(0, bool)

        def spread(by_state: Any) -> Any:
            return np.repeat(by_state[states.start : states.stop], counts)

        def best(values: Floats) -> Floats:
            starts = (ptr[:-1] - ptr[0])[counts > 0]
            return np.repeat(np.fmax.reduceat(values, starts), counts[counts > 0])

        low_aim = problem.base.minimizing != (problem.sign < 0)
        if self.mdp.player is not None and len(self.mdp.streams) == 1:
            low_aim = (self.mdp.player != 0) != self.criterion.minimize
        aim = np.where(spread(low_aim), -1.0, 1.0)

        def near_best(one: Floats, other: Floats, among: Any = True) -> Mask:
            least, most = np.minimum(aim * one, aim * other), np.maximum(aim * one, aim * other)
            top = best(np.where(among, least, -np.inf))
            return among & (most >= top - 16 * EPS * np.where(np.isinf(top), 0, abs(top)))

        if self.average:
            tied = near_best(*(pair_means(table, x, pairs) for x in (self.lower, self.upper)))
            q = self._pair_values(time, pairs, "values")
            blur = problem.question.tolerance * np.maximum(abs(q), abs(spread(self.values)))
            tied = near_best(q - blur, q + blur, tied)
        else:
            tied = near_best(*(self._pair_values(time, pairs, x) for x in ("lower", "upper")))
        if self.criterion.horizon is None and self.criterion.discount == 1 and not self.average:
            # Staying put for free ties with the best, but never collects it.
            rows = table.pair_row[pairs.start : pairs.stop]
            here = np.repeat(np.arange(states.start, states.stop), counts)
            single = table.row_ptr[rows + 1] - table.row_ptr[rows] == 1
            idle = single & (table.successor[table.row_ptr[rows]] == here)
            idle &= problem.base.reward[pairs.start : pairs.stop] == 0
            tied &= ~idle | ((spread(self.values) == 0) & (problem.question.until is None))
        if self.optimal:
            chosen = spread(self.choices(time)) == np.arange(pairs.start, pairs.stop)
            tied |= chosen & ~spread(problem.fixed)
        return tied & spread(problem.live)
