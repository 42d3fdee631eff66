"""The arrays of a table while it is explored: their growth, and their final form."""

from typing import Any

import numpy as np

from prudent.errors import ModelError
from prudent.model.engine import Engine
from prudent.model.expansion import PAIRS
from prudent.model.model import defines
from prudent.runtime.arrays import Ints, offsets, owners
from prudent.table import exploration_kernels as k
from prudent.table.packed import PackedNames, fill
from prudent.table.table import Table

_TYPES = {
    np.int64: "states row_ptr row_hashes actions",
    np.float64: "finals times rewards probability duration",
    np.bool_: "frontier",
}


class Store:
    def __init__(
        self, engine: Engine, limits: Any, horizon: float | None, restricted: bool
    ) -> None:
        self.engine, self.limits = engine, limits
        self.horizon = np.inf if horizon is None else float(horizon)
        width, streams = engine.width, len(engine.streams)
        self.sizes = np.zeros(k.SIZES, np.int64)
        self.sizes[k.WIDTH :] = width, streams, restricted
        types = {name: dtype for dtype, names in _TYPES.items() for name in names.split()}
        self.arrays: dict[str, Any] = {
            name: np.zeros(0, types.get(name, np.int32)) for name in k.Growing._fields[1:-1]
        }
        paid, bounded = defines(engine.model, "final_reward"), horizon is not None
        # Arrays that grow together, with the numbers that they hold for each item.
        self.groups: dict[int, dict[str, int]] = {
            k.QUEUED: {"queue": 1, "pair_counts": 1, "states": width, "players": engine.is_game}
            | {"finals": streams * paid, "times": bounded, "frontier": bounded},
            k.PAIR_COUNT: {"pair_row": 1, "pair_action": 1, "rewards": streams},
            k.ROWS: {"row_hashes": 1, "row_ptr": 1},
            k.ENTRIES: {"successor": 1, "probability": 1, "duration": 0},
            k.ACTIONS: {"actions": 1, "action_owner": 1},
        }
        self.indexes = {
            k.QUEUED: ("state_index", "states", width, k.STATES),
            k.ROWS: ("row_index", "row_hashes", 1, k.ROWS),
            k.ACTIONS: ("action_index", "actions", 1, k.ACTIONS),
        }
        self.roots = 0
        self.reserve(dict.fromkeys(self.groups, 1024))

    @property
    def table(self) -> k.Growing:
        return k.Growing(self.sizes, *self.arrays.values(), self.horizon)  # type: ignore[call-arg]

    @property
    def warm(self) -> bool:
        return bool(self.sizes[k.HEAD])

    def waiting(self) -> int:
        return int(self.sizes[k.QUEUED] - self.sizes[k.HEAD])

    def bytes(self) -> int:
        return sum(array.nbytes for array in self.arrays.values())

    def states(self) -> PackedNames:
        """The states so far. The result must not outlive the next growth."""
        words = self.arrays["states"][: self.sizes[k.STATES] * self.engine.width]
        return PackedNames(self.engine.states, words, self.arrays["state_index"])

    def reserve(self, more: dict[int, int]) -> None:
        for group, extra in more.items():
            needed = int(self.sizes[group] + extra)
            if needed > len(self.arrays[next(iter(self.groups[group]))]):
                self.limits.allow(self, needed)
                self._resize(group, needed + max(needed // 4, min(needed, 1 << 20)))

    def _resize(self, group: int, items: int, index_too: bool = True) -> None:
        # In place, so that the system can move the pages instead of holding two copies.
        for name, each in self.groups[group].items():
            self.arrays[name].resize(items * each + (name == "row_ptr"), refcheck=False)
        if index_too and group in self.indexes:
            index, keys, width, count = self.indexes[group]
            if 5 * len(self.arrays[index]) < 8 * items:
                self.arrays[index] = np.zeros(1 << (8 * items // 5).bit_length(), np.int32)
                fill(self.arrays[index], self.arrays[keys], width, self.sizes[count])

    def add_roots(self, states: list[Any]) -> Ints:
        """Queue those that are new, and return the positions of all."""
        self.reserve({k.QUEUED: len(states)})
        words = np.frombuffer(self.engine.states.rows(states), np.int64).copy()
        positions = np.empty(len(states), np.int64)
        arrays = (self.arrays[name] for name in ("state_index", "states", "queue"))
        k.add_roots(self.sizes, *arrays, words, positions)
        self.roots = int(self.sizes[k.STATES])
        return positions

    def commit(self, work: k.Work) -> None:
        words = work.words
        if words[k.TIMED] and not len(self.arrays["duration"]):
            self.groups[k.ENTRIES]["duration"] = 1
            self.arrays["duration"] = np.ones(len(self.arrays["successor"]))
        more = dict.fromkeys((k.PAIR_COUNT, k.ROWS, k.ACTIONS), words[PAIRS])
        self.reserve(more | {k.QUEUED: words[k.FRESH], k.ENTRIES: words[k.MERGED]})
        k.commit(self.table, work)
        if pair := self.sizes[k.REPEAT]:
            table = self.table
            place = np.searchsorted(np.cumsum(table.pair_counts), pair)
            action = self.engine.unpack_action(table.actions[table.pair_action[pair - 1]])
            raise ModelError(
                f"actions lists {action!r} twice in state {self.states()[table.queue[place]]!r}. "
                "List each action once."
            )

    def reopen_frontier(self) -> bool:
        """Queue the states of the frontier that turn out to be reachable in time.

        Breadth first, a state is first met by its fewest steps, which may not be the quickest.
        """
        table, (states, queued, pairs, rows, entries) = self.table, self.sizes[: k.ACTIONS]
        if not (len(table.duration) and table.frontier.any()):
            return False
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import dijkstra

        # The graph's nodes are the states, then the rows. It may repeat an edge.
        owner = np.repeat(table.queue[:queued], table.pair_counts[:queued])
        heads = np.r_[states + table.pair_row[np.argsort(owner)], table.successor[:entries]]
        ptr = np.r_[
            offsets(np.bincount(owner, minlength=states)), pairs + table.row_ptr[1 : rows + 1]
        ]
        lengths = np.r_[np.zeros(pairs), table.duration[:entries]]
        graph = csr_array(
            (lengths, heads.astype(np.int32), ptr.astype(np.int32)), shape=(states + rows,) * 2
        )
        times = dijkstra(graph, indices=np.arange(self.roots), min_only=True)[:states]
        table.times[:states] = times
        early = np.flatnonzero(table.frontier[:states] & (times < self.horizon))
        self.reserve({k.QUEUED: len(early)})
        self.arrays["queue"][queued : queued + len(early)] = early
        self.sizes[k.QUEUED] += len(early)
        return len(early) > 0

    def finish(self) -> dict[str, Any]:
        """The fields of the `MDP`."""
        for group in self.groups:
            self._resize(group, int(self.sizes[group]), index_too=False)
        table, states, streams = self.table, self.sizes[k.STATES], len(self.engine.streams)
        order: Any = slice(None)
        state_ptr = offsets(table.pair_counts)
        if len(table.queue) > states:
            owner = table.queue[owners(state_ptr)]
            order = np.argsort(owner, kind="stable")
            state_ptr = offsets(np.bincount(owner, minlength=states))
        self.engine.states.forget()
        self.engine.actions.forget()

        def by_stream(values: Any, chosen: Any) -> Any:
            return np.ascontiguousarray(values.reshape(-1, streams)[chosen].T)

        rows = table.row_ptr, table.successor, table.probability
        return {
            "table": Table(state_ptr, table.pair_row[order], *rows),
            "states": self.states(),
            "action_names": PackedNames(self.engine.actions, table.actions, table.action_index),
            "pair_action": table.pair_action[order],
            "rewards": by_stream(table.rewards, order),
            "duration": table.duration if len(table.duration) else None,
            "player": table.players[:states] if len(table.players) else None,
            "final_rewards": by_stream(table.finals, slice(states)) if len(table.finals) else None,
            "frontier": table.frontier[:states] if table.frontier.any() else None,
        }
