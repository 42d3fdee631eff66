"""States and actions as int64 words, equal exactly when the values are."""

import dataclasses
import math
import struct
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, reduce
from numbers import Number
from typing import Any, NamedTuple

from prudent.errors import ModelError
from prudent.model.kinds import TEXTS, Kind, is_named, kind_of, merge, symbol

# A value that doesn't fit its layout is numbered instead: its first word is ESCAPE plus that.
ESCAPE = -(1 << 63)
PACKED = ESCAPE + (1 << 40)  # first words from here up hold a packed value
EXACT = 1 << 53  # floats below this hold every whole number
REMEMBERED = 1 << 20

Words = tuple[int, ...]


class Field(NamedTuple):
    """Where one scalar lies, as a signed number."""

    word: int
    shift: int
    bits: int


class Layout(NamedTuple):
    """A field for each scalar of `kind` in order; an optional has a flag and then its value."""

    kind: Kind
    fields: tuple[Field, ...]

    @property
    def width(self) -> int:
        return self.fields[-1].word + 1 if self.fields else 1


def layout_for(values: Sequence[Any], most_words: int) -> Layout | None:
    """A layout for values like these, with room for them to grow."""
    kind = reduce(merge, set(map(kind_of, values))) if values else None
    if kind is None:
        return None
    leaves = list(scalars(kind))
    columns = zip(*(_numbers(kind, value) for value in values), strict=True)
    largest = max(
        (
            max(map(abs, column))
            for scalar, column in zip(leaves, columns, strict=True)
            if scalar.form == "int"
        ),
        default=0,
    )
    count = sum(scalar.form == "int" for scalar in leaves)
    roomy = 64 if count < 2 or largest >= 1 << 12 else 32 if count <= 8 or largest > 99 else 16
    for bits in (8 if count > 16 and largest <= 3 else roomy, 32, 21, 16, 12, 8, 6, 4):
        sizes = {"int": bits, "float": 64, "bool": 2, "text": 24, "enum": 16}
        fields, word, shift = [], 0, 0
        for scalar in leaves:
            if shift + sizes[scalar.form] > 64:
                word, shift = word + 1, 0
            fields.append(Field(word, shift, sizes[scalar.form]))
            shift += sizes[scalar.form]
        if word < most_words and (bits == 64 or largest < 1 << (bits - 2)):
            return Layout(kind, tuple(fields))
    return None


def scalars(kind: Kind) -> Iterator[Kind]:
    if kind.form == "optional":
        yield Kind("bool")
    if kind.form not in ("optional", "tuple", "struct", "none"):
        yield kind
    for part in kind.parts:
        yield from scalars(part)


class _Misfit(Exception):
    pass


def _numbers(kind: Kind, value: Any) -> list[int]:
    """The number in each field. Any value equal to one of `kind` gives the same."""
    form = kind.form
    if form == "struct" and type(value) is kind.cls:
        form, value = "tuple", tuple(getattr(value, name) for name in kind.names)
    if form == "tuple" and isinstance(value, tuple) and len(value) == len(kind.parts):
        numbers = []
        for part, item in zip(kind.parts, value, strict=True):
            if type(item) is int and part.form == "int":
                numbers.append(item)
            else:
                numbers += _numbers(part, item)
        return numbers
    if form == "optional":
        return [0, 0] if value is None else [1, *_numbers(kind.parts[0], value)]
    if form == "none" and value is None:
        return []
    if form == "text" and isinstance(value, str):
        return [symbol(str.__str__(value))]
    if form == "enum" and value in (members := list(kind.cls)):
        return [members.index(value)]
    if form in ("int", "bool", "float") and (isinstance(value, Number) or kind_of(value)):
        try:
            number = float(value) + 0.0 if form == "float" else int(value)
        except (TypeError, ValueError, OverflowError):
            raise _Misfit from None
        if number == value and (form != "bool" or number in (0, 1)):
            return [bits_of(number) if form == "float" else int(number)]
    raise _Misfit


def bits_of(number: float) -> int:
    return int(struct.unpack("q", struct.pack("d", number))[0])


def pack(layout: Layout | None, value: Any) -> Words | None:
    """The words of `value`, or None where it doesn't fit."""
    if layout is None:
        return None
    try:
        numbers = _numbers(layout.kind, value)
    except _Misfit:
        return None
    words = [0] * layout.width
    for number, (word, shift, bits) in zip(numbers, layout.fields, strict=True):
        if not -1 <= number >> (bits - 1) <= 0:
            return None
        words[word] |= (number & ((1 << bits) - 1)) << shift
    words = [word - (word >> 63 << 64) for word in words]
    return tuple(words) if words[0] >= PACKED else None


@lru_cache(256)
def _reader(layout: Layout) -> Callable[[Words], Any]:
    """The inverse of `pack`."""
    fields = iter(layout.fields)

    def reader(kind: Kind) -> Callable[[Words], Any]:
        if kind.form == "none":
            return lambda words: None
        if kind.form == "tuple":
            parts, cls = [reader(part) for part in kind.parts], kind.cls or tuple
            return lambda words: tuple.__new__(cls, [part(words) for part in parts])
        if kind.form == "struct":
            named = {name: reader(part) for name, part in zip(kind.names, kind.parts, strict=True)}
            return lambda words: kind.cls(**{name: part(words) for name, part in named.items()})
        word, shift, bits = next(fields)
        half, mask = 1 << (bits - 1), (1 << bits) - 1

        def number(words: Words) -> int:
            return (((words[word] >> shift) + half) & mask) - half

        if kind.form == "optional":
            inner = reader(kind.parts[0])
            return lambda words: inner(words) if number(words) else None
        restore = _restorer(kind)
        return (lambda words: restore(number(words))) if restore else number

    return reader(layout.kind)


def _restorer(kind: Kind) -> Callable[[int], Any] | None:
    if kind.form == "float":

        def real(number: int) -> float:
            value = struct.unpack("d", struct.pack("q", number))[0]
            return int(value) if kind.cls and value.is_integer() else value

        return real
    if kind.form == "int" and kind.cls:
        members = {int(member): member for member in kind.cls}
        return lambda number: members.get(number, number)
    if kind.form == "enum":
        return list(kind.cls).__getitem__
    return {"bool": bool, "text": TEXTS.__getitem__}.get(kind.form)  # type: ignore[return-value]


class Codec:
    """Packs and unpacks the states, or the actions, of one job."""

    def __init__(self, layout: Layout | None, role: str, wary: bool = False) -> None:
        self.layout, self.role = layout, role
        self.width = layout.width if layout else 1
        self.escaped: list[Any] = []
        self._escapes: dict[Any, Words] = {}
        # Recent conversions, both ways. A row is the words as bytes, to be joined quickly.
        self._rows: dict[Any, bytes] = {}
        self._values: dict[Words, Any] = {}
        self._format = struct.Struct(f"{self.width}q")
        self._classes = {layout.kind.cls} if layout and layout.kind.form == "tuple" else set()
        self._wary = wary  # whether NamedTuple classes might be mistaken for each other
        self._lock = threading.Lock()

    def pack(self, value: Any) -> Words:
        return self._format.unpack(self.rows([value]))

    def rows(self, values: Sequence[Any]) -> bytes:
        """The words of many values, end to end."""
        known = self._rows.get
        try:
            rows = [known(value) or self._learn(value) for value in values]
        except TypeError:
            for value in values:
                require_hashable(value, self.role)
            raise
        if not self._classes.issuperset(map(type, values)):
            self._classes.update(map(type, values))
            self._wary |= sum(is_named(cls) for cls in list(self._classes) if cls) > 1
        if self._wary:
            for value, row in zip(values, rows, strict=True):
                _require_distinct(value, self.unpack(self._format.unpack(row)))
        return b"".join(rows)

    def find(self, value: Any) -> Words | None:
        """Like `pack`, but it remembers nothing: None for a misfit that was never met."""
        return pack(self.layout, value) or self._escapes.get(value)

    def unpack(self, words: Words) -> Any:
        if words[0] < PACKED:
            return self.escaped[words[0] - ESCAPE]
        value = self._values.get(words, self)
        return _reader(self.layout)(words) if value is self else value

    def forget(self) -> None:
        """Drop what can be worked out again."""
        self._rows.clear()
        self._values.clear()

    def _learn(self, value: Any) -> bytes:
        if len(self._values) > REMEMBERED:
            self.forget()
        words = pack(self.layout, value)
        if words:
            self._values.setdefault(words, value)
        else:
            require_no_nan(value, self.role)
            with self._lock:
                fresh = (ESCAPE + len(self.escaped), *[0] * (self.width - 1))
                words = self._escapes.setdefault(value, fresh)
                if words is fresh:
                    self.escaped.append(value)
        row = self._rows[value] = self._format.pack(*words)
        return row

    def __reduce__(self) -> Any:
        raise TypeError("Packed words mean nothing in another process.")


def parts_of(value: Any) -> Iterator[Any]:
    """`value` and all that it contains."""
    yield value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = tuple(getattr(value, field.name) for field in dataclasses.fields(value))
    if isinstance(value, tuple | frozenset):
        for item in value:
            if type(item) in (int, str):
                yield item
            else:
                yield from parts_of(item)


def require_hashable(value: Any, role: str) -> None:
    try:
        hash(value)
    except TypeError as error:
        raise ModelError(
            f"The {role} {value!r} is not hashable ({error}), so it can't be recognised when it "
            "comes again. Use a tuple for a list or an array, a frozenset for a set, and a "
            "NamedTuple or a frozen dataclass for a dict or an object."
        ) from None


def require_no_nan(value: Any, role: str) -> None:
    if any(isinstance(part, float) and math.isnan(part) for part in parts_of(value)):
        raise ModelError(
            f"The {role} {value!r} holds NaN, which does not equal itself. Use None for a "
            "missing value."
        )


def _require_distinct(a: Any, b: Any) -> None:
    if isinstance(a, tuple) and isinstance(b, tuple) and a is not b:
        if type(a) is not type(b) and is_named(type(a)) and is_named(type(b)):
            raise ModelError(
                f"{a!r} and {b!r} are equal in Python, because a NamedTuple ignores its class. "
                "Use frozen dataclasses, or add a field that tells them apart."
            )
        for pair in zip(a, b, strict=True):
            _require_distinct(*pair)
