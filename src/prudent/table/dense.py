"""A dense matrix as sparse rows, many times faster than by way of SciPy's coordinates."""

import numpy as np

from prudent.runtime.arrays import Floats, Ints, offsets
from prudent.runtime.kernel import kernel
from prudent.runtime.threads import in_ranges, thread_count


def compressed(matrix: Floats) -> tuple[Ints, Ints, Floats]:
    """The offsets of the rows, and the column and the value of each entry that is not zero."""
    slices = len(matrix), matrix.size, thread_count()
    ptr = offsets(np.concatenate(in_ranges(lambda a, b: _counts(matrix[a:b]), *slices)))
    columns, values = np.empty(ptr[-1], np.int32), np.empty(ptr[-1])
    in_ranges(lambda a, b: _fill(matrix[a:b], ptr[a : b + 1], columns, values), *slices)
    return ptr, columns, values


@kernel
def _counts(matrix: Floats) -> Ints:
    counts = np.empty(len(matrix), np.int64)
    for row in range(len(matrix)):
        count = 0
        for column in range(matrix.shape[1]):
            count += matrix[row, column] != 0
        counts[row] = count
    return counts


@kernel
def _fill(matrix: Floats, ptr: Ints, columns: Ints, values: Floats) -> None:
    for row in range(len(matrix)):
        where, what = columns[ptr[row] : ptr[row + 1]], values[ptr[row] : ptr[row + 1]]
        if len(where) == matrix.shape[1]:  # a loop without a test takes many entries at once
            for column in range(len(where)):
                where[column], what[column] = column, matrix[row, column]
            continue
        filled = 0
        for column in range(matrix.shape[1]):
            if matrix[row, column] != 0:
                where[filled], what[filled] = column, matrix[row, column]
                filled += 1
