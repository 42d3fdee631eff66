"""Operators, truth and attributes, for values of any kind."""

import inspect
from enum import Enum
from functools import partial, reduce
from types import FunctionType, MethodDescriptorType, WrapperDescriptorType
from typing import Any

from prudent.model.compiler import arithmetic, prelude, sequences
from prudent.model.compiler.emitter import BIT, WORD, Emitter, integer, truth_value
from prudent.model.compiler.sequences import INDEXED, family
from prudent.model.compiler.values import (
    MAYBE_NUMPY,
    NUMERIC,
    Unsupported,
    Value,
    compound,
    describe,
    size,
)
from prudent.model.kinds import BOOL, INT, Kind, symbol


def truth(e: Emitter, value: Value) -> Value:
    form = value.form
    if form == "bool":
        return value.of_origin()
    if form in NUMERIC:
        return arithmetic.compare(e, "ne", value, integer(0))
    if form == "optional":
        there = e.test(value.word, "!=", 0)
        return e.either(there, lambda: truth(e, value.parts[0]), lambda: truth_value(False))
    if form == "text":
        return e.flag(e.test(value.word, "!=", symbol("")))
    if form in ("none", "function", "bound") or (form == "enum" and _pure_enum(value.kind)):
        return truth_value(form != "none")
    if form in (*INDEXED, "dict") and form != "array":
        return truth(e, integer(sequences.length(e, sequences.iterable(e, value))))
    raise Unsupported(f"it asks whether {describe(value.kind)} is true")


def negation(e: Emitter, value: Value) -> Value:
    flag = truth(e, value)
    if flag.known is not None:
        return truth_value(not flag.known)
    return Value(BOOL, (e.b.xor(flag.word, WORD(1)),))


def _pure_enum(kind: Kind) -> bool:
    return kind.cls._member_type_ is object


def _category(value: Value) -> Any:
    """Values of two categories are never equal. None where it isn't that simple."""
    if value.form == "enum":
        return value.kind.cls if _pure_enum(value.kind) else None
    if value.form == "struct":
        return value.kind.cls
    simple = value.form if value.form in ("text", "none") else None
    return "number" if value.form in NUMERIC else simple or family(value.kind)


def equal(e: Emitter, a: Value, b: Value, identical: bool = False) -> Value:
    for value in (a, b):
        if value.form in ("unknown", "method"):
            raise Unsupported(f"it uses {value.kind.cls}")
    if "optional" in (a.form, b.form):
        maybe, other = (a, b) if a.form == "optional" else (b, a)
        inner, none = maybe.parts[0], Value(Kind("none"))
        branches = (partial(equal, e, value, other, identical) for value in (inner, none))
        return e.either(e.test(maybe.word, "!=", 0), *branches)
    if "none" in (a.form, b.form) and (identical or a.form == b.form):
        return truth_value(a.form == b.form)
    if a.kind == b.kind and a.form == "static":
        return truth_value(True)
    singletons = a.form in ("enum", "bool") or (a.form == "int" and a.kind.cls)
    if (
        a.kind == b.kind
        and not a.kind.names
        and (singletons or (a.form == "text" and not identical))
    ):
        return arithmetic.compare(e, "eq", integer(a.word), integer(b.word))
    if identical or not (_category(a) and _category(b)):
        names = f"{describe(a.kind)} with {describe(b.kind)}"
        raise Unsupported(f"it compares {names}" + " using `is`" * identical)
    if _category(a) != _category(b):
        return truth_value(False)
    if a.form in NUMERIC:
        return arithmetic.compare(e, "eq", a, b)
    if a.form != b.form or a.form not in ("tuple", "struct"):
        return e.unit.run(e, prelude.equal, a, b)
    if len(a.parts) != len(b.parts):
        return truth_value(False)
    flags = (equal(e, *pair).word for pair in zip(a.parts, b.parts, strict=True))
    return Value(BOOL, (reduce(e.b.and_, flags, WORD(1)),))


def less(e: Emitter, a: Value, b: Value) -> Value:
    a, b = e.present(a), e.present(b)
    if a.form == b.form == "tuple":
        if not a.parts or not b.parts:
            return truth_value(bool(b.parts))
        rests = (compound("tuple", value.parts[1:]) for value in (a, b))
        tied = e.test(equal(e, a.parts[0], b.parts[0]).word, "!=", 0)
        return e.either(tied, partial(less, e, *rests), partial(less, e, a.parts[0], b.parts[0]))
    if family(a.kind) and family(a.kind) is family(b.kind):
        return e.unit.run(e, prelude.less, a, b)
    return arithmetic.operate(e, "lt", arithmetic.numeric(e, a), arithmetic.numeric(e, b))


def contains(e: Emitter, items: Value, value: Value) -> Value:
    items = e.present(items)
    items = items.parts[0] if items.form == "set" else sequences.stream(e, items)
    if items.form == "range" and value.form in ("int", "bool"):
        return e.unit.run(e, prelude.in_range, *map(integer, items.words), value)
    if items.form == "tuple" and len(items.parts) <= 8:
        flags = (equal(e, part, value).word for part in items.parts)
        return Value(BOOL, (reduce(e.b.or_, flags, WORD(0)),))
    return e.unit.run(e, prelude.contains, items, value)


def binary(e: Emitter, name: str, a: Value, b: Value, in_place: bool = False) -> Value:
    if name in ("eq", "ne") and a.form in NUMERIC and b.form in NUMERIC:
        return arithmetic.operate(e, name, a, b)
    if name in ("eq", "ne", "is_", "is_not"):
        same = equal(e, a, b, identical=name.startswith("is"))
        result = same if name in ("eq", "is_") else negation(e, same)
        inner = [it.parts[0] if it.form == "optional" else it for it in (a, b)]
        numpy = any(it.form in NUMERIC and it.kind.names for it in inner)
        return result.of_origin(MAYBE_NUMPY) if numpy and name in ("eq", "ne") else result
    if name == "contains":
        return contains(e, a, b)
    a, b = e.present(a), e.present(b)
    if a.form in NUMERIC and b.form in NUMERIC:
        return arithmetic.operate(e, name, a, b)
    if name in ("lt", "gt"):
        return less(e, a, b) if name == "lt" else less(e, b, a)
    if name in ("le", "ge"):
        strictly = binary(e, name[0] + "t", a, b)
        return Value(strictly.kind, (e.b.or_(strictly.word, equal(e, a, b).word),))
    if in_place and family(a.kind) is list:
        if name == "add" and a.form == "list":
            sequences.extend_own(e, a, b)
            return a
    elif name == "add" and family(a.kind) and family(a.kind) is family(b.kind):
        return sequences.concatenate(e, a, b)
    elif name == "mul" and (family(a.kind) or family(b.kind)):
        return sequences.repeat(e, a, b) if family(a.kind) else sequences.repeat(e, b, a)
    raise Unsupported(f"it applies {name.rstrip('_')} to {describe(a.kind)} and {describe(b.kind)}")


def attribute(e: Emitter, value: Value, name: str) -> Value:
    value = e.present(value)
    form, cls = value.form, value.kind.cls
    if form == "static":
        return e.unit.watched(partial(getattr, cls, name, ...), getattr(cls, "__name__", ""))
    if form == "record" and name in value.kind.names:
        kind, skip, region = _field(value.kind, name)
        return e.load(kind, value.word, region, skip)
    if form == "tuple" and cls and name in cls._fields:
        return value.parts[cls._fields.index(name)]
    if form == "struct" and name in value.kind.names:
        return value.parts[value.kind.names.index(name)]
    if form == "array" and name in ("shape", "size"):
        axes = value.words[1::2]
        return (
            compound("tuple", list(map(integer, axes)))
            if name == "shape"
            else integer(reduce(e.b.mul, axes))
        )
    if form in ("int", "enum") and cls and name in ("value", "name"):
        members = e.unit.constant(tuple(cls))
        at = value.word if form == "enum" else e.unit.run(e, prelude.index, members, value).word
        return sequences.item(e, e.unit.constant(tuple(getattr(it, name) for it in cls)), at)
    if form in ("record", "struct", "tuple", "int", "enum") and cls and name != "_replace":
        found = inspect.getattr_static(cls, name, ...)
        built_in = isinstance(found, MethodDescriptorType | WrapperDescriptorType)
        if found is not ... and not built_in:
            return _of_class(e, value, name, found)
    return compound("method", [value], name)


def _of_class(e: Emitter, value: Value, name: str, found: Any) -> Value:
    cls = value.kind.cls
    if isinstance(found, property):
        getter = e.unit.watched(
            lambda: getattr(getattr(cls, name, None), "fget", ...), cls.__module__
        )
        return e.unit.call(e, getter, [value], {})
    member = e.unit.watched(partial(getattr, cls, name, ...), cls.__module__)
    if hasattr(found, "__get__") and not isinstance(
        found, FunctionType | staticmethod | classmethod | Enum
    ):
        raise Unsupported(f"it reads {name}, a {type(found).__name__}")
    return compound("bound", [member, value]) if isinstance(found, FunctionType) else member


def _field(record: Kind, name: str) -> tuple[Kind, int, str]:
    """A field's kind, position and region. Only our own classes have fields that change."""
    at = record.names.index(name)
    region = name if name in getattr(record.cls, "_changing", ()) else "fixed"
    return record.parts[at], sum(map(size, record.parts[:at])), region


def set_attribute(e: Emitter, target: Value, name: str, value: Value) -> None:
    if target.form != "record" or name not in getattr(target.kind.cls, "_changing", ()):
        raise Unsupported(f"it assigns to the attribute {name}")
    _, skip, region = _field(target.kind, name)
    e.store(e.widen(value, INT).words, target.word, region, skip)


def bit(e: Emitter, value: Value) -> Any:
    flag = truth(e, value)
    return e.test(flag.word, "!=", 0) if flag.known is None else BIT(flag.known)
