"""One function, for one set of argument kinds: its blocks, variables and statements.

A variable has its own kind at each point. Where paths meet their kinds are unified; if a loop
brings back a wider kind than its head assumed, the function is emitted again.
"""

from collections.abc import Callable
from typing import Any

from numba.core import ir

from prudent.model.compiler import arithmetic, objects, prelude, sequences
from prudent.model.compiler.emitter import WORD, Edge, Emitter, identical, integer, truth_value
from prudent.model.compiler.freezing import Source
from prudent.model.compiler.source import Name, blocks_of
from prudent.model.compiler.values import (
    UNBOUND,
    Dead,
    Unsupported,
    Value,
    compound,
    describe,
    unify_all,
    unknown,
)
from prudent.model.kinds import NONE, Kind
from prudent.model.results import line_of

Variables = dict[str, Value]
Ending = (
    Callable[[Emitter, Value], Value] | str | None
)  # converts each result; or a generator's use
_UNSET = Value(UNBOUND)


class Flow:
    def __init__(
        self, e: Emitter, function: Value, args: list[Value], ending: Ending, loops: Any
    ) -> None:
        self.e, self.args, self.ending = e, args, ending
        self.source: Source = function.kind.cls
        self.captured = dict(zip(function.kind.names, function.parts, strict=True))
        self.blocks = blocks_of(self.source.code, self.source.code.co_filename)
        self.loops: dict[int, dict[str, Kind]] = loops  # what each head lets its variables be
        self.again = False
        self.problem: Unsupported | None = None  # counts only if this pass is the last
        self.waiting: dict[int, list[tuple[Any, Variables]]] = {}
        self.heads: dict[int, tuple[Any, Variables]] = {}
        self.results: list[Edge] = []
        self.variables: Variables = {}
        self.key = e.site

    def emit(self) -> Value | None:
        """The result, with the builder at the end; None if the function always gives up."""
        e = self.e
        if self.ending == "list":
            self.yielded = sequences.new_list(e)
        self.waiting[next(iter(self.blocks.bodies))] = [(e.b.block, {})]
        for label, body in self.blocks.bodies.items():
            edges = self.waiting.pop(label, [])
            # A block that only returns is copied for each path, so its value needn't be unified.
            apart = isinstance(body[-1], ir.Return) and all(map(_copies, body[:-2]))
            for group in [[edge] for edge in edges] if apart else [edges] * bool(edges):
                self._enter(label, group)
                self._block(body)
        if self.again or self.problem or not self.results:
            return None
        return e.join(self.results)

    def _enter(self, label: int, edges: list[tuple[Any, Variables]]) -> None:
        e, looping = self.e, label in self.blocks.changing or label in self.loops
        names = sorted(self.blocks.live[label])
        wider = self.loops.setdefault(label, {}) if looping else {}
        kinds = {}
        for name in names:
            options = [variables.get(name, _UNSET).kind for _, variables in edges]
            kinds[name] = _either(name, [wider[name], *options] if name in wider else options)
        block, arrivals = e.block(), []
        for before, variables in edges:
            e.b.position_at_end(before)
            widened = {name: e.widen(variables.get(name, _UNSET), kinds[name]) for name in names}
            arrivals.append((widened, e.b.block))
            e.b.branch(block)
        e.b.position_at_end(block)
        varying = self.blocks.changing.get(label, set()) | set(wider)
        self.variables = {
            name: e.phi(kinds[name], [(it[name].words, at) for it, at in arrivals], name in varying)
            for name in names
        }
        self.heads[label] = block, dict(self.variables)

    def _jump(self, label: int) -> None:
        e = self.e
        if label in self.blocks.doomed:
            e.give_up()
        elif label not in self.heads:
            self.waiting.setdefault(label, []).append((e.b.block, dict(self.variables)))
        else:
            block, assumed = self.heads[label]
            if not self.source.ours and all(
                it.form != "iterator" or name not in self.blocks.changing.get(label, ())
                for name, it in assumed.items()
            ):
                e.burn()
            wider, arriving = self.loops.setdefault(label, {}), {}
            for name, before in assumed.items():
                now = self.variables.get(name, _UNSET)
                kind = _either(name, [before.kind, now.kind])
                varies = name in self.blocks.changing.get(label, ()) or name in wider
                if kind != before.kind or not (
                    varies or all(map(identical, before.words, now.words))
                ):
                    wider[name], self.again = kind, True
                else:
                    arriving[name] = e.widen(now, kind)
            for name, value in arriving.items():
                for phi, word in zip(assumed[name].words, value.words, strict=True):
                    if getattr(phi, "parent", None) is block:  # also where two paths enter a loop
                        phi.add_incoming(word, e.b.block)
            e.b.branch(block)

    def _block(self, body: list[Any]) -> None:
        for statement in body:
            self.e.site = (self.key, id(statement))
            try:
                self._statement(statement)
            except Dead:
                return
            except Unsupported as problem:
                if not problem.place and not self.source.ours:
                    problem.place = line_of(self.source.code.co_filename, statement.loc.line)
                self.problem = self.problem or problem
                return

    def _statement(self, it: Any) -> None:
        e = self.e
        if isinstance(it, ir.Assign):
            self._set(it.target.name, self._value(it.value))
        elif isinstance(it, ir.Jump):
            self._jump(it.target)
        elif isinstance(it, ir.Branch):
            condition = objects.truth(e, self._read(it.cond))
            if condition.known is not None:
                return self._jump(it.truebr if condition.known else it.falsebr)
            blocks = e.block(), e.block()
            e.b.cbranch(objects.bit(e, condition), *blocks)
            for block, label in zip(blocks, (it.truebr, it.falsebr), strict=True):
                e.b.position_at_end(block)
                self._jump(label)
        elif isinstance(it, ir.Return):
            self._return(self._read(it.value))
        elif isinstance(it, ir.SetItem):
            sequences.assign(e, *map(self._read, (it.target, it.index, it.value)))
        elif isinstance(it, ir.SetAttr):
            objects.set_attribute(e, self._read(it.target), it.attr, self._read(it.value))
        elif isinstance(it, ir.DelItem) and self._read(it.target).form == "list":
            e.unit.run(e, prelude.pop, self._read(it.target), self._read(it.index))
        elif isinstance(it, ir.Raise | ir.TryRaise):
            raise e.give_up()
        elif not isinstance(it, ir.PopBlock):
            raise Unsupported(f"it has a statement of kind {type(it).__name__}")

    def _return(self, value: Value) -> None:
        if isinstance(self.ending, str):
            endings = {"any": truth_value(False), "all": truth_value(True), "next": Value(NONE)}
            value = endings.get(self.ending) or self.yielded
        elif self.ending:
            value = self.ending(self.e, value)
        self.results.append((self.e.b.block, value))

    def _yield(self, value: Value) -> None:
        """A generator is run at once for whatever consumes it, and stops as soon as that would."""
        e = self.e
        if self.ending == "list":
            sequences.append(e, self.yielded, value)
        elif self.ending == "next":
            self.results.append((e.b.block, compound("tuple", [value])))
            raise Dead
        else:
            true, false = e.block(), e.block()
            e.b.cbranch(objects.bit(e, value), true, false)
            settled, onward = (true, false) if self.ending == "any" else (false, true)
            self.results.append((settled, truth_value(self.ending == "any")))
            e.b.position_at_end(onward)

    def _set(self, name: str, value: Value) -> None:
        if value.form in sequences.ONE_SHOT and name[0] != "$" and not self.source.ours:
            raise Unsupported(f"it keeps a {describe(value.kind)} in a variable")
        if name in self.source.code.co_cellvars:  # inner functions hold a copy, now out of date
            for other, held in self.variables.items():
                if _captures(held.kind, name, self.source):
                    self.variables[other] = Value(
                        unknown(f"a function defined before {name} was set")
                    )
        self.variables[name] = value

    def _read(self, variable: Any) -> Value:
        value = self.variables.get(variable.name, _UNSET)
        return self.e.present(value) if UNBOUND in (value.kind, value.kind.cls) else value

    def _value(self, it: Any) -> Value:
        unit = self.e.unit
        if isinstance(it, ir.Var):
            # Comprehensions of newer Pythons save and restore variables that may be unset.
            unset = self.variables.get(it.name, _UNSET).kind == UNBOUND
            return _UNSET if unset else self._read(it)
        if isinstance(it, ir.Arg):
            return self.args[it.index]
        if isinstance(it, ir.FreeVar):
            return self.captured[it.name]
        if isinstance(it, ir.Global) and isinstance(it.value, Name):
            return unit.global_value(self.source, it.value.name)
        if isinstance(it, ir.Global | ir.Const):
            if isinstance(it.value, slice):
                bounds = it.value.start, it.value.stop, it.value.step
                return compound("slice", list(map(unit.constant, bounds)))
            return (
                Value(Kind("static", it.value)) if callable(it.value) else unit.constant(it.value)
            )
        if isinstance(it, ir.Yield):
            self._yield(self._read(it.value))
            return Value(NONE)
        return self._expression(it)

    def _expression(self, it: Any) -> Value:
        e, read, op = self.e, self._read, it.op
        if op in ("binop", "inplace_binop"):
            name = (it.fn if op == "binop" else it.immutable_fn).__name__
            return objects.binary(e, name, read(it.lhs), read(it.rhs), in_place=op != "binop")
        if op == "unary":
            name = it.fn.__name__
            return (
                objects.negation(e, read(it.value))
                if name == "not_"
                else arithmetic.unary(e, name, read(it.value))
            )
        if op == "call" and not it.varkwarg:
            args = [*map(read, it.args), *(_spread(read(it.vararg)) if it.vararg else ())]
            return e.unit.call(e, read(it.func), args, {name: read(arg) for name, arg in it.kws})
        if op == "getattr":
            return objects.attribute(e, read(it.value), it.attr)
        if op in ("getitem", "static_getitem"):
            index = read(it.index) if op == "getitem" else e.unit.constant(it.index)
            return sequences.subscript(e, read(it.value), index)
        if op in ("build_tuple", "build_list", "build_set"):
            items = compound(
                "tuple",
                [
                    self.variables.get(item.name, _UNSET)
                    if item.name in self.source.code.co_cellvars
                    else read(item)
                    for item in it.items
                ],
            )
            if op == "build_set":
                return compound("set", [items])
            return items if op == "build_tuple" else sequences.new_list(e, items)
        if op == "list_to_tuple":
            return sequences.as_run(e, read(it.value))
        if op == "build_map":
            columns = ([read(pair[side]) for pair in it.items] for side in (0, 1))
            keys, values = (compound("tuple", column) for column in columns)
            words = [
                tuple(getattr(word, "constant", None) for word in key.words) for key in keys.parts
            ]
            if (
                len(set(keys.kind.parts)) != 1
                or len(set(words)) < len(words)
                or any(None in key for key in words)
            ):
                raise Unsupported("it builds a dict whose keys are not distinct constants")
            return compound("dict", [keys, values])
        if op == "getiter":
            source = read(it.value)
            if source.form == "iterator":
                return source
            return compound("iterator", [_roomy(e, sequences.stream(e, source)), integer(0)])
        if op == "iternext":
            return self._next(it.value)
        if op in ("pair_first", "pair_second"):
            return read(it.value).parts[op == "pair_second"]
        if op == "exhaust_iter":
            return sequences.unpack(e, read(it.value), it.count)
        if op == "make_function":
            return self._function(it)
        if op in ("cast", "undef", "null"):
            return read(it.value) if op == "cast" else _UNSET
        raise Unsupported(f"it uses an expression of kind {op}")

    def _next(self, variable: Any) -> Value:
        """The next item, if any, and whether there is one. The variable moves on."""
        e, (items, index) = self.e, self._read(variable).parts
        more = e.test(index.word, "<", sequences.length(e, items))
        following = integer(e.b.add(index.word, WORD(1), flags=["nsw"]))
        self.variables[variable.name] = compound("iterator", [items, following])
        found = e.either(more, lambda: sequences.item(e, items, index.word), lambda: _UNSET)
        if found.kind == UNBOUND:
            return compound("tuple", [found, truth_value(False)])
        return compound("tuple", [found.parts[0], e.flag(more)])

    def _function(self, it: Any) -> Value:
        """An inner function, with copies of the variables that it captures."""
        code = it.code
        captured = self._read(it.closure).parts if it.closure else []
        given = it.defaults
        defaults = (
            list(map(self._read, given))
            if isinstance(given, tuple)
            else self._read(given).parts
            if given
            else []
        )
        optional = code.co_varnames[code.co_argcount - len(defaults) : code.co_argcount]
        source = Source(code, self.source.scope)
        return compound("function", captured + defaults, source, code.co_freevars + optional)


def _copies(statement: Any) -> bool:
    return isinstance(statement, ir.Assign) and isinstance(statement.value, ir.Var)


def _either(name: str, kinds: list[Kind]) -> Kind:
    """Kinds that don't unify are an error only if the variable is then used."""
    for kind in kinds:
        if kind.form == "unknown":
            return kind
    options = " or ".join(dict.fromkeys(map(describe, kinds)))
    what = "a value" if name[0] == "$" else name.partition(".")[0]
    return unify_all(kinds) or unknown(f"{what}, which may be {options} of more than one kind")


def _captures(kind: Kind, name: str, owner: Source) -> bool:
    inner = kind.form == "function" and kind.cls.code in owner.code.co_consts
    return (inner and name in kind.cls.code.co_freevars) or any(
        _captures(part, name, owner) for part in kind.parts
    )


def _spread(value: Value) -> list[Value]:
    if value.form != "tuple":
        raise Unsupported("it spreads a sequence of unknown length with *")
    return value.parts


def _roomy(e: Emitter, items: Value) -> Value:
    """A long tuple goes to memory once, and not on each round of the loop."""
    return sequences.as_run(e, items) if items.form == "tuple" and len(items.parts) > 8 else items
