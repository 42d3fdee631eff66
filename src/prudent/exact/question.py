"""What was asked: the keywords of `solve` and `evaluate`, checked against each other."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from prudent.errors import ModelError
from prudent.model.criterion import Criterion
from prudent.runtime.arrays import Mask
from prudent.runtime.threads import thread_count
from prudent.table.mdp import MDP


@dataclass(frozen=True)
class Question:
    criterion: Criterion
    average: bool
    reach: Any
    avoid: Any
    until: Any
    tolerance: float
    threads: int

    @classmethod
    def of(
        cls,
        model: Any,
        *,
        average: bool,
        reach: Any,
        avoid: Any,
        until: Any,
        tolerance: float,
        threads: int | None,
        **settings: Any,
    ) -> "Question":
        """A keyword sets aside the model's own settings that don't go with it."""
        given = {name for name, value in settings.items() if value is not None}
        given -= {"discount"} if settings.get("discount") == 1 else set()
        given |= {"until"} if until is not None else set()
        if average:
            _refuse("average=True", given & {"discount", "horizon", "until"})
            _refuse("average=True", {"reach"} if reach is not None else set())
            settings |= {"discount": 1.0, "horizon": np.inf}
        if reach is not None:
            _refuse("reach=", given & {"discount", "objective", "until"})
            settings |= {"discount": 1.0}
        elif avoid is not None:
            raise ValueError("avoid= needs reach=. To end the process somewhere, use until=.")
        if not isinstance(tolerance, Real) or not 0 < float(tolerance) < 1:
            raise ValueError(f"tolerance must be a number between 0 and 1, not {tolerance!r}.")
        criterion, threads = Criterion.of(model, **settings), thread_count(threads)
        return cls(criterion, bool(average), reach, avoid, until, float(tolerance), threads)

    def stop(self, model: Any) -> Callable[[Any], bool] | None:
        """A test for the states of a `Model` beyond which nothing needs exploring."""
        places = [place for place in (self.reach, self.avoid, self.until) if place is not None]
        tests = [_test(model, place) for place in places]
        return (lambda state: any(test(state) for test in tests)) if tests else None

    def describe(self, optimal: bool, chain: bool, streams: tuple[str, ...]) -> str:
        discount, horizon = self.criterion.discount, self.criterion.horizon
        word = "cost" if self.criterion.minimize else "reward"
        if len(streams) > 1 and self.criterion.objective is not None:
            weights = zip(self.criterion.weights(streams), streams, strict=True)
            terms = [name if w == 1 else f"{w:g} * {name}" for w, name in weights if w]
            word = " + ".join(terms).replace("+ -", "- ")
        if self.reach is not None:
            text = f"probability of reaching {_name(self.reach)}"
            text += "" if self.avoid is None else f" before {_name(self.avoid)}"
        elif self.average:
            text = f"average {word} per unit of time"
        else:
            text = f"total {word}" if discount == 1 else f"{word} at discount {discount}"
            text += "" if self.until is None else f" until {_name(self.until)}"
        text += ", with no time limit" if horizon is None else f", within {horizon} steps"
        aim = "Lowest" if self.criterion.minimize else "Highest"
        return ("The" if chain else aim if optimal else "The policy's") + " " + text


def states_of(mdp: MDP, place: Any) -> Mask:
    """The states that a label, a predicate, a set of states or one state means."""
    if place is None:
        return np.zeros(len(mdp.states), bool)
    if isinstance(place, str) and place in mdp.labels:
        return np.array(mdp.labels[place], bool)
    if isinstance(place, np.ndarray) and place.dtype == bool and len(place) == len(mdp.states):
        return place.copy()
    if callable(place) or _member(mdp.source, place):
        return np.fromiter(map(_test(mdp.source, place), mdp.states), bool, len(mdp.states))
    listed = place if _is_collection(place) and place not in mdp.states else [place]
    found = [mdp.states.find(state) for state in listed if state in mdp.states]
    if len(found) < len(listed) and (mdp.source is None or not found):
        missing = next(state for state in listed if state not in mdp.states)
        labels = ", ".join(map(repr, mdp.labels)) or "none"
        raise ModelError(
            f"{missing!r} is neither a label ({labels}) nor a state that can be reached. "
            "Give one of those, or a function of the state."
        )
    return np.isin(np.arange(len(mdp.states)), found)


def _test(model: Any, place: Any) -> Callable[[Any], Any]:
    if callable(place):
        return place
    if _member(model, place):
        return getattr(model, place)
    listed = set(place) if _is_collection(place) else set()
    return lambda state: state in listed or state == place


def _member(model: Any, place: Any) -> bool:
    """A model's labels are its methods of one state."""
    return isinstance(place, str) and callable(getattr(model, place, None))


def _is_collection(place: Any) -> bool:
    return isinstance(place, set | frozenset | list | range)


def _name(place: Any) -> str:
    name = getattr(place, "__name__", None) or repr(place)
    return "the given states" if name == "<lambda>" or len(name) > 40 else name


def _refuse(keyword: str, others: set[str]) -> None:
    if others:
        raise ValueError(f"{keyword} does not go with {min(others)}=. Leave one of them out.")
