"""What every table must satisfy before a kernel reads it."""

import numpy as np

from prudent.errors import ModelError
from prudent.runtime.arrays import Ints
from prudent.runtime.kernel import kernel
from prudent.runtime.threads import in_ranges, thread_count
from prudent.table.mdp import MDP
from prudent.table.table import Table

SUM_TOLERANCE = 1e-9


def validated(mdp: MDP, sum_tolerance: float = SUM_TOLERANCE) -> MDP:
    """Return `mdp`, or raise an error that names the first faulty pair."""
    table = mdp.table

    def faulty_row(start: int, stop: int) -> int:
        return _first_faulty_row(table, sum_tolerance, start, stop)

    rows = in_ranges(faulty_row, len(table.row_ptr) - 1, len(table.successor), thread_count())
    for row in rows:
        if row >= 0:
            raise ModelError(_explain_row(mdp, row))
    if not np.isfinite(mdp.rewards).all():
        stream, pair = np.argwhere(~np.isfinite(mdp.rewards))[0]
        raise ModelError(
            f"In {mdp.describe_pair(pair)}, the {mdp.streams[stream]} is "
            f"{mdp.rewards[stream, pair]}. Give a finite number, or leave the action out."
        )
    if mdp.duration is not None:
        for entry in np.flatnonzero(~(np.isfinite(mdp.duration) & (mdp.duration >= 0)))[:1]:
            row = int(np.searchsorted(table.row_ptr, entry, side="right")) - 1
            raise ModelError(
                f"In {_describe_row(mdp, row)}, a duration is {mdp.duration[entry]}. "
                "Give a finite number that is not negative."
            )
    pair = _first_repeated_pair(table.state_ptr, mdp.pair_action, len(mdp.action_names))
    if pair >= 0:
        raise ModelError(f"The pair of {mdp.describe_pair(pair)} is listed twice. List it once.")
    return mdp


def _describe_row(mdp: MDP, row: int) -> str:
    return mdp.describe_pair(int(np.argmax(mdp.table.pair_row == row)))


def _explain_row(mdp: MDP, row: int) -> str:
    entries = slice(*mdp.table.row_ptr[row : row + 2])
    targets, chances = mdp.table.successor[entries], mdp.table.probability[entries]
    where = _describe_row(mdp, row)
    for target, chance in zip(targets, chances, strict=True):
        if not 0 <= target < len(mdp.states):
            return f"In {where}, a next state has the number {target}, which no state has."
        if not chance >= 0:
            return (
                f"In {where}, the probability of next state {mdp.states[int(target)]!r} is "
                f"{chance:g}. Give a number from 0 to 1."
            )
    return f"In {where}, the probabilities sum to {chances.sum():.12g}. Make them sum to 1."


@kernel
def _first_faulty_row(table: Table, tolerance: float, start: int, stop: int) -> int:
    state_ptr, _, row_ptr, successor, probability = table
    states = np.uint32(len(state_ptr) - 1)
    for row in range(start, stop):
        mass, faulty = 0.0, False
        for k in range(np.uint64(row_ptr[row]), np.uint64(row_ptr[row + 1])):
            mass += probability[k]
            faulty |= (probability[k] < 0) | (np.uint32(successor[k]) >= states)
        if faulty or not abs(mass - 1) <= tolerance:
            return row
    return -1


@kernel
def _first_repeated_pair(state_ptr: Ints, pair_action: Ints, actions: int) -> int:
    last_seen_in = np.zeros(actions, np.int32)
    for state in range(1, len(state_ptr)):
        for pair in range(state_ptr[state - 1], state_ptr[state]):
            if last_seen_in[pair_action[pair]] == state:
                return pair
            last_seen_in[pair_action[pair]] = state
    return -1
