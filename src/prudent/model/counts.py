"""Tables of Poisson and binomial probabilities, kept for the parameters last used."""

from typing import Any

import numpy as np

from prudent.errors import ModelError

POISSON = -1  # in place of a binomial's number of trials
# The memory starts with a hash table, which the tables that fit can't half fill. The next words say
# how much of the memory is used, and which table was found last.
SLOTS = USED = 1024
LAST = USED + 1
ROOM = 1 << 17
GUIDE = 256
# A table is this header, then a guide, then `size` probabilities, then `size` running sums.
TRIALS, PARAMETER, FIRST, SIZE, HEADER = range(5)
BODY = HEADER + GUIDE


def memory(words: int, code: Any = "q") -> Any:
    """Unset numbers that are quick to index from Python and a bare pointer once compiled."""
    return np.empty(words, np.int64).data.cast("B").cast(code)


class Counts:
    """Probabilities come from the ratio of neighbours, which neither overflows nor cancels."""

    def __init__(self, cutoff: float) -> None:
        self.cutoff = cutoff  # counts that are this much rarer than the mode are left out
        self.ints = memory(ROOM)
        self.reals = self.ints.cast("B").cast("d")
        np.asarray(self.ints)[:SLOTS] = 0
        self.ints[USED], self.ints[LAST] = LAST + 1, 0

    def find(self, trials: int, parameter: float) -> int:
        """Where the table starts. It lasts until the next call."""
        at = self.ints[LAST]
        if not (at and self.holds(at, trials, parameter)):
            slot = home(trials, parameter)
            while (at := self.ints[slot]) and not self.holds(at, trials, parameter):
                slot = (slot + 1) & (SLOTS - 1)
            at = self.ints[LAST] = at or self.build(slot, trials, parameter)
        return at

    def holds(self, at: int, trials: int, parameter: float) -> bool:
        return self.reals[at + PARAMETER] == parameter and self.ints[at + TRIALS] == trials

    def build(self, slot: int, trials: int, parameter: float) -> int:
        ints, reals = self.ints, self.reals
        mode = int(parameter) if trials == POISSON else min(trials, int((trials + 1) * parameter))
        first, weight = mode, 1.0
        while first > 0 and weight > self.cutoff and mode - first < ROOM:
            first -= 1
            weight /= ratio(trials, parameter, first)
        last, weight = mode, 1.0
        while last != trials and weight > self.cutoff and last - mode < ROOM:
            weight *= ratio(trials, parameter, last)
            last += 1
        size = last - first + 1
        if LAST + BODY + 2 * size >= ROOM:
            raise ModelError(
                f"A draw of about {mode:,} has too many results to list. Count in larger units."
            )
        if ints[USED] + BODY + 2 * size > ROOM:
            for other in range(SLOTS):
                ints[other] = 0
            ints[USED], ints[LAST], slot = LAST + 1, 0, home(trials, parameter)
        at = ints[USED]
        ints[USED] += BODY + 2 * size
        ints[at + TRIALS], ints[at + FIRST], ints[at + SIZE] = trials, first, size
        reals[at + PARAMETER] = parameter
        ints[at + HEADER] = -1  # no guide yet
        zero = at + BODY - first
        reals[zero + mode] = 1.0
        for count in range(mode - 1, first - 1, -1):
            reals[zero + count] = reals[zero + count + 1] / ratio(trials, parameter, count)
        for count in range(mode, last):
            reals[zero + count + 1] = reals[zero + count] * ratio(trials, parameter, count)
        total = 0.0
        for entry in range(at + BODY, at + BODY + size):
            total += reals[entry]
            reals[entry + size] = total
        for entry in range(at + BODY, at + BODY + 2 * size):
            reals[entry] /= total
        ints[slot] = at  # last, in case compiled code gives up halfway
        return at

    def quantile(self, at: int, uniform: float) -> int:
        """The count at which the running sum passes `uniform`."""
        ints = self.ints
        sums = at + BODY + ints[at + SIZE]
        position = 0
        if ints[at + HEADER] >= 0:
            position = ints[at + HEADER + int(uniform * GUIDE)]
        else:
            self.note_use(at, sums)
        while self.reals[sums + position] <= uniform:
            position += 1
        return ints[at + FIRST] + position

    def note_use(self, at: int, sums: int) -> None:
        """Build the guide once a table has been used often enough to repay it."""
        self.ints[at + HEADER] -= 1
        if self.ints[at + HEADER] < -16:
            position = 0
            for cell in range(GUIDE):
                while self.reals[sums + position] <= cell / GUIDE:
                    position += 1
                self.ints[at + HEADER + cell] = position


def home(trials: int, parameter: float) -> int:
    return (int(parameter * 1021.0) + trials * 7) & (SLOTS - 1)


def ratio(trials: int, parameter: float, count: int) -> float:
    """P(count + 1) / P(count)."""
    if trials == POISSON:
        return parameter / (count + 1)
    return (trials - count) * parameter / ((count + 1) * (1.0 - parameter))
