"""A finite horizon: backward induction on lower and upper bounds, each rounded outwards."""

import math
import threading
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from prudent.exact.backup import backup
from prudent.exact.goal import Goal
from prudent.exact.graph import Graph
from prudent.exact.mixture import Mixture
from prudent.exact.system import Answer, System
from prudent.exact.total import total
from prudent.runtime.arrays import EPS, Floats, Ints, Mask

_KEPT_WHOLE = 2_000_000  # horizon * states, up to which every stage is kept
_MOST_REPEATS = 40


class Stage(NamedTuple):
    answer: Answer
    later: dict[int, Answer]  # by time, as far as one step can reach


class Horizon:
    """The system at each time reads successor `state + k * states` as `state`, `delays[k]` later.

    Only the first stage is kept until another is asked for. From then on, one in every
    sqrt(horizon) is, and those between are computed again when needed.
    """

    def __init__(
        self,
        mixture_at: Callable[[int], Mixture],
        delays: Ints,
        discount: float,
        horizon: int,
        last: Floats,
        unknown: Mask | None,
        goal: Goal,
    ) -> None:
        self._mixture_at, self._delays, self._discount = mixture_at, delays.tolist(), discount
        self._horizon, self._unknown, self._goal = horizon, unknown, goal
        self._end = Stage(Answer(last, last, last, np.full(len(last), -1)), {})
        whole = horizon * len(last) <= _KEPT_WHOLE
        self._stride = math.isqrt(horizon) + 1
        self._checkpoints = {horizon: self._end}
        self._block = {horizon: self._end}
        self._lock = threading.Lock()
        self.error, self._first = 0.0, self._end
        for time, self._first in self._descend(horizon, 0):  # noqa: B020
            width = self._first.answer.upper - self._first.answer.lower
            self.error = max(self.error, width.max(initial=0, where=np.isfinite(width)))
            goal.report(f"{time:,} steps to go")
            if whole:
                self._block[time] = self._first

    def at(self, time: int) -> Stage:
        with self._lock:
            if time and time not in self._block:
                first = time - time % self._stride
                known = min(t for t in self._checkpoints if t >= time)
                self._block = {known: self._checkpoints[known]}
                for earlier, stage in self._descend(known, first):
                    if earlier % self._stride == 0:
                        self._checkpoints[earlier] = stage
                    if earlier < first + self._stride:
                        self._block[earlier] = stage
            return self._block[time] if time else self._first

    def stacked(self, time: int, stage: Stage, field: str) -> Floats:
        """The discounted values, or bounds, of all that a step at `time` can lead to."""
        parts = []
        for delay in self._delays:
            answer = stage.later[min(time + delay, self._horizon)] if delay else stage.answer
            factor, values = self._discount**delay, getattr(answer, field)
            parts.append(values * factor if factor else np.zeros_like(values))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _descend(self, known: int, first: int) -> Iterator[tuple[int, Stage]]:
        stage = self._checkpoints[known]
        for time in range(known - 1, first - 1, -1):
            reach = max(self._delays[-1], 1)
            later = {t: answer for t, answer in stage.later.items() if t <= time + reach}
            later[time + 1] = stage.answer
            stage = Stage(self._solve(time, Stage(self._end.answer, later)), later)
            yield time, stage

    def _solve(self, time: int, stage: Stage) -> Answer:
        mixture = self._mixture_at(time)
        system = mixture.system
        lower, cautious = self._bound(system, self.stacked(time, stage, "lower"), -1.0)
        upper, hopeful = self._bound(system, self.stacked(time, stage, "upper"), 1.0)
        choice = (
            np.where(system.minimizer, hopeful, cautious) if len(system.minimizer) else cautious
        )
        values = np.where(upper - lower < np.inf, (lower + upper) / 2, np.nan)
        return mixture.lift(Answer(values, lower, upper, choice))

    def _bound(self, system: System, stacked: Floats, side: float) -> tuple[Floats, Ints]:
        """One side's bound. Steps of duration 0 need the step repeated until nothing changes."""
        if len(system.doubt):
            system = system._replace(reward=system.reward + side * system.doubt)
        relative = (np.diff(system.table.row_ptr).max(initial=0) + 8) * EPS + 3 * system.noise
        states, instant = system.states, self._delays[0] == 0
        for _ in range(_MOST_REPEATS):
            best, choice = backup(system, _widened(stacked, side, relative), self._goal.threads)
            best = np.where(choice >= 0, _widened(best, side, 2 * EPS), system.final)
            if self._unknown is not None:
                best[self._unknown] = side * np.inf
            if not instant or (best == stacked[:states]).all():
                return best, choice
            stacked[:states] = best
        return self._solve_instant_loops(system, _widened(stacked, side, 2 * EPS), side)

    def _solve_instant_loops(
        self, system: System, stacked: Floats, side: float
    ) -> tuple[Floats, Ints]:
        states, extra = system.states, len(stacked) - system.states
        state_ptr = np.pad(system.table.state_ptr, (0, extra), "edge")
        whole = system._replace(
            table=system.table._replace(state_ptr=state_ptr),
            minimizer=np.pad(system.minimizing, (0, extra))
            if len(system.minimizer)
            else system.minimizer,
            final=stacked,
        )
        stacked[:states][system.live] = 0
        unknown = Graph(whole).attractor(np.isinf(stacked)).states
        whole = whole._replace(final=np.where(unknown, 0, stacked))
        goal = Goal(self._goal.tolerance / (4 * self._horizon), 1, self._goal.report)
        answer = total(whole, goal)
        bound = np.where(unknown, side * np.inf, answer.upper if side > 0 else answer.lower)
        return bound[:states], answer.choice[:states]


def _widened(values: Floats, side: float, relative: float) -> Floats:
    """Moved towards `side` by more than rounding and underflow can move them back; 0 stays."""
    return values + side * (relative * abs(values) + 1e-290 * (side * values > 0))
