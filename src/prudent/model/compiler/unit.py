"""One LLVM module: the functions that a driver reaches, and the globals that they read."""

import builtins
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir

from prudent.model.compiler import library, objects
from prudent.model.compiler.emitter import ADDRESS, BIT, WORD, Emitter
from prudent.model.compiler.flow import Ending, Flow
from prudent.model.compiler.freezing import OURS, Source, Watch, freeze, place
from prudent.model.compiler.values import Cell, Unsupported, Value, compound, describe, size
from prudent.model.kinds import Kind

MOST_PASSES = 40
LARGE = 6000  # instructions; LLVM decides for itself whether to inline a function this big


class Unit:
    def __init__(self, shapes: Any, rules: dict[Any, library.Rule], rare: set[Any]) -> None:
        """`rules` replace the functions with that code, and `rare` ones are never inlined."""
        self.shapes, self.rules, self.rare = shapes, rules, rare
        self.numpy_states = False  # whether NumPy's scalars get into states or actions
        self.cells: dict[Any, Cell] = {}
        self.loops: dict[Any, Any] = {}
        self.begin()

    def begin(self) -> None:
        """Start the module afresh, keeping what has been learnt about kinds."""
        self.stale = False
        self.module = ir.Module()
        self.functions: dict[Any, Any] = {}
        self.sizes: dict[str, int] = {}
        self.watches: dict[Any, Watch] = {}
        self.kept: list[Any] = []
        self.regions: dict[str, Any] = {}
        for cell in self.cells.values():
            cell.used = False

    def cell(self, site: Any) -> Cell:
        return self.cells.setdefault(site, Cell(self))

    def tag(self, instruction: Any, region: str) -> Any:
        if region == "fixed":
            instruction.set_metadata("invariant.load", self.module.add_metadata([]))
            return instruction
        if region not in self.regions:
            node = self.module.add_metadata([region, self.module.add_metadata(["memory"]), WORD(0)])
            self.regions[region] = self.module.add_metadata([node, node, WORD(0)])
        instruction.set_metadata("tbaa", self.regions[region])
        return instruction

    # Constants.

    def constant(self, value: Any) -> Value:
        kind, words = freeze(value, self.kept, fixed=True)
        return Value(kind, tuple(map(WORD, place(words, self.kept))))

    def constant_block(self, words: Any) -> Any:
        kind = ir.ArrayType(WORD, len(words))
        block = ir.GlobalVariable(self.module, kind, self.module.get_unique_name("block"))
        block.initializer, block.global_constant, block.linkage = kind(list(words)), True, "private"
        return block.ptrtoint(WORD)

    def watched(self, read: Callable[[], Any], module: str) -> Value:
        """A constant that the user could change, in which case this code is out of date."""
        value = read()
        if not module.startswith(OURS) and module != "math":
            key = (
                (read.func, *map(id, read.args[:1]), *read.args[1:])
                if isinstance(read, partial)
                else read
            )
            self.watches[key] = Watch(read, value, self.kept)
        return self.constant(value)

    def global_value(self, source: Source, name: str) -> Value:
        return self.watched(
            partial(_look_up, source.scope, name), str(source.scope.get("__name__"))
        )

    # Calls.

    def run(self, e: Emitter, function: Any, *args: Value, **named: Value) -> Value:
        return self.call(e, self.constant(function), list(args), named)

    def call(
        self,
        e: Emitter,
        callee: Value,
        args: list[Value],
        named: dict[str, Value],
        ending: Ending = None,
    ) -> Value:
        callee = e.present(callee)
        if callee.form == "bound":
            return self.call(e, callee.parts[0], [callee.parts[1], *args], named, ending)
        if callee.form in ("record", "struct"):
            return self.call(e, objects.attribute(e, callee, "__call__"), args, named, ending)
        if callee.form == "static":
            result = library.call_builtin(e, callee.kind.cls, args, named)
        elif callee.form == "method":
            result = library.call_method(e, callee, args, named)
        elif callee.form != "function":
            raise Unsupported(f"it calls a {describe(callee.kind)}")
        elif (code := callee.kind.cls.code) in self.rules:
            result = self.rules[code](e, *args, **named)
        elif code.co_flags & inspect.CO_GENERATOR:
            result = compound("generator", [callee, *_bind(e, callee, args, named)])
        else:
            return self._invoke(e, [callee, *_bind(e, callee, args, named)], ending)
        return ending(e, result) if callable(ending) else result

    def exhaust(self, e: Emitter, generator: Value, use: str) -> Value:
        """Run a generator for `list`, `any`, `all` or `next`."""
        return self._invoke(e, generator.parts, use)

    def _invoke(self, e: Emitter, inputs: list[Value], ending: Ending) -> Value:
        whole = compound("tuple", inputs)
        key = whole.kind, ending
        if key not in self.functions:
            self.functions[key] = Unsupported(f"{describe(inputs[0].kind)} calls itself")
            if sum(isinstance(it, Unsupported) for it in self.functions.values()) < 60:
                try:
                    self.functions[key] = self._define(whole.kind, ending)
                except Unsupported as problem:
                    self.functions[key] = problem
        if isinstance(self.functions[key], Unsupported):
            raise self.functions[key]
        function, kind = self.functions[key]
        if kind is None:
            raise e.give_up()
        self.sizes[e.function.name] = self.sizes.get(e.function.name, 0) + self.sizes[function.name]
        result = e.entry.alloca(WORD, WORD(max(size(kind), 1)))
        e.require(e.b.call(function, [e.context, result, *whole.words]))
        return Value(kind, tuple(e.b.load(e.b.gep(result, [WORD(at)])) for at in range(size(kind))))

    def _define(self, inputs: Kind, ending: Ending) -> tuple[Any, Kind | None]:
        source = inputs.parts[0].cls
        signature = ir.FunctionType(BIT, [ADDRESS, ADDRESS, *[WORD] * size(inputs)])
        function = ir.Function(self.module, signature, self.module.get_unique_name("f"))
        for _ in range(MOST_PASSES):
            function.blocks, self.sizes[function.name] = [], 0
            e = Emitter(self, function)
            e.site = inputs, ending
            callee, *args = Value(inputs, function.args[2:]).parts
            flow = Flow(e, callee, args, ending, self.loops.setdefault(e.site, {}))
            result = flow.emit()
            if not flow.again:
                break
        else:
            raise Unsupported(f"the values in a loop of {source.code.co_name} keep changing kind")
        if flow.problem:
            raise flow.problem
        if result is None:
            function.blocks = []
            return function, None
        for at, word in enumerate(result.words):
            e.b.store(word, e.b.gep(function.args[1], [WORD(at)]))
        e.b.ret(BIT(1))
        function.linkage = "internal"
        self.sizes[function.name] += sum(len(block.instructions) for block in function.blocks)
        if source.code in self.rare:
            function.attributes.add("noinline")
            self.sizes[function.name] = 1
        elif self.sizes[function.name] < LARGE or source.ours:
            function.attributes.add("alwaysinline")
        return function, result.kind


def _look_up(scope: dict[str, Any], name: str) -> Any:
    return scope[name] if name in scope else getattr(builtins, name, ...)


def _bind(e: Emitter, function: Value, args: list[Value], named: dict[str, Value]) -> list[Value]:
    """The arguments in the order of the parameters."""
    code = function.kind.cls.code
    if code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS):
        raise Unsupported(f"{code.co_name} takes *args or **kwargs")
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    given = dict(zip(names[: code.co_argcount], args, strict=False)) | named
    values = dict(zip(function.kind.names, function.parts, strict=True)) | given
    if len(given) != len(args) + len(named) or not set(named) <= set(names) <= set(values):
        raise Unsupported(f"it calls {code.co_name} with the wrong arguments")
    return [values[name] for name in names]
