"""A compiled driver: making it, finding it again, and checking it against the interpreter."""

import time
from functools import lru_cache
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba.core.compiler_lock import global_compiler_lock

from prudent.model import slots
from prudent.model.compiler import primitives
from prudent.model.compiler.emitter import ADDRESS, BASE, BIT, HALF, WORD, Emitter
from prudent.model.compiler.freezing import freeze, place
from prudent.model.compiler.primitives import Shapes
from prudent.model.compiler.unit import MOST_PASSES, Unit
from prudent.model.compiler.values import Dead, Unsupported, Value
from prudent.model.kinds import Kind
from prudent.model.results import line_of

TRIAL_SECONDS = 0.02


class Program:
    """Machine code at `address`, or the `reason` why there is none."""

    def __init__(self, driver: Any, port: Kind, shapes: Shapes) -> None:
        self.address, self.reason = 0, ""
        self.verified: set[int] = set()  # hashes of the parameters that it was tried with
        unit = Unit(shapes, primitives.RULES, primitives.RARE)
        for _ in range(MOST_PASSES):
            unit.begin()
            self.reason = _emit(unit, driver, port)
            if not unit.stale:
                break
        else:
            self.reason = "the items of a list keep changing kind"
        self.watches, self.kept = list(unit.watches.values()), unit.kept
        if not self.reason:
            self.module, self.machine = _optimised(str(unit.module))
            self.address = self.machine.get_function_address("entry")

    def current(self) -> bool:
        """Whether every global and class attribute that it read is unchanged."""
        return all(watch.unchanged() for watch in self.watches)


def _emit(unit: Unit, driver: Any, port: Kind) -> str:
    """Define `entry(port, scratch)`, which returns 0 if it gives up; or say why not."""
    body = ir.Function(unit.module, ir.FunctionType(BIT, [ADDRESS, WORD]), "body")
    body.linkage = "internal"
    body.attributes.add("alwaysinline")
    e = Emitter(unit, body)
    e.release()
    try:
        unit.run(e, driver, Value(port, body.args[1:]))
    except Unsupported as problem:
        return f"at {problem.place} {problem}" if problem.place else str(problem)
    except Dead:
        return "every call would end in an error or in a value of an unexpected shape"
    e.b.ret(BIT(1))
    entry = ir.Function(unit.module, ir.FunctionType(WORD, [WORD, WORD]), "entry")
    b = ir.IRBuilder(entry.append_basic_block())
    context = b.alloca(WORD, WORD(BASE + 1))
    b.store(entry.args[1], b.gep(context, [WORD(BASE)]))
    b.ret(b.zext(b.call(body, [context, entry.args[0]]), WORD))
    return ""


def _optimised(text: str) -> tuple[Any, Any]:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten(), opt=2, jit=True
    )
    module = binding.parse_assembly(text)
    module.triple, module.data_layout = target.triple, str(target.target_data)
    module.verify()
    options = binding.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization = options.slp_vectorization = False  # loops here are short
    passes = binding.create_pass_builder(target, options)
    passes.getModulePassManager().run(module, passes)
    machine = binding.create_mcjit_compiler(module, target)
    machine.finalize_object()
    return module, machine


@lru_cache(128)
def _programs(driver: Any, port: Kind, shapes: Shapes) -> list[Program]:
    """One for each of the last few settings of the globals."""
    return []


def install(port: Any, calls: list[int], may_compile: bool) -> dict[int, str | None]:
    """Point `port` at code for `calls`. The result has None for each that now runs compiled, and
    the reason for each that can't; it omits those that would need compiling, unless allowed."""
    sample = port.engine.sample
    for layout, values in ((sample.state_layout, "states"), (sample.action_layout, "actions")):
        if layout is None:
            return dict.fromkeys(calls, _unpackable(port.model, values))
    shapes = Shapes(sample.state_layout, sample.action_layout, port.streams)
    try:
        kind, parameters = _attach(port)
    except OverflowError as error:
        return dict.fromkeys(calls, str(error))
    results: dict[int, str | None] = {}
    with global_compiler_lock:
        for call in calls:
            known = _programs(port.drivers[call], kind, shapes)
            program = next((program for program in known if program.current()), None)
            if program is None and not may_compile:
                continue
            if program is None:
                program = Program(port.drivers[call], kind, shapes)
                known[:] = [program, *known[:3]]
            if not program.reason and parameters not in program.verified:
                program.reason = _disagreement(port, call, program.address)
                program.verified = {parameters, *list(program.verified)[:64]}
            results[call] = program.reason or None
            if not program.reason:
                port.kept.append(program)
                port.ints[call] = program.address
    return results


def _attach(port: Any) -> tuple[Kind, int]:
    """Lay out `port` for compiled code, once. Returns its kind, and a hash of the user's part."""
    if not port.kept:
        kept = [np.empty(2 * HALF // 8, np.int64)]
        kind, words = freeze(port, kept)
        port.ints[slots.RECORD], port.ints[slots.SCRATCH] = (
            place(words, kept)[0],
            kept[0].ctypes.data,
        )
        theirs = Value(kind._replace(form="tuple"), words[0]).parts
        given = (it.words for name, it in zip(kind.names, theirs, strict=True) if name in _USERS)
        port.kept = [(kind, hash(tuple(given))), *kept]
    return port.kept[0]


_USERS = ("model", "policy", "heuristic")


def _disagreement(port: Any, call: int, address: int) -> str:
    """Run both ways on a few states. Nothing known makes them differ; this is the safety net."""
    twin, deadline = port.twin(), time.perf_counter() + TRIAL_SECONDS
    _attach(twin)
    twin.ints[call] = address

    def compiled(call: int) -> None:
        if not twin.run_compiled(call):
            raise Dead

    for state, action in port.engine.sample.pairs:
        try:
            found = twin.trial(call, state, action, compiled)
        except Exception:  # the interpreter would take over
            continue
        try:
            expected = twin.trial(call, state, action, lambda call: twin.drivers[call](twin))
        except Exception as error:
            expected = error
        if found != expected:
            return f"compiled code and Python disagree in state {state!r}"
        if time.perf_counter() > deadline:
            break
    return ""


def _unpackable(model: Any, values: str) -> str:
    code = getattr(getattr(model, "step" if values == "states" else "actions"), "__code__", None)
    where = f" (see {line_of(code.co_filename, code.co_firstlineno)})" if code else ""
    room = f"{8 * slots.MOST_WORDS} bytes" if values == "states" else "8 bytes"
    return (
        f"its {values}{where} are not all of one shape, "
        f"made of numbers, strings, enums, tuples and frozen dataclasses, and packing into {room}"
    )
