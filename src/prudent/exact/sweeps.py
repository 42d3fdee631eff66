"""In-place sweeps, in which each state sees the new values of those before it."""

import numpy as np

from prudent.exact.backup import look_ahead, shares_rows
from prudent.exact.flow import solve_component
from prudent.exact.graph import Components
from prudent.exact.system import System
from prudent.runtime.arrays import Floats, Ints
from prudent.runtime.kernel import kernel

_SLICE = 30_000_000  # work between chances to be interrupted
_REPEATING = 100_000  # work after which a component is not swept again
_SMALL = 100  # states of a component that is simply swept many times


def sweep_components(
    system: System,
    parts: Components,
    values: Floats,
    precision: float = 0.0,
    backward: bool = False,
) -> None:
    """Sweep each component after those it leads to, which solves an acyclic system outright.

    A small one is swept until it settles. A large one is swept once, unless it can be solved to a
    relative `precision` that is given.
    """
    rows = len(system.table.row_ptr) - 1 if shares_rows(system) else 0
    means, stamps = np.empty(rows), np.zeros(rows + 1, np.int64)
    large = np.flatnonzero(np.diff(parts.ptr) > _SMALL).tolist() if precision else []
    position, done = np.full(system.states if large else 0, -1, np.int32), 0
    for stop in (*large, len(parts.ptr) - 1):
        while done < stop:
            done = _sweep(system, parts, values, means, stamps, int(backward), done, stop)
        if stop < len(parts.ptr) - 1:
            states = parts.order[parts.ptr[stop] : parts.ptr[stop + 1]]
            done += solve_component(system, states, values, position, precision)


@kernel(_nrt=False)
def _sweep(
    system: System,
    parts: Components,
    values: Floats,
    means: Floats,
    stamps: Ints,
    backward: int,
    component: int,
    stop: int,
) -> int:
    """A shared row's mean is reused within a sweep (its stamp), or for good (-1)."""
    state_ptr, pair_row, row_ptr, successor, probability = system.table
    reward, keeps, leaks, minimizer = system.reward, system.keep, system.leak, system.minimizer
    _, order, ptr = parts
    work = 0
    while component < stop and work < _SLICE:
        first, size = ptr[component], ptr[component + 1] - ptr[component]
        component, limit = component + 1, work + _REPEATING
        for _ in range(1 if size == 1 or size > _SMALL else 100):
            stamps[-1] += 1
            stamp, settled = stamps[-1] if size > 1 else -1, True
            for step in range(size):
                look_ahead(system.table, reward, order, first + step)
                state = order[first + (size - 1 - step if backward else step)]
                sign = -1.0 if len(minimizer) and minimizer[state] else 1.0
                top = -np.inf
                for pair in range(np.uint64(state_ptr[state]), np.uint64(state_ptr[state + 1])):
                    row = np.uint32(pair_row[pair])
                    which = pair if len(keeps) > 1 else np.uint64(0)
                    work += 1
                    if len(means) and (stamps[row] == stamp or stamps[row] == -1):
                        top = max(top, sign * (reward[pair] + keeps[which] * means[row]))
                        continue
                    total = away = stay = 0.0
                    for k in range(np.uint64(row_ptr[row]), np.uint64(row_ptr[row + 1])):
                        if successor[k] == state:
                            stay += probability[k]
                        else:
                            total += probability[k] * values[np.uint32(successor[k])]
                            away += probability[k]
                    work += row_ptr[row + 1] - row_ptr[row]
                    mass = away + stay
                    if len(means) and (size > 1 or not stay):
                        means[row], stamps[row] = (total + stay * values[state]) / mass, stamp
                    # The value of repeating this pair until the state changes.
                    leaving = leaks[which] * mass + keeps[which] * away
                    if leaving > 0:
                        top = max(
                            top, sign * (reward[pair] * mass + keeps[which] * total) / leaving
                        )
                if top > -np.inf:
                    settled &= abs(sign * top - values[state]) <= 1e-13 * abs(top)
                    values[state] = sign * top
            if settled or work > limit:
                break
    return component
