"""An `MDP` from arrays."""

from numbers import Integral
from typing import Any

import numpy as np

from prudent.errors import ModelError
from prudent.runtime.arrays import Floats, Ints, averages, group_sums, offsets
from prudent.table.dense import compressed
from prudent.table.mdp import MDP
from prudent.table.names import Names
from prudent.table.sharing import share_rows
from prudent.table.table import Outcomes, Table
from prudent.table.validation import SUM_TOLERANCE, validated

MOST_PAIRS = 2**31 - 1


def from_outcomes(*, state_ptr: Ints, pair_action: Ints, outcomes: Outcomes, **fields: Any) -> MDP:
    """From each pair's outcomes, with a reward for each. `fields` are the rest of the `MDP`."""
    pair_ptr = _typed(outcomes.pair_ptr, np.int64)
    successor, probability = _numbers(outcomes.successor), _typed(outcomes.probability, float)
    paid = _typed(outcomes.rewards, float)
    duration = None if outcomes.duration is None else _typed(outcomes.duration, float)
    if not probability.all():
        possible = probability != 0
        pair_ptr, successor = offsets(possible)[pair_ptr], successor[possible]
        probability, paid = probability[possible], _typed(paid[:, possible], float)
        duration = None if duration is None else duration[possible]
    counts = np.diff(pair_ptr)
    with np.errstate(all="ignore"):  # faulty figures are reported by name below
        rewards = averages(pair_ptr, probability, paid)
    varies = False
    if counts.all():  # a reward that all outcomes share is kept to the last digit
        first = paid[:, pair_ptr[:-1]]
        differs = group_sums(pair_ptr, paid != np.repeat(first, counts, axis=1)) > 0
        rewards = np.where(differs | ~np.isfinite(group_sums(pair_ptr, paid)), rewards, first)
        varies = differs.any()
    rows = share_rows(pair_ptr, successor, probability, duration)
    mdp = MDP(
        table=Table(_typed(state_ptr, np.int64), *rows[:4]),
        pair_action=_typed(pair_action, np.int32),
        rewards=_typed(rewards, float),
        duration=rows[4],
        outcomes=Outcomes(pair_ptr, successor, probability, paid, duration) if varies else None,
        **fields,
    )
    return validated(mdp)


def from_pairs(
    state_ptr: Any,
    a_indices: Any,
    R: Any,
    Q: Any,
    *,
    start: Any = None,
    discount: float = 1.0,
    horizon: int | None = None,
    minimize: bool = False,
) -> MDP:
    """See `MDP.from_pairs`."""
    if len(np.shape(Q)) != 2:
        raise ModelError("Q must be a matrix with a row for each state-action pair.")
    Q = Q.tocsr() if hasattr(Q, "tocsr") else np.asarray(Q)
    pairs, states = Q.shape
    rewards, labels, ptr = np.array(R, dtype=float), np.asarray(a_indices), np.array(state_ptr)
    for name, array in (("R", rewards), ("a_indices", labels)):
        if array.shape != (pairs,):
            raise ModelError(
                f"{name} has shape {array.shape}, but Q has {pairs} rows. "
                "Give one entry for each state-action pair."
            )
    if ptr.shape != (states + 1,) or not _are_offsets(ptr, pairs):
        raise ModelError(
            f"state_ptr must hold {states + 1} whole numbers that rise from 0 to {pairs}, as Q has "
            f"{states} columns and {pairs} rows. From sorted s_indices, it is "
            f"np.searchsorted(s_indices, np.arange({states + 1}))."
        )
    if not 0 < states <= MOST_PAIRS or pairs > MOST_PAIRS:
        raise ModelError(f"A table holds from 1 to {MOST_PAIRS:,} states, and as many pairs.")
    action_names, pair_action = _actions(labels)
    if isinstance(Q, np.ndarray):
        rows = share_rows(*compressed(_typed(Q, float)), ours=True)
    elif _are_offsets(Q.indptr, len(Q.data)) and len(Q.indices) == len(Q.data):
        rows = share_rows(_typed(Q.indptr, np.int64), _numbers(Q.indices), _typed(Q.data, float))
    else:
        raise ModelError("Q is not a valid sparse matrix: see Q.check_format().")
    mdp = MDP(
        table=Table(_typed(ptr, np.int64), *rows[:4]),
        states=Names(range(states)),
        action_names=action_names,
        pair_action=pair_action,
        rewards=rewards[None],
        start=_start(start, states),
        discount=discount,
        horizon=horizon,
        minimize=minimize,
    )
    return validated(mdp, 1e-6 if Q.dtype == np.float32 else SUM_TOLERANCE)


def from_arrays(P: Any, R: Any, layout: str, **settings: Any) -> MDP:
    """See `MDP.from_arrays`."""
    if layout not in ("ASS", "SAS"):
        raise ValueError(
            'layout must be "ASS" (P[action][state, next], as in pymdptoolbox) or '
            f'"SAS" (P[state, action, next], as in QuantEcon), not {layout!r}.'
        )
    Q = _pair_rows(P, layout, "P")
    states = Q.shape[1]
    actions = Q.shape[0] // states
    if len(R) and len(np.shape(R[0])) == 2:
        paid = _pair_rows(R, layout, "R")
        if paid.shape != Q.shape:
            raise ModelError("R is given for each transition, so it needs the shape of P.")
        rows, columns = Q.nonzero()
        chances, paid = (np.asarray(M[rows, columns], float).ravel() for M in (Q, paid))
        with np.errstate(all="ignore"):
            rewards = averages(offsets(np.bincount(rows, minlength=Q.shape[0])), chances, paid)
    elif np.shape(R) in ((states,), (states, actions)):
        by_state = np.asarray(R, float).reshape(states, -1)
        rewards = np.broadcast_to(by_state, (states, actions)).ravel()
    else:
        raise ModelError(
            f"R has shape {np.shape(R)}, but P has {states} states and {actions} actions. "
            f"Give R the shape ({states},), ({states}, {actions}), or that of P."
        )
    available = rewards != (np.inf if settings.get("minimize") else -np.inf)
    counts = available.reshape(states, actions).sum(axis=1)
    if not counts.all():
        raise ModelError(
            f"In state {counts.argmin()}, every action has an infinite reward and is unavailable. "
            "Give one a finite reward."
        )
    labels = np.tile(np.arange(actions), states)[available]
    Q = Q if available.all() else Q[available]
    return from_pairs(offsets(counts), labels, rewards[available], Q, **settings)


def _pair_rows(blocks: Any, layout: str, name: str) -> Any:
    """A matrix with one row for each (state, action), from either layout."""
    shapes = {np.shape(block) for block in blocks}
    shape = (len(blocks), *shapes.pop()) if len(shapes) == 1 else ()
    if len(shape) != 3 or 0 in shape or shape[2] != shape[layout == "ASS"]:
        wanted = "(actions, states, states)" if layout == "ASS" else "(states, actions, states)"
        found = f"has shape {shape}" if shape else "holds matrices of different shapes"
        raise ModelError(f"{name} {found}, but layout {layout!r} means {wanted}.")
    if hasattr(blocks[0], "tocsr"):
        from scipy import sparse

        rows = sparse.csr_matrix(sparse.vstack(list(blocks)))
    else:
        rows = np.asarray(blocks if np.ndim(blocks) == 3 else list(blocks)).reshape(-1, shape[2])
    if layout == "SAS":
        return rows
    return rows[np.arange(rows.shape[0]).reshape(shape[:2]).T.ravel()]


def _are_offsets(ptr: Any, total: int) -> bool:
    whole = ptr.dtype.kind in "iu"
    return bool(whole and ptr[0] == 0 and ptr[-1] == total and (ptr[1:] >= ptr[:-1]).all())


def _actions(labels: Any) -> tuple[Names, Ints]:
    if labels.dtype.kind in "iu" and len(labels) and labels.min() >= 0:
        count = int(labels.max()) + 1
        if count <= len(labels):
            return Names(range(count)), labels.astype(np.int32)
    positions: dict[Any, int] = {}
    numbers = [positions.setdefault(label, len(positions)) for label in labels.tolist()]
    return Names(list(positions)), np.array(numbers, np.int32)


def _start(start: Any, states: int) -> Floats | None:
    if start is None:
        return None
    if isinstance(start, Integral):
        start = np.arange(states) == start
    chances = np.array(start, float)
    if chances.shape != (states,) or chances.min() < 0 or not abs(chances.sum() - 1) <= 1e-9:
        raise ModelError(
            f"start must be a state from 0 to {states - 1}, or a probability for each."
        )
    return chances


def _typed(array: Any, dtype: Any) -> Any:
    """The one array type that the kernels are compiled for."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.writeable else array.copy()


def _numbers(successors: Ints) -> Ints:
    """As int32, without letting a number that is out of range wrap into it."""
    if successors.dtype != np.int32:
        successors = np.clip(successors.astype(np.int64), -1, MOST_PAIRS)
    return _typed(successors, np.int32)
