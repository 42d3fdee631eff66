"""Store identical rows once. This finds post-decision states without the user's help."""

from typing import Any

import numpy as np

from prudent.runtime.arrays import Floats, Ints, offsets
from prudent.runtime.kernel import kernel
from prudent.runtime.threads import in_ranges, thread_count

_NO_DURATIONS = np.empty(0)


def share_rows(
    pair_ptr: Ints, successor: Ints, probability: Floats, duration: Floats | None = None
) -> tuple[Ints, Ints, Ints, Floats, Floats | None]:
    """From a row for each pair to `(pair_row, row_ptr, successor, probability, duration)`.

    The result holds copies, without the entries of probability zero.
    """
    times = _NO_DURATIONS if duration is None else duration
    rows = pair_ptr, successor, probability.view(np.uint64), times.view(np.uint64)
    pairs, threads = len(pair_ptr) - 1, thread_count()
    first = np.arange(pairs, dtype=np.int32)

    def distinct_among(start: int, stop: int) -> Ints:
        return _point_at_first_equal(*rows, first[start:stop], first)

    found = in_ranges(distinct_among, pairs, len(successor), threads)
    if len(found) > 1:
        found = [_point_at_first_equal(*rows, np.concatenate(found), first)]
    kept = found[0]
    _number_rows(first)
    row_ptr = offsets(pair_ptr[kept + 1] - pair_ptr[kept])
    entries = int(row_ptr[-1])
    targets, chances = np.empty(entries, np.int32), np.empty(entries)
    lengths = np.empty(entries if len(times) else 0)

    def copy(start: int, stop: int) -> int:
        source = pair_ptr, successor, probability, times
        return _copy_rows(*source, kept, row_ptr, targets, chances, lengths, start, stop)

    if sum(in_ranges(copy, len(kept), entries, threads)):
        possible = chances != 0
        row_ptr, targets, chances = offsets(possible)[row_ptr], targets[possible], chances[possible]
        lengths = lengths[possible[: len(lengths)]]
    return first, row_ptr, targets, chances, None if duration is None else lengths


@kernel
def _point_at_first_equal(
    ptr: Ints, successor: Ints, chance: Ints, duration: Ints, pairs: Ints, first: Ints
) -> Ints:
    """Set `first` for each of `pairs`, and return those that are the first of their kind."""
    distinct, hashes = np.empty(len(pairs), np.int32), np.empty(len(pairs), np.uint64)
    slots = np.zeros(256, np.uint32)  # 1 + a position in `distinct`
    count = 0
    for pair in pairs:
        start, stop = np.uint64(ptr[pair]), np.uint64(ptr[pair + 1])
        mixed = np.uint64(0)
        for k in range(start, stop):
            mixed += (chance[k] ^ np.uint64(0x9E3779B97F4A7C15)) * np.uint64(2 * successor[k] + 1)
        for k in range(start, stop if len(duration) else start):
            mixed += duration[k] >> np.uint64(20)
        mixed = (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9) >> np.uint64(30)
        mask = np.uint64(len(slots) - 1)
        slot = mixed & mask
        while slots[slot]:
            position = slots[slot] - 1
            other = distinct[position]
            if hashes[position] == mixed and ptr[other + 1] - ptr[other] == stop - start:
                shift, differs = start - np.uint64(ptr[other]), np.uint64(0)
                for k in range(start, stop):
                    differs |= chance[k] ^ chance[k - shift]
                    differs |= np.uint64(successor[k] ^ successor[k - shift])
                for k in range(start, stop if len(duration) else start):
                    differs |= duration[k] ^ duration[k - shift]
                if not differs:
                    first[pair] = other
                    break
            slot = (slot + np.uint64(1)) & mask
        else:
            distinct[count], hashes[count] = pair, mixed
            count += 1
            slots[slot] = count
            if 3 * count > len(slots):
                slots = _spread(hashes[:count], 4 * len(slots))
    return distinct[:count]


@kernel
def _spread(hashes: Ints, size: int) -> Any:
    slots = np.zeros(size, np.uint32)
    for position in range(len(hashes)):
        slot = np.int64(hashes[position]) & (size - 1)
        while slots[slot]:
            slot = (slot + 1) & (size - 1)
        slots[slot] = position + 1
    return slots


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
        shift = np.uint64(ptr[kept[row]] - row_ptr[row])
        for k in range(np.uint64(row_ptr[row]), np.uint64(row_ptr[row + 1])):
            targets[k], chances[k] = successor[k + shift], probability[k + shift]
            zeros += probability[k + shift] == 0
            if len(duration):
                lengths[k] = duration[k + shift]
    return zeros
