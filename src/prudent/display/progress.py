"""Progress on long work. Short work shows nothing and imports nothing."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

QUIET_SECONDS = 1.0


@contextmanager
def progress(title: str, total: float | None = None) -> Iterator[Callable[..., None]]:
    """Yield `update(done=0, note="")`, which draws a bar on a terminal once the work is long."""
    show_at = time.monotonic() + QUIET_SECONDS
    bar: Any = None

    def update(done: float = 0, note: str = "") -> None:
        nonlocal bar
        if bar is None:
            if time.monotonic() < show_at or not (sys.stderr and sys.stderr.isatty()):
                return
            bar = stack.enter_context(_bar())
            bar.add_task(title, total=total, note=note)
        bar.update(bar.task_ids[0], completed=done, note=note)

    with ExitStack() as stack:
        yield update


def _bar() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[note]}", markup=False),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
    )
