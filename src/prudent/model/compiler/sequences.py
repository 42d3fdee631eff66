"""Tuples, lists, ranges, arrays and the views on them. Each has a length and numbered items.

A short tuple lies in registers. One whose length isn't known is a "run" in memory, as are the
tuples and lists among the parameters. A list is the address of its head.
"""

from enum import EnumType
from typing import Any

from llvmlite import ir

from prudent.model.compiler import prelude
from prudent.model.compiler.arithmetic import numeric, operate
from prudent.model.compiler.emitter import HEADS, WORD, Emitter, common, integer
from prudent.model.compiler.values import NUMPY, Unsupported, Value, compound, describe, size
from prudent.model.kinds import INT, NONE, Kind

INDEXED = ("tuple", "run", "list", "range", "array", "nothing")
# Python can go through these only once.
ONE_SHOT = ("generator", "enumerate", "zip", "reversed", "arrangement")
HEAD = ("start", "length", "room")  # room is in words
FIRST_ROOM = 16


def family(kind: Kind) -> type | None:
    """Python's class, for those that can be joined and compared."""
    if kind.form == "list" or (kind.form == "run" and kind.cls is list):
        return list
    return tuple if kind.form == "tuple" or (kind.form == "run" and not kind.cls) else None


def head(e: Emitter, items: Value, field: str) -> Any:
    return e.load(INT, items.word, field, HEAD.index(field)).word


def set_head(e: Emitter, items: Value, field: str, word: Any) -> None:
    e.store([word], items.word, field, HEAD.index(field))


def iterable(e: Emitter, value: Value) -> Value:
    """`value` as something that `length` and `item` take."""
    value = e.present(value)
    if value.form == "generator":
        return e.unit.exhaust(e, value, "list")
    if value.form == "dict":
        return value.parts[0]
    if value.form == "static" and isinstance(value.kind.cls, EnumType):
        return e.unit.constant(tuple(value.kind.cls))
    if value.form not in INDEXED + ONE_SHOT:
        raise Unsupported(f"it goes through a {describe(value.kind)}")
    return value


def stream(e: Emitter, source: Value) -> Value:
    """An iterable that is gone through bit by bit, with other work in between.

    A generator is run to its end first, which is the same only if it shares nothing that changes.
    """
    if source.form == "generator" and _holds(source.kind, "list", "pointer"):
        raise Unsupported("it loops over a generator that reads a list or draws; use a list")
    return iterable(e, source)


def _holds(kind: Kind, *forms: str) -> bool:
    return kind.form in forms or any(_holds(part, *forms) for part in kind.parts)


def length(e: Emitter, value: Value) -> Any:
    form = value.form
    if form in ("tuple", "nothing"):
        return WORD(len(value.kind.parts))
    if form in ("run", "range", "reversed"):
        return value.words[-1]
    if form == "list":
        return head(e, value, "length")
    if form == "array":
        return value.words[1]
    count = length(e, value.parts[0])
    for other in value.parts[1:] if form == "zip" else ():
        theirs = length(e, other)
        count = e.b.select(e.test(theirs, "<", count), theirs, count)
    return count


def item(e: Emitter, value: Value, index: Any) -> Value:
    """The item at an index that is known to be in range."""
    form, kind = value.form, value.kind
    if form == "range":
        return integer(e.b.add(value.word, e.b.mul(index, value.words[1])))
    if form in ("run", "list"):
        held = kind.parts[0] if form == "run" else kind.cls.kind()
        if held is None:
            raise e.give_up()
        start = value.word if form == "run" else head(e, value, "start")
        return e.load(held, e.offset(start, index, size(held)), "items")
    if form == "array":
        return _array_item(e, value, index)
    if form == "enumerate":
        count = operate(e, "add", numeric(e, value.parts[1], True).of_origin(), integer(index))
        return compound("tuple", [count, item(e, value.parts[0], index)])
    if form == "arrangement":
        return item(e, value.parts[0], index).parts[1]
    if form == "zip":
        return compound("tuple", [item(e, part, index) for part in value.parts])
    if form == "reversed":
        last = e.b.sub(value.words[-1], WORD(1))
        return subscript(e, value.parts[0], integer(e.b.sub(last, index)))
    if not kind.parts:
        raise e.give_up()
    if isinstance(index, ir.Constant):
        return value.parts[index.constant]
    held = common(kind.parts)
    parts = [e.widen(part, held).words for part in value.parts]
    flat = [word for words in parts for word in words]
    if len(parts) > 8 or all(isinstance(word, ir.Constant) for word in flat):
        return e.load(held, e.offset(e.spill(flat), index, size(held)), "items")
    chosen = parts[0]
    for position, words in enumerate(parts[1:], 1):
        here = e.test(index, "==", position)
        chosen = tuple(e.b.select(here, *pair) for pair in zip(words, chosen, strict=True))
    return Value(held, chosen)


def _array_item(e: Emitter, array: Value, index: Any) -> Value:
    address, kind = e.b.add(array.word, e.b.mul(index, array.words[2])), array.kind
    if len(kind.names) > 1:
        return Value(kind._replace(names=kind.names[:-1]), (address, *array.words[3:]))
    if kind.parts[0].form != "bool":
        return e.load(kind.parts[0], address, "fixed").of_origin(NUMPY)
    byte = e.b.load(e.b.inttoptr(address, ir.IntType(8).as_pointer()))
    return e.flag(e.b.icmp_unsigned("!=", byte, byte.type(0))).of_origin(NUMPY)


def _array_part(e: Emitter, array: Value, indices: list[Value]) -> Value:
    """An item, or a view."""
    axes = list(zip(array.words[1::2], array.words[2::2], strict=True))
    if len(indices) > len(axes):
        raise e.give_up()
    address, kept = array.word, []
    for index, (count, stride) in zip(indices, axes, strict=False):
        if index.form == "bool":
            raise Unsupported("it indexes an array with a bool")
        if index.form == "slice":
            first, step, count = _span(e, count, *index.parts).words
            kept += [count, e.b.mul(stride, step)]
        else:
            first = position(e, Value(Kind("range"), (count,)), index)
        address = e.b.add(address, e.b.mul(first, stride))
    kept += array.words[1 + 2 * len(indices) :]
    # Item 0 along an added first axis, which is a number if no other axis is left.
    kind = array.kind._replace(names=tuple(range(1 + len(kept) // 2)))
    return _array_item(e, Value(kind, (address, WORD(1), WORD(0), *kept)), WORD(0))


def position(e: Emitter, value: Value, index: Value) -> Any:
    """Python's reading of an index, negative ones included."""
    index, count = numeric(e, index, whole=True), length(e, value)
    if index.known is not None and isinstance(count, ir.Constant):
        if not -count.constant <= index.known < count.constant:
            raise e.give_up()
        return WORD(index.known % count.constant)
    at = e.b.select(e.test(index.word, "<", 0), e.b.add(index.word, count), index.word)
    e.require(e.test(at, "<", count, False))
    return at


def subscript(e: Emitter, value: Value, index: Value) -> Value:
    value = e.present(value)
    if value.form == "pointer":  # our own memory, whose bounds the drivers keep
        return e.load(value.kind.parts[0], e.offset(value.word, index.word), "port")
    if value.form == "dict":
        return e.unit.run(e, prelude.look_up, *value.parts, index)
    if value.form not in INDEXED:
        raise Unsupported(f"it indexes a {describe(value.kind)}")
    if value.form == "array":
        return _array_part(e, value, index.parts if index.form == "tuple" else [index])
    if index.form == "slice":
        return _slice(e, value, *index.parts)
    return item(e, value, position(e, value, index))


def _span(e: Emitter, count: Any, start: Value, stop: Value, step: Value) -> Value:
    stride = integer(1) if step.form == "none" else step
    return e.unit.run(e, prelude.span, integer(count), start, stop, stride)


def _slice(e: Emitter, value: Value, *bounds: Value) -> Value:
    start, stop, step = bounds
    if value.form == "tuple" and all(x.form == "none" or x.known is not None for x in bounds):
        if step.known == 0:
            raise e.give_up()
        return compound("tuple", value.parts[start.known : stop.known : step.known])
    if not family(value.kind):
        raise Unsupported(f"it slices a {describe(value.kind)}")
    span = _span(e, length(e, value), *bounds)
    if family(value.kind) is tuple and (step.form == "none" or step.known == 1):
        run = as_run(e, value)
        first = e.offset(run.word, span.word, size(run.kind.parts[0]))
        return Value(run.kind, (first, span.words[2]))
    chosen = e.unit.run(e, prelude.select, value, span)
    return chosen if family(value.kind) is list else as_run(e, chosen)


def assign(e: Emitter, target: Value, index: Value, value: Value) -> None:
    target = e.present(target)
    if target.form == "pointer":
        words = e.widen(value, target.kind.parts[0]._replace(cls=None)).words
        e.store(words, e.offset(target.word, index.word), "port")
    elif target.form != "list":
        raise Unsupported(f"it changes a {describe(target.kind)} that is not its own list")
    elif index.form == "slice":
        e.unit.run(e, prelude.splice, target, *index.parts, new_list(e, value))
    else:
        words = _admit(e, target, value).words
        at = e.offset(head(e, target, "start"), position(e, target, index), len(words))
        e.store(words, at, "items")


def _admit(e: Emitter, items: Value, value: Value) -> Value:
    if value.form in (*ONE_SHOT, "function"):
        raise Unsupported(f"it keeps a {describe(value.kind)} in a list")
    items.kind.cls.admit(value.kind)
    return e.widen(value, items.kind.cls.kind())


def new_list(e: Emitter, source: Value | None = None) -> Value:
    items = Value(Kind("list", e.unit.cell(e.site)), (e.allocate(WORD(1), len(HEAD), HEADS),))
    fields = e.allocate(WORD(FIRST_ROOM)), WORD(0), WORD(FIRST_ROOM)
    for field, word in zip(HEAD, fields, strict=True):
        set_head(e, items, field, word)
    if source:
        extend(e, items, source)
    return items


def _reserve(e: Emitter, items: Value, used: Any, needed: Any) -> None:
    """Both are in words."""
    with e.b.if_then(e.test(needed, ">", head(e, items, "room")), likely=False):
        room = e.b.add(needed, needed)
        start, bytes_ = e.allocate(room), ir.IntType(8).as_pointer()
        ends = (e.b.inttoptr(address, bytes_) for address in (start, head(e, items, "start")))
        copy = e.external("memcpy", bytes_, *ends, e.b.mul(used, WORD(8)))
        e.unit.tag(copy, "items")
        set_head(e, items, "start", start)
        set_head(e, items, "room", room)


def append(e: Emitter, items: Value, value: Value) -> Value:
    words, count = _admit(e, items, value).words, head(e, items, "length")
    used = e.b.mul(count, WORD(len(words)))
    _reserve(e, items, used, e.b.add(used, WORD(len(words))))
    e.store(words, e.offset(head(e, items, "start"), used), "items")
    set_head(e, items, "length", e.b.add(count, WORD(1)))
    return Value(NONE)


def extend(e: Emitter, items: Value, source: Value) -> Value:
    source = iterable(e, source)
    if source.form == "tuple" and len(source.kind.parts) <= 8:
        for part in source.parts:
            append(e, items, part)
    elif source.form in ("run", "list"):
        held = source.kind.parts[0] if source.form == "run" else source.kind.cls.kind()
        items.kind.cls.admit(held)
        if held:
            width, count = size(items.kind.cls.kind()), head(e, items, "length")
            more = length(e, source)
            total = e.b.add(count, more)
            _reserve(e, items, e.b.mul(count, WORD(width)), e.b.mul(total, WORD(width)))
            end = e.offset(head(e, items, "start"), count, width)
            with e.loop(more) as index:
                words = _admit(e, items, item(e, source, index)).words
                e.store(words, e.offset(end, index, width), "items")
            set_head(e, items, "length", total)
    else:
        with e.loop(length(e, source)) as index:
            append(e, items, item(e, source, index))
    return Value(NONE)


def extend_own(e: Emitter, items: Value, source: Value) -> Value:
    """A model's `extend`. In Python, a lazy source sees the items that it has added so far."""
    if source.form in ONE_SHOT and _reads(source.kind, items.kind.cls.root()):
        raise Unsupported("it extends a list from an iterator that reads it; use a list")
    return extend(e, items, source)


def _reads(kind: Kind, cell: Any) -> bool:
    if kind.form != "list":
        return any(_reads(part, cell) for part in kind.parts)
    held = kind.cls.kind()
    return kind.cls.root() is cell or (held is not None and _holds(held, "list"))


def as_run(e: Emitter, value: Value, cls: Any = None) -> Value:
    """The items in memory. A list's own memory is used, so it must not change afterwards."""
    if value.form == "tuple":
        return e.widen(value, Kind("run", cls, (common(value.kind.parts or [INT]),)))
    if value.form == "run":
        return Value(value.kind._replace(cls=cls), value.words)
    items = value if value.form == "list" else new_list(e, value)
    kind = Kind("run", cls, (items.kind.cls.kind() or INT,))
    return Value(kind, (head(e, items, "start"), head(e, items, "length")))


def to_tuple(e: Emitter, value: Value | None = None) -> Value:
    source = iterable(e, value) if value else compound("tuple", [])
    if source.form == "tuple":
        return Value(source.kind._replace(cls=None), source.words)
    shared = value and value.form != "generator" and source.form == "list"
    return as_run(e, new_list(e, source) if shared else source)


def concatenate(e: Emitter, a: Value, b: Value) -> Value:
    if a.form == b.form == "tuple":
        return compound("tuple", a.parts + b.parts)
    joined = new_list(e, a)
    extend(e, joined, b)
    return joined if family(a.kind) is list else as_run(e, joined)


def repeat(e: Emitter, value: Value, times: Value) -> Value:
    times = numeric(e, times, whole=True)
    if value.form == "tuple" and times.known is not None and times.known * len(value.words) <= 16:
        return compound("tuple", value.parts * times.known)
    repeated = new_list(e)
    with e.loop(times.word) as _:
        extend(e, repeated, value)
    return repeated if family(value.kind) is list else as_run(e, repeated)


def make_range(e: Emitter, *bounds: Value) -> Value:
    bounds = tuple(integer(numeric(e, bound, whole=True).word) for bound in bounds)
    start, stop, step = (*(integer(0),) * (len(bounds) == 1), *bounds, integer(1))[:3]
    if step.known == 1:
        span = operate(e, "sub", stop, start).word if start.known != 0 else stop.word
        count = e.b.select(e.test(span, ">", 0), span, WORD(0))
    else:
        count = e.unit.run(e, prelude.range_length, start, stop, step).word
    return Value(Kind("range"), (start.word, step.word, count))


def unpack(e: Emitter, value: Value, count: int) -> Value:
    value = iterable(e, value)
    if value.form == "tuple" and len(value.kind.parts) != count:
        raise e.give_up()
    e.require(e.test(length(e, value), "==", count))
    return compound("tuple", [item(e, value, WORD(index)) for index in range(count)])
