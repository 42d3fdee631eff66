"""Store identical rows once. This finds post-decision states without the user's help."""

import math
from typing import Any

import numpy as np

from prudent.runtime.arrays import Floats, Ints, offsets, whole
from prudent.runtime.kernel import kernel
from prudent.runtime.memory import prefetch
from prudent.runtime.threads import in_ranges, thread_count
from prudent.table.table import Table

_NO_DURATIONS = np.empty(0)
_ODD = np.uint64(0x9E3779B97F4A7C15)
_FEW = 4096  # pairs


def share_rows(
    pair_ptr: Ints,
    successor: Ints,
    probability: Floats,
    duration: Floats | None = None,
    ours: bool = False,
) -> tuple[Ints, Ints, Ints, Floats, Floats | None]:
    """From a row for each pair to `(pair_row, row_ptr, successor, probability, duration)`.

    The result holds copies, without the entries of probability zero; or the arrays themselves, if
    no rows repeat and they are `ours` and have no such entries.
    """
    times = _NO_DURATIONS if duration is None else duration
    rows = pair_ptr, successor, probability.view(np.uint64), times.view(np.uint64)
    pairs, threads = len(pair_ptr) - 1, thread_count()
    kept, first = np.arange(pairs, dtype=np.int32), np.arange(pairs, dtype=np.int32)

    def distinct_among(start: int, stop: int) -> Ints:
        return _point_at_first_equal(rows, kept[start:stop], first)

    if pairs < _FEW or _often_repeat(rows, pairs):
        found = in_ranges(distinct_among, pairs, len(successor), threads)
        kept = _point_at_first_equal(rows, np.concatenate(found), first) if found[1:] else found[0]
        _number_rows(first)
    if ours and len(kept) == pairs:
        return first, pair_ptr, successor, probability, duration
    row_ptr, targets, chances, lengths, zeros = _copies(
        pair_ptr, successor, probability, times, kept, threads
    )
    if zeros:
        possible = chances != 0
        row_ptr, targets, chances = offsets(possible)[row_ptr], targets[possible], chances[possible]
        lengths = lengths[possible[: len(lengths)]]
    return first, row_ptr, targets, chances, None if duration is None else lengths


def gathered(table: Table, threads: int) -> Table:
    """The table with only its pairs' own rows, side by side, which is quicker to read again."""
    rows = _copies(*table[2:], _NO_DURATIONS, table.pair_row, threads)
    return Table(table.state_ptr, np.arange(len(table.pair_row), dtype=np.int32), *rows[:3])


def _copies(
    ptr: Ints, successor: Ints, probability: Floats, duration: Floats, kept: Ints, threads: int
) -> tuple[Ints, Ints, Floats, Floats, int]:
    """The `kept` rows, and how many of their probabilities are zero."""
    row_ptr = _offsets_of(ptr, kept)
    entries = int(row_ptr[-1])
    copies = np.empty(entries, np.int32), np.empty(entries), np.empty(entries * bool(len(duration)))

    def copy(start: int, stop: int) -> int:
        return _copy_rows(
            ptr, successor, probability, duration, kept, row_ptr, *copies, start, stop
        )

    return row_ptr, *copies, sum(in_ranges(copy, len(kept), entries, threads))


@kernel
def _offsets_of(ptr: Ints, kept: Ints) -> Ints:
    row_ptr = np.empty(len(kept) + 1, np.int64)
    row_ptr[0] = total = 0
    for row, old in enumerate(kept):
        row_ptr[row + 1] = total = total + ptr[np.uint32(old) + 1] - ptr[np.uint32(old)]
    return row_ptr


def _often_repeat(rows: Any, pairs: int) -> bool:
    """If each row has one twin, a sample of 8 sqrt(pairs) holds some 30 of them."""
    sample = np.unique(np.random.default_rng(0).integers(pairs, size=8 * math.isqrt(pairs)))
    distinct = _point_at_first_equal(rows, sample.astype(np.int32), np.empty(pairs, np.int32))
    return len(sample) - len(distinct) > 12


@kernel(_nrt=False, forceinline=True)
def _equal(ptr: Ints, successor: Ints, chance: Ints, duration: Ints, pair: int, other: int) -> bool:
    start, stop = np.uint64(ptr[pair]), np.uint64(ptr[pair + 1])
    if ptr[other + 1] - ptr[other] != ptr[pair + 1] - ptr[pair]:
        return False
    shift, differs = start - np.uint64(ptr[other]), np.uint64(0)
    for k in range(start, stop):
        differs |= chance[k] ^ chance[k - shift] | np.uint64(successor[k] ^ successor[k - shift])
    for k in range(start, stop if len(duration) else start):
        differs |= duration[k] ^ duration[k - shift]
    return not differs


def _point_at_first_equal(rows: Any, pairs: Ints, first: Ints) -> Ints:
    """Set `first` for each of `pairs`, and return those that are the first of their kind."""
    distinct, hashes = np.empty(len(pairs), np.int32), np.empty(len(pairs), np.uint64)
    follows, slots = np.zeros(len(pairs) + 1, np.int32), np.zeros(12 * len(pairs) + 256, np.int32)
    return distinct[: _match(*rows, pairs, first, distinct, hashes, follows, slots)]


@kernel(_nrt=False)
def _match(
    ptr: Ints,
    successor: Ints,
    chance: Ints,
    duration: Ints,
    pairs: Ints,
    first: Ints,
    distinct: Ints,
    hashes: Ints,
    follows: Ints,
    slots: Ints,
) -> int:
    """`slots` is a hash table, of which only the front is used at first, and `follows` has the row
    that came next the last time. Both hold 1 + a position in `distinct`."""
    count, last, mask = 0, 0, 255
    for pair in pairs:
        found = whole(follows[last])
        if not (found and _equal(ptr, successor, chance, duration, pair, distinct[found - 1])):
            start, stop, mixed = np.uint64(ptr[pair]), np.uint64(ptr[pair + 1]), np.uint64(0)
            for k in range(start, stop):
                mixed += (chance[k] ^ _ODD) * np.uint64(2 * successor[k] + 1)
            for k in range(start, stop if len(duration) else start):
                mixed += duration[k] >> np.uint64(20)
            mixed = (mixed ^ (mixed >> np.uint64(29))) * _ODD >> np.uint64(30)
            slot = whole(mixed) & mask
            found = whole(slots[slot])
            while found:
                other = distinct[found - 1]
                alike = hashes[found - 1] == mixed
                if alike and _equal(ptr, successor, chance, duration, pair, other):
                    break
                slot = (slot + 1) & mask
                found = whole(slots[slot])
            if not found:
                distinct[count], hashes[count] = pair, mixed
                found = slots[slot] = count = count + 1
                if 3 * count > mask + 1:
                    mask = 4 * mask + 3
                    _spread(hashes[:count], slots[: mask + 1])
            follows[last] = found
        first[pair], last = distinct[found - 1], found
    return count


@kernel(_nrt=False)
def _spread(hashes: Ints, slots: Ints) -> None:
    size = len(slots)
    slots[:] = 0
    for position in range(len(hashes)):
        slot = whole(hashes[position]) & (size - 1)
        while slots[slot]:
            slot = (slot + 1) & (size - 1)
        slots[slot] = position + 1


@kernel
def _number_rows(first: Ints) -> None:
    """Turn pointers to an earlier equal pair into row numbers."""
    rows = 0
    for pair in range(len(first)):
        if first[pair] == pair:
            first[pair] = rows
            rows += 1
        else:
            first[pair] = first[first[pair]]


@kernel
def _copy_rows(
    ptr: Ints,
    successor: Ints,
    probability: Floats,
    duration: Floats,
    kept: Ints,
    row_ptr: Ints,
    targets: Ints,
    chances: Floats,
    lengths: Floats,
    start: int,
    stop: int,
) -> int:
    """Returns how many of the probabilities are zero."""
    zeros = 0
    for row in range(start, stop):
        if row + 12 < stop:
            ahead = ptr[np.uint32(kept[row + 12])]
            prefetch(successor, ahead)
            prefetch(probability, ahead)
            prefetch(probability, ahead + 8)
        shift = np.uint64(ptr[kept[row]] - row_ptr[row])
        for k in range(np.uint64(row_ptr[row]), np.uint64(row_ptr[row + 1])):
            targets[k], chances[k] = successor[k + shift], probability[k + shift]
            zeros += probability[k + shift] == 0
        for k in range(row_ptr[row], row_ptr[row + 1] if len(duration) else 0):
            lengths[k] = duration[np.uint64(k) + shift]
    return zeros
