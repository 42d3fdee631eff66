"""When a model is compiled, and when it is left to the interpreter."""

import logging
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from prudent.errors import ModelError

PATIENCE = 0.3  # seconds of interpreting one class of model: about what compiling it takes
NOTICEABLE = 2.0  # seconds of interpreting in one job
STEP_SECONDS = 4e-6  # a typical interpreted step
OUTGROWN = "many steps need integers of over 64 bits, catch errors, or reach states of a new shape"
NEWEST_PYTHON = (3, 14)  # a later one may have other bytecode, or other arithmetic
_forced: list[str] = []


@dataclass
class Ledger:
    """What is known of one class of model."""

    seconds: float = 0.0
    compiled: bool = False  # whether there may be code to reuse
    reported: set[str] = field(default_factory=set)


@lru_cache(256)
def ledger(cls: type) -> Ledger:
    return Ledger()


@contextmanager
def force(backend: str) -> Iterator[None]:
    """Run every job "compiled" (an error if it can't be) or "interpreted", on all threads."""
    _forced.append(backend)
    try:
        yield
    finally:
        _forced.pop()


def chosen() -> str:
    backend = _forced[-1] if _forced else os.environ.get("PRUDENT_BACKEND") or "auto"
    if backend not in ("auto", "compiled", "interpreted"):
        raise ValueError(f"The backend is auto, compiled or interpreted, not {backend!r}.")
    return backend


def prepare(port: Any, calls: list[int], steps: float) -> None:
    """Give `port` compiled code for `calls`, unless it is too early to tell that this pays."""
    backend, known = chosen(), port.ledger
    large = steps * STEP_SECONDS + known.seconds > PATIENCE
    if backend == "interpreted" or not (large or backend == "compiled" or known.compiled):
        return
    for call, reason in install(port, calls, large or backend == "compiled").items():
        port.settled.add(call)
        if reason is None:
            known.compiled = True
            continue
        if backend == "compiled":
            raise ModelError(f"{type(port.model).__name__} can't be compiled: {reason}.")
        port.excuses[call] = reason


def install(port: Any, calls: list[int], may_compile: bool) -> Mapping[int, str | None]:
    """The compiler's `install`. Whatever keeps the compiler from working is one more reason."""
    if sys.version_info[:2] > NEWEST_PYTHON:
        newest = ".".join(map(str, NEWEST_PYTHON))
        return dict.fromkeys(calls, f"the compiler knows Python only up to {newest}")
    try:
        from prudent.model.compiler import program

        return program.install(port, calls, may_compile)
    except Exception as error:  # as with a Numba or LLVM that it was not written for
        return dict.fromkeys(calls, f"the compiler failed with {error!r}")


def excuse(port: Any, call: int) -> None:
    """Say once why a job that has proved large is slow."""
    reason = port.excuses.get(call) or (port.ints[call] and OUTGROWN)
    if reason and reason not in port.ledger.reported:
        port.ledger.reported.add(reason)
        name = type(port.model).__name__
        logging.getLogger("prudent").warning(
            "%s runs interpreted, so more slowly: %s.", name, reason
        )
