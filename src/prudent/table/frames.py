"""An MDP from a table of transitions: one row for each outcome, or a chain's square matrix."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from prudent.errors import ModelError
from prudent.formats import sheets
from prudent.formats.sheets import Sheet
from prudent.formats.text import fold, listing, suggestion, text
from prudent.model.criterion import Criterion
from prudent.runtime.arrays import Floats, offsets
from prudent.table.arrays import from_outcomes
from prudent.table.long_form import bare, is_known, read_long_form
from prudent.table.matrix import read_matrix
from prudent.table.mdp import MDP
from prudent.table.names import Names
from prudent.table.table import Outcomes
from prudent.table.transitions import check_dead_ends, check_figures, in_order, rescaled
from prudent.table.umb import COUNTING_STEPS


def from_frame(frame: Any, **options: Any) -> MDP:
    """Read a pandas or Polars frame, with the options of `from_sheet`."""
    return from_sheet(sheets.from_frame(frame), **options)


def from_sheet(
    sheet: Sheet,
    *,
    start: Any = None,
    terminal: Any = (),
    columns: Mapping[str, str | Sequence[str]] | None = None,
    normalize: bool = False,
    decimal: str | None = None,
    variant: Any = None,
    discount: float | None = None,
    horizon: int | None = None,
    minimize: bool | None = None,
    objective: Any = None,
) -> MDP:
    """Build an MDP.

    `start` is a state or a mapping from states to probabilities, and `terminal` a state or a
    list of them. `columns` maps our names to the table's, as in `{"state": "From"}`. `normalize`
    divides each pair's probabilities by their sum, whatever it is. `decimal` is "." or ",".
    `variant` picks one of the models that an `idoutcome` column numbers.
    """
    notes = list(sheet.notes)
    if columns or sum(map(is_known, sheet.header)) >= 2:
        found = read_long_form(sheet, columns or {}, decimal, variant, notes)
    else:
        found = read_matrix(sheet, decimal, notes)
    states = Names(found.states)
    ended = np.zeros(len(states), bool)
    several = isinstance(terminal, list | set | frozenset | range | np.ndarray) or (
        isinstance(terminal, tuple) and terminal not in states
    )
    for name in terminal if several else [] if terminal is None else [terminal]:
        ended[position(states, name, "terminal")] = True
    found = in_order(found, ended)
    if not found.rewards:
        found = found._replace(rewards={"steps": np.ones(len(found.state))})
        notes.append(COUNTING_STEPS)

    changes = (found.state[1:] != found.state[:-1]) | (found.action[1:] != found.action[:-1])
    firsts = np.flatnonzero(np.concatenate([[len(found.state) > 0], changes]))
    pair_ptr = np.append(firsts, len(found.state))
    pairs = np.bincount(found.state[firsts], minlength=len(states))
    check_dead_ends(found, (pairs == 0) & ~ended)
    check_figures(found)
    probability = rescaled(found, pair_ptr, normalize, notes)
    rewards = np.stack(list(found.rewards.values()))
    direction = _direction(list(found.rewards), notes if minimize is None else [])
    mdp = from_outcomes(
        states=states,
        action_names=Names(found.actions),
        state_ptr=offsets(pairs),
        pair_action=found.action[firsts],
        outcomes=Outcomes(pair_ptr, found.successor, probability, rewards, found.duration),
        streams=tuple(found.rewards),
        start=None if start is None else _start(states, start),
        labels={"terminal": ended} if ended.any() else {},
        notes=tuple(notes),
        **direction,
    )
    given = {"discount": discount, "horizon": horizon, "minimize": minimize, "objective": objective}
    return replace(mdp, **vars(Criterion.of(mdp, **given)))


def position(states: Names, name: Any, role: str) -> int:
    """Where a state is, given as itself or as its text."""
    if name in states:
        return states.find(name)
    typed = list(map(text, states))
    if text(name) not in typed:
        hint = suggestion(text(name), typed) or f" The states are {listing(states)}."
        raise ModelError(f"{role} names {name!r}, which is not a state.{hint}")
    return typed.index(text(name))


def _start(states: Names, start: Any) -> Floats:
    chances = np.zeros(len(states))
    for name, chance in start.items() if hasattr(start, "items") else [(start, 1)]:
        chances[position(states, name, "start")] += float(chance)
    if not (chances.min() >= 0 and abs(chances.sum() - 1) <= 1e-9):
        raise ModelError(f"The probabilities of start must be 0 or more and sum to 1: {start!r}.")
    return chances


def _direction(streams: list[str], notes: list[str]) -> dict[str, Any]:
    """A lone cost is minimised. Beside other streams it is not: those may be gains."""
    if len(streams) == 1 and bare(streams[0]) in ("cost", "costs"):
        return {"minimize": True}
    if costs := [name for name in streams if "cost" in fold(name)]:
        notes.append(f"The column {costs[0]!r} is minimised only with minimize=True (--minimize).")
    return {"objective": "reward"} if "reward" in streams and streams[1:] and not costs else {}
