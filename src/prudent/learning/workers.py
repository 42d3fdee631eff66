"""Keeps self-play running: on threads, or on an executor whose workers may be lost."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any

from prudent.analysis.parallel import received, submit
from prudent.learning.selfplay import Job, Round, Unfinished, play

MOST_LOSSES = 3  # in a row, for each worker


class Workers:
    """`job` makes a worker's next job, from the episodes that its last one left unfinished."""

    def __init__(self, executor: Any, count: int, job: Callable[[Unfinished], Job]) -> None:
        self._executor, self._count, self._job = executor, count, job
        self._threads, self._stop = ThreadPoolExecutor(count, "prudent"), threading.Event()
        self._running: set[Future[Any]] = set()
        self._losses = 0

    def __enter__(self) -> "Workers":
        for _ in range(self._count):
            self._start([])
        return self

    def __exit__(self, *failure: Any) -> None:
        self._stop.set()
        for future in self._running:
            future.cancel()
        self._threads.shutdown()

    def finished(self, patience: float) -> Iterator[Round]:
        """The rounds that end within `patience` seconds. Each worker goes straight on."""
        for future in wait(self._running, patience, FIRST_COMPLETED).done:
            self._running.remove(future)
            if self._executor and (future.cancelled() or future.exception()):
                self._losses += 1
                if self._losses > MOST_LOSSES * self._count:
                    future.result()
                self._start([])
                continue
            found = received(future) if self._executor else future.result()
            if isinstance(found, Exception):
                raise found
            self._losses = 0
            self._start(found.unfinished)
            yield found

    def _start(self, unfinished: Unfinished) -> None:
        job = self._job(unfinished)
        if self._executor:
            self._running.add(submit(self._executor, _play_or_explain, job))
        else:
            self._running.add(self._threads.submit(play, job, self._stop.is_set))


def _play_or_explain(job: Job) -> Round | Exception:
    """A fault of the model comes back as a value, so that it is not taken for a lost worker."""
    try:
        return play(job)
    except Exception as error:
        return error
