"""Solve a chain by eliminating its states one by one, without ever subtracting.

Each pivot is the sum of what leaves its state (Grassmann, Taksar and Heyman), so the solution
keeps its relative accuracy however slowly the chain moves. The state with the fewest ways in and
out goes first, which keeps the matrix sparse.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from prudent.exact.chain import Chain
from prudent.exact.precision import runnable
from prudent.runtime.arrays import Floats, Ints
from prudent.runtime.kernel import kernel

_SLICE = 20_000_000  # work between chances to be interrupted
_DEGREES = 4096  # states with more ways in times ways out than this count as equal
_DONE, _WORK, _USED, _LOWEST = range(4)  # the counters of an elimination


class Factors(NamedTuple):
    """Lists live in one pool. List 2i holds the ways out of state i; list 2i + 1 the ways in,
    whose weights are filled in when i is eliminated."""

    start: Ints  # (2 * states,) offset in the pool
    size: Ints
    room: Ints
    other: Ints  # pool: the state at the far end
    weight: Floats  # pool
    pivot: Floats  # (states,) the leak, and from its elimination all that leaves the state
    order: Ints  # (states,) of elimination
    ways_in: Ints  # (states,) from states still present, or -1 once eliminated
    place: Ints  # (states,) scratch: 1 + where a state stands in the row being changed
    links: Ints  # (states + _DEGREES, 2) a circular list of the states of each degree
    counters: Ints

    @property
    def work(self) -> int:
        """A bound on the number of roundings."""
        return int(self.counters[_WORK])

    def smallest(self) -> float:
        """The least weight or pivot."""
        ends = np.cumsum(self.size)
        used = np.arange(ends[-1]) + np.repeat(self.start + self.size - ends, self.size)
        return float(min(self.weight[used].min(initial=np.inf), self.pivot.min()))

    def solve(self, b: Any, transposed: bool = False) -> Any:
        x = b.copy()
        runnable(_substitute, x)(self, x, int(transposed))
        return x


def eliminate(chain: Chain, budget: float) -> Factors | None:
    """None if it takes more than `budget` operations. A pivot of 0 marks a trap in the chain."""
    states, entries = len(chain.leak), int(chain.ptr[-1])
    if entries > budget:
        return None
    pool = 4 * entries + 16 * states
    start, size, room = np.zeros((3, 2 * states), np.int64)
    order, ways_in, place = np.zeros((3, states), np.int64)
    factors = Factors(
        *(start, size, room),
        np.empty(pool, np.int32),
        np.empty(pool, chain.leak.dtype),
        chain.leak.copy(),
        *(order, ways_in, place),
        np.repeat(np.arange(states + _DEGREES), 2).reshape(-1, 2),
        np.zeros(4, np.int64),
    )
    runnable(_load, chain.leak)(chain, factors)
    while factors.counters[_DONE] < states:
        if factors.work > budget:
            return None
        limit = int(min(budget + 1, factors.work + _SLICE))
        if needed := runnable(_advance, chain.leak)(factors, limit):
            pool = max(needed, 2 * pool)
            other, weight = np.empty(pool, np.int32), np.empty(pool, chain.leak.dtype)
            used = factors.counters[_USED]
            other[:used], weight[:used] = factors.other[:used], factors.weight[:used]
            factors = factors._replace(other=other, weight=weight)
    return factors


@register_jitable
def _queue(links: Ints, counters: Ints, state: Any, degree: Any) -> None:
    """Move a state to the list of its degree, or with -1 out of all lists."""
    before, after = links[state, 0], links[state, 1]
    links[before, 1], links[after, 0] = after, before
    if degree >= 0:
        degree = min(degree, _DEGREES - 1)
        head = len(links) - _DEGREES + degree
        last = links[head, 0]
        links[state, 0], links[state, 1], links[last, 1], links[head, 0] = last, head, state, state
        counters[_LOWEST] = min(counters[_LOWEST], degree)


@kernel
def _load(chain: Chain, factors: Factors) -> None:
    ptr, column, given, _ = chain
    start, size, room, other, weight, _, _, ways_in, place, links, counters = factors
    states = len(ways_in)
    for state in range(states):
        room[2 * state] += ptr[state + 1] - ptr[state]
        for k in range(ptr[state], ptr[state + 1]):
            room[2 * column[k] + 1] += 1
    for which in range(2 * states):
        room[which] += 2
        start[which] = counters[_USED]
        counters[_USED] += room[which]
    for state in range(states):
        out = start[2 * state]
        for k in range(ptr[state], ptr[state + 1]):
            target = column[k]
            if place[target] > out:
                weight[place[target] - 1] += given[k]
                continue
            slot = out + size[2 * state]
            other[slot], weight[slot], place[target] = target, given[k], slot + 1
            other[start[2 * target + 1] + ways_in[target]] = state
            size[2 * state] += 1
            ways_in[target] += 1
    for state in range(states):
        size[2 * state + 1], place[state] = ways_in[state], 0
        _queue(links, counters, state, np.int64(ways_in[state] * size[2 * state]))


@register_jitable
def _reserve(factors: Factors, which: Any, extra: int) -> None:
    start, size, room, other, weight = factors[:5]
    if size[which] + extra > room[which]:
        moved = factors.counters[_USED]
        for k in range(size[which]):
            other[moved + k], weight[moved + k] = other[start[which] + k], weight[start[which] + k]
        start[which], room[which] = moved, 2 * (size[which] + extra)
        factors.counters[_USED] += room[which]


@kernel
def _advance(factors: Factors, limit: int) -> int:
    """Eliminate states until the work reaches `limit`. Returns the pool size needed, or 0."""
    start, size, room, other, weight, pivot, order, ways_in, place, links, counters = factors
    states = len(order)
    while counters[_DONE] < states and counters[_WORK] < limit:
        while links[states + counters[_LOWEST], 1] >= states:
            counters[_LOWEST] += 1
        state = links[states + counters[_LOWEST], 1]
        outs, ins = start[2 * state], start[2 * state + 1]
        fan_out, fan_in, needed = size[2 * state], 0, counters[_USED]
        for k in range(ins, ins + size[2 * state + 1]):
            if ways_in[other[k]] >= 0:
                other[ins + fan_in] = other[k]
                fan_in += 1
                needed += 2 * (size[2 * other[k]] + fan_out)
        size[2 * state + 1] = fan_in
        for k in range(outs, outs + fan_out):
            needed += 2 * (size[2 * other[k] + 1] + fan_in)
        if needed > len(other):
            return needed

        _queue(links, counters, state, np.int64(-1))
        order[counters[_DONE]], ways_in[state], leak = state, -1, pivot[state]
        counters[_DONE] += 1
        counters[_WORK] += (fan_in + 2) * (fan_out + 3)
        for k in range(outs, outs + fan_out):
            pivot[state] += weight[k]
            ways_in[other[k]] -= 1
            if size[2 * other[k] + 1] + fan_in > room[2 * other[k] + 1]:
                _reserve(factors, 2 * other[k] + 1, fan_in)
        for way in range(ins, ins + fan_in):
            source = np.int64(other[way])
            if size[2 * source] + fan_out > room[2 * source]:
                _reserve(factors, 2 * source, fan_out)
            row, end = start[2 * source], start[2 * source] + size[2 * source] - 1
            counters[_WORK] += size[2 * source]
            for k in range(row, end + 1):
                place[other[k]] = k + 1
            slot = place[state] - 1
            weight[way] = weight[slot]
            other[slot], weight[slot] = other[end], weight[end]
            place[other[slot]] = slot + 1
            share = weight[way] / pivot[state] if pivot[state] else pivot[state]
            pivot[source] += share * leak  # after a trap, the factors mean nothing anyway
            for k in range(outs, outs + fan_out):
                target = other[k]
                slot = place[target] - 1
                if row <= slot < end and other[slot] == target:
                    weight[slot] += share * weight[k]
                elif target != source:
                    other[end], weight[end] = target, share * weight[k]
                    other[start[2 * target + 1] + size[2 * target + 1]] = source
                    size[2 * target + 1] += 1
                    ways_in[target] += 1
                    end += 1
            size[2 * source] = end - row
            _queue(links, counters, source, np.int64(ways_in[source] * size[2 * source]))
        for k in range(outs, outs + fan_out):
            target = np.int64(other[k])
            _queue(links, counters, target, np.int64(ways_in[target] * size[2 * target]))
    return 0


@kernel
def _substitute(factors: Factors, x: Floats, transposed: int) -> None:
    start, size, _, other, weight, pivot, order = factors[:7]
    for state in order:
        which, share = 2 * state + 1 - transposed, x[state] / pivot[state]
        for k in range(start[which], start[which] + size[which]):
            x[other[k]] += weight[k] * share
    for step in range(len(order) - 1, -1, -1):
        state = order[step]
        which, total = 2 * state + transposed, x[state]
        for k in range(start[which], start[which] + size[which]):
            total += weight[k] * x[other[k]]
        x[state] = total / pivot[state]
