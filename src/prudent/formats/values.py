"""States and actions as JSON data, and back, without importing or calling anything of the user's.

A list of values is stored by column: its values are grouped by kind, and the fields of a group
of tuples are each again a list of values.
"""

import dataclasses
import datetime
import enum
import sys
from collections import namedtuple
from collections.abc import Callable, Sequence
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from itertools import starmap
from typing import Any

import numpy as np

from prudent.errors import ModelError

_PLAIN = {type(None), bool, int, float, str}
# Kinds that are kept as text: the class, how to write one, and how to read one.
_TEXTUAL: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "fraction": (Fraction, str, lambda text: Fraction(*map(int, text.split("/")))),
    "decimal": (Decimal, str, Decimal),
    "complex": (complex, str, complex),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "datetime": (datetime.datetime, str, datetime.datetime.fromisoformat),
    "date": (datetime.date, str, datetime.date.fromisoformat),
}


def encode(values: Sequence[Any]) -> Any:
    """Data for `json.dumps`, from which `decode` makes equal values."""
    if set(map(type, values)) <= _PLAIN:
        return list(values)
    kinds: dict[Any, int] = {}
    which = [kinds.setdefault(_kind(value), len(kinds)) for value in values]
    groups: list[list[Any]] = [[] for _ in kinds]
    for value, kind in zip(values, which, strict=True):
        groups[kind].append(value)
    return {"which": which, "groups": [_encode_group(group) for group in groups]}


def _kind(value: Any) -> Any:
    return type(value), len(value) if isinstance(value, tuple | frozenset) else 0


def _encode_group(values: list[Any]) -> dict[str, Any]:
    cls = type(values[0])
    named = {"module": cls.__module__, "name": cls.__qualname__}
    if cls in _PLAIN:
        return {"kind": "plain", "values": values}
    if issubclass(cls, enum.Enum):
        members = list(cls.__members__.values())
        return named | {
            "kind": "enum",
            "base": "int" if issubclass(cls, int) else "str" if issubclass(cls, str) else "",
            "members": list(cls.__members__),
            "member_values": encode([member.value for member in members]),
            "values": encode([value.value for value in values]),
        }
    if issubclass(cls, np.number | np.bool_ | np.str_):
        return {"kind": "plain", "values": [value.item() for value in values]}
    for kind, (textual, write, _) in _TEXTUAL.items():
        if issubclass(cls, textual):
            return {"kind": kind, "values": list(map(write, values))}
    if dataclasses.is_dataclass(cls):
        fields = [field.name for field in dataclasses.fields(cls)]
        columns = [encode([getattr(value, name) for value in values]) for name in fields]
        return named | {"kind": "dataclass", "fields": fields, "columns": columns}
    if issubclass(cls, tuple | frozenset):
        columns = [encode(column) for column in zip(*values, strict=True)]
        if hasattr(cls, "_fields"):
            return named | {"kind": "namedtuple", "fields": cls._fields, "columns": columns}
        return {"kind": "tuple" if issubclass(cls, tuple) else "frozenset", "columns": columns}
    raise ModelError(
        f"{values[0]!r} cannot be saved as data. States and actions may be numbers, strings, "
        "dates, enums, and tuples, NamedTuples, frozensets or dataclasses of those."
    )


def decode(data: Any, count: int) -> list[Any]:
    """The `count` values that `encode` was given."""
    if isinstance(data, list):
        values = data
    else:
        sizes = np.bincount(np.minimum(data["which"], len(data["groups"]))).tolist()
        groups = [
            iter(_decode_group(group, size))
            for group, size in zip(data["groups"], sizes, strict=True)
        ]
        values = list(map(next, map(groups.__getitem__, data["which"])))
    if len(values) != count:
        raise ValueError(f"{len(values):,} names where {count:,} are due")
    return values


def _decode_group(group: Any, count: int) -> Any:
    kind = group["kind"]
    if kind == "plain":
        return group["values"]
    if kind in _TEXTUAL:
        return map(_TEXTUAL[kind][2], group["values"])
    if kind == "enum":
        return map(_enum(group), decode(group["values"], count))
    columns = [decode(column, count) for column in group["columns"]]
    rows = zip(*columns, strict=True) if columns else [()] * count
    if kind in ("tuple", "frozenset"):
        return rows if kind == "tuple" else map(frozenset, rows)
    cls, fields = _defined(group), tuple(group["fields"])
    if len(fields) != len(columns):
        raise ValueError(f"{group['name']} has the wrong number of fields")
    if kind == "namedtuple":
        if not (issubclass(cls, tuple) and getattr(cls, "_fields", None) == fields):
            cls = _stand_in(kind, group["name"], fields)
        return (tuple.__new__(cls, row) for row in rows)
    if kind != "dataclass":
        raise ValueError(f"names of the unknown kind {kind!r}")
    if tuple(getattr(cls, "__dataclass_fields__", [None])) != fields or not cls.__hash__:
        return starmap(_stand_in(kind, group["name"], fields), rows)
    return (_filled(cls, fields, row) for row in rows)


def _defined(group: Any) -> Any:
    """The class of that name if this process has already defined it, else `object`."""
    found = sys.modules.get(group["module"])
    for part in group["name"].split("."):
        found = getattr(found, "__dict__", {}).get(part)
    return found if isinstance(found, type) else object


def _filled(cls: type, fields: Sequence[str], row: Sequence[Any]) -> Any:
    value: Any = object.__new__(cls)
    for name, part in zip(fields, row, strict=True):
        object.__setattr__(value, name, part)
    return value


@lru_cache(256)
def _stand_in(kind: str, name: str, fields: tuple[Any, ...]) -> Any:
    """A class in place of one that is not defined here. Both factories check their names."""
    name = name.rpartition(".")[2]
    if kind == "namedtuple":
        return namedtuple(name, fields)
    if kind == "dataclass":
        return dataclasses.make_dataclass(name, map(str, fields), frozen=True)
    bases: dict[str, Any] = {"": enum.Enum, "int": enum.IntEnum, "str": enum.StrEnum}
    return bases[kind](name, fields)


def _enum(group: Any) -> Callable[[Any], Any]:
    values = decode(group["member_values"], len(group["members"]))
    members, cls = dict(zip(group["members"], values, strict=True)), _defined(group)
    if not (
        issubclass(cls, enum.Enum)
        and members.items() <= {name: m.value for name, m in cls.__members__.items()}.items()
    ):
        cls = _stand_in(group["base"], group["name"], tuple(members.items()))
    return cls
