"""Kernels on Python threads, which unlike Numba's own pool are safe across threads and forks."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

T = TypeVar("T")
_WORTH_A_THREAD = 150_000


def thread_count(threads: int | None = None) -> int:
    """The user's `threads=`, checked; by default, the cores that this process may use."""
    if threads is None:
        affinity = getattr(os, "sched_getaffinity", None)
        return len(affinity(0)) if affinity else os.cpu_count() or 1
    if not isinstance(threads, Integral) or threads < 1:
        raise ValueError(f"threads must be a whole number of at least 1, not {threads!r}.")
    return int(threads)


def in_parallel(work: Callable[[int], T], parts: int) -> list[T]:
    """`[work(0), ..., work(parts - 1)]`, run at once. The first runs on the calling thread."""
    if parts == 1:
        return [work(0)]
    others = [_pool().submit(work, part) for part in range(1, parts)]
    try:
        first = work(0)
    finally:
        wait(others)
    return [first, *(future.result() for future in others)]


def in_ranges(
    work: Callable[[int, int], T], count: int, cost: int, threads: int, ptr: Any = None
) -> list[T]:
    """`work(first, last)` over slices of `range(count)`; `cost` is the entries that it reads.
    With `ptr`, the offsets of what the items own, the slices own equally much."""
    parts = min(threads, cost // _WORTH_A_THREAD)
    if parts <= 1:
        return [work(0, count)]
    ends = [count * k // parts for k in range(parts + 1)]
    if ptr is not None:
        ends[1:-1] = ptr.searchsorted([ptr[-1] * k // parts for k in range(1, parts)]).tolist()
    return in_parallel(lambda k: work(ends[k], ends[k + 1]), parts)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(256, "prudent")  # threads start only when needed


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
