"""What an agent is trained for, as a description that is saved with it."""

import logging
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from prudent.errors import ModelError
from prudent.formats.text import listing
from prudent.formats.values import decode, encode
from prudent.model.criterion import Criterion
from prudent.model.engine import Engine
from prudent.model.model import defines
from prudent.model.parameters import parameters_of
from prudent.runtime.arrays import Floats


@dataclass(frozen=True)
class Task:
    model: str  # the name of its class
    parameters: dict[str, str]
    criterion: Criterion  # as searched: under `average`, with a slight discount
    average: bool
    shape: tuple[int, ...]  # of an observation
    actions: tuple[Any, ...]  # those with a column of their own among the priors
    columns: int  # one more than that where other actions may turn up, which then share the last
    sides: int  # values of a state: one, or one for each player with a reward of their own
    bound: float  # on the size of a zero-sum game's values, or 0 if none is declared

    @property
    def timed(self) -> bool:
        return self.criterion.horizon is not None

    @property
    def fading(self) -> float:
        """The moves after which the discount has left little of a reward."""
        return 5 / max(1 - self.criterion.discount, 1e-9)

    @cached_property
    def column_of(self) -> dict[Any, int]:
        return {action: column for column, action in enumerate(self.actions)}

    def inputs(self, observations: Any, time: Any) -> Any:
        """What the network sees. Under a horizon that is flat, and ends with the time left."""
        if not self.timed:
            return observations
        left = np.broadcast_to(self.criterion.horizon - np.asarray(time), len(observations))
        flat = observations.reshape(len(observations), -1)
        return np.column_stack([flat, left]).astype(np.float32)

    def check(self, model: Any) -> None:
        """Refuse a model that the network's inputs and outputs don't fit."""
        engine = Engine(model)
        model = engine.model
        if self.model not in (cls.__name__ for cls in type(model).__mro__):
            raise self.misfit(f"this model is a {type(model).__name__}")
        if (shape := observation_shape(engine)) != self.shape:
            raise self.misfit(f"it takes observations of shape {self.shape}, not {shape}")
        if (sides := len(side_weights(engine, self.criterion))) != self.sides:
            raise self.misfit(f"it values {self.sides} players' rewards, not {sides}")
        if unknown := [a for a in getattr(model, "all_actions", ()) if a not in self.column_of]:
            raise self.misfit(f"it does not know the actions {listing(unknown)}")
        changed = [
            f"{name}={self.parameters[name]}"
            for name, value in described(model).items()
            if self.parameters.get(name, value) != value
        ]
        if changed:
            logging.getLogger("prudent").warning(
                "This agent was trained with %s, so it may play this model worse.",
                ", ".join(changed),
            )

    def misfit(self, why: str) -> ModelError:
        return ModelError(f"This agent was trained for {self.model}, and {why}. Train another.")

    def to_data(self) -> dict[str, Any]:
        fields = {name: getattr(self, name) for name in self.__dataclass_fields__}
        actions = {"count": len(self.actions), "values": encode(self.actions)}
        return fields | {"criterion": vars(self.criterion), "actions": actions}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Task":
        actions = tuple(decode(data["actions"]["values"], data["actions"]["count"]))
        criterion = Criterion.of(None, **data["criterion"])
        shape = tuple(map(int, data["shape"]))
        task = replace(cls(**data), criterion=criterion, actions=actions, shape=shape)
        if task.columns - len(actions) not in (0, 1) or not 0 <= task.bound < math.inf:
            raise ValueError("its actions and values make no sense")
        return task


def observation_shape(engine: Engine) -> tuple[int, ...]:
    if not defines(engine.model, "observe"):
        raise ModelError(
            f"A network needs numbers to look at, and {type(engine.model).__name__} has none. "
            "Add observe(self, state), which returns a list or an array of numbers."
        )
    return np.shape(engine.model.observe(engine.port(0).start()))  # type: ignore[attr-defined]


def side_weights(engine: Engine, criterion: Criterion) -> Floats:
    """(sides, streams): how the rewards that the model pays add up to each value."""
    return criterion.sides(engine.streams, engine.is_game)


def described(model: Any) -> dict[str, str]:
    """The parameters that read the same in every process."""
    texts = {name: repr(value) for name, value in parameters_of(model).items()}
    return {name: text for name, text in texts.items() if " at 0x" not in text and len(text) < 500}
