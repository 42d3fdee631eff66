"""Finding randomness that does not go through `chance`, even on a branch that seldom runs."""

import dis
import inspect
import random
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from prudent.errors import ModelError
from prudent.model.results import line_of

REMEDY = (
    "All randomness must go through chance: chance.flip(p), chance.integer(n), chance.draw(dist) "
    "and so on."
)


def require_no_generator(model: Any) -> None:
    numpy = sys.modules.get("numpy.random")
    generators = (random.Random, *((numpy.RandomState, numpy.Generator) if numpy else ()))
    for value, name, code, line in mentions(model):
        if isinstance(getattr(value, "__self__", None), generators):
            raise ModelError(
                f"{code.co_name} calls {name} at {line_of(code.co_filename, line)}. {REMEDY}"
            )


def mentions(model: Any) -> Iterator[tuple[Any, str, CodeType, int | None]]:
    """The constants, globals and parameters that the rules read: value, name, code and line."""
    members = ("start", "actions", "step", "player", "final_reward")
    waiting = [inspect.getattr_static(model, member, None) for member in members]
    methods = {id(member) for cls in type(model).__mro__ for member in vars(cls).values()}
    home = {getattr(member, "__module__", None) for member in waiting}
    seen = set()
    while waiting:
        function = waiting.pop()
        if not isinstance(function, FunctionType) or function in seen:
            continue
        seen.add(function)
        code = function.__code__
        local = dict(zip(code.co_freevars, map(_contents, function.__closure__ or ()), strict=True))
        if id(function) in methods and code.co_argcount:
            local[code.co_varnames[0]] = model
        for mention in _read(code, local, function.__globals__):
            yield mention
            if isinstance(mention[0], FunctionType) and mention[0].__module__ in home:
                waiting.append(mention[0])


def _contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return None


def _read(code: CodeType, local: dict[str, Any], scope: dict[str, Any]) -> Iterator[Any]:
    value, name = None, ""
    for instruction in dis.get_instructions(code):
        operation, argument = instruction.opname, instruction.argval
        if operation in ("LOAD_ATTR", "LOAD_METHOD") and value is not None:
            plain = isinstance(value, ModuleType) or "random" in type(value).__module__
            value = (getattr if plain else inspect.getattr_static)(value, argument, None)
            name += f".{argument}"
        elif operation == "LOAD_GLOBAL":
            value, name = scope.get(argument), argument
        elif operation.startswith(("LOAD_FAST", "LOAD_DEREF")):
            name = argument if isinstance(argument, str) else argument[-1]
            value = local.get(name)
        else:
            value = argument if operation in ("LOAD_CONST", "LOAD_SMALL_INT") else None
        if isinstance(value, CodeType):
            yield from _read(value, local, scope)
        elif value is not None:
            yield value, name, code, instruction.positions and instruction.positions.lineno
