"""Work for a `concurrent.futures.Executor`, whose workers may lack the user's files, or die."""

import signal
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
    wait,
)
from functools import lru_cache, partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import cloudpickle

_registry = threading.Lock()  # cloudpickle's list of modules is global


class LocalWorkers(ThreadPoolExecutor):
    """Processes of which one may die. Each is a pool of its own, since a death breaks a pool."""

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self._pools: dict[int, ProcessPoolExecutor] = {}

    def submit(self, function: Any, /, *arguments: Any, **keywords: Any) -> Future[Any]:
        return super().submit(self._in_process, partial(function, *arguments, **keywords))

    def _in_process(self, call: Callable[[], Any]) -> Any:
        thread = threading.get_ident()
        if thread not in self._pools:  # deaf to Ctrl-C, which is the parent's to handle
            deaf = signal.signal, (signal.SIGINT, signal.SIG_IGN)
            self._pools[thread] = ProcessPoolExecutor(1, get_context("spawn"), *deaf)
            if hasattr(signal, "pthread_sigmask"):  # inherited, so deaf while it starts too
                signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            return self._pools[thread].submit(call).result()
        except BrokenExecutor:
            del self._pools[thread]
            raise

    def __exit__(self, *failure: Any) -> None:
        """Stop at once, without waiting for work that is running."""
        self.shutdown(wait=False, cancel_futures=True)
        for pool in list(self._pools.values()):
            for process in list((pool._processes or {}).values()):
                process.terminate()
            pool.shutdown()


def run_batches(
    work: Callable[[list[Any]], list[Any]], items: Sequence[Any], executor: Any, size: int
) -> Iterator[tuple[int, Any]]:
    """Yield each item's position and result, or the exception that took its place.

    `work` maps a batch of neighbouring items to their results. A batch that is lost is tried
    again item by item, so that an item which kills its worker takes no other with it.
    """
    executor, job = _standard(executor), _shipped((work, items))
    running: dict[Future[Any], range] = {}

    def start(batch: range) -> None:
        try:
            future = executor.submit(_run, job, batch)
        except BrokenExecutor as error:
            future = Future()
            future.set_exception(error)
        running[future] = batch

    try:
        for first in range(0, len(items), size):
            start(range(len(items))[first : first + size])
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                batch = running.pop(future)
                error = (
                    RuntimeError("It was cancelled.") if future.cancelled() else future.exception()
                )
                if error is None:
                    yield from zip(batch, received(future), strict=True)
                elif len(batch) == 1:
                    yield batch[0], error
                else:
                    for position in batch:
                        start(range(position, position + 1))
    finally:
        for future in running:
            future.cancel()


def submit(executor: Any, function: Callable[[Any], Any], argument: Any) -> Future[Any]:
    """Start `function(argument)` on a worker. `received` reads the result."""
    return _standard(executor).submit(_call, _shipped((function, argument)))


def received(future: Future[Any]) -> Any:
    return cloudpickle.loads(future.result())


def worker_count(executor: Any) -> int:
    if hasattr(executor, "nthreads"):
        return max(1, sum(executor.nthreads().values()))
    return int(getattr(executor, "_max_workers", 2))


def _standard(executor: Any) -> Any:
    """A Dask client as an `Executor`."""
    return executor.get_executor(pure=False) if hasattr(executor, "get_executor") else executor


def _call(job: bytes) -> bytes:
    function, argument = cloudpickle.loads(job)
    return _shipped(function(argument))


def _run(job: bytes, batch: range) -> bytes:
    work, items = _unpacked(job)
    return _shipped(work([items[position] for position in batch]))


@lru_cache(2)
def _unpacked(job: bytes) -> Any:
    """Once for each worker, so that its batches share one class, and one compilation."""
    return cloudpickle.loads(job)


def _shipped(value: Any) -> bytes:
    """Pickled together with the code of the user's own modules, for the user's own workers."""
    installed = (
        *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")),
        Path(__file__).parents[1],
    )
    with _registry:
        listed = cloudpickle.list_registry_pickle_by_value()
        own = [
            module
            for name, module in list(sys.modules.items())
            if (file := getattr(module, "__dict__", {}).get("__file__"))
            and name == module.__name__
            and name not in listed
            and file.endswith(".py")
            and "-packages" not in file
            and not file.startswith(tuple(map(str, installed)))
        ]
        for module in own:
            cloudpickle.register_pickle_by_value(module)
        try:
            return cloudpickle.dumps(value)
        finally:
            for module in own:
                cloudpickle.unregister_pickle_by_value(module)
