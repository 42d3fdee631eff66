"""An `MDP` as a `Model`, so that search and simulation run on tables too."""

from typing import Any, NamedTuple

import numpy as np

from prudent.errors import ModelError
from prudent.model.chance import Chance
from prudent.model.model import Model
from prudent.runtime.arrays import owners
from prudent.table.names import Names


class Labels(NamedTuple):
    """How the engine turns a simulator's numbers into the user's names."""

    states: Names
    actions: Names
    streams: tuple[str, ...]
    expected: bool  # whether a step pays its pair's mean reward, which hides the spread


def simulator(mdp: Any) -> Model:
    """The model that `mdp` came from, or else one that samples its rows."""
    if mdp.source is not None:
        return mdp.source
    if "_sampled" not in vars(mdp):
        vars(mdp)["_sampled"] = (Sampled if mdp.player is None else SampledGame)(mdp)
    return vars(mdp)["_sampled"]


class Sampled(Model):
    """A state is its position, and an action its position among the table's action names.

    Rewards are tuples, so that one compilation serves every table with as many streams.
    """

    def __init__(self, mdp: Any) -> None:
        table, kept = mdp.table, mdp.outcomes
        self._names = Labels(mdp.states, mdp.action_names, mdp.streams, kept is None)
        self.state_ptr, self.pair_action = _ints(table.state_ptr), _ints(mdp.pair_action)
        self.pair_row = _ints(np.arange(len(mdp.pair_action)) if kept else table.pair_row)
        self.row_ptr = _ints(kept.pair_ptr if kept else table.row_ptr)
        self.successor = _ints((kept or table).successor)
        self.cumulative = _running(self.row_ptr, (kept or table).probability)
        self.by_outcome, self.rewards = kept is not None, _reals((kept or mdp).rewards.T)
        duration = (kept or mdp).duration
        self.duration = _reals(() if duration is None else duration)
        finals = mdp.final_rewards
        self.finals = _reals(np.zeros((0, len(mdp.streams))) if finals is None else finals.T)
        self.starts = _ints(() if mdp.start is None else np.flatnonzero(mdp.start))
        shares = _reals(() if mdp.start is None else mdp.start[self.starts])
        self.start_cumulative = _running(np.array([0, len(shares)]), shares)
        self.players = _ints(() if mdp.player is None else mdp.player)

    def start(self, chance: Chance) -> int:
        if not len(self.starts):
            raise ModelError("The table names no first state. Pass start= with one.")
        return int(self.starts[_draw(self.start_cumulative, 0, len(self.starts), chance)])

    def actions(self, state: int) -> list[int]:
        pairs = range(self.state_ptr[state], self.state_ptr[state + 1])
        return [int(self.pair_action[pair]) for pair in pairs]

    def step(self, state: int, action: int, chance: Chance) -> tuple[int, Any, float]:
        pair = self.state_ptr[state]
        while self.pair_action[pair] != action:
            pair += 1
        row = self.pair_row[pair]
        entry = _draw(self.cumulative, self.row_ptr[row], self.row_ptr[row + 1], chance)
        reward = _row(self.rewards, entry if self.by_outcome else pair)
        duration = float(self.duration[entry]) if len(self.duration) else 1.0
        return int(self.successor[entry]), reward, duration

    def final_reward(self, state: int) -> Any:
        return _row(self.finals, state) if len(self.finals) else (0.0,) * self.finals.shape[1]


class SampledGame(Sampled):
    def player(self, state: int) -> int:
        return int(self.players[state])


def _draw(cumulative: Any, low: int, high: int, chance: Any) -> int:
    """A position from `low` up to `high`, by bisection. A sure one uses no randomness."""
    level = chance.uniform() if high - low > 1 else 0.0
    high -= 1
    while low < high:
        middle = (low + high) // 2
        if cumulative[middle] <= level:
            low = middle + 1
        else:
            high = middle
    return low


def _row(values: Any, row: int) -> tuple[float, ...]:
    return tuple([float(values[row, stream]) for stream in range(values.shape[1])])


def _running(ptr: Any, probability: Any) -> Any:
    """Each row's running sums, scaled to end at 1. Doubling keeps rows apart, and so precise."""
    sums, row = np.array(probability, np.float64), owners(ptr)
    reach, longest = 1, np.diff(ptr).max(initial=0)
    while reach < longest:
        sums[reach:] += np.where(row[reach:] == row[:-reach], sums[:-reach], 0)
        reach *= 2
    return sums / sums[ptr[row + 1] - 1]


def _ints(values: Any) -> Any:
    return np.ascontiguousarray(values, np.int64)


def _reals(values: Any) -> Any:
    return np.ascontiguousarray(values, np.float64)
