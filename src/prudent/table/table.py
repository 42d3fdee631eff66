"""The transition structure that the exact kernels read."""

from typing import NamedTuple

from prudent.runtime.arrays import Floats, Ints


class Table(NamedTuple):
    """States own state-action pairs, and pairs point at rows of (successor, probability).

    Pairs with identical rows share one. A state without pairs is one where the process has
    ended. Every stored probability is positive, and each row is read as summing to exactly 1.
    A row may list a successor twice, and in any order.
    """

    state_ptr: Ints  # int64 (states + 1,): state s owns pairs state_ptr[s]:state_ptr[s + 1]
    pair_row: Ints  # int32 (pairs,)
    row_ptr: Ints  # int64 (rows + 1,): row r owns entries row_ptr[r]:row_ptr[r + 1]
    successor: Ints  # int32 (entries,)
    probability: Floats  # (entries,)


class Outcomes(NamedTuple):
    """Each pair's outcomes with their own rewards, for sampling a table that has no simulator."""

    pair_ptr: Ints  # int64 (pairs + 1,)
    successor: Ints  # int32 (outcomes,)
    probability: Floats  # (outcomes,)
    rewards: Floats  # (streams, outcomes)
    duration: Floats | None  # (outcomes,), or None where every step takes 1
