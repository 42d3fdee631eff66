"""A short random walk that learns a model's shapes, and catches the common faults early."""

import time
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from prudent.errors import ModelError
from prudent.model.counts import Counts, memory
from prudent.model.kinds import is_named, kind_of, merge
from prudent.model.model import defines
from prudent.model.packing import Layout, layout_for, pack, parts_of
from prudent.model.packing import require_hashable as _hashable
from prudent.model.packing import require_no_nan as _no_nan
from prudent.model.purity import REMEDY, require_no_generator
from prudent.model.results import blame, listed, split
from prudent.model.sampler import CUTOFF, Sampler, seek
from prudent.model.slots import MOST_STREAMS, MOST_WORDS

STEPS, DEPTH, SECONDS = 200, 64, 0.05


class Sample(NamedTuple):
    state_layout: Layout | None
    action_layout: Layout | None
    streams: tuple[str, ...]
    ambiguous: bool  # whether two NamedTuple classes were met that could be equal
    pairs: list[tuple[Any, Any]]  # a few states, each with a legal action


def probe(model: Any, roots: Sequence[Any]) -> Sample:
    """What `model` is like. A model that was met before gets only a glance."""
    known = _samples(type(model))  # type: ignore[arg-type]
    key = tuple(
        value if type(value) in (int, float, str, bool) else id(value)
        for value in getattr(model, "__dict__", {"": model}).values()
    )
    sample = known.get(key)
    if sample:
        glance = Walk(model, roots, 1)
        if glance.streams() in (None, sample.streams) and _fit(sample.state_layout, glance.states):
            return sample
    require_no_generator(model)
    walk = Walk(model, roots, STEPS)
    if walk.streams() is None:  # nothing has been paid yet
        walk = Walk(model, roots, 10 * STEPS, 10 * DEPTH)
    earlier = list(known.values())
    named = {type(part) for value in walk.states + walk.actions for part in parts_of(value)}
    named = {cls for cls in named if is_named(cls)}
    layouts = (
        _layout(walk.states, MOST_WORDS, [other.state_layout for other in earlier]),
        _layout(walk.actions or [None], 1, [other.action_layout for other in earlier]),
    )
    ambiguous = len(named) > 1 and None in layouts
    pairs = walk.pairs[:: 1 + len(walk.pairs) // 8]
    sample = Sample(*layouts, walk.streams() or ("reward",), ambiguous, pairs)
    if len(known) > 64:
        known.clear()
    known[key] = sample
    return sample


@lru_cache(64)
def _samples(cls: type) -> dict[Any, Sample]:
    return {}


def _layout(values: list[Any], most_words: int, earlier: list[Layout | None]) -> Layout | None:
    """Prefer a layout used before, since its compiled code is there already."""
    layout = layout_for(values, most_words)
    for other in dict.fromkeys(earlier):
        roomy = layout and other and other.width >= layout.width
        if roomy and other.kind == merge(other.kind, layout.kind) and _fit(other, values):  # type: ignore[union-attr]
            return other
    return layout


def _fit(layout: Layout | None, values: list[Any]) -> bool:
    return layout is None or all(pack(layout, value) for value in values)


class Walk:
    """Each call is made twice. The model's own errors are left for the job, which may never go
    where they arise."""

    def __init__(self, model: Any, roots: Sequence[Any], steps: int, depth: int = DEPTH) -> None:
        self.model, self.chance = model, Sampler(memory(1, "Q"), Counts(CUTOFF))
        self.states: list[Any] = []
        self.actions: list[Any] = []
        self.rewards: list[Any] = []
        self.pairs: list[tuple[Any, Any]] = []
        self.calls = 0
        origins = list(roots[:STEPS])
        if defines(model, "states") and steps > 1:
            origins += islice(model.states(), STEPS)
        for state in origins:
            self._note(state, "state", self.states)
        deadline = time.perf_counter() + SECONDS
        for episode in range(steps):
            turn = episode % (len(origins) + defines(model, "start") or 1)
            found = origins[turn : turn + 1] or self._twice("start", model.start)
            if found:
                self._note(found[0], "state", self.states)
            for _ in range(min(steps, depth)):
                if not found or (self.pairs and time.perf_counter() > deadline):
                    break
                found = self._step(found[0])
            if len(self.pairs) >= steps or time.perf_counter() > deadline:
                break

    def streams(self) -> tuple[str, ...] | None:
        """Their names, or None if every reward was a plain 0."""
        tuples = [reward for reward in self.rewards if isinstance(reward, tuple) and reward]
        if not tuples:
            return ("reward",) if any(map(_pays, self.rewards)) else None
        if len(tuples[0]) > MOST_STREAMS:
            raise ModelError(f"A reward may have at most {MOST_STREAMS} streams.")
        for reward in tuples:
            if is_named(type(reward)):
                return tuple(reward._fields)  # type: ignore[attr-defined]
        return tuple(f"reward_{stream}" for stream in range(len(tuples[0])))

    def _step(self, state: Any) -> list[Any]:
        model = self.model
        with suppress(Exception):
            self.rewards.append(model.final_reward(state))
        found = self._twice("actions", lambda _: listed(model.actions(state), state), state)
        if not found or not found[0]:
            return []
        legal = found[0]
        action = legal[self.chance.integer(len(legal))]
        for example in (legal[0], legal[-1], action):
            self._note(example, "action", self.actions)
        found = self._twice("step", lambda chance: model.step(state, action, chance), state)
        if not found:
            return []
        try:
            successor, reward, _ = split(found[0])
            self._note(successor, "state", self.states)
        except ModelError as error:
            blame(error, state, action)
            raise
        self.rewards.append(reward)
        self.pairs.append((state, action))
        huge = any(isinstance(part, int) and abs(part) >> 128 for part in parts_of(successor))
        return [] if huge else [successor]

    def _twice(self, name: str, call: Any, *state: Any) -> list[Any]:
        """The call's result in a list, which is empty if it raised."""
        results = []
        self.calls += 1
        for _ in range(2):
            seek(self.chance.counter, 0, self.calls, 0)
            try:
                results.append(call(self.chance))
            except Exception:
                return []
        first, second = results
        try:
            same = bool(first == second) or any(part != part for part in parts_of(first))
        except (ValueError, TypeError):  # arrays, which are refused as unhashable next
            same = True
        if not same:
            raise _unrepeatable(name, first, second, state)
        return [first]

    def _note(self, value: Any, role: str, seen: list[Any]) -> None:
        _hashable(value, role)
        _no_nan(value, role)
        seen.append(value)


def _pays(reward: Any) -> bool:
    return kind_of(reward) is None or bool(reward)


def _unrepeatable(name: str, first: Any, second: Any, state: tuple[Any, ...]) -> ModelError:
    ours, theirs = (tuple(value) if isinstance(value, list) else value for value in (first, second))
    for a, b in zip(parts_of(ours), parts_of(theirs), strict=False):
        by_identity = type(a).__eq__ is object.__eq__ and not kind_of(a)
        if a is not b and type(a) is type(b) and by_identity:
            return ModelError(
                f"{name} returns a new {type(a).__name__} each time, and those are compared by "
                "identity, so none would ever be recognised again. Make the class a NamedTuple "
                "or a @dataclass(frozen=True)."
            )
    place = f" in state {state[0]!r}" if state else ""
    return ModelError(
        f"{name} gave {first!r} and then {second!r}{place}, with the same draws. {REMEDY} "
        "A model must not change its own fields, or anything else."
    )
