"""The PUCT score."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from prudent.runtime.arrays import Floats
from prudent.runtime.kernel import kernel


@kernel
def score(q: Any, prior: Any, visits: Any, cpuct: float, root_of_total: float) -> Any:
    """Q + c·P·√T/(1+N), for one action in the search and for arrays in `puct`."""
    return q + cpuct * prior * root_of_total / (1.0 + visits)


def puct(
    visits: ArrayLike,
    total_values: ArrayLike,
    priors: ArrayLike,
    legal_mask: ArrayLike,
    cpuct: float,
) -> tuple[int, Floats]:
    """One selection step: the index of the best legal action, and every action's score.

    The score is Q + cpuct·P·√T/(1+N). Q is `total_values / visits`, or 0 for an unvisited action,
    and T sums the visits of all actions, legal or not. An illegal action scores -inf, and ties go
    to the lowest index.
    """
    given = dict(visits=visits, total_values=total_values, priors=priors, legal_mask=legal_mask)
    columns = {name: _column(name, values) for name, values in given.items()}
    if len({len(column) for column in columns.values()}) > 1:
        lengths = ", ".join(f"{name} has {len(column)}" for name, column in columns.items())
        raise ValueError(f"Give one entry for each action: {lengths}.")
    for name in ("visits", "priors"):
        if (columns[name] < 0).any():
            raise ValueError(f"{name} must not be negative, but holds {columns[name].min():g}.")
    if not 0 <= cpuct < math.inf:
        raise ValueError(f"cpuct must be a finite number of at least 0, not {cpuct!r}.")
    n, w, p, legal = columns.values()
    if not legal.any():
        raise ValueError("legal_mask allows no action, so there is none to choose.")
    q = np.divide(w, n, out=np.zeros_like(w), where=n > 0)
    scores = np.where(legal, score.py_func(q, p, n, float(cpuct), math.sqrt(n.sum())), -np.inf)
    return int(scores.argmax()), scores


def _column(name: str, values: ArrayLike) -> Floats:
    try:
        column = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a list of numbers: {error}") from None
    if column.ndim != 1:
        raise ValueError(f"{name} must be a flat list, but has shape {column.shape}.")
    if not np.isfinite(column).all():
        raise ValueError(f"{name} holds NaN or infinity at index {np.isfinite(column).argmin()}.")
    return column
