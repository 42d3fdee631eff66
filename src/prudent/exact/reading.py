"""A solution as columns, in the user's own names."""

from collections.abc import Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from prudent.formats.text import fold, text
from prudent.model.vocabulary import field_columns
from prudent.runtime.arrays import Ints, offsets, owners
from prudent.table.names import Names

if TYPE_CHECKING:
    from prudent.exact.solution import Solution

# A field with one of these names gets a prefix, so that a policy file reads back as it was meant.
_TAKEN = {"state", "action", "time", "probability", "prob", "decision", "value", "lower", "upper"}
_TAKEN |= {"ties", "runnerup", "gap", "relativevalue"}


def in_order(states: Sequence[Any]) -> Ints:
    """Positions that sort the states by field: numbers by size, and names as they first come.

    States with a field such as a board stay in the order in which they were found.
    """
    listed, keys = list(states), []
    for column in field_columns(listed).values() or [listed]:
        distinct = list(dict.fromkeys(column))
        if any(isinstance(value, tuple | frozenset) for value in distinct):
            return np.arange(len(listed))
        numbers = sorted(value for value in distinct if isinstance(value, Real))
        rank = {value: number for number, value in enumerate(dict.fromkeys(numbers + distinct))}
        keys.append(list(map(rank.__getitem__, column)))
    return np.lexsort(keys[::-1])


def state_columns(states: list[Any]) -> dict[str, list[Any]]:
    fields = field_columns(states).items()
    return {"state": states} | {f"state_{n}" if fold(n) in _TAKEN else n: c for n, c in fields}


def pick(names: Names, positions: Ints) -> list[Any]:
    """Names by position, with None for -1."""
    listed = list(names) if 4 * len(positions) > len(names) else names
    return [None if position < 0 else listed[position] for position in positions.tolist()]


def policy_columns(solution: "Solution", positions: Ints, time: int = 0) -> dict[str, Any]:
    """A row for each state, or for each of its actions where the policy draws among several."""
    mdp, (values, lower, upper) = solution.mdp, solution.at(time)
    positions = positions[~np.isnan(values[positions])]  # under a horizon, those out of reach
    first, counts = mdp.table.state_ptr[positions], np.diff(mdp.table.state_ptr)[positions]
    ptr = offsets(counts)
    owner = owners(ptr)
    pairs = first[owner] + np.arange(len(owner)) - ptr[owner]
    share = solution.pair_probabilities(time)[pairs]
    taken = np.flatnonzero(share > 0)
    idle = np.flatnonzero(np.bincount(owner[taken], minlength=len(positions)) == 0)
    row_state = np.concatenate([owner[taken], idle])
    order = np.argsort(row_state, kind="stable")
    row_state, row_pair = row_state[order], np.append(taken, np.full(len(idle), -1))[order]

    def actions(local: Ints) -> list[Any]:
        return pick(mdp.action_names, np.append(mdp.pair_action[pairs], -1)[local])

    rows = positions[row_state]
    columns: dict[str, Any] = state_columns(pick(mdp.states, rows))
    columns["action"] = actions(row_pair)
    if len(rows) > len(positions):
        columns["probability"] = np.append(share, 1.0)[row_pair]
    columns |= {"value": values[rows], "lower": lower[rows], "upper": upper[rows]}
    if solution.average:
        columns["relative_value"] = solution.relative_values[rows]
    if solution.optimal and len(mdp.action_names) > 1:
        q, best = solution.pair_values(time)[pairs], solution.optimal_pairs(time)[pairs]
        chosen = np.full(len(positions), np.nan)
        chosen[owner[taken]] = q[taken]
        with np.errstate(invalid="ignore"):  # infinite values that are equal
            loss = np.where(best, np.nan, np.where(q == chosen[owner], 0, abs(q - chosen[owner])))
        gap = np.full(len(positions), np.nan)
        np.fmin.at(gap, owner, loss)
        second, runner_up = np.flatnonzero(loss == gap[owner])[::-1], np.full(len(positions), -1)
        runner_up[owner[second]] = second
        tied: list[tuple[Any, ...]] = [()] * len(positions)
        others = np.flatnonzero(best & (share == 0))
        for state, action in zip(owner[others].tolist(), actions(others), strict=True):
            tied[state] += (action,)
        columns["ties"] = [tied[state] for state in row_state.tolist()]
        columns |= {"runner_up": actions(runner_up[row_state]), "gap": gap[row_state]}
    return columns


def over_time(solution: "Solution", positions: Ints, time: int | None) -> dict[str, Any]:
    """`policy_columns` at one time, or under a horizon at all of them."""
    horizon = solution.criterion.horizon
    if time is not None or not horizon:
        return policy_columns(solution, positions, time or 0)
    parts = [policy_columns(solution, positions, time) for time in range(horizon)]
    sizes = [len(part["state"]) for part in parts]
    columns: dict[str, Any] = {"time": np.repeat(range(horizon), sizes)}
    for name in max(parts, key=len):  # at some times the policy may draw, and at others not
        pieces = [part.get(name, np.ones(size)) for part, size in zip(parts, sizes, strict=True)]
        arrays = isinstance(pieces[0], np.ndarray)
        columns[name] = np.concatenate(pieces) if arrays else [v for p in pieces for v in p]
    return columns


def as_typed(columns: dict[str, Any]) -> dict[str, Any]:
    """With the ties as a person would list them."""
    if "ties" not in columns:
        return columns
    return columns | {"ties": [", ".join(map(text, tied)) or None for tied in columns["ties"]]}
