"""Solve a chain approximately: BiCGSTAB on an incomplete factorisation."""

from typing import Any, NamedTuple

import numpy as np

from prudent.exact.chain import Chain
from prudent.runtime.arrays import Floats, Ints
from prudent.runtime.kernel import kernel

_RELAXED = 0.85  # the share of the dropped fill-in that is moved into the pivots
_WIDTH = 2  # to which short rows are padded
_SHORT_ROW = 16  # longer rows would make the search for a way back quadratic


class Triangle(NamedTuple):
    ptr: Ints
    column: Ints
    weight: Floats


class Split(NamedTuple):
    """The chain's matrix as pivot * ((I - lower) + (I - upper) + excess).

    The preconditioner (I - lower)(I - upper) has the matrix's own entries, so that applying both
    costs one pass over them (Eisenstat). It is exact for a chain that is acyclic or a line.
    """

    lower: Triangle
    upper: Triangle
    pivot: Floats
    excess: Floats


class Krylov:
    """An iteration that can be continued."""

    def __init__(self, chain: Chain, b: Floats) -> None:
        states, entries = len(b), int(chain.ptr[-1])
        room = entries + _WIDTH * states
        lower, upper = (
            Triangle(np.zeros(states + 1, np.int64), np.empty(room, np.int32), np.empty(room))
            for _ in range(2)
        )
        self._split = Split(lower, upper, np.empty(states), np.empty(states))
        _split(chain, self._split, np.zeros(states))
        self._vectors = np.zeros((8, states))
        residual = self._vectors[1]
        _forward(lower, b / self._split.pivot, residual)
        self._size = float(abs(residual).max()) or 1.0
        residual /= self._size
        self._scalars = np.zeros(6)
        self._scalars[0] = np.einsum("i,i", residual, residual)
        self._first = float(self._scalars[0]) or 1.0
        self.step_cost = 2 * entries + 8 * states

    def run(self, steps: int, reduction: float) -> float:
        """Stop early once the residual has shrunk by `reduction`. Returns how far it has."""
        goal = reduction**2 * self._first
        left = _bicgstab(self._split, self._vectors, self._scalars, steps, goal)
        return float((left / self._first) ** 0.5)

    def solution(self) -> Floats:
        x = np.zeros(self._vectors.shape[1])
        _backward(self._split.upper, self._vectors[0], x)
        return x * self._size


@kernel(_nrt=False, forceinline=True)
def _arrange(part: Triangle, row: int, end: int, harmless: int) -> int:
    """Pad a row, so that the processor foresees its end. The nearest column goes last, as its value
    is the last to be ready."""
    ptr, column, weight = part
    while end - ptr[row] < _WIDTH:
        column[end], weight[end], end = harmless, 0.0, end + 1
    for k in range(ptr[row], end - 1):
        if abs(column[k] - row) == 1:
            column[k], column[end - 1] = column[end - 1], column[k]
            weight[k], weight[end - 1] = weight[end - 1], weight[k]
    return end


@kernel(_nrt=False)
def _split(chain: Chain, split: Split, onward: Floats) -> None:
    ptr, column, weight, leak = chain
    lower, upper, pivot, excess = split
    below = above = 0
    for row in range(len(leak)):
        diagonal, returning = leak[row], 0.0
        for k in range(ptr[row], ptr[row + 1]):
            diagonal += weight[k]
            j, back = column[k], 0.0
            if j < row and upper.ptr[j + 1] - upper.ptr[j] <= _SHORT_ROW:
                for entry in range(upper.ptr[j], upper.ptr[j + 1]):
                    back += upper.weight[entry] * (upper.column[entry] == row)
                returning += weight[k] * (back + _RELAXED * (onward[j] - back))
        pivot[row] = max(diagonal - returning, 1e-12 * diagonal)
        excess[row] = diagonal / pivot[row] - 2
        for k in range(ptr[row], ptr[row + 1]):
            if column[k] < row:
                lower.column[below], lower.weight[below] = column[k], weight[k] / pivot[row]
                below += 1
            else:
                upper.column[above], upper.weight[above] = column[k], weight[k] / pivot[row]
                onward[row] += upper.weight[above]
                above += 1
        below, above = _arrange(lower, row, below, 0), _arrange(upper, row, above, len(leak) - 1)
        lower.ptr[row + 1], upper.ptr[row + 1] = below, above


@kernel(fastmath={"contract"})
def _forward(lower: Triangle, b: Floats, x: Floats) -> None:
    ptr, column, weight = lower
    for row in range(len(b)):
        total = b[row]
        for k in range(np.uint64(ptr[row]), np.uint64(ptr[row + 1])):
            total += weight[k] * x[np.uint32(column[k])]
        x[row] = total


@kernel(fastmath={"contract"})
def _backward(upper: Triangle, b: Floats, x: Floats) -> None:
    ptr, column, weight = upper
    for row in range(len(b) - 1, -1, -1):
        total = b[row]
        for k in range(np.uint64(ptr[row]), np.uint64(ptr[row + 1])):
            total += weight[k] * x[np.uint32(column[k])]
        x[row] = total


@kernel(fastmath={"contract"})
def _apply(split: Split, x: Floats, up: Floats, down: Floats, out: Floats, other: Floats) -> Any:
    """Returns the products of `out` with `other` and with itself. Each row waits for the one before
    it, so this work fits in for free."""
    (ptr, column, weight), excess = split.lower, split.excess
    _backward(split.upper, x, up)
    across = size = 0.0
    for row in range(len(x)):
        total = x[row] + excess[row] * up[row]
        for k in range(np.uint64(ptr[row]), np.uint64(ptr[row + 1])):
            total += weight[k] * down[np.uint32(column[k])]
        down[row], result = total, total + up[row]
        out[row], across, size = result, across + result * other[row], size + result * result
    return across, size


@kernel(fastmath={"reassoc", "contract"})
def _bicgstab(split: Split, vectors: Floats, scalars: Floats, steps: int, goal: float) -> float:
    x, r, shadow, p = vectors[0], vectors[1], vectors[2], vectors[3]
    v, t, up, down = vectors[4], vectors[5], vectors[6], vectors[7]
    left, rho, previous = scalars[0], scalars[1], scalars[2]
    alpha, omega, shadow_size = scalars[3], scalars[4], scalars[5]
    for _ in range(steps):
        if not left > goal:
            break
        if rho * rho > 1e-24 * left * shadow_size and omega != 0:
            beta = rho / previous * alpha / omega
        else:  # the first step, or a breakdown: start afresh from here
            rho, beta, shadow_size = left, 0.0, left
            for i in range(len(r)):
                shadow[i] = r[i]
        for i in range(len(r)):
            p[i] = r[i] + beta * (p[i] - omega * v[i])
        alpha = rho / _apply(split, p, up, down, v, shadow)[0]
        for i in range(len(r)):
            r[i] -= alpha * v[i]
        across, size = _apply(split, r, up, down, t, r)
        omega = across / size if size > 0 else 0.0
        previous, rho, left = rho, 0.0, 0.0
        for i in range(len(r)):
            x[i] += alpha * p[i] + omega * r[i]
            r[i] -= omega * t[i]
            rho, left = rho + shadow[i] * r[i], left + r[i] * r[i]
    scalars[0], scalars[1], scalars[2] = left, rho, previous
    scalars[3], scalars[4], scalars[5] = alpha, omega, shadow_size
    return left
