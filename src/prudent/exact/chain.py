"""The linear system of one policy."""

from typing import NamedTuple

import numpy as np

from prudent.exact.precision import runnable
from prudent.exact.system import System
from prudent.runtime.arrays import Floats, Ints
from prudent.runtime.kernel import kernel


class Chain(NamedTuple):
    """The equations (leak[i] + sum of weights) x[i] = b[i] + sum of weight * x[column].

    Self-loops are left out, so the diagonal is a sum of positive terms and never 1 - p.
    """

    ptr: Ints  # int64 (unknowns + 1,)
    column: Ints  # int32
    weight: Floats
    leak: Floats  # what is lost to discounting, or goes to states that are not unknowns


def chain_of(system: System, choice: Ints, order: Ints) -> Chain:
    """The chain whose unknowns are the states of `order`, each taking its chosen pair."""
    table, kind = system.table, system.reward.dtype
    rows = table.pair_row[choice[order]]
    entries = int((table.row_ptr[rows + 1] - table.row_ptr[rows]).sum())
    position = np.full(system.states, -1, np.int32)
    position[order] = np.arange(len(order), dtype=np.int32)
    chain = Chain(
        np.zeros(len(order) + 1, np.int64),
        np.empty(entries, np.int32),
        np.empty(entries, kind),
        np.empty(len(order), kind),
    )
    runnable(_fill, system.reward)(system, choice, order, position, chain)
    return chain


@kernel
def _fill(system: System, choice: Ints, order: Ints, position: Ints, chain: Chain) -> None:
    _, pair_row, row_ptr, successor, probability = system.table
    ptr, column, weight, leak = chain
    filled = 0
    for unknown in range(len(order)):
        pair = choice[order[unknown]]
        start, stop = np.uint64(row_ptr[pair_row[pair]]), np.uint64(row_ptr[pair_row[pair] + 1])
        mass = 0
        for k in range(start, stop):
            mass += probability[k]
        which = pair if len(system.keep) > 1 else 0
        scale, lost = system.keep[which] / mass, system.leak[which]
        for k in range(start, stop):
            target = position[np.uint32(successor[k])]
            if target < 0:
                lost += scale * probability[k]
            elif target != unknown:
                column[filled], weight[filled] = target, scale * probability[k]
                filled += 1
        ptr[unknown + 1], leak[unknown] = filled, lost
