"""Parameters and globals as words in memory, so that new values need no new code."""

import ctypes
import dataclasses
import sys
import sysconfig
from array import array
from collections.abc import Callable
from contextlib import suppress
from enum import Enum
from functools import cached_property, lru_cache
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any, NamedTuple

import numpy as np

from prudent.model.compiler.values import NUMPY, size, unify_all, unknown
from prudent.model.kinds import (
    BOOL,
    FLOAT,
    INT,
    NUMBER,
    Kind,
    is_named,
    is_plain,
    kind_of,
    struct_fields,
    symbol,
)
from prudent.model.model import Model
from prudent.model.packing import EXACT, bits_of
from prudent.probability.dist import Dist

MOST_KEYS = 512  # a dict is searched from one end, so a larger one is left to the interpreter
DEEPEST = 12
_ITEMS = {np.dtype(np.int64): INT, np.dtype(np.float64): FLOAT, np.dtype(np.bool_): BOOL}
_STATIC = (ModuleType, type, BuiltinFunctionType, np.ufunc, type(np.clip))
_LIBRARIES = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
OURS = ("prudent.model.", "prudent.analysis.", "prudent.table.simulator")


class Source:
    """A function apart from its captured values and defaults."""

    def __init__(self, code: CodeType, scope: dict[str, Any]) -> None:
        self.code, self.scope = code, scope
        self.__name__ = code.co_name
        self.ours = str(scope.get("__name__")).startswith(OURS)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Source) and self.code is other.code and self.scope is other.scope

    def __hash__(self) -> int:
        return id(self.code)


class Frozen(NamedTuple):
    """A word that is a tuple stands for the address of those words. Equal means unchanged."""

    kind: Kind
    words: tuple[Any, ...]


def freeze(value: Any, kept: list[Any], fixed: bool = False) -> Frozen:
    """`kept` receives whatever the words point into. With `fixed`, short tuples keep their length
    in their kind, which suits constants."""
    kind = _kind(value, fixed, ())
    return Frozen(kind, tuple(_words(kind, value, kept)))


class Watch:
    """A constant that compiled code has built in, and that the user could yet change."""

    def __init__(self, read: Callable[[], Any], value: Any, kept: list[Any]) -> None:
        self._read, self._frozen = read, freeze(value, kept, fixed=True)
        self._identity = _identity(value)

    def unchanged(self) -> bool:
        value = self._read()
        if self._identity is not None and _identity(value) is self._identity:
            return True
        return freeze(value, [], fixed=True) == self._frozen


def _identity(value: Any) -> Any:
    """An object that stays the same only while `value` does, or None if there is none."""
    if type(value) is FunctionType:
        captures = value.__closure__ or value.__defaults__ or value.__kwdefaults__
        return None if captures else value.__code__
    return value if type(value) in (int, float, str) or isinstance(value, _STATIC) else None


def place(words: tuple[Any, ...], kept: list[Any]) -> list[int]:
    """The words, with what they point at laid out in memory."""
    placed = list(words)
    if tuple in map(type, words):
        for at, word in enumerate(words):
            if type(word) is tuple:
                block = array("q", place(word, kept) or [0])
                kept.append(block)
                placed[at] = block.buffer_info()[0]
    return placed


def _kind(value: Any, fixed: bool, within: tuple[int, ...]) -> Kind:
    cls: Any = type(value)
    if cls is int:
        return INT if -(1 << 63) <= value < 1 << 63 else unknown("an integer of over 64 bits")
    if cls is memoryview:
        return Kind("pointer", None, (FLOAT if value.format == "d" else INT,))
    if not isinstance(value, tuple) and not struct_fields(cls) and (scalar := kind_of(value)):
        return scalar._replace(names=NUMPY) if isinstance(value, np.generic) else scalar
    if isinstance(value, float) and cls.__module__.startswith("prudent."):
        return FLOAT
    if cls is range:
        return Kind("range") if abs(value.start) + abs(value.stop) < EXACT else unknown("range")
    if cls is np.ndarray:
        if value.dtype not in _ITEMS or not value.ndim:
            return unknown(f"an array of {value.dtype} (use int64, float64 or bool)")
        return Kind("array", None, (_ITEMS[value.dtype],), tuple(range(value.ndim)))
    if isinstance(value, _STATIC):
        return Kind("static", value)
    if len(within) > DEEPEST or id(value) in within:
        return unknown(f"a {cls.__name__} that contains itself")
    within = (*within, id(value))
    if cls in (tuple, list):
        return _sequence(value, fixed, within)
    if cls in (dict, set, frozenset) and len(value) > MOST_KEYS:
        return unknown(f"a {cls.__name__} of over {MOST_KEYS} items")
    members = _members(value)
    if members is None:
        return unknown(cls.__name__)
    form, owner, items = members
    reals = _reals(cls) if form in ("record", "struct") else ()
    parts = tuple(
        NUMBER
        if name in reals and type(item) in (int, float) and abs(item) < 1 << 32
        else _kind(item, fixed and form != "record", within)
        for name, item in items.items()
    )
    return Kind(
        form, owner, parts, tuple(items) if form in ("record", "struct", "function") else ()
    )


def _sequence(values: Any, fixed: bool, within: tuple[int, ...]) -> Kind:
    listed, classes = type(values) is list, set(map(type, values))
    if classes == {float} or (classes == {int} and max(map(abs, values)) < 1 << 63):
        kinds = [FLOAT if float in classes else INT] * len(values)
    else:
        kinds = [_kind(item, fixed, within) for item in values]
    distinct = list(dict.fromkeys(kinds))
    short = len(kinds) <= (64 if fixed else 8 * (len(distinct) > 1))
    item = unify_all(distinct or [INT])
    if not listed and (short or not item):
        return Kind("tuple", None, tuple(kinds))
    return Kind("run", list if listed else None, (item,)) if item else unknown("a mixed list")


def _members(value: Any) -> tuple[str, Any, dict[Any, Any]] | None:
    """The form, class and contents of anything that is made of named parts."""
    cls: Any = type(value)
    if is_named(cls):
        return ("tuple", cls, dict(enumerate(value))) if is_plain(cls) else None
    if struct_fields(cls) and not isinstance(value, Model) and kind_of(value):
        return "struct", cls, {name: getattr(value, name) for name in struct_fields(cls)}
    if cls is dict:
        return "dict", None, {0: tuple(value), 1: tuple(value.values())}
    if cls in (set, frozenset):
        return "set", None, {0: tuple(value)}
    if cls is MethodType:
        return "bound", None, {0: value.__func__, 1: value.__self__}
    if cls is FunctionType:
        code, defaults = value.__code__, value.__defaults__ or ()
        items: dict[str, Any] = {}
        for name, cell in zip(code.co_freevars, value.__closure__ or (), strict=True):
            items[name] = ...
            with suppress(ValueError):
                items[name] = cell.cell_contents
        optional = code.co_varnames[code.co_argcount - len(defaults) : code.co_argcount]
        items |= zip(optional, defaults, strict=True)
        return "function", Source(code, value.__globals__), items | (value.__kwdefaults__ or {})
    names = _attributes(cls)
    if names is None:
        return None
    items = {} if hasattr(cls, "_compiled") or cls is Dist else dict(getattr(value, "__dict__", {}))
    for name in names:
        with suppress(Exception):  # then the interpreter raises it, if the attribute is ever read
            items[name] = getattr(value, name)
    return "record", cls, items


@lru_cache(256)
def _attributes(cls: Any) -> tuple[str, ...] | None:
    """What to read of an object besides its `__dict__`; None if it is some library's own."""
    if cls is SimpleNamespace:
        return ()
    if cls is Dist or hasattr(cls, "_compiled"):
        return tuple(getattr(cls, "_compiled", ("lottery",)))
    module = cls.__module__
    path = getattr(sys.modules.get(module), "__file__", None) or ""
    foreign = module in sys.builtin_module_names or path.startswith(_LIBRARIES)
    if module.startswith("prudent.") and not issubclass(cls, Model):
        foreign = not module.startswith(OURS)
    elif issubclass(cls, Model) or dataclasses.is_dataclass(cls):
        foreign = False
    plain = cls.__getattribute__ is object.__getattribute__ and cls.__new__ is object.__new__
    if foreign or not plain or issubclass(cls, Enum):
        return None
    members = [member for base in cls.__mro__ for member in vars(base).items()]
    stored = (cached_property, type(Source.__dict__["__weakref__"]), type(slice.start))
    return tuple(name for name, it in members if isinstance(it, stored) and name[:2] != "__")


@lru_cache(256)
def _reals(cls: type) -> frozenset[str]:
    """Fields declared as floats, for which 8 and 8.5 should share their code."""
    declared = (
        item for base in cls.__mro__ for item in getattr(base, "__annotations__", {}).items()
    )
    return frozenset(name for name, annotation in declared if annotation in (float, "float"))


def _words(kind: Kind, value: Any, kept: list[Any]) -> list[Any]:
    form = kind.form
    if form in ("int", "bool"):
        return [int(value)]
    if form == "float":
        if kind.cls and not isinstance(value, float) and abs(value) > EXACT:
            raise OverflowError(f"{value} is among floats, and no float equals it")
        return [bits_of(value)]
    if form == "text":
        return [symbol(value)]
    if form == "enum":
        return [list(kind.cls).index(value)]
    if form == "optional":
        return [0] * size(kind) if value is None else [1, *_words(kind.parts[0], value, kept)]
    if form == "range":
        return [value.start, value.step, len(value)]
    if form == "pointer":
        return [ctypes.addressof(ctypes.c_char.from_buffer(value))]
    if form == "array":
        kept.append(value)
        axes = zip(value.shape, value.strides, strict=True)
        return [value.ctypes.data, *(number for axis in axes for number in axis)]
    if form == "run":
        if kind.parts[0] in (INT, FLOAT):
            numbers = np.array(value, np.int64 if kind.parts[0] == INT else np.float64)
            return [tuple(numbers.view(np.int64).tolist()), len(value)]
        return [tuple(w for item in value for w in _words(kind.parts[0], item, kept)), len(value)]
    if not kind.parts:
        return [()] if form == "record" else []
    items = value if form == "tuple" else _members(value)[2].values()  # type: ignore[index]
    words = [w for pair in zip(kind.parts, items, strict=True) for w in _words(*pair, kept)]
    return [tuple(words)] if form == "record" else words
