"""A solution as columns, in the user's own names."""

from collections.abc import Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from prudent.formats.text import fold, text
from prudent.model.vocabulary import field_columns
from prudent.runtime.arrays import Ints, offsets, owners
from prudent.table.names import Names
from prudent.table.policies import OUT_OF_REACH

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


def policy_columns(
    solution: "Solution", positions: Ints, time: int, all_states: bool = False
) -> dict[str, Any]:
    """A row for each state, or for each of its actions where the policy draws among several.

    Under a horizon a state may have no value at a time before it can be reached. Such a row is
    left out, or with `all_states` marked, so that the policy is whole when it is read back.
    """
    mdp, (values, lower, upper) = solution.mdp, solution.at(time)
    unknown = np.isnan(values)
    positions = positions[
        ~unknown[positions] | (all_states & (np.diff(mdp.table.state_ptr)[positions] > 0))
    ]
    first, counts = mdp.table.state_ptr[positions], np.diff(mdp.table.state_ptr)[positions]
    ptr = offsets(counts)
    owner = owners(ptr)
    pairs = first[owner] + np.arange(len(owner)) - ptr[owner]
    share = solution.pair_probabilities(time)[pairs] * ~unknown[positions][owner]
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
    for row in np.flatnonzero(unknown[rows]).tolist():
        columns["action"][row] = OUT_OF_REACH
    if len(rows) > len(positions):
        columns["probability"] = np.append(share, 1.0)[row_pair]
    columns |= {"value": values[rows], "lower": lower[rows], "upper": upper[rows]}
    if solution.average:
        columns["relative_value"] = solution.relative_values[rows]
    if solution.optimal and len(mdp.action_names) > 1 and time != solution.criterion.horizon:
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
        others = np.flatnonzero(best & (share == 0) & ~np.isnan(chosen[owner]))
        for state, action in zip(owner[others].tolist(), actions(others), strict=True):
            tied[state] += (action,)
        columns["ties"] = [tied[state] for state in row_state.tolist()]
        columns |= {"runner_up": actions(runner_up[row_state]), "gap": gap[row_state]}
    return columns


def chosen_columns(solution: "Solution", states: Sequence[Any], time: int) -> dict[str, Any]:
    """For these states, exploring from any that a policy never reaches."""
    found = (solution._locate(state, time) for state in states)
    return _stacked(
        [policy_columns(wider, np.array([position]), time) for wider, position in found]
    )


def over_time(solution: "Solution", positions: Ints, time: int | None) -> dict[str, Any]:
    """`policy_columns` at one time, or under a horizon at all of them."""
    horizon = solution.criterion.horizon
    if time is not None or not horizon:
        return policy_columns(solution, positions, time or 0)
    parts = [policy_columns(solution, positions, time, all_states=True) for time in range(horizon)]
    return {"time": np.repeat(range(horizon), [len(p["state"]) for p in parts])} | _stacked(parts)


def _stacked(parts: list[dict[str, Any]]) -> dict[str, Any]:
    """One after another. A part may lack a field, or have no action that is drawn at random."""
    columns: dict[str, Any] = {}
    for name in dict.fromkeys(name for part in sorted(parts, key=len)[::-1] for name in part):
        filler = 1.0 if name == "probability" else None
        pieces: list[Any] = [
            part[name] if name in part else [filler] * len(part["state"]) for part in parts
        ]
        arrays = all(isinstance(piece, np.ndarray) for piece in pieces)
        columns[name] = np.concatenate(pieces) if arrays else [v for p in pieces for v in p]
    return columns


def as_typed(columns: dict[str, Any]) -> dict[str, Any]:
    """With the ties as a person would list them."""
    if "ties" not in columns:
        return columns
    return columns | {"ties": [", ".join(map(text, tied)) or None for tied in columns["ties"]]}
