"""Many episodes side by side, with their states kept packed."""

import math
from typing import Any, NamedTuple

import numpy as np

from prudent.errors import ModelError
from prudent.learning.task import Task, side_weights
from prudent.model import slots
from prudent.model.calls import call, real, set_real, uniform
from prudent.model.engine import Engine
from prudent.runtime.arrays import Floats, Ints, Mask
from prudent.tree.compiling import entry, inlined
from prudent.tree.expansion import load, paid
from prudent.tree.forest import Packed


class Boards(NamedTuple):
    states: Ints  # (games, words)
    times: Floats
    players: Ints


class Moved(NamedTuple):
    rewards: Floats  # (games, sides), with the final reward where the episode has ended
    discounts: Floats  # the weight of what follows
    ended: Mask


class Games:
    def __init__(self, model: Any, task: Task, count: int, seed: Any) -> None:
        self.engine, self._shape = Engine(model), task.shape
        self._port = port = self.engine.port(seed)
        port.floats[slots.DISCOUNT] = task.criterion.discount
        port.floats[slots.HORIZON] = task.criterion.horizon or math.inf
        port.prepare(slots.START, slots.DESCRIBE, slots.ADVANCE, slots.OBSERVE, steps=math.inf)
        self._weights = side_weights(self.engine, task.criterion)
        states = np.zeros((count, self.engine.width), np.int64)
        self.boards = Boards(states, np.zeros(count), np.zeros(count, np.int64))

    def place(self, game: int, state: Any, time: float) -> None:
        self.boards.states[game], self.boards.times[game] = self.engine.pack(state), time
        self.boards.players[game] = self._port.player(state)

    def begin(self, games: Ints, opening: float) -> None:
        """Start `games` afresh, each with random moves whose mean number is `opening`."""
        begun = _begin(self._port.words, self.boards, games, opening / (1 + opening))
        self._port.check()
        if not begun:
            raise ModelError("There is nothing to learn: the process ends in its first state.")

    def roots(self, games: Any = slice(None)) -> tuple[Packed, Floats]:
        """The arguments for a search of `games`."""
        return Packed(self.engine, self.boards.states[games].copy()), self.boards.times[games]

    def move(self, games: Ints, actions: Ints) -> Moved:
        count = len(games)
        rewards = np.empty((count, len(self._weights)))
        moved = Moved(rewards, np.empty(count), np.empty(count, bool))
        _move(self._port.words, self._weights, self.boards, games, actions, moved)
        self._port.check()
        return moved

    def observe(self, states: Ints) -> Any:
        rows = np.empty((len(states), math.prod(self._shape)), np.float32)
        done = _observe(self._port.words, states, rows)
        self._port.check()
        if done < len(states):
            raise ModelError(
                f"observe must always give {rows.shape[1]} finite numbers, and does not in state "
                f"{self.engine.unpack(states[done])!r}."
            )
        return rows.reshape(len(states), *self._shape)


@inlined
def _keep(words: Ints, boards: Boards, game: int, time: float) -> None:
    for word in range(boards.states.shape[1]):
        boards.states[game, word] = words[slots.STATE + word]
    boards.times[game], boards.players[game] = time, words[slots.PLAYER]


@entry
def _begin(words: Ints, boards: Boards, games: Ints, go_on: float) -> bool:
    for game in games:
        time = 0.0
        for _ in range(1000):  # a random start may have ended already
            if not call(words, slots.START):
                return False
            if words[slots.COUNT]:
                break
        if not words[slots.COUNT]:
            return False
        while words[slots.COUNT] and time < real(words, slots.HORIZON):
            _keep(words, boards, game, time)
            if uniform(words) >= go_on:
                break
            words[slots.ACTION] = words[slots.ACTIONS + int(uniform(words) * words[slots.COUNT])]
            if not call(words, slots.ADVANCE):
                return False
            time += real(words, slots.DURATION)
    return True


@entry
def _move(
    words: Ints, weights: Floats, boards: Boards, games: Ints, actions: Ints, moved: Moved
) -> None:
    for row, game in enumerate(games):
        load(words, boards.states[game])
        words[slots.ACTION] = actions[row]
        if not call(words, slots.ADVANCE):
            return
        duration = real(words, slots.DURATION)
        time, discount = boards.times[game] + duration, real(words, slots.DISCOUNT) ** duration
        _keep(words, boards, game, time)
        late = words[slots.COUNT] > 0 and time >= real(words, slots.HORIZON)
        ended = late or not words[slots.COUNT]
        for side in range(len(weights)):
            moved.rewards[row, side] = paid(weights, words, slots.REWARD, side)
        set_real(words, slots.TIME, time)  # at the horizon, a rollout is just the final reward
        if late and not call(words, slots.ROLLOUT):
            return
        for side in range(len(weights) if ended else 0):
            final = paid(weights, words, slots.RETURN if late else slots.FINAL, side)
            moved.rewards[row, side] += discount * final
        moved.discounts[row] = 0.0 if ended else discount
        moved.ended[row] = ended


@entry
def _observe(words: Ints, states: Ints, rows: Any) -> int:
    """Returns how many rows were filled."""
    for row in range(len(rows)):
        load(words, states[row])
        if not call(words, slots.OBSERVE) or words[slots.COUNT] != rows.shape[1]:
            return row
        for number in range(rows.shape[1]):
            rows[row, number] = real(words, slots.OBSERVATION + number)
            if not math.isfinite(rows[row, number]):
                return row
    return len(rows)
