"""Reading what a model returns, and saying where it went wrong."""

import math
import traceback
from collections.abc import Iterable
from decimal import Decimal
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from prudent.errors import ModelError
from prudent.model.slots import MOST_ACTIONS

NUMBERS = (float, int, Real, Decimal, np.bool_)
_OURS = str(Path(__file__).parent)


def split(result: Any) -> tuple[Any, Any, float]:
    """A step's result as a state, a reward and a duration."""
    if not isinstance(result, tuple) or len(result) not in (2, 3):
        raise ModelError(
            f"step returned {result!r}. It must return (next_state, reward), or "
            "(next_state, reward, duration)."
        )
    if len(result) == 2:
        return result[0], result[1], 1.0
    duration = result[2]
    if isinstance(duration, bool | np.bool_):
        raise ModelError(
            f"step returned {duration} as its third value, which is the step's duration. To end "
            "the process, give the next state no actions."
        )
    if not isinstance(duration, NUMBERS) or not 0 <= float(duration) < math.inf:
        raise ModelError(f"A step's duration must be a finite number from 0 up, not {duration!r}.")
    return result[0], result[1], float(duration)


def amounts(reward: Any, streams: int) -> tuple[float, ...]:
    """A reward as one float for each stream. A plain 0 pays nothing in any."""
    if isinstance(reward, NUMBERS):
        parts = (reward,) * streams if reward == 0 else (reward,)
    elif isinstance(reward, tuple) and all(isinstance(part, NUMBERS) for part in reward):
        parts = reward
    else:
        raise ModelError(f"A reward must be a number or a tuple of numbers, not {reward!r}.")
    if len(parts) != streams:
        raise ModelError(
            f"The reward {reward!r} has {len(parts)} streams where others have {streams}. Return "
            "the same number of them from every step."
        )
    if not all(map(math.isfinite, parts)):
        raise ModelError(
            f"The reward {reward!r} is not finite. To forbid an action, leave it out of actions."
        )
    return tuple(map(float, parts))


def listed(actions: Any, state: Any) -> Any:
    """What `actions` returned, as a sequence."""
    if isinstance(actions, str) or not isinstance(actions, Iterable):
        raise ModelError(
            f"actions returned {actions!r} in state {state!r}. It must return a list, a range or "
            "the like, which is empty once the process has ended."
        )
    if isinstance(actions, set | frozenset):
        return sorted(actions, key=repr)  # a set's own order changes from run to run
    if isinstance(actions, np.ndarray):
        return actions.tolist()
    return [action for action, _ in zip(actions, range(MOST_ACTIONS + 1), strict=False)]


def blame(error: Exception, state: Any, action: Any = None) -> None:
    """Add the place in the model to an error that it raised."""
    place = f"In state {state!r}" + ("" if action is None else f", action {action!r}")
    if not isinstance(error, ModelError):
        error.add_note(place + ".")
        return
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if not frame.filename.startswith(_OURS)]
    if theirs:
        place += f", at {line_of(theirs[-1].filename, theirs[-1].lineno)}"
    error.args = (f"{place}: {error}",)


def line_of(filename: str, line: int | None) -> str:
    return f"line {line} of {Path(filename).name}"
