"""Instructions for one machine function: checks, memory, branches and conversions."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from llvmlite import ir

from prudent.model.compiler.values import (
    NUMERIC,
    UNBOUND,
    Dead,
    Unsupported,
    Value,
    describe,
    size,
    unify_all,
)
from prudent.model.kinds import BOOL, FLOAT, INT, Kind
from prudent.model.packing import EXACT

WORD, REAL, BIT = ir.IntType(64), ir.DoubleType(), ir.IntType(1)
ADDRESS = WORD.as_pointer()
# Lists and tuples live in scratch memory, which is freed all at once. It has two halves, for their
# items and for the lists' heads; the context holds the next free address of each, and its base.
ITEMS, HEADS, FUEL, BASE = range(4)
ROUNDS = 1 << 27  # of `while` loops in one step; then Python takes over, where Ctrl-C works
HALF = 1 << 20  # bytes

Edge = tuple[Any, Value]  # an open block, and the value that it passes on


def integer(number: Any) -> Value:
    return Value(INT, (WORD(number) if isinstance(number, int) else number,))


def truth_value(flag: bool) -> Value:
    return Value(BOOL, (WORD(int(flag)),))


class Emitter:
    """The function takes the context, a place for its result, and its arguments' words.

    It returns false if it gives up.
    """

    def __init__(self, unit: Any, function: Any) -> None:
        self.unit, self.function, self.context = unit, function, function.args[0]
        self.entry = ir.IRBuilder(function.append_basic_block())
        self.first, self.failure = self.block(), self.block()
        self.entry.position_before(self.entry.branch(self.first))
        ir.IRBuilder(self.failure).ret(BIT(0))
        self.b = ir.IRBuilder(self.first)
        self.site: Any = None  # tells apart the places where lists are made

    def block(self) -> Any:
        return self.function.append_basic_block()

    def require(self, condition: Any) -> None:
        passed = self.block()
        self.b.cbranch(condition, passed, self.failure).set_weights([1 << 20, 1])
        self.b.position_at_end(passed)

    def give_up(self) -> Dead:
        self.b.branch(self.failure)
        return Dead()

    def test(self, a: Any, relation: str, b: Any, signed: bool = True) -> Any:
        compare = self.b.icmp_signed if signed else self.b.icmp_unsigned
        return compare(relation, *(WORD(x) if isinstance(x, int) else x for x in (a, b)))

    def flag(self, bit: Any) -> Value:
        return Value(BOOL, (self.b.zext(bit, WORD),))

    def real(self, number: Any, kind: Kind = FLOAT) -> Value:
        return Value(kind, (self.b.bitcast(number, WORD),))

    def as_real(self, value: Value, exact: bool = False) -> Any:
        if value.form == "float":
            return self.b.bitcast(value.word, REAL)
        if exact and value.form == "int":
            self.require(self.test(self.b.add(value.word, WORD(EXACT)), "<=", 2 * EXACT, False))
        return self.b.sitofp(value.word, REAL)

    def below(self, number: Any, limit: float) -> Any:
        """Whether a float's size is below `limit`, which NaN's is not."""
        return self.b.fcmp_ordered("<", self.external("llvm.fabs.f64", REAL, number), REAL(limit))

    def external(self, name: str, result: Any, *arguments: Any) -> Any:
        module = self.function.module
        if name not in module.globals:
            kind = ir.FunctionType(result, [argument.type for argument in arguments])
            ir.Function(module, kind, name).attributes.add("nounwind")
        return self.b.call(module.globals[name], arguments)

    # Memory. Each region is named, so that LLVM knows that a store in one leaves the others alone.

    def offset(self, address: Any, index: Any, words: int = 1) -> Any:
        return self.b.add(address, self.b.mul(index, WORD(8 * words)))

    def load(self, kind: Kind, address: Any, region: str, skip: int = 0) -> Value:
        pointer = self.b.inttoptr(address, ADDRESS)
        places = [self.b.gep(pointer, [WORD(skip + at)]) for at in range(size(kind))]
        return Value(kind, tuple(self.unit.tag(self.b.load(at), region) for at in places))

    def store(self, words: Sequence[Any], address: Any, region: str, skip: int = 0) -> None:
        pointer = self.b.inttoptr(address, ADDRESS)
        for at, word in enumerate(words, skip):
            self.unit.tag(self.b.store(word, self.b.gep(pointer, [WORD(at)])), region)

    def slot(self, which: int) -> Any:
        return self.b.gep(self.context, [WORD(which)])

    def allocate(self, count: Any, words: int = 1, half: int = ITEMS) -> Any:
        self.require(self.test(count, "<", HALF, False))
        address = self.b.load(self.slot(half))
        end = self.offset(address, count, words)
        limit = self.b.add(self.b.load(self.slot(BASE)), WORD((half + 1) * HALF))
        self.require(self.test(end, "<=", limit, False))
        self.b.store(end, self.slot(half))
        return address

    def release(self) -> None:
        base = self.b.load(self.slot(BASE))
        self.b.store(base, self.slot(ITEMS))
        self.b.store(self.b.add(base, WORD(HALF)), self.slot(HEADS))
        self.b.store(WORD(ROUNDS), self.slot(FUEL))

    def burn(self) -> None:
        left = self.b.sub(self.b.load(self.slot(FUEL)), WORD(1))
        self.b.store(left, self.slot(FUEL))
        self.require(self.test(left, ">", 0))

    def spill(self, words: Sequence[Any]) -> Any:
        """The address of a copy of `words`."""
        if all(isinstance(word, ir.Constant) for word in words):
            return self.unit.constant_block(words)
        address = self.allocate(WORD(len(words)))
        self.store(words, address, "items")
        return address

    # Branches.

    @contextmanager
    def loop(self, count: Any) -> Iterator[Any]:
        before, head, body, after = self.b.block, self.block(), self.block(), self.block()
        self.b.branch(head)
        self.b.position_at_end(head)
        index = self.b.phi(WORD)
        index.add_incoming(WORD(0), before)
        self.b.cbranch(self.test(index, "<", count), body, after)
        self.b.position_at_end(body)
        with suppress(Dead):
            yield index
            index.add_incoming(self.b.add(index, WORD(1), flags=["nsw"]), self.b.block)
            self.b.branch(head)
        self.b.position_at_end(after)

    def either(self, bit: Any, then: Callable[[], Value], otherwise: Callable[[], Value]) -> Value:
        blocks, edges = (self.block(), self.block()), []
        self.b.cbranch(bit, *blocks)
        for block, branch in zip(blocks, (then, otherwise), strict=True):
            self.b.position_at_end(block)
            with suppress(Dead):
                value = branch()
                edges.append((self.b.block, value))
        return self.join(edges)

    def join(self, edges: Sequence[Edge]) -> Value:
        """Continue where the edges meet."""
        if not edges:
            raise Dead
        kind, meeting = common([value.kind for _, value in edges]), self.block()
        arrivals = []
        for block, value in edges:
            self.b.position_at_end(block)
            arrivals.append((self.widen(value, kind).words, self.b.block))
            self.b.branch(meeting)
        self.b.position_at_end(meeting)
        return self.phi(kind, arrivals)

    def phi(self, kind: Kind, arrivals: Sequence[Any], always: bool = False) -> Value:
        words = []
        for column in zip(*(words for words, _ in arrivals), strict=True):
            first = column[0]
            if always or not all(identical(first, word) for word in column):
                first = self.b.phi(WORD)
                for word, (_, block) in zip(column, arrivals, strict=True):
                    first.add_incoming(word, block)
            words.append(first)
        return Value(kind, tuple(words))

    # Conversions.

    def widen(self, value: Value, kind: Kind) -> Value:
        """`value` as a `kind` that `unify` gave for it."""
        if value.kind == kind or kind.form in ("list", "unknown"):
            return Value(kind, value.words[: size(kind)])
        if kind.form in NUMERIC:
            converts = kind.form == "float" and value.form != "float"
            return (
                self.real(self.as_real(value, True), kind) if converts else Value(kind, value.words)
            )
        if value.form in ("nothing", "unbound") or (value.form == "none" and not kind.cls):
            empty = (WORD(0),) * size(kind)
            return Value(kind, (WORD(0), WORD(1), WORD(0)) if kind.form == "range" else empty)
        if kind.form == "optional":
            wrapped = value.form == "optional" and value.kind.cls is kind.cls
            inner = self.widen(value.parts[0] if wrapped else value, kind.parts[0])
            return Value(kind, (value.word if wrapped else WORD(1), *inner.words))
        if kind.form == "run":
            return self._widen_to_run(value, kind)
        parts = map(self.widen, value.parts, kind.parts)
        return Value(kind, tuple(word for part in parts for word in part.words))

    def _widen_to_run(self, value: Value, kind: Kind) -> Value:
        item = kind.parts[0]
        if value.form == "tuple":
            words = [word for part in value.parts for word in self.widen(part, item).words]
            return Value(kind, (self.spill(words), WORD(len(value.kind.parts))))
        if value.kind.parts == kind.parts:
            return Value(kind, value.words)
        count = value.words[-1]
        address = self.allocate(count, size(item))
        with self.loop(count) as index:
            if value.form == "range":
                old = integer(self.b.add(value.word, self.b.mul(index, value.words[1])))
            else:
                before = value.kind.parts[0]
                old = self.load(before, self.offset(value.word, index, size(before)), "items")
            self.store(
                self.widen(old, item).words, self.offset(address, index, size(item)), "items"
            )
        return Value(kind, (address, count))

    def present(self, value: Value) -> Value:
        """The value in something that might be None or unset. Python would raise if it were."""
        if value.form == "unknown":
            raise Unsupported(f"it uses {value.kind.cls}")
        if value.form == "none" or value.kind == UNBOUND:
            raise self.give_up()
        if value.form != "optional":
            return value
        self.require(self.test(value.word, "!=", 0))
        return value.parts[0]


def common(kinds: Sequence[Kind]) -> Kind:
    kind = unify_all(kinds)
    if kind is None:
        names = dict.fromkeys(map(describe, kinds))
        raise Unsupported(f"one value is {' or '.join(names)} of more than one kind")
    return kind


def identical(a: Any, b: Any) -> bool:
    constants = isinstance(a, ir.Constant) and isinstance(b, ir.Constant)
    return a is b or (constants and a.constant == b.constant)
