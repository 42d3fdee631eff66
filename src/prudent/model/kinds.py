"""`Kind`: the shape of a Python value, as far as machine code needs to know it."""

import dataclasses
import re
import threading
from enum import Enum, Flag
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np


class Kind(NamedTuple):
    """`form` is one of int, float, bool, none, text, enum, optional, tuple and struct (a frozen
    dataclass) for the parts of a state; parameters add run (a sequence of any length), array,
    pointer and record."""

    form: str
    cls: Any = None  # the Python class that a value comes back as, where the form doesn't say
    parts: tuple["Kind", ...] = ()
    names: tuple[Any, ...] = ()


INT, FLOAT, BOOL, NONE, TEXT = map(Kind, ("int", "float", "bool", "none", "text"))
NUMBER = Kind("float", int)  # sometimes an int, so whole values come back as ints
_SCALARS = {int: INT, float: FLOAT, bool: BOOL, type(None): NONE, str: TEXT}
_SCALARS |= {np.int64: INT, np.float64: FLOAT, np.bool_: BOOL}

_OPERATORS = re.compile(
    "__([ri]?(add|sub|mul|truediv|floordiv|mod|pow|and|or|xor|[lr]shift)|eq|ne|[lg][te]|hash|bool"
    "|len|iter|getitem|contains|neg|pos|abs|invert|int|float|index|getattr|getattribute)__"
)

TEXTS: list[str] = []  # compiled code knows a string by its position here
_positions: dict[str, int] = {}
_lock = threading.Lock()


def symbol(text: str) -> int:
    if text not in _positions:
        with _lock:
            if text not in _positions:
                TEXTS.append(text)
                _positions[text] = len(TEXTS) - 1
    return _positions[text]


def kind_of(value: Any) -> Kind | None:
    """The kind of a scalar, or of nested tuples and frozen dataclasses; None for anything else."""
    cls: Any = type(value)
    if cls in _SCALARS:
        return _SCALARS[cls]
    if isinstance(value, Enum) and is_plain(cls):
        if isinstance(value, int):
            return Kind("int", cls)
        return Kind("enum", cls) if value in list(cls) else None
    if cls is tuple or (is_named(cls) and is_plain(cls)):
        parts: Any = tuple(map(kind_of, value))
        return None if None in parts else Kind("tuple", None if cls is tuple else cls, parts)
    if names := struct_fields(cls):
        parts = tuple(kind_of(getattr(value, name)) for name in names)
        return None if None in parts else Kind("struct", cls, parts, names)
    return None


@lru_cache(256)
def struct_fields(cls: Any) -> tuple[str, ...]:
    """The fields of a frozen dataclass that is nothing but their values; otherwise none."""
    if "__dataclass_fields__" not in vars(cls) or not cls.__dataclass_params__.frozen:
        return ()
    codes = (getattr(getattr(cls, name), "__code__", None) for name in ("__init__", "__eq__"))
    fields = dataclasses.fields(cls)
    plain = (
        all(code and code.co_filename == "<string>" for code in codes)  # as generated
        and cls.__dataclass_params__.eq
        and all(field.init and field.compare for field in fields)
        and cls.__init__.__code__.co_argcount + cls.__init__.__code__.co_kwonlyargcount
        == len(fields) + 1
        and (cls.__new__, cls.__getattribute__) == (object.__new__, object.__getattribute__)
        and not hasattr(cls, "__post_init__")
        and not any(
            isinstance(it, cached_property) for base in cls.__mro__ for it in vars(base).values()
        )
    )
    return tuple(field.name for field in fields) if plain else ()


def is_named(cls: type) -> bool:
    return issubclass(cls, tuple) and hasattr(cls, "_fields")


@lru_cache(256)
def is_plain(cls: type) -> bool:
    """Whether a NamedTuple or an Enum leaves Python's operators and construction as they are."""
    own = [base for base in cls.__mro__ if base.__module__ not in ("builtins", "enum", "typing")]
    made = any("__new__" in vars(base) and "_fields" not in vars(base) for base in own)
    if issubclass(cls, Flag) or (made and is_named(cls)):
        return False
    return not any(_OPERATORS.fullmatch(name) for base in own for name in vars(base))


def merge(a: Kind | None, b: Kind | None) -> Kind | None:
    """A kind that holds the values of both, if there is one."""
    if a is None or b is None or a == b:
        return a and b
    forms = {a.form, b.form}
    if forms & {"none", "optional"}:
        a, b = (kind.parts[0] if kind.form == "optional" else kind for kind in (a, b))
        inner = b if a == NONE else a if b == NONE else merge(a, b)
        return Kind("optional", None, (inner,)) if inner and not inner.parts else None
    if forms <= {"int", "bool"}:
        return Kind("int", a.cls or b.cls)
    if forms <= {"int", "bool", "float"}:
        return NUMBER
    if forms in ({"tuple"}, {"struct"}) and len(a.parts) == len(b.parts):
        parts: Any = tuple(map(merge, a.parts, b.parts))
        if None not in parts and (a.cls is b.cls or None in (a.cls, b.cls)):
            return a._replace(cls=a.cls or b.cls, parts=parts)
    return None
