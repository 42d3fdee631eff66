"""One Bellman step over every state: plainly, or with a bound on its own rounding."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from prudent.exact.precision import eps_of, is_long, runnable
from prudent.exact.system import System
from prudent.runtime.arrays import Floats, Ints, Mask, whole
from prudent.runtime.kernel import kernel
from prudent.runtime.memory import prefetch
from prudent.runtime.threads import in_ranges
from prudent.table.table import Table

# Indices are cast to unsigned throughout, which spares Numba's test for negative ones.


def shares_rows(system: System) -> bool:
    """Whether it pays to treat each row once, before the pairs that point at it."""
    return system.pairs > 1.5 * len(system.table.row_ptr)


def over_states(work: Any, system: System, threads: int) -> list[Any]:
    """Run `work(first, last)` over slices of the states, on as many threads as pay."""
    rows = len(system.table.row_ptr)
    width = 1 if shares_rows(system) else len(system.table.successor) // rows + 1
    return in_ranges(work, system.states, system.pairs * width, threads, system.table.state_ptr)


def backup(system: System, values: Floats, threads: int) -> tuple[Floats, Ints]:
    """The best value of each state's pairs, and the first pair that attains it."""
    table = system.table
    means = np.empty(len(table.row_ptr) - 1 if shares_rows(system) else 0)
    best, choice = np.empty(system.states), np.empty(system.states, np.int64)

    def rows(first: int, last: int) -> None:
        _row_means(table, values, means, first, last)

    def states(first: int, last: int) -> None:
        _best_pairs(system, values, means, best, choice, first, last)

    if not (values[0] or values.any()):
        means = np.zeros(len(table.row_ptr))
    elif len(means):
        in_ranges(rows, len(means), len(table.successor), threads)
    over_states(states, system, threads)
    return best, choice


def pair_means(table: Table, values: Floats, pairs: range) -> Floats:
    """E[values(next)] for each of some consecutive pairs."""
    rows, where = np.unique(table.pair_row[pairs.start : pairs.stop], return_inverse=True)
    return _listed_row_means(table, values, rows)[where]


def shifted(system: System, values: Any, threads: int = 1) -> System:
    """The system that the error of `values` satisfies: its rewards are the pairs' advantages.

    The rounding, which `doubt` collects, is in proportion to the differences between values and
    not to the values, so solving this system wins digits that one float could not hold.
    """
    table, eps = system.table, eps_of(values)
    rows = np.empty((len(table.row_ptr) - 1 if shares_rows(system) else 0, 3), values.dtype)
    reward, doubt = np.empty_like(system.reward), np.empty_like(system.reward)

    def states(first: int, last: int) -> None:
        runnable(_advantages, values)(system, values, eps, rows, reward, doubt, first, last)

    if len(rows):
        runnable(_centre_rows, values)(table, values, rows)
    over_states(states, system, 1 if is_long(values) else threads)
    return system._replace(reward=reward, doubt=doubt, final=system.final - system.final)


def greedy(system: System) -> Ints:
    """Each state's first pair with the best reward for its mover, or -1."""
    choice = np.empty(system.states, np.int64)
    runnable(_greedy, system.reward)(
        system.table.state_ptr, system.reward, system.minimizer, choice
    )
    return choice


@register_jitable(inline="always")
def row_mean(row_ptr: Ints, successor: Ints, probability: Floats, row: Any, values: Floats) -> Any:
    total = mass = 0
    for k in range(np.uint64(row_ptr[row]), np.uint64(row_ptr[row + 1])):
        total += probability[k] * values[np.uint32(successor[k])]
        mass += probability[k]
    return total / mass


@register_jitable(inline="always")
def look_ahead(table: Table, reward: Floats, order: Ints, place: int) -> None:
    """Start loading what the states after `order[place]` will need, a link at a time."""
    state_ptr, pair_row, row_ptr, successor, probability = table
    if place + 16 < len(order):
        prefetch(state_ptr, order[place + 16])
        prefetch(pair_row, state_ptr[np.uint32(order[place + 12])])
        prefetch(reward, state_ptr[np.uint32(order[place + 12])])
        near, far = state_ptr[np.uint32(order[place + 4])], state_ptr[np.uint32(order[place + 8])]
        if max(near, far) < len(pair_row):
            prefetch(row_ptr, pair_row[np.uint64(far)])
            start = row_ptr[np.uint32(pair_row[np.uint64(near)])]
            prefetch(successor, start)
            prefetch(probability, start)
            prefetch(probability, start + 8)


@kernel
def _row_means(table: Table, values: Floats, means: Floats, first: int, last: int) -> None:
    _, _, row_ptr, successor, probability = table
    for row in range(first, last):
        means[row] = row_mean(row_ptr, successor, probability, row, values)


@kernel
def _listed_row_means(table: Table, values: Floats, rows: Ints) -> Floats:
    _, _, row_ptr, successor, probability = table
    means = np.empty(len(rows))
    for k in range(len(rows)):
        means[k] = row_mean(row_ptr, successor, probability, rows[k], values)
    return means


@kernel(_nrt=False, fastmath={"contract"})
def _best_pairs(
    system: System, values: Floats, means: Floats, best: Floats, choice: Ints, first: int, last: int
) -> None:
    state_ptr, pair_row, row_ptr, successor, probability = system.table
    reward, keep, minimizer = system.reward, system.keep, system.minimizer
    for state in range(first, last):
        sign = -1.0 if len(minimizer) and minimizer[state] else 1.0
        start, stop = np.uint64(state_ptr[state]), np.uint64(state_ptr[state + 1])
        top, chosen = -np.inf, whole(start) if start < stop else -1
        if len(means) and len(keep) == 1:  # the loop below, without the tests that slow it
            for pair in range(start, stop):
                value = sign * (reward[pair] + keep[0] * means[np.uint32(pair_row[pair])])
                if value > top:
                    top, chosen = value, whole(pair)
            start = stop
        for pair in range(start, stop):
            row = np.uint32(pair_row[pair])
            if len(means):
                mean = means[row]
            else:
                mean = row_mean(row_ptr, successor, probability, row, values)
            value = sign * (reward[pair] + (keep[pair] if len(keep) > 1 else keep[0]) * mean)
            if value > top:
                top, chosen = value, whole(pair)
        best[state], choice[state] = sign * top if chosen >= 0 else values[state], chosen


@register_jitable(inline="always")
def _deviations(
    row_ptr: Ints, successor: Ints, probability: Floats, row: Any, values: Floats, centre: Any
) -> Any:
    """The mean of values(next) - centre, and the mean of its size."""
    total = size = mass = 0
    for k in range(np.uint64(row_ptr[row]), np.uint64(row_ptr[row + 1])):
        term = probability[k] * (values[np.uint32(successor[k])] - centre)
        total += term
        size += abs(term)
        mass += probability[k]
    return total / mass, size / mass


@kernel
def _centre_rows(table: Table, values: Floats, rows: Floats) -> None:
    _, _, row_ptr, successor, probability = table
    for row in range(len(rows)):
        centre = row_mean(row_ptr, successor, probability, row, values)
        rows[row, 0] = centre
        rows[row, 1], rows[row, 2] = _deviations(
            row_ptr, successor, probability, row, values, centre
        )


@kernel
def _advantages(
    system: System,
    values: Floats,
    eps: float,
    rows: Floats,
    advantage: Floats,
    doubt: Floats,
    first: int,
    last: int,
) -> None:
    state_ptr, pair_row, row_ptr, successor, probability = system.table
    reward, keeps, leaks, old_doubt = system.reward, system.keep, system.leak, system.doubt
    for state in range(first, last):
        here = values[state]
        for pair in range(np.uint64(state_ptr[state]), np.uint64(state_ptr[state + 1])):
            row = np.uint32(pair_row[pair])
            if len(rows):
                gap = rows[row, 0] - here
                change, size = rows[row, 1] + gap, rows[row, 2] + abs(gap)
            else:
                change, size = _deviations(row_ptr, successor, probability, row, values, here)
            keep, leak = (keeps[pair], leaks[pair]) if len(keeps) > 1 else (keeps[0], leaks[0])
            advantage[pair] = reward[pair] + keep * change - leak * here
            # Two sums of n terms and a dozen other operations, each off by at most eps / 2.
            relative = (int(row_ptr[row + 1] - row_ptr[row]) + 8) * eps + 3 * system.noise
            error = relative * (abs(reward[pair]) + keep * size + leak * abs(here))
            doubt[pair] = error + old_doubt[pair] * (1 + 2 * eps) if len(old_doubt) else error


@kernel
def _greedy(state_ptr: Ints, reward: Floats, minimizer: Mask, choice: Ints) -> None:
    for state in range(len(choice)):
        lowest = len(minimizer) > 0 and minimizer[state]
        chosen = -1
        for pair in range(state_ptr[state], state_ptr[state + 1]):
            if chosen < 0 or (
                reward[pair] < reward[chosen] if lowest else reward[pair] > reward[chosen]
            ):
                chosen = pair
        choice[state] = chosen
