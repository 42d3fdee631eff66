"""Fix a policy in some states, so that their pairs merge into one."""

from typing import NamedTuple

import numpy as np

from prudent.exact.system import Answer, System
from prudent.runtime.arrays import EPS, Floats, Ints, Mask, averages, group_sums, offsets
from prudent.runtime.kernel import kernel
from prudent.table.table import Table


class Mixture(NamedTuple):
    """New pair i takes the old `pairs[ptr[i]:ptr[i + 1]]` with their `weights`."""

    system: System
    pairs: Ints | None  # None where nothing has changed
    ptr: Ints | None = None  # None where each new pair is a single old one
    weights: Floats | None = None

    def mean(self, by_pair: Floats) -> Floats:
        """A figure of the old pairs, for the new ones."""
        kept = by_pair if self.pairs is None else by_pair[self.pairs]
        if self.ptr is None or self.weights is None:
            return kept
        return averages(self.ptr, self.weights, kept)

    def lift(self, answer: Answer) -> Answer:
        """With the old pair behind each choice, or -1 for a blend."""
        if self.pairs is None:
            return answer
        if self.ptr is None:
            return answer.renumbered(self.pairs)
        return answer.renumbered(np.where(np.diff(self.ptr) == 1, self.pairs[self.ptr[:-1]], -1))


def mix(system: System, weights: Floats, fixed: Mask, columns: int) -> Mixture:
    """Drop the pairs of weight 0, and blend the rest in the `fixed` states. Successors are
    numbered below `columns`."""
    kept, pairs = system.restrict(weights > 0)
    counts = np.diff(kept.table.state_ptr)
    blended = fixed & (counts > 1)
    if not blended.any():
        return Mixture(kept, pairs)
    state_ptr = offsets(np.where(blended, 1, counts))
    sizes = np.repeat(np.where(blended, counts, 1), np.diff(state_ptr))
    ptr, weights = offsets(sizes), weights[pairs]
    mixture = Mixture(kept, pairs, ptr, weights)
    keep, leak, shares = kept.keep, kept.leak, weights
    if len(keep) > 1:
        keep, leak = mixture.mean(system.keep), mixture.mean(system.leak)
        shares = weights * np.maximum(kept.keep, 1e-300)
    table = kept.table
    lengths = group_sums(ptr, np.diff(table.row_ptr)[table.pair_row])
    entries = int(np.minimum(lengths, columns).sum())
    rows = Table(
        state_ptr,
        np.arange(len(sizes), dtype=np.int32),
        np.zeros(len(sizes) + 1, np.int64),
        np.empty(entries, np.int32),
        np.empty(entries),
    )
    entries = _blend(table, ptr, shares, columns, rows)
    rows = rows._replace(successor=rows.successor[:entries], probability=rows.probability[:entries])
    noise = (sizes.max() + np.diff(table.row_ptr).max() + 4) * EPS
    reward = mixture.mean(system.reward)
    doubt = (2 * sizes + 2) * EPS * mixture.mean(abs(system.reward))
    doubt += mixture.mean(system.doubt) if len(system.doubt) else 0
    merged = kept._replace(
        table=rows, reward=reward, keep=keep, leak=leak, doubt=doubt, noise=2 * system.noise + noise
    )
    return mixture._replace(system=merged)


@kernel
def _blend(table: Table, ptr: Ints, shares: Floats, columns: int, rows: Table) -> int:
    _, pair_row, row_ptr, successor, probability = table
    _, _, new_ptr, target, chance = rows
    place = np.zeros(columns, np.int64)  # 1 + where a successor was last written
    filled = 0
    for row in range(len(ptr) - 1):
        for pair in range(ptr[row], ptr[row + 1]):
            start, stop = np.uint64(row_ptr[pair_row[pair]]), np.uint64(row_ptr[pair_row[pair] + 1])
            mass = 0.0
            for k in range(start, stop):
                mass += probability[k]
            share = shares[pair] / mass
            for k in range(start, stop):
                column, part = np.uint32(successor[k]), max(share * probability[k], 5e-324)
                if place[column] > new_ptr[row]:
                    chance[place[column] - 1] += part
                else:
                    target[filled], chance[filled] = column, part
                    filled += 1
                    place[column] = filled
        new_ptr[row + 1] = filled
    return filled
