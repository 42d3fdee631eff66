"""What is optimised: the model's own settings, overridden by a call's keywords."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from prudent.runtime.arrays import Floats

Objective = str | int | Mapping[str, float] | Sequence[float]


@dataclass(frozen=True)
class Criterion:
    """The settings that every entry point reads."""

    discount: float = 1.0
    horizon: int | None = None
    minimize: bool = False
    objective: Objective | None = None

    @classmethod
    def of(cls, model: object, **overrides: Any) -> "Criterion":
        """Read `model`. A keyword that is not None wins; `horizon=math.inf` lifts a horizon."""

        def setting(name: str) -> Any:
            given = overrides.get(name)
            value = getattr(model, name, None) if given is None else given
            return getattr(cls, name) if value is None else value

        discount, horizon, minimize = setting("discount"), setting("horizon"), setting("minimize")
        if not isinstance(discount, Real | Decimal) or not 0 <= float(discount) <= 1:
            raise ValueError(f"discount must be a number from 0 to 1, not {discount!r}.")
        if horizon is None or horizon == np.inf:
            horizon = None
        elif isinstance(horizon, Integral) and int(horizon) >= 0:
            horizon = int(horizon)
        else:
            raise ValueError(f"horizon must be a whole number of steps, not {horizon!r}.")
        if minimize not in (True, False):
            raise ValueError(f"minimize must be True or False, not {minimize!r}.")
        return cls(float(discount), horizon, bool(minimize), setting("objective"))

    def sides(self, streams: Sequence[str], is_game: bool) -> Floats:
        """A row of weights for each number that someone maximises: one, or one for each player."""
        apart = is_game and len(streams) > 1 and self.objective is None
        return np.eye(len(streams)) if apart else self.weights(streams)[None]

    def weights(self, streams: Sequence[str]) -> Floats:
        """The objective as a weight for each reward stream."""
        objective: Any = self.objective
        names = ", ".join(map(repr, streams))
        if objective is None:
            if len(streams) == 1:
                return np.ones(1)
            raise ValueError(
                f"The model has several reward streams ({names}). "
                "Pass objective= with the name of one, or with a weight for each."
            )
        if isinstance(objective, Integral) and 0 <= int(objective) < len(streams):
            objective = streams[int(objective)]
        if isinstance(objective, str | Integral):
            objective = {objective: 1.0}
        if isinstance(objective, Mapping):
            for name in objective:
                if name not in streams:
                    raise ValueError(f"objective names {name!r}, but the streams are {names}.")
            objective = [objective.get(name, 0.0) for name in streams]
        weights = np.asarray(objective, dtype=float)
        if weights.shape != (len(streams),) or not np.isfinite(weights).all():
            raise ValueError(f"objective needs one finite weight for each stream: {names}.")
        return weights
