"""When to stop exploring, and what to tell the user about why."""

import dataclasses
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import combinations_with_replacement
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from prudent.errors import ModelError
from prudent.model.expansion import Expansion
from prudent.model.kinds import is_named
from prudent.model.packing import PACKED, parts_of, scalars
from prudent.model.probe import Walk
from prudent.model.purity import mentions
from prudent.model.replay import Unlistable
from prudent.table.packed import PackedNames

SUSPICIOUS = 250_000  # from this many states, a field that nothing bounds is an error
LONGEST = 2_000  # a growing field of this many items or bits is one at once
SMALL = 1 << 26  # bytes that need no asking
OTHERWISE = "Use search or simulate, which sample the model instead of listing it"

Path_ = tuple[Any, ...]


class TooLarge(Unlistable):
    """More states than the limit allows."""


class Limits:
    def __init__(self, port: Expansion, max_states: int | None, endless: bool) -> None:
        self.port, self.max_states = port, max_states
        self.next_look = 4096 if endless and max_states is None else math.inf
        self.next_weighing = time.monotonic() + 1

    def allow(self, store: Any, items: int) -> None:
        """Called before an array grows to hold `items`."""
        if items > 1.7e9:
            raise self._too_large(store, "more than a table can number")
        if store.bytes() > SMALL:
            self._weigh(store)

    def watch(self, store: Any) -> None:
        """Called after each batch."""
        states = store.states()
        if self.max_states is not None and len(states) > self.max_states:
            raise self._too_large(store, f"more than max_states={self.max_states:,}")
        if time.monotonic() > self.next_weighing:
            self._weigh(store)
        if len(states) >= self.next_look:
            self.next_look = (
                2 * len(states)
                if len(states) > SUSPICIOUS
                else min(2 * len(states), SUSPICIOUS + 1)
            )
            self._require_closure(states)

    def _weigh(self, store: Any) -> None:
        """Solving needs about as much again as the table, so it may take half of what there is."""
        self.next_weighing = time.monotonic() + 0.25
        free = free_memory()
        if free < max(store.bytes(), 4 * SMALL):
            raise self._too_large(store, f"too many for the {free / 1e9:.1f} GB of memory left")

    def _too_large(self, store: Any, why: str) -> ModelError:
        states = store.states()
        growing = ", ".join(_name(states[-1], path) for path in list(_growing(states))[:3])
        return TooLarge(
            f"{type(self.port.model).__name__} has at least {len(states):,} states, {why}. "
            + (f"Still growing: {growing}. " if growing else "")
            + "".join(note + " " for note in rounding_note(states))
            + f"{OTHERWISE}, or give it fewer states."
        )

    def _require_closure(self, states: PackedNames) -> None:
        if states.codec.escaped:  # objects compared by identity, on a branch that the probe missed
            Walk(self.port.model, states[-4:], 16, 4)
        for path, (sign, state) in _growing(states).items():
            value = _fields(state)[path]
            size = value if path[-1:] == (len,) else int(value).bit_length()
            if size > LONGEST or (len(states) > SUSPICIOUS and self._unbounded(state, path, sign)):
                raise ModelError(
                    f"{_name(state, path, capital=True)} keeps growing: it has reached "
                    f"{_shown(value)} after {len(states):,} states, and nothing seems to stop it. "
                    "Cap it with min(), take it out of the state, or set a horizon. "
                    + "".join(note + " " for note in rounding_note(states))
                    + f"{OTHERWISE}. If it does stop, explore the model with max_states= first."
                )

    def _unbounded(self, state: Any, path: Path_, sign: int) -> bool:
        """Whether the field climbs past every number that might be its bound, and far beyond."""
        if path[-1:] == (len,):
            return False
        numbers = {
            abs(part)
            for value, *_ in mentions(self.port.model)
            for part in parts_of(value)
            if type(part) in (int, float) and abs(part) < 1e12
        }
        largest = sorted(numbers)[-8:]
        numbers |= {n for a, b in combinations_with_replacement(largest, 2) for n in (a + b, a * b)}
        now = _fields(state)[path]
        bounds = sorted(number for number in numbers if number > sign * now)[:40]
        climbs = [
            (4 * int(max([1 << 32, *bounds])), 300),
            *((int(bound) - 3, 6) for bound in bounds),
        ]
        port = self.port.engine.port(0, None if self.port.policy.uniform else self.port.policy)
        with suppress(Exception):  # these states are made up, so the model may well refuse them
            return all(
                self._climbs(
                    port, _changed(state, path, type(now)(sign * level)), path, sign, rises
                )
                for level, rises in climbs
            )
        return False

    def _climbs(self, port: Any, state: Any, path: Path_, sign: int, rises: int) -> bool:
        for _ in range(100 * rises):
            action = port.policy.choose(state, 0, port.actions(state), port.chance)
            successor = port.step(state, action)[0]
            gain = sign * (_fields(successor)[path] - _fields(state)[path])
            stopped = self.port.stop and self.port.stop(successor)
            if gain >= 0 and not stopped and port.actions(successor):
                state, rises = successor, rises - (gain > 0)
                if not rises:
                    return True
        return False


def free_memory() -> int:
    import psutil

    free, used = psutil.virtual_memory().available, psutil.Process().memory_info()
    for name in ("memory.max", "memory/memory.limit_in_bytes"):  # a container's limit
        with suppress(OSError, ValueError):
            free = min(free, int(Path("/sys/fs/cgroup", name).read_text()) - used.rss)
    with suppress(ImportError):  # `ulimit -v`
        import resource

        if (limit := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
            free = min(free, limit - used.vms)
    return int(free)


def rounding_note(states: PackedNames) -> tuple[str, ...]:
    """A note if two values of one field differ by no more than rounding does."""
    for column in _float_columns(states):
        values = np.unique(column[np.isfinite(column)])
        gaps = np.diff(values)
        size = np.maximum(abs(values[1:]), abs(values[:-1]))
        residue = (values[1:] * values[:-1] == 0) & (gaps < 1e-14 * np.abs(values).max(initial=0))
        residue &= gaps < 1e-6 * np.maximum(np.r_[gaps[1:], 0], np.r_[0, gaps[:-1]])
        for at in np.flatnonzero((gaps <= 1e-13 * size) | residue)[:1]:
            return (
                f"States hold both {float(values[at])!r} and {float(values[at + 1])!r}, which "
                "differ only by rounding. Count in whole units, or round() the field.",
            )
    return ()


def _float_columns(states: PackedNames) -> Iterator[Any]:
    layout, rows = states.codec.layout, states.words.reshape(len(states), -1)[:1_000_000]
    for kind, field in zip(scalars(layout.kind), layout.fields, strict=True) if layout else ():
        if kind.form == "float":
            yield rows[rows[:, 0] >= PACKED, field.word].view(np.float64)
    columns: dict[Path_, list[float]] = {}
    escaped = states.codec.escaped
    if any(isinstance(part, float) for state in escaped[-20:] for part in parts_of(state)):
        for state in escaped[:100_000]:
            for path, value in _fields(state).items():
                if isinstance(value, float):
                    columns.setdefault(path, []).append(value)
    yield from map(np.array, columns.values())


def _growing(states: Sequence[Any]) -> dict[Path_, tuple[int, Any]]:
    """Fields whose latest values lie beyond all their earlier ones: the direction, and a state."""
    count = len(states)
    early, late = (
        [(state, _fields(state)) for state in states[first : last : 1 + (last - first) // 60]]
        for first, last in ((0, count // 2), (count - 1 - count // 20, count))
    )
    found = {}
    for path in sorted(late[-1][1], key=lambda path: path[-1:] != (len,))[:64]:
        for sign in (1, -1):
            before = [sign * fields[path] for _, fields in early if path in fields]
            state, fields = max(late, key=lambda seen: sign * seen[1].get(path, -sign * math.inf))
            if before and max(before) < sign * fields[path] < math.inf:
                found[path] = sign, state
    return found


def _fields(value: Any, path: Path_ = ()) -> dict[Path_, Any]:
    """The numbers in a state, and the lengths of its collections, by where they lie."""
    if isinstance(value, Real):
        return {path: value}
    found: dict[Path_, Any] = {}
    if isinstance(value, tuple | frozenset | str | bytes):
        found[*path, len] = len(value)
    for key, part in _members(value):
        found |= _fields(part, (*path, key))
    return found


def _members(value: Any) -> list[tuple[Any, Any]]:
    if dataclasses.is_dataclass(value):
        return [(field.name, getattr(value, field.name)) for field in dataclasses.fields(value)]
    if isinstance(value, tuple):
        return list(zip(getattr(value, "_fields", range(64)), value, strict=False))
    return []


def _changed(value: Any, path: Path_, new: Any) -> Any:
    if not path:
        return new
    part = _changed(dict(_members(value))[path[0]], path[1:], new)
    if is_named(type(value)):
        return value._replace(**{path[0]: part})
    if isinstance(value, tuple):
        return (*value[: path[0]], part, *value[path[0] + 1 :])
    return dataclasses.replace(value, **{path[0]: part})


def _name(state: Any, path: Path_, capital: bool = False) -> str:
    place = "".join(
        f"[{key}]" if isinstance(key, int) else f".{key}" for key in path if key is not len
    )
    what = "length of" if path[-1:] == (len,) else "field" if place else "value of the"
    return f"{'The' if capital else 'the'} {what} state{place}"


def _shown(value: Any) -> str:
    return f"{value:,}" if abs(value) < 1e18 else f"about 2**{int(value).bit_length()}"
