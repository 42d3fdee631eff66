"""The two halves of exploring a batch of states.

`gather` only reads the table, so threads run it side by side. `commit` then adds their batches in
order, which makes the result independent of how the work was divided.
"""

from typing import Any, NamedTuple

import numpy as np

from prudent.model import slots
from prudent.model.calls import call
from prudent.model.expansion import (
    ALL,
    BATCH,
    FINISHED,
    LOADED,
    NONE,
    PAIRS,
    PASSED,
    SKIP,
    Batch,
)
from prudent.runtime.arrays import EPS, Floats, Ints, Mask
from prudent.runtime.kernel import kernel
from prudent.table.packed import digest, same, scramble, slot_for

# Positions in `Growing.sizes`: what each kind of array holds, the place in the queue, a pair whose
# action was listed twice (plus 1), and settings.
STATES, QUEUED, PAIR_COUNT, ROWS, ENTRIES, ACTIONS, HEAD, HEAD_PAIRS, REPEAT = range(9)
WIDTH, STREAMS, RESTRICTED, SIZES = range(9, 13)
# A port's words for what `gather` found.
PATHS, MERGED, FRESH, TIMED, STAMP = range(PAIRS + 1, PAIRS + 6)


class Growing(NamedTuple):
    """A table under construction. An array that the model has no use for is empty."""

    sizes: Ints
    states: Ints  # words
    state_index: Ints
    players: Ints
    finals: Floats
    times: Floats  # when each state was first reached, under a horizon
    frontier: Mask
    queue: Ints  # states in the order of expansion; a state of the frontier may come again
    pair_counts: Ints  # for each place in the queue
    pair_row: Ints
    pair_action: Ints
    rewards: Floats
    row_ptr: Ints
    row_hashes: Ints
    row_index: Ints
    successor: Ints
    probability: Floats
    duration: Floats
    actions: Ints  # words
    action_index: Ints
    action_owner: Ints  # 1 + the place in the queue where each action was last seen
    horizon: float


class Work(NamedTuple):
    """One thread's memory."""

    words: Ints
    batch: Batch
    seen: Ints  # a hash table of the outcomes of one pair
    targets: Ints  # the number of each merged outcome's state, or -1 if it has none yet


@kernel(_nrt=False)
def gather(table: Growing, work: Work, first: int, count: int, skip: int) -> bool:
    """Expand `count` states from place `first` in the queue, and merge each pair's outcomes.

    Afterwards the batch's `ends` count merged outcomes, and its `rewards` are each pair's mean.
    """
    words, batch, seen = work.words, work.batch, work.seen
    width, streams = table.sizes[WIDTH], table.sizes[STREAMS]
    successors, chances, durations = batch.successors, batch.chances, batch.durations
    for position in range(count):
        state = table.queue[first + position]
        for k in range(width):
            batch.todo[position * width + k] = table.states[state * width + k]
        late = len(table.times) > 0 and table.times[state] >= table.horizon
        batch.plans[position] = NONE if late else ALL
    words[LOADED], words[SKIP] = count, skip
    if table.sizes[RESTRICTED] and not call(words, slots.RESTRICT):
        return False
    if not call(words, slots.EXPAND):
        return False
    start, size, fresh, timed, stamp = 0, 0, 0, False, words[STAMP] + 1
    for pair in range(words[PAIRS]):
        end, row = batch.ends[pair], size
        for stream in range(streams):
            batch.rewards[pair * streams + stream] = _mean(batch, start, end, stream, streams)
        mask = 3
        while mask < 2 * (end - start) and mask < len(seen) - 1:
            mask += mask + 1
        for path in range(start, end):
            chance, duration, at = (
                chances[np.uint64(path)],
                durations[np.uint64(path)],
                path * width,
            )
            if chance == 0:
                continue
            slot = (
                digest(successors, at, width) + (np.float64(duration).view(np.int64) >> 44)
            ) & mask
            entry = seen[np.uint64(slot)] - stamp
            while entry >= row and not (
                same(successors, at, successors, entry * width, width)
                and durations[np.uint64(entry)] == duration
            ):
                slot = (slot + 1) & mask
                entry = seen[np.uint64(slot)] - stamp
            if entry >= row:
                chances[np.uint64(entry)] += chance
                continue
            seen[np.uint64(slot)] = size + stamp
            for k in range(width):
                successors[np.uint64(size * width + k)] = successors[np.uint64(at + k)]
            chances[np.uint64(size)], durations[np.uint64(size)] = chance, duration
            timed |= duration != 1
            size += 1
        start, batch.ends[pair] = end, size
    # Looked up in a loop of their own, the misses of the cache overlap.
    for entry in range(size):
        slot = slot_for(table.state_index, table.states, width, successors, entry * width)
        work.targets[entry] = table.state_index[slot] - 1
        fresh += work.targets[entry] < 0
    words[PATHS], words[MERGED], words[FRESH] = start, size, fresh
    words[TIMED], words[STAMP] = timed, stamp + size
    return True


@kernel(_nrt=False, forceinline=True)
def _mean(batch: Batch, start: int, end: int, stream: int, streams: int) -> float:
    """Exact where every path pays the same, and exactly 0 where it is 0 but for rounding."""
    first, constant = batch.rewards[start * streams + stream], True
    total = size = mass = 0.0
    for path in range(start, end):
        chance, reward = (
            batch.chances[np.uint64(path)],
            batch.rewards[np.uint64(path * streams + stream)],
        )
        total += chance * reward
        size += abs(chance * reward)
        mass += chance
        constant &= reward == first
    if constant:
        return first
    return total / mass if abs(total) > (end - start) * EPS * size else 0.0


@kernel(_nrt=False)
def commit(table: Growing, work: Work) -> bool:
    """Add a gathered batch to the table. False if its arrays must grow first."""
    words, batch, sizes, targets = work.words, work.batch, table.sizes, work.targets
    width, streams, head, pairs = sizes[WIDTH], sizes[STREAMS], sizes[HEAD], words[PAIRS]
    if (
        sizes[QUEUED] + words[FRESH] > len(table.queue)
        or sizes[PAIR_COUNT] + pairs > len(table.pair_row)
        or sizes[ROWS] + pairs > len(table.row_hashes)
        or sizes[ACTIONS] + pairs > len(table.actions)
        or sizes[ENTRIES] + words[MERGED] > len(table.successor)
        or (words[TIMED] and not len(table.duration))
    ):
        return False
    for position in range(words[FINISHED]):
        state = table.queue[head + position]
        if len(table.players):
            table.players[state] = batch.players[position]
        for stream in range(streams if len(table.finals) else 0):
            table.finals[state * streams + stream] = batch.finals[position * streams + stream]
        if len(table.times):
            table.frontier[state] = table.times[state] >= table.horizon
    start, one = 0, np.int64(1)  # not a literal, which would compile `_enter` again
    for pair in range(pairs):
        place, end, number = head + batch.owners[pair], batch.ends[pair], sizes[PAIR_COUNT]
        mixed, top = 0, sizes[ENTRIES]
        for entry in range(start, end):  # written past the last row, and kept if it is new
            target = targets[entry]
            if target < 0:
                target = _enter(
                    table.state_index,
                    table.states,
                    width,
                    batch.successors,
                    entry * width,
                    sizes[STATES],
                )
                if target == sizes[STATES]:
                    if len(table.times):
                        table.times[target] = (
                            table.times[table.queue[place]] + batch.durations[entry]
                        )
                    table.queue[sizes[QUEUED]] = target
                    sizes[STATES] += 1
                    sizes[QUEUED] += 1
            chance = min(batch.chances[entry], 1.0)
            table.successor[top], table.probability[top] = target, chance
            mixed += scramble(target, np.float64(chance).view(np.int64))
            if len(table.duration):
                table.duration[top] = batch.durations[entry]
            if batch.durations[entry] != 1:
                mixed += scramble(target, np.float64(batch.durations[entry]).view(np.int64))
            top += 1
        start = end
        table.pair_row[number] = _share(table, mixed, top)
        action = _enter(table.action_index, table.actions, one, batch.actions, pair, sizes[ACTIONS])
        sizes[ACTIONS] += action == sizes[ACTIONS]
        if table.action_owner[action] == place + 1:
            sizes[REPEAT] = number + 1
        table.pair_action[number], table.action_owner[action] = action, place + 1
        for stream in range(streams):
            table.rewards[number * streams + stream] = batch.rewards[pair * streams + stream]
        table.pair_counts[place] += 1
        sizes[PAIR_COUNT] += 1
    sizes[HEAD], sizes[HEAD_PAIRS] = head + words[FINISHED], words[PASSED]
    return True


@kernel(_nrt=False, forceinline=True)
def _enter(index: Ints, keys: Ints, width: int, words: Ints, at: int, count: int) -> int:
    """The number of the key at `words[at:]`. A new one becomes number `count`."""
    slot = slot_for(index, keys, width, words, at)
    if not index[slot]:
        index[slot] = count + 1
        for k in range(width):
            keys[count * width + k] = words[at + k]
    return index[slot] - 1


@kernel(_nrt=False, forceinline=True)
def _share(table: Growing, mixed: int, end: int) -> int:
    """The number of the row that equals the entries from the last row's end to `end`."""
    sizes, index, mask = table.sizes, table.row_index, len(table.row_index) - 1
    start, new = sizes[ENTRIES], sizes[ROWS]
    slot = scramble(1, mixed) & mask
    while index[slot]:
        row = index[slot] - 1
        if table.row_hashes[row] == mixed:
            at, length = table.row_ptr[row], end - start
            if (
                table.row_ptr[row + 1] - at == length
                and same(table.successor, at, table.successor, start, length)
                and same(table.probability, at, table.probability, start, length)
                and same(
                    table.duration, at, table.duration, start, min(length, len(table.duration))
                )
            ):
                return row
        slot = (slot + 1) & mask
    index[slot] = sizes[ROWS] = new + 1
    table.row_hashes[new] = mixed
    table.row_ptr[new + 1] = sizes[ENTRIES] = end
    return new


@kernel(_nrt=False)
def add_roots(
    sizes: Ints, index: Ints, states: Ints, queue: Ints, words: Ints, found: Ints
) -> None:
    for root in range(len(found)):
        state = found[root] = _enter(
            index, states, sizes[WIDTH], words, root * sizes[WIDTH], sizes[STATES]
        )
        queue[state] = state
        sizes[STATES] = sizes[QUEUED] = max(sizes[STATES], state + 1)


@kernel(_nrt=False)
def walk(table: Growing, work: Work, first: int, count: int, skip: int, rounds: Any) -> bool:
    """Gather a batch. While the queue stays short, commit it and go on, for `rounds` of work."""
    sizes = table.sizes
    while gather(table, work, first, min(count, sizes[QUEUED] - first, BATCH), skip):
        rounds -= 8 + work.words[PATHS]
        if rounds <= 0 or work.words[FINISHED] == count or not commit(table, work):
            return True
        first, skip = sizes[HEAD], sizes[HEAD_PAIRS]
        if first == sizes[QUEUED]:
            rounds = 0  # one more, empty, batch leaves something for the caller to commit
    return False
