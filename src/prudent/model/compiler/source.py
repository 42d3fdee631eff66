"""A function's blocks, read from its bytecode, so that no source text is needed."""

import dis
import inspect
from functools import lru_cache
from types import CellType, CodeType, FunctionType
from typing import Any, NamedTuple

from numba.core import analysis, bytecode, interpreter, ir, postproc

from prudent.model.compiler.values import Unsupported


class Name(NamedTuple):
    """Stands in for a global, which is looked up only when it is used."""

    name: str


class Blocks(NamedTuple):
    bodies: dict[int, list[Any]]  # each block before those that it leads to, loops aside
    live: dict[int, set[str]]  # the variables that matter on entering each
    changing: dict[int, set[str]]  # for the head of each loop, the variables that it sets
    doomed: set[int]  # blocks that can only end by raising an error


@lru_cache(1024)
def blocks_of(code: CodeType, filename: str) -> Blocks:
    """`filename` tells apart equal code from two files."""
    if code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS):
        raise Unsupported(f"{code.co_name} takes *args or **kwargs")
    scope = {name: Name(name) for name in code.co_names} | {"__name__": __name__}
    cells = tuple(CellType(Name(name)) for name in code.co_freevars)
    try:
        blocks = _read(FunctionType(_readable(code), scope, None, None, cells))
    except Unsupported:
        raise
    except Exception as error:
        reason = str(error).strip().splitlines()[0].partition(". Raised from")[0]
        raise Unsupported(f"{code.co_name} can't be read ({reason})") from error
    graph, uses = analysis.compute_cfg_from_blocks(blocks), analysis.compute_use_defs(blocks)
    targets = {label: block.terminator.get_targets() for label, block in blocks.items()}
    order: list[int] = []
    path, seen = [min(blocks)], {min(blocks)}
    while path:
        following = max((label for label in targets[path[-1]] if label not in seen), default=None)
        if following is None:
            order.append(path.pop())
        else:
            seen.add(following)
            path.append(following)
    doomed: set[int] = set()
    for label in order:
        if isinstance(blocks[label].terminator, ir.Raise | ir.TryRaise) or (
            targets[label] and doomed.issuperset(targets[label])
        ):
            doomed.add(label)
    changing = {
        head: {name for label in loop.body for name in uses.defmap[label]}
        | {step.value.name for step in blocks[head].find_exprs("iternext")}
        for head, loop in graph.loops().items()
    }
    live = analysis.compute_live_map(graph, blocks, uses.usemap, uses.defmap)
    return Blocks({label: blocks[label].body for label in reversed(order)}, live, changing, doomed)


class _Reader(interpreter.Interpreter):
    def _remove_unused_temporaries(self) -> None:
        """Numba's drops some that are read again, after `:=`. LLVM removes the rest anyway."""

    def op_LIST_EXTEND(self, inst: Any, target: str, value: str, extendvar: str, res: str) -> None:
        """Numba's refuses a `*` that follows a branch."""
        items, more = self.get(target), self.get(value)
        method = self.store(ir.Expr.getattr(items, "extend", loc=self.loc), extendvar)
        self.store(ir.Expr.call(method, (more,), (), loc=self.loc), res)


def _read(function: FunctionType) -> Any:
    identity = bytecode.FunctionIdentity.from_function(function)
    read = _Reader(identity).interpret(bytecode.ByteCode(identity))
    for block in read.blocks.values():
        # Left over where a tuple with a `*` has a branch in it. The list is only named, not used.
        for it in block.find_exprs("list_to_tuple"):
            it.value = block.scope.get(it.info[0])
    postproc.PostProcessor(read).run()
    return read.blocks


def _readable(code: CodeType) -> CodeType:
    """Numba refuses format specifications, though they are harmless in a message that is raised.

    They become other operations on strings, which in turn are refused anywhere else. Python 3.14's
    inlined `any`, `all` and `tuple` are skipped, in favour of the plain call beside them.
    """
    raw = bytearray(code.co_code)
    for instruction in dis.get_instructions(code):
        name, at = instruction.opname, instruction.offset
        if name == "STORE_DEREF" and instruction.argval in code.co_freevars:
            raise Unsupported(f"{code.co_name} assigns to the outer variable {instruction.argval}")
        if name == "LOAD_COMMON_CONSTANT" and raw[at + 2] == dis.opmap["IS_OP"]:
            nothing = dis.opmap["NOP"], 0
            raw[at - 2 : at + 4] = *nothing, *nothing, dis.opmap["LOAD_SMALL_INT"], 0
        elif name == "FORMAT_WITH_SPEC" or (name == "FORMAT_VALUE" and raw[at + 1] & 4):
            raw[at : at + 2] = dis.opmap["BUILD_STRING"], 2
        elif name in ("FORMAT_VALUE", "CONVERT_VALUE"):
            raw[at : at + 2] = dis.opmap.get("FORMAT_SIMPLE") or dis.opmap["FORMAT_VALUE"], 0
    return code.replace(co_code=bytes(raw))
