"""Array types, and arithmetic on consecutive groups of elements."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.signedinteger[Any]]
Mask = NDArray[np.bool_]

# In kernels, this widens a number of any integer type. The result serves wherever an int does.
whole: Callable[[Any], int] = np.int64  # type: ignore[assignment]

EPS = float(np.finfo(float).eps)  # twice the largest relative error of one operation


def offsets(counts: Any) -> Ints:
    """Where each of several consecutive groups begins, and where the last one ends."""
    ptr = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=ptr[1:])
    return ptr


def owners(ptr: Ints) -> Ints:
    """The group of each element, from the groups' offsets."""
    return np.repeat(np.arange(len(ptr) - 1, dtype=np.int32), np.diff(ptr))


def group_sums(ptr: Ints, values: Any) -> Any:
    """The sum of each group along the last axis; 0 for an empty group."""
    filled = np.flatnonzero(np.diff(ptr))
    sums = np.zeros((*values.shape[:-1], len(ptr) - 1), np.result_type(values, np.int64))
    sums[..., filled] = np.add.reduceat(values, ptr[filled], axis=-1, dtype=sums.dtype)
    return sums


def averages(ptr: Ints, weights: Floats, values: Floats) -> Floats:
    """Each group's weighted mean. One that is zero but for rounding is exactly zero, as the
    sign of a reward can decide between a finite total and an infinite one."""
    terms = weights * values
    sums = group_sums(ptr, terms)
    sums[abs(sums) <= np.diff(ptr) * EPS * group_sums(ptr, abs(terms))] = 0
    return sums / group_sums(ptr, weights)
