"""When a model is compiled, and when it is left to the interpreter."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

PATIENCE = 1.0  # seconds of interpreting one class of model, about a third of a compilation
STEP_SECONDS = 4e-6  # a typical interpreted step
_forced: list[str] = []


@dataclass
class Ledger:
    """What is known of one class of model."""

    seconds: float = 0.0
    compiled: set[int] = field(default_factory=set)  # calls that have been compiled before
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
    chosen()
