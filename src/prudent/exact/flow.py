"""Solve a large component by sweeps alone, where some order puts most successors first.

There are two such orders. If few edges close a cycle, it is that in which a depth-first search
finishes. If a good policy heads for a goal, it is that of the values; and then each state assumes
that a successor still to be swept will change as that one's own best successor just has, which
carries a change along a whole path in one sweep. That can diverge, and is then given up.
"""

from typing import NamedTuple

import numpy as np

from prudent.exact.backup import look_ahead
from prudent.exact.system import NOBODY, System
from prudent.runtime.arrays import Floats, Ints, Mask
from prudent.runtime.kernel import kernel

_FEW_CYCLES = 0.1  # the share of the weight that may lie on later states
_HEADING = (0.45, 0.4, 0.25)  # the same for the best pairs, in the first sweeps and from then on
_PATIENCE = (24, 10)  # sweeps in which the changes must halve, in the two orders


class Flow(NamedTuple):
    """A component, renumbered in the order of its sweeps. Each pair is repeated until its state
    changes, and its reward includes the value of leaving the component."""

    state_ptr: Ints
    pair_ptr: Ints
    column: Ints
    weight: Floats
    reward: Floats
    later: Floats  # (pairs,) the weight on states that are swept later
    minimizer: Mask


def solve_component(
    system: System, states: Ints, values: Floats, position: Ints, precision: float
) -> bool:
    """Improve the `values` of `states`, which are in depth-first order, or say that it failed.

    `position` is scratch space, with -1 for every state.
    """
    heading = _later_share(system, states, position) > _FEW_CYCLES
    natural = np.sort(states)
    pairs, entries = _sizes(system, natural)
    copied = entries > 3 * len(system.table.successor) + 10_000  # rows would no longer be shared
    if copied or (heading and pairs == len(states)):
        return False
    pointers = np.zeros(len(states) + 1, np.int64), np.zeros(pairs + 1, np.int64)
    rows = np.empty(entries + 1, np.int32), np.empty(entries + 1)
    room = Flow(*pointers, *rows, np.empty(pairs), np.empty(pairs), NOBODY)

    def ordered(order: Ints) -> Flow:
        _extract(system, order, values, position, room)
        return room._replace(minimizer=system.minimizer[order]) if len(system.minimizer) else room

    if heading:
        states = natural[_outwards(ordered(natural))]
    flow, found = ordered(states), values[states]
    if heading:
        found[:] = found.min()  # the assumption holds best from a level start
    lead = np.arange(len(states) * heading, dtype=np.int32)
    changes, records, stale = np.empty(len(states)), np.full(2, np.inf), 0
    for sweep in range(10**9):
        *change, later = _sweep(flow, found, changes, lead)
        if heading and not later < _HEADING[min(sweep, 2)]:
            return False
        stale = 0 if (change < records / 2).any() else stale + 1
        records = records if stale else np.minimum(records, change)
        if change[1] <= precision or stale > _PATIENCE[heading]:
            break
        if heading and (sweep == 1 or stale == 3):
            order, place = np.argsort(-found), np.empty_like(lead)
            place[order] = np.arange(len(order))
            states, found, lead = states[order], found[order], place[lead[order]]
            flow = ordered(states)
    if heading and not change[0] <= 1e-6 * abs(found).max() < np.inf:  # it may have diverged
        return False
    values[states] = found
    return True


@kernel
def _sizes(system: System, states: Ints) -> tuple[int, int]:
    state_ptr, pair_row, row_ptr, _, _ = system.table
    pairs = entries = 0
    for state in states:
        pairs += state_ptr[state + 1] - state_ptr[state]
        for pair in range(state_ptr[state], state_ptr[state + 1]):
            entries += row_ptr[pair_row[pair] + 1] - row_ptr[pair_row[pair]]
    return pairs, entries


@kernel
def _later_share(system: System, states: Ints, position: Ints) -> float:
    """From a sample of the states."""
    state_ptr, pair_row, row_ptr, successor, probability = system.table
    for place, state in enumerate(states):
        position[state] = place
    later = total = 0.0
    for state in states[:: 1 + len(states) // 1000]:
        first, last = state_ptr[state], state_ptr[state + 1]
        for pair in range(first, last, 1 + (last - first) // 8):
            for k in range(row_ptr[pair_row[pair]], row_ptr[pair_row[pair] + 1]):
                total += probability[k] * (successor[k] != state)
                later += probability[k] * (position[successor[k]] > position[state])
    for state in states:
        position[state] = -1
    return later / total


@kernel(_nrt=False)
def _extract(system: System, order: Ints, values: Floats, position: Ints, flow: Flow) -> None:
    state_ptr, pair_row, row_ptr, successor, probability = system.table
    _, pair_ptr, column, weight, reward, later, _ = flow
    for place, state in enumerate(order):
        position[state] = place
    pairs = filled = np.uint64(0)
    for place, state in enumerate(order):
        look_ahead(system.table, system.reward, order, place)
        for pair in range(np.uint64(state_ptr[state]), np.uint64(state_ptr[state + 1])):
            row, start = np.uint32(pair_row[pair]), filled
            mass = away = outside = ahead = 0.0
            for k in range(np.uint64(row_ptr[row]), np.uint64(row_ptr[row + 1])):
                target, chance = position[np.uint32(successor[k])], probability[k]
                if target < 0:
                    outside += chance * values[successor[k]]
                column[filled], weight[filled] = target, chance
                filled += np.uint64((target >= 0) & (target != place))
                mass, away = mass + chance, away + chance * (target != place)
                ahead += chance * (target > place)
            which = pair if len(system.keep) > 1 else np.uint64(0)
            leaving = system.leak[which] * mass + system.keep[which] * away
            if leaving > 0:
                scale = system.keep[which] / leaving
                for k in range(start, filled):
                    weight[k] *= scale
                reward[pairs] = system.reward[pair] * mass / leaving + scale * outside
                later[pairs] = scale * ahead
                pairs += np.uint64(1)
            else:
                filled = start
            pair_ptr[pairs] = filled
        flow.state_ptr[place + 1] = pairs
    for state in order:
        position[state] = -1


@kernel
def _outwards(flow: Flow) -> Ints:
    """The states by their distance to those with the most promising pairs."""
    state_ptr, pair_ptr, column, weight, reward, _, _ = flow
    states = len(state_ptr) - 1
    into_ptr, into = np.zeros(states + 2, np.int64), np.empty(pair_ptr[state_ptr[-1]], np.int32)
    for k in range(len(into)):
        into_ptr[column[k] + 2] += 1
    for state in range(states):
        into_ptr[state + 2] += into_ptr[state + 1]
    staying, floor = np.zeros(state_ptr[-1]), -1e-300  # no value is much below the floor
    for state in range(states):
        for pair in range(state_ptr[state], state_ptr[state + 1]):
            for k in range(np.uint64(pair_ptr[pair]), np.uint64(pair_ptr[pair + 1])):
                slot = np.uint32(column[k]) + 1
                into[into_ptr[slot]] = state
                into_ptr[slot] += 1
                staying[pair] += weight[k]
            floor = min(floor, reward[pair] / max(1 - staying[pair], 1 / states))
    promise = reward[: len(staying)] + (staying - 1) * floor
    enough, tail = promise.max() - 1e-6 * abs(promise.max()), 0
    queue, seen, head = np.empty(states + 1, np.int32), np.zeros(states, np.bool_), 0
    for state in range(states):
        for pair in range(state_ptr[state], state_ptr[state + 1]):
            seen[state] |= not promise[pair] < enough
        queue[tail] = state
        tail += seen[state]
    while head < tail:
        for k in range(np.uint64(into_ptr[queue[head]]), np.uint64(into_ptr[queue[head] + 1])):
            source = np.uint32(into[k])
            queue[tail] = source
            tail, seen[source] = tail + (not seen[source]), True
        head += 1
    return queue[:tail]


@kernel(fastmath={"contract"})
def _sweep(flow: Flow, values: Floats, changes: Floats, lead: Ints) -> tuple[float, float, float]:
    """Returns the largest change, absolute and relative, and the best pairs' mean `later`.

    `lead` holds each state's best earlier successor, or is empty if nothing is to be assumed.
    """
    state_ptr, pair_ptr, column, weight, reward, later, minimizer = flow
    largest = relative = ahead = 0.0
    changes[:] = np.inf
    for state in range(len(values)):
        first, last = np.uint64(state_ptr[state]), np.uint64(state_ptr[state + 1])
        sign = -1.0 if len(minimizer) and minimizer[state] else 1.0
        least, highest, leader = np.inf, -np.inf, state
        for k in range(
            np.uint64(pair_ptr[first]), np.uint64(pair_ptr[last if len(lead) else first])
        ):
            target = np.uint32(column[k])
            seen = values[target] if target < state else -np.inf
            leader, highest = column[k] if seen > highest else leader, max(seen, highest)
            least = min(least, changes[target])
        least = least if least < np.inf else 0.0
        top, share = -np.inf, 0.0
        for pair in range(first, last):
            total = reward[pair]
            for k in range(np.uint64(pair_ptr[pair]), np.uint64(pair_ptr[pair + 1])):
                target = np.uint32(column[k])
                value = values[target]
                if len(lead):
                    moved = changes[np.uint32(lead[target])]
                    value += (target > state) * (moved if moved < np.inf else least)
                total += weight[k] * value
            top, share = max(sign * total, top), later[pair] if sign * total > top else share
        if len(lead):
            lead[state] = leader
        change = changes[state] = sign * top - values[state]
        values[state], ahead = sign * top, ahead + share
        largest = max(largest, abs(change))
        if abs(change) > relative * abs(top):
            relative = abs(change) / (abs(top) + 1e-300)
    return largest, relative, ahead / len(values)
