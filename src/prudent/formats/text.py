"""One way to write a state or action, in every table, file and picture."""

import dataclasses
import difflib
import enum
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np


def text(value: Any) -> str:
    """A value as a user would type it: strings bare, and the rest as in Python."""
    if type(value) is int or type(value) is str:
        return str(value)
    if isinstance(value, enum.Enum):
        return str(value.name)
    return str(value) if isinstance(value, str) else _literal(value)


def _literal(value: Any) -> str:
    if type(value) is int:
        return str(value)
    if isinstance(value, enum.Enum):
        return str(value.name)
    if isinstance(value, np.generic):
        value = value.item()
    if names := field_names(value):
        parts = (f"{name}={_literal(getattr(value, name))}" for name in names)
        return f"{type(value).__name__}({', '.join(parts)})"
    if type(value) is tuple:
        return f"({', '.join(map(_literal, value))}{',' * (len(value) == 1)})"
    if isinstance(value, frozenset):  # its own order changes from one process to the next
        return "{" + ", ".join(sorted(map(_literal, value))) + "}"
    return repr(value) if isinstance(value, str | tuple) else str(value)


def field_names(value: Any) -> tuple[str, ...]:
    """The fields of a NamedTuple or a dataclass, or none."""
    if dataclasses.is_dataclass(value):
        return tuple(field.name for field in dataclasses.fields(value) if field.compare)
    return getattr(value, "_fields", ()) if isinstance(value, tuple) else ()


def fold(header: Any) -> str:
    """A header without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", str(header)).casefold())


def suggestion(typed: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest spelling, or nothing."""
    folded = {name.casefold(): name for name in known}
    near = difflib.get_close_matches(typed.casefold(), folded, 1)
    return f" Did you mean {folded[near[0]]!r}?" if near else ""


def listing(values: Iterable[Any], limit: int = 12) -> str:
    """Values for a message, cut short after `limit`."""
    shown = [text(value) for value, _ in zip(values, range(limit + 1), strict=False)]
    return ", ".join(shown[:limit] + ["..."] * (len(shown) > limit))
