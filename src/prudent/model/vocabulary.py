"""The user's own words for a model's states and actions."""

import dataclasses
import inspect
from collections.abc import Sequence
from typing import Any, NamedTuple

from prudent.formats.text import field_names


class Words(NamedTuple):
    state: str = "state"
    action: str = "action"


def words_of(model: Any) -> Words:
    """What `step(self, stock, order, chance)` calls its arguments. An MDP asks its source."""
    step = getattr(getattr(model, "source", None), "step", None) or getattr(model, "step", None)
    names = list(inspect.signature(step).parameters)[:2] if inspect.ismethod(step) else []
    if len(names) < 2:
        return Words()
    return Words(*(name.strip("_") or usual for name, usual in zip(names, Words(), strict=True)))


def fields_of(state: Any) -> dict[str, Any]:
    """A state's parts by name. Those of a plain tuple are state_0, state_1 and so on."""
    if names := field_names(state):
        return {name: getattr(state, name) for name in names}
    return {f"state_{n}": part for n, part in enumerate(state)} if isinstance(state, tuple) else {}


def field_columns(states: Sequence[Any]) -> dict[str, list[Any]]:
    """A column for each field, with None where a state lacks it."""
    kinds = set(map(type, states))
    if not any(issubclass(kind, tuple) or dataclasses.is_dataclass(kind) for kind in kinds):
        return {}
    if len(kinds) == 1 and isinstance(states[0], tuple) and len(set(map(len, states))) == 1:
        return dict(zip(fields_of(states[0]), map(list, zip(*states, strict=True)), strict=True))
    parts = list(map(fields_of, states))
    names = dict.fromkeys(name for fields in parts for name in fields)
    return {name: [fields.get(name) for fields in parts] for name in names}
