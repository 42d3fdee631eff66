"""`explore`: every state that a model can reach, as an `MDP`."""

import time
from collections.abc import Callable, Iterable
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np

from prudent.display.progress import progress
from prudent.errors import ModelError
from prudent.model import slots
from prudent.model.engine import Engine
from prudent.model.expansion import BATCH, FINISHED, Expansion
from prudent.model.model import defines
from prudent.model.replay import MOST_PATHS
from prudent.runtime.threads import in_parallel, thread_count
from prudent.table import exploration_kernels as k
from prudent.table.exploration_limits import Limits, rounding_note
from prudent.table.exploration_store import Store
from prudent.table.mdp import MDP

PATHS = 1 << 17  # the most that one thread aims to gather at a time
SECONDS = 0.05  # slow steps make that fewer, so that Ctrl-C is noticed


def explore(
    model: Any,
    max_states: int | None = None,
    threads: int | None = None,
    *,
    roots: Iterable[Any] = (),
    policy: Any = None,
    stop: Callable[[Any], Any] | None = None,
    horizon: float | None = None,
) -> MDP:
    """List the states of `model`, breadth first, with every outcome of every action.

    The order is `states()`, the results of `start`, `roots`, and then what they lead to. With
    `policy`, which must not depend on the time, only the actions that it may take are followed.
    States where `stop` holds get no actions; nor do those that can't be reached before `horizon`,
    which the result's `frontier` marks. More than `max_states` is an error; by default the limit
    is the machine's memory. An `MDP` is returned as it is.
    """
    if isinstance(model, MDP):
        return model
    if max_states is not None and (not isinstance(max_states, Integral) or max_states < 1):
        raise ValueError(f"max_states must be a whole number of at least 1, not {max_states!r}.")
    threads, roots = thread_count(threads), list(roots)
    engine = Engine(model, *roots)
    rule = engine.policy("uniform" if policy is None else policy)
    workers = [_Worker(engine, rule, stop)]
    port = workers[0].port
    limits = Limits(port, max_states, endless=horizon is None)
    store = Store(engine, limits, horizon, restricted=stop is not None or not rule.uniform)

    listed = iter(model.states() if defines(model, "states") else ())
    while some := list(islice(listed, 1 << 14)):
        store.add_roots(some)
    starts = port.first_states() if defines(model, "start") else []
    start_positions = store.add_roots([state for state, _ in starts])
    store.add_roots(roots)
    if not store.sizes[k.STATES]:
        raise ModelError(f"{type(model).__name__} has no states. Add start(self, chance).")

    with progress("Exploring") as update:
        paths_per_state, paths = float(PATHS), PATHS // 256
        while store.waiting() or store.reopen_frontier():
            compiled = port.prepare(
                slots.EXPAND, steps=store.waiting() * paths_per_state * store.warm
            )
            count = min(max(int(paths / paths_per_state), 1), BATCH)
            parts = min(threads, store.waiting() // max(count // 4, 1)) if compiled else 1
            while len(workers) < parts:
                workers.append(_Worker(engine, rule, stop))
                workers[-1].port.prepare(slots.EXPAND, steps=np.inf)
            began = time.perf_counter()
            paths_per_state = _advance(store, workers[: max(parts, 1)], count, paths)
            factor = min(SECONDS / (time.perf_counter() - began + 1e-9), 4)
            paths = min(int(paths * factor) + 16, PATHS)
            limits.watch(store)
            update(note=f"{store.sizes[k.STATES]:,} states, {store.waiting():,} waiting")

    fields = store.finish()
    states = fields["states"]
    weights = [share for _, share in starts]
    start = np.bincount(start_positions, weights, len(states)) if starts else None
    settings = ("discount", "horizon", "minimize", "objective")
    return MDP(
        **fields,
        **{name: getattr(model, name) for name in settings if defines(model, name)},
        start=None if start is None else start / start.sum(),
        streams=engine.streams,
        source=model,
        notes=rounding_note(states),
    )


class _Worker:
    def __init__(self, engine: Engine, policy: Any, stop: Any) -> None:
        self.port = Expansion(engine, policy, stop)
        seen, targets = np.zeros(2 * MOST_PATHS, np.int64), self.port.arrays.chances
        self.work = k.Work(
            self.port.words, self.port.arrays, seen, np.empty(len(targets), np.int32)
        )


def _advance(store: Store, workers: list[_Worker], count: int, budget: int) -> float:
    """Expand up to `count` states on each worker, and return the paths that a state had."""
    head, skip, parts = int(store.sizes[k.HEAD]), int(store.sizes[k.HEAD_PAIRS]), len(workers)
    if parts > 1:
        count = min(count, store.waiting() // parts)
    table, rounds = store.table, 0 if parts > 1 else budget

    def gather(part: int) -> None:
        k.walk(table, workers[part].work, head + part * count, count, 0 if part else skip, rounds)

    in_parallel(gather, parts)
    paths = finished = 0
    for part, worker in enumerate(workers):
        if part and store.sizes[k.HEAD] != head + part * count:
            worker.port.forget_error()
            continue  # the batch before stopped short, so this one has come too early
        worker.port.check()
        store.commit(worker.work)
        paths, finished = paths + worker.work.words[k.PATHS], finished + worker.work.words[FINISHED]
    return max(paths / max(finished, 1), 1.0)
