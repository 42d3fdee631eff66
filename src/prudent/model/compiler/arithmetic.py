"""Python's numbers in machine words."""

import math
import operator
from contextlib import suppress
from typing import Any

from llvmlite import ir

from prudent.model.compiler import prelude
from prudent.model.compiler.emitter import BIT, REAL, WORD, Emitter, integer, truth_value
from prudent.model.compiler.values import MAYBE_NUMPY, NUMERIC, NUMPY, Unsupported, Value, describe
from prudent.model.kinds import BOOL, FLOAT, NUMBER
from prudent.model.packing import EXACT

RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}


def numeric(e: Emitter, value: Value, whole: bool = False) -> Value:
    value = e.present(value)
    if value.form not in (("int", "bool") if whole else NUMERIC):
        raise Unsupported(
            f"it needs {'an int' if whole else 'a number'}, not {describe(value.kind)}"
        )
    return value


def origin(e: Emitter, *values: Value) -> tuple[str, ...]:
    """Whether arithmetic on these numbers gives NumPy's, may do, or (empty) gives Python's."""
    origins = {value.kind.names for value in values}
    if NUMPY in origins:
        return NUMPY
    return MAYBE_NUMPY if MAYBE_NUMPY in origins or e.unit.numpy_states else ()


def operate(e: Emitter, name: str, a: Value, b: Value) -> Value:
    """An operator as a model uses it, on numbers that may be NumPy's."""
    source, a, b = origin(e, a, b), a.of_origin(), b.of_origin()
    if name in RELATIONS:
        return compare(e, name, a, b).of_origin(source)
    if source and a.form == b.form == "bool" and name not in ("and_", "or_", "xor", "truediv"):
        # NumPy's bools stay bools, so only results that Python's share can be given.
        if source == NUMPY and name == "add":
            return binary(e, "or_", a, b).of_origin(source)
        if name not in ("add", "mul"):
            raise Unsupported(f"it applies {name} to bools that may be NumPy's; use int()")
        result = binary(e, name, a, b).word
        e.require(e.test(result, "<", 2))
        return Value(BOOL, (result,)).of_origin(source)
    if source and name == "pow" and FLOAT not in (a.kind, b.kind):
        e.require(e.b.fcmp_ordered(">=", e.as_real(b), REAL(0)))
    return binary(e, name, a, b).of_origin(source)


def compare(e: Emitter, name: str, a: Value, b: Value) -> Value:
    if a.known is not None and b.known is not None:
        return truth_value(getattr(operator, name)(a.known, b.known))
    if "float" not in (a.form, b.form):
        return e.flag(e.test(a.word, RELATIONS[name], b.word))
    relate = e.b.fcmp_unordered if name == "ne" else e.b.fcmp_ordered
    return e.flag(relate(RELATIONS[name], e.as_real(a, True), e.as_real(b, True)))


def binary(e: Emitter, name: str, a: Value, b: Value) -> Value:
    if a.form == b.form == "bool" and name in ("and_", "or_", "xor"):
        return Value(BOOL, (getattr(e.b, name)(a.word, b.word),))
    if name == "pow" and b.known is not None and b.known < 0:
        a = e.real(e.as_real(a))
    if "float" in (a.form, b.form) or name == "truediv":
        return _real(e, name, a, b)
    if (
        a.known is not None
        and b.known is not None
        and (name not in ("pow", "lshift") or b.known < 64)
    ):
        with suppress(ArithmeticError, ValueError):
            result = getattr(operator, name)(a.known, b.known)
            if abs(result) < 1 << 63:
                return integer(result)
    if name == "pow":
        return e.unit.run(e, prelude.power, a, b)
    return integer(_whole(e, name, a.word, b.word))


def _whole(e: Emitter, name: str, a: Any, b: Any) -> Any:
    build = e.b
    if name in ("add", "sub", "mul"):
        result = getattr(build, f"s{name}_with_overflow")(a, b)
        e.require(build.not_(build.extract_value(result, 1)))
        return build.extract_value(result, 0)
    if name in ("and_", "or_", "xor"):
        return getattr(build, name)(a, b)
    if name == "rshift":
        e.require(e.test(b, ">=", 0))
        return build.ashr(a, build.select(e.test(b, "<", 63), b, WORD(63)))
    if name == "lshift":
        e.require(e.test(b, "<", 64, False))
        result = build.shl(a, b)
        e.require(e.test(build.ashr(result, b), "==", a))
        return result
    if name not in ("floordiv", "mod"):
        raise Unsupported(f"it applies {name} to integers")
    divisor = getattr(b, "constant", 0)
    if divisor > 0 and divisor.bit_count() == 1:
        return (
            build.and_(a, WORD(divisor - 1))
            if name == "mod"
            else build.ashr(a, WORD(divisor.bit_length() - 1))
        )
    e.require(build.and_(e.test(b, "!=", 0), e.test(a, "!=", -(1 << 63))))
    rest = build.srem(a, b)  # the machine rounds towards 0, and Python rounds down
    adjust = build.and_(e.test(rest, "!=", 0), e.test(build.xor(rest, b), "<", 0))
    if name == "mod":
        return build.add(rest, build.select(adjust, b, WORD(0)))
    return build.sub(build.sdiv(a, b), build.zext(adjust, WORD))


def _real(e: Emitter, name: str, a: Value, b: Value) -> Value:
    # Unless one is surely a float, Python may be working in exact integers.
    exact = FLOAT not in (a.kind, b.kind)
    x, y = e.as_real(a, exact), e.as_real(b, exact)
    if name in ("truediv", "floordiv", "mod"):
        e.require(e.b.fcmp_unordered("!=", y, REAL(0)))
    if name == "truediv":
        return e.real(e.b.fdiv(x, y))
    if name in ("add", "sub", "mul"):
        result = getattr(e.b, "f" + name)(x, y)
    elif name in ("floordiv", "mod"):
        rest = e.real(library_call(e, "fmod", x, y))
        result = e.as_real(
            e.unit.run(e, prelude.divide, e.real(x), e.real(y), rest).parts[name == "mod"]
        )
    elif name == "pow":
        result = library_call(e, "pow", x, y)
    else:
        raise Unsupported(f"it applies {name.rstrip('_')} to a float")
    if exact:
        e.require(e.below(result, EXACT))
    return e.real(result, NUMBER if exact else FLOAT)


def library_call(e: Emitter, name: str, *arguments: Any) -> Any:
    """The C library's function, as Python calls it. Python may raise where it isn't finite."""
    result = e.external("llvm.sqrt.f64" if name == "sqrt" else name, REAL, *arguments)
    if name != "sqrt":
        result.callee.attributes.add("nobuiltin")  # LLVM's stand-ins may round differently
    e.require(e.below(result, math.inf))
    return result


def unary(e: Emitter, name: str, value: Value) -> Value:
    value = numeric(e, value, whole=name == "invert")
    if value.form == "bool" and origin(e, value):
        raise Unsupported("it negates a bool that may be NumPy's; use int() or `not`")
    if value.form == "float":
        return value if name == "pos" else e.real(e.b.fneg(e.as_real(value)), value.kind)
    first = {"neg": 0, "invert": -1}.get(name)
    result = integer(value.word) if first is None else binary(e, "sub", integer(first), value)
    return result.of_origin(value.kind.names)


def absolute(e: Emitter, value: Value) -> Value:
    value = numeric(e, value)
    if value.form == "float":
        return e.real(e.external("llvm.fabs.f64", REAL, e.as_real(value)), value.kind)
    if value.form == "bool" and origin(e, value):
        return value
    negated = _whole(e, "sub", WORD(0), value.word)
    size = e.b.select(e.test(value.word, "<", 0), negated, value.word)
    return integer(size).of_origin(value.kind.names)


def to_whole(e: Emitter, value: Value, rounding: str = "trunc") -> Value:
    value = numeric(e, value)
    if value.form != "float":
        return integer(value.word)
    number = e.as_real(value)
    e.require(e.below(number, 2.0**63))
    if rounding != "trunc":
        number = e.external(f"llvm.{rounding}.f64", REAL, number)
    return integer(e.b.fptosi(number, WORD))


def rounded(e: Emitter, number: Value, ndigits: Value | None = None) -> Value:
    if ndigits is None or ndigits.form == "none":
        return to_whole(e, number, "rint")
    number, digits = numeric(e, number), numeric(e, ndigits, whole=True)
    e.require(e.test(digits.word, "<=", 15, False))
    if number.form != "float":
        return integer(number.word).of_origin(number.kind.names)
    x, scale = e.as_real(number), e.as_real(binary(e, "pow", integer(10), digits))
    scaled = e.b.fmul(x, scale)
    e.require(e.below(scaled, 2.0**51))
    # A tie that only the product's own rounding made is broken by what that rounding lost.
    lost = e.external("llvm.fma.f64", REAL, x, scale, e.b.fneg(scaled))
    nearest, low = (e.external(f"llvm.{way}.f64", REAL, scaled) for way in ("rint", "floor"))
    tie = e.b.fcmp_ordered("==", e.b.fsub(scaled, low), REAL(0.5))
    broken = e.b.select(e.b.fcmp_ordered(">", lost, REAL(0)), e.b.fadd(low, REAL(1)), low)
    inexact = e.b.and_(tie, e.b.fcmp_ordered("!=", lost, REAL(0)))
    if origin(e, number) != NUMPY:  # which takes the product as it is
        settled = e.b.select(inexact, broken, nearest)
        if origin(e, number):
            e.require(e.b.fcmp_ordered("==", settled, nearest))
        nearest = settled
    return e.real(e.b.fdiv(nearest, scale), number.kind)


def bits(e: Emitter, name: str, value: Value) -> Value:
    word = absolute(e, value).word
    if name == "bit_count":
        return integer(e.b.ctpop(word))
    return integer(e.b.sub(WORD(64), e.b.ctlz(word, ir.Constant(BIT, 0))))
