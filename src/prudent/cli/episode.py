"""One run of a model, moved on by typed actions."""

from typing import Any

import numpy as np

from prudent.formats.text import listing, text
from prudent.model import slots
from prudent.model.criterion import Criterion
from prudent.model.engine import Engine


class Episode:
    def __init__(self, model: Any, goal: dict[str, Any], seed: int | None, *state: Any) -> None:
        self.model, self.criterion = model, Criterion.of(model, **goal)
        self.engine = Engine(model, *state)
        self.port = self.engine.port(seed)
        self.actions: list[Any] = []
        self.time, self.paid = 0.0, np.zeros(len(self.engine.streams))
        if state:
            self.port.words[slots.STATE :][: self.engine.width] = self.engine.pack(*state)
        self._run(slots.DESCRIBE if state else slots.START)

    def move(self, action: Any) -> None:
        self.port.words[slots.ACTION] = self.engine.pack_action(action)
        self._run(slots.ADVANCE)
        self._pay(slots.REWARD)
        self.time += float(self.port.floats[slots.DURATION])
        horizon = self.criterion.horizon
        if not self.actions or (horizon is not None and self.time >= horizon):
            self.actions, self.port.words[slots.STEP_LIMIT] = [], 0
            self.port.floats[slots.TIME] = self.port.floats[slots.HORIZON] = 0
            self.port.run(slots.ROLLOUT)  # at the horizon, that is the final reward
            self._pay(slots.RETURN)

    def name(self, action: Any) -> str:
        """An action of the present state, as the model writes it."""
        render = getattr(self.model, "render_action", None)
        return render(self.state, action) if render else text(action)

    def parse(self, typed: str) -> Any:
        if not self.actions:
            raise ValueError(f"The game is over before the move {typed!r}.")
        for write in (self.name, text):
            for fold in (str, lambda words: "".join(words.casefold().split())):
                for action in self.actions:
                    if fold(write(action)) == fold(typed):
                        return action
        raise ValueError(f"{typed!r} is not legal here. Choose from {self.choices()}.")

    def choices(self) -> str:
        return listing(map(self.name, self.actions), 50)

    def _run(self, call: int) -> None:
        self.port.run(call)
        words = self.port.words
        self.state, self.player = self.engine.unpack(words[slots.STATE :]), int(words[slots.PLAYER])
        listed = words[slots.ACTIONS :][: words[slots.COUNT]]
        self.actions = list(map(self.engine.unpack_action, listed))

    def _pay(self, slot: int) -> None:
        weight = self.criterion.discount**self.time
        self.paid += weight * self.port.floats[slot:][: len(self.paid)]
