"""The built-in functions, the methods of built-in types, and `math`."""

import inspect
import itertools
import math
import operator
from collections.abc import Callable
from enum import EnumType
from functools import partial
from typing import Any

import numpy as np
from numba.core.unsafe import eh

from prudent.model.compiler import arithmetic, objects, prelude, sequences
from prudent.model.compiler.arithmetic import numeric
from prudent.model.compiler.emitter import Emitter, common, integer, truth_value
from prudent.model.compiler.sequences import INDEXED, family, iterable, length, stream
from prudent.model.compiler.values import (
    MAYBE_NUMPY,
    NUMERIC,
    NUMPY,
    Unsupported,
    Value,
    compound,
    describe,
)
from prudent.model.kinds import FLOAT, NONE, is_named, is_plain, struct_fields
from prudent.probability.dist import Dist

Rule = Callable[..., Value]
_NONE = Value(NONE)
_OF_ONE_FLOAT = "sqrt exp expm1 log log1p log2 log10 sin cos tan asin acos atan tanh erf fabs"


def apply(rule: Rule, name: str, e: Emitter, args: list[Value], named: dict[str, Value]) -> Value:
    try:
        inspect.signature(rule).bind(e, *args, **named)
    except TypeError:
        raise Unsupported(f"it calls {name} with these arguments") from None
    return rule(e, *args, **named)


def call_builtin(e: Emitter, function: Any, args: list[Value], named: dict[str, Value]) -> Value:
    name = getattr(function, "__name__", repr(function))
    if function in RULES:
        return apply(RULES[function], name, e, args, named)
    if isinstance(function, EnumType) and len(args) == 1 and is_plain(function):
        return e.unit.run(e, prelude.member, e.unit.constant(tuple(function)), *args)
    if isinstance(function, type) and (
        struct_fields(function) or (is_named(function) and is_plain(function))
    ):
        return _construct(e, function, args, named)
    if function is Dist:
        raise Unsupported("it builds a Dist; make that a parameter, or use chance.pick(weights)")
    if vars(np).get(name) is function:
        twin = f"; math.{name} compiles" if getattr(math, name, None) in RULES else ""
        raise Unsupported(f"it calls numpy.{name}{twin}")
    raise Unsupported(f"it calls {name}")


def _construct(e: Emitter, cls: Any, args: list[Value], named: dict[str, Value]) -> Value:
    try:
        given = inspect.signature(cls).bind(*args, **named)
    except TypeError:
        raise e.give_up() from None
    given.apply_defaults()
    names = struct_fields(cls)
    values = (given.arguments[name] for name in names or cls._fields)
    parts = [it if isinstance(it, Value) else e.unit.constant(it) for it in values]
    return compound("struct" if names else "tuple", parts, cls, names)


def replace(e: Emitter, owner: Value, /, **changes: Value) -> Value:
    """`dataclasses.replace`."""
    owner = e.present(owner)
    if owner.form != "struct":
        raise Unsupported(f"it replaces fields of a {describe(owner.kind)}")
    fields = dict(zip(owner.kind.names, owner.parts, strict=True))
    return _construct(e, owner.kind.cls, [], fields | changes)


def call_method(e: Emitter, method: Value, args: list[Value], named: dict[str, Value]) -> Value:
    (owner,), name = method.parts, method.kind.cls
    cls, rule = owner.kind.cls, None
    if name == "_replace" and owner.form == "tuple" and cls and not args:
        return _construct(e, cls, [], dict(zip(cls._fields, owner.parts, strict=True)) | named)
    if owner.form == "array" and len(owner.kind.names) == 1 and owner.kind.parts[0].form != "float":
        rule = _WHOLE_ARRAY.get(name)  # NumPy adds floats in an order of its own
    if owner.form == "list":
        rule = _LIST.get(name)
    if family(owner.kind) and name in ("count", "index", *["copy"] * (family(owner.kind) is list)):
        rule = _written(getattr(prelude, name))
    if owner.form == "int" and name in ("bit_count", "bit_length"):
        return arithmetic.bits(e, name, owner)
    if owner.form == "dict":
        rule = _DICT.get(name)
    if rule is None:
        raise Unsupported(f"it uses {describe(owner.kind)}.{name}")
    return apply(rule, name, e, [owner, *args], named)


def _written(function: Any, sequence: bool = False) -> Rule:
    """A function of the prelude. With `sequence`, its first argument is any iterable."""

    def rule(e: Emitter, first: Value, *args: Value, **named: Value) -> Value:
        return e.unit.run(e, function, iterable(e, first) if sequence else first, *args, **named)

    return rule


def _length(e: Emitter, value: Value) -> Value:
    value = e.present(value)
    if value.form not in (*INDEXED, "dict", "static"):
        raise Unsupported(f"it takes the length of a {describe(value.kind)}")
    return integer(length(e, iterable(e, value)))


def _extreme(
    largest: bool, e: Emitter, *args: Value, key: Value = _NONE, default: Any = None
) -> Value:
    if len(args) > 1 and key.form == "none" and all(arg.form in NUMERIC for arg in args):
        kind = common([arg.kind for arg in args])
        best = e.widen(args[0], kind)
        for other in (e.widen(arg, kind) for arg in args[1:]):
            better = objects.bit(e, arithmetic.compare(e, "gt" if largest else "lt", other, best))
            best = Value(kind, (e.b.select(better, other.word, best.word),))
        return best
    items = iterable(e, args[0]) if len(args) == 1 else compound("tuple", args)
    items = items if items.form in INDEXED else sequences.new_list(e, items)
    search = partial(e.unit.run, e, prelude.extreme, items, truth_value(largest), key)
    if default is None:
        return search()
    return e.either(e.test(length(e, items), ">", 0), search, lambda: default)


def _sorted(e: Emitter, items: Value, **named: Value) -> Value:
    items = sequences.new_list(e, items)
    e.unit.run(e, prelude.sort, items, **named)
    return items


def _test_each(name: str, e: Emitter, items: Value) -> Value:
    if items.form == "generator":
        return e.unit.exhaust(e, items, name)
    return _written(prelude.any_of if name == "any" else prelude.all_of, True)(e, items)


def _next(e: Emitter, items: Value, default: Value | None = None) -> Value:
    if items.form != "generator":
        raise Unsupported("it calls next")
    found = e.unit.exhaust(e, items, "next")  # a tuple of the first item, or None
    if found.form != "optional" or default is None:
        return default if default and found.form == "none" else e.present(found).parts[0]
    return e.either(e.test(found.word, "!=", 0), lambda: found.parts[0].parts[0], lambda: default)


def _zip(e: Emitter, *sources: Value, strict: Value | None = None) -> Value:
    parts = [stream(e, source) for source in sources]
    if not parts:
        raise Unsupported("it zips nothing")
    for other in parts[1:] if strict and strict.known != 0 else ():
        e.require(e.test(length(e, other), "==", length(e, parts[0])))
    return compound("zip", parts)


def _arrange(name: str, e: Emitter, pools: list[Value], times: Value) -> Value:
    if times.known is None or not 0 <= times.known * len(pools) <= 16:
        raise Unsupported(f"it calls {name} for a length that is not a small constant")
    empty, allowed = compound("tuple", []), e.unit.constant(prelude.ARRANGEMENTS[name])
    rows = compound("tuple", [compound("tuple", [empty, empty])])
    for pool in [sequences.to_tuple(e, pool) for pool in pools] * times.known:
        rows = sequences.as_run(e, e.unit.run(e, prelude.arranged, rows, pool, allowed))
    return compound("arrangement", [rows])


def _choose(name: str, e: Emitter, pool: Value, r: Value) -> Value:
    return _arrange(name, e, [pool], r)


def _product(e: Emitter, *pools: Value, repeat: Value | None = None) -> Value:
    return _arrange("product", e, list(pools), repeat or integer(1))


def _numpy_extreme(largest: bool, e: Emitter, a: Value, b: Value) -> Value:
    """Unlike `min` and `max`, NumPy's give a float if either is one, and spread NaN."""
    a, b = (numeric(e, it).of_origin() for it in (a, b))
    if "bool" in (a.form, b.form):
        raise Unsupported("it takes NumPy's minimum or maximum of a bool")
    e.require(e.b.fcmp_ordered("ord", e.as_real(a), e.as_real(b)))
    best = _extreme(largest, e, a, b)
    return (_float(e, best) if FLOAT in (a.kind, b.kind) else best).of_origin(NUMPY)


def _clip(e: Emitter, a: Value, low: Value, high: Value) -> Value:
    return _numpy_extreme(False, e, _numpy_extreme(True, e, a, low), high)


def _reversed(e: Emitter, items: Value) -> Value:
    if e.present(items).form not in INDEXED:
        raise Unsupported(f"it reverses a {describe(items.kind)}")
    items = iterable(e, items)
    return compound("reversed", [items, integer(length(e, items))])


def _slice(e: Emitter, *bounds: Value) -> Value:
    return compound("slice", [*(_NONE,) * (len(bounds) == 1), *bounds, _NONE][:3])


def _isinstance(e: Emitter, value: Value, classes: Value) -> Value:
    options = classes.parts if classes.form == "tuple" else [classes]
    cls: Any = value.kind.cls if value.form in ("record", "struct", "tuple", "enum") else None
    cls = cls or family(value.kind) or {"text": str, "none": type(None)}.get(value.form)
    if all(option.form == "static" for option in options):
        wanted = tuple(option.kind.cls for option in options)
        # A number's own class is not kept, so only a class that no number has can be tested.
        containers = all(
            issubclass(it, tuple | list | str) or hasattr(it, "lottery") for it in wanted
        )
        if cls or (value.form in NUMERIC and containers):
            return truth_value(bool(cls) and issubclass(cls, wanted))
    raise Unsupported(f"it tests the class of a {describe(value.kind)}")


def _math(name: str, count: int, e: Emitter, *args: Value) -> Value:
    if name == "log" and len(args) == 2:
        return e.unit.run(e, prelude.logarithm, *args)
    if len(args) != count:
        raise e.give_up()
    numbers = [e.as_real(numeric(e, x)) for x in args]
    if name in ("atan2", "copysign"):  # these alone see the sign of a zero, which isn't kept
        for arg, number in zip(args, numbers, strict=True):
            if numeric(e, arg).form == "float":
                e.require(e.b.fcmp_unordered("!=", number, number.type(0)))
    return e.real(arithmetic.library_call(e, name, *numbers))


def _classify(name: str, e: Emitter, value: Value) -> Value:
    number = e.as_real(numeric(e, value))
    finite, nan = e.below(number, math.inf), e.b.fcmp_unordered("uno", number, number)
    return e.flag({"isfinite": finite, "isnan": nan, "isinf": e.b.not_(e.b.or_(finite, nan))}[name])


def _float(e: Emitter, value: Value) -> Value:
    for text in ("inf", "-inf") if value.form == "text" else ():
        if value == e.unit.constant(text):
            return e.unit.constant(float(text))
    return e.real(e.as_real(numeric(e, value)))


def shorten(e: Emitter, items: Value, count: Value) -> Value:
    sequences.set_head(e, items, "length", count.word)
    return _NONE


def is_float(e: Emitter, value: Value) -> Value:
    return truth_value(value.form == "float")


def may_be_int(e: Emitter, value: Value) -> Value:
    return truth_value(value.kind.cls is int)


def numpy_origin(e: Emitter, value: Value) -> Value:
    origin = arithmetic.origin(e, value) if value.form in NUMERIC else ()
    return integer([(), NUMPY, MAYBE_NUMPY].index(origin))


_LIST: dict[str, Rule] = {"append": sequences.append, "extend": sequences.extend_own} | {
    name: _written(getattr(prelude, name))
    for name in ("pop", "insert", "remove", "reverse", "sort", "clear")
}
_WHOLE_ARRAY: dict[str, Rule] = {
    "sum": lambda e, array: e.unit.run(e, prelude.total, array).of_origin(NUMPY),
    "min": lambda e, array: _extreme(False, e, array),
    "max": lambda e, array: _extreme(True, e, array),
}
_DICT: dict[str, Rule] = {
    "get": lambda e, table, *args: e.unit.run(e, prelude.get, *table.parts, *args),
    "keys": lambda e, table: compound("dict", table.parts[:1] * 2),
    "values": lambda e, table: sequences.as_run(e, table.parts[1], type({}.values())),
    "items": lambda e, table: compound("zip", table.parts),
}
RULES: dict[Any, Rule] = {
    len: _length,
    range: lambda e, first, *rest: sequences.make_range(e, first, *rest),
    slice: _slice,
    tuple: sequences.to_tuple,
    list: sequences.new_list,
    sorted: _sorted,
    reversed: _reversed,
    enumerate: lambda e, items, start=integer(0): compound("enumerate", [stream(e, items), start]),  # noqa: B008
    zip: _zip,
    map: lambda e, function, *items: e.unit.run(e, prelude.mapped, function, _zip(e, *items)),
    filter: lambda e, test, items: e.unit.run(e, prelude.filtered, test, stream(e, items)),
    **{getattr(itertools, name): partial(_choose, name) for name in prelude.ARRANGEMENTS},
    itertools.product: _product,
    np.minimum: partial(_numpy_extreme, False),
    np.maximum: partial(_numpy_extreme, True),
    np.clip: _clip,
    min: partial(_extreme, False),
    max: partial(_extreme, True),
    sum: _written(prelude.total, True),
    any: partial(_test_each, "any"),
    all: partial(_test_each, "all"),
    next: _next,
    isinstance: _isinstance,
    bool: objects.truth,
    int: lambda e, value: arithmetic.to_whole(e, value),
    float: _float,
    abs: arithmetic.absolute,
    round: arithmetic.rounded,
    pow: lambda e, base, exp: objects.binary(e, "pow", base, exp),
    divmod: _written(prelude.quotient_and_rest),
    operator.index: lambda e, value: integer(numeric(e, value, whole=True).word),
    math.floor: lambda e, value: arithmetic.to_whole(e, value, "floor"),
    math.ceil: lambda e, value: arithmetic.to_whole(e, value, "ceil"),
    math.trunc: lambda e, value: arithmetic.to_whole(e, value),
    math.prod: _written(prelude.product, True),
    **{
        getattr(math, name): _written(getattr(prelude, name))
        for name in ("factorial", "comb", "gcd")
    },
    **{getattr(math, name): partial(_classify, name) for name in ("isfinite", "isnan", "isinf")},
    **{
        getattr(math, name): partial(_math, name, 2)
        for name in ("pow", "atan2", "fmod", "copysign")
    },
    **{getattr(math, name): partial(_math, name, 1) for name in _OF_ONE_FLOAT.split()},
    # Whatever would raise gives up instead, so a `try` never catches anything.
    eh.mark_try_block: lambda e: _NONE,
    eh.end_try_block: lambda e: _NONE,
    eh.exception_check: lambda e: truth_value(False),
}
