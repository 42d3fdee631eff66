"""Tells someone who is waiting that kernels are being compiled."""

import sys
from typing import Any

from numba.core import event

MESSAGE = "Compiling for this machine, which is done only once"


class Notice(event.Listener):
    """A line that comes and goes in a terminal, and stays in a notebook."""

    def __init__(self) -> None:
        self._depth, self._told = 0, False  # Numba compiles under a lock, and callees in between

    def on_start(self, started: Any) -> None:
        if name := _our_kernel(started):
            self._depth += 1
            if "ipykernel" in sys.modules and not self._told:
                self._told = True
                print(f"prudent: {MESSAGE}.", file=sys.stderr)
            _rewrite_line(f"{MESSAGE}: {name}")

    def on_end(self, ended: Any) -> None:
        if _our_kernel(ended):
            self._depth -= 1
            if not self._depth:
                _rewrite_line("")


def _our_kernel(compilation: Any) -> str:
    """Its module's own name, or nothing for a function that is not ours."""
    module = str(compilation.data["dispatcher"].py_func.__module__)
    return module.rpartition(".")[2] if module.startswith("prudent.") else ""


def _rewrite_line(text: str) -> None:
    terminal = sys.__stderr__  # a progress bar replaces sys.stderr
    if terminal and terminal.isatty():
        print(f"\r{text}\x1b[K", end="", file=terminal, flush=True)
