"""Outcomes as a table lists them, and their faults, named by the row where they were read."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from prudent.errors import ModelError
from prudent.formats.sheets import rows_at
from prudent.formats.text import fold, listing, suggestion, text
from prudent.runtime.arrays import Floats, Ints, Mask
from prudent.table.files import PRINTED_ROUNDING


class Transitions(NamedTuple):
    """One entry for each outcome, in any order."""

    states: Sequence[Any]
    actions: Sequence[Any]
    state: Ints
    action: Ints
    successor: Ints
    probability: Floats
    rewards: dict[str, Floats]
    duration: Floats | None
    rows: Any  # where each outcome was read, for messages

    def take(self, entries: Ints) -> "Transitions":
        arrays: dict[str, Any] = {
            n: a[entries] for n, a in self._asdict().items() if isinstance(a, np.ndarray)
        }
        rewards = {name: values[entries] for name, values in self.rewards.items()}
        return self._replace(**arrays)._replace(rewards=rewards, rows=rows_at(self.rows, entries))


def in_order(found: Transitions, ended: Mask) -> Transitions:
    """Sorted by state and action, without the rows of terminal states."""
    if ended.any():
        found = found.take(np.flatnonzero(~ended[found.state]))
    key = found.state.astype(np.int64) * len(found.actions) + found.action
    if not (key[1:] < key[:-1]).any():
        return found
    bits = len(key).bit_length()
    if int(key.max()).bit_length() + bits > 63:
        return found.take(np.argsort(key, kind="stable"))
    # The same order: NumPy sorts plain integers with vector instructions, but not stably.
    return found.take(np.sort(key << bits | np.arange(len(key))) & ((1 << bits) - 1))


def _describe(found: Transitions, entry: int) -> str:
    action = found.actions[found.action[entry]]
    pair = f"state {found.states[found.state[entry]]!r}" + f", action {action!r}" * (
        action is not None
    )
    return f"{pair} (row {found.rows[entry]})"


def check_dead_ends(found: Transitions, dead: Mask) -> None:
    if dead.any():
        first = int(dead.argmax())
        name, entries = found.states[first], np.flatnonzero(found.successor == first)
        where = f" is a next state in row {found.rows[entries[0]]} but" if len(entries) else ""
        live = [text(found.states[n]) for n in np.flatnonzero(~dead)[:100_000]]
        hint = suggestion(text(name), live) if isinstance(name, str) else ""
        others = listing(found.states[n] for n in np.flatnonzero(dead)[1:])
        raise ModelError(
            f"State {name!r}{where} has no transitions of its own.{hint} If the process ends "
            f"there, say so with terminal=[{name!r}] (--terminal {text(name)})."
            + f" The same holds for {others}."
            * bool(others)
        )


def check_figures(found: Transitions) -> None:
    """Faults are caught here, before repeated rows can hide them and while rows have numbers."""
    figures = [("probability", found.probability, 0.0), ("duration", found.duration, 0.0)]
    figures += [(name, values, -np.inf) for name, values in found.rewards.items()]
    for name, values, least in figures:
        if (
            values is not None
            and len(values)
            and not (np.isfinite(values).all() and values.min() >= least)
        ):
            entry = int((np.isfinite(values) & (values >= least)).argmin())
            raise ModelError(
                f"The {name} of {_describe(found, entry)} is {values[entry]:g}. "
                f"It must be a finite number{', 0 or more' * (least == 0)}."
            )


def rescaled(found: Transitions, pair_ptr: Ints, normalize: bool, notes: list[str]) -> Floats:
    sums = np.add.reduceat(found.probability, pair_ptr[:-1])
    gaps = np.abs(sums - 1)
    if not (off := gaps > 1e-9).any():
        return found.probability
    refused = sums == 0 if normalize else gaps > PRINTED_ROUNDING
    pair = int(refused.argmax() if refused.any() else gaps.argmax())
    place = _describe(found, pair_ptr[pair])
    if refused.any():
        raise ModelError(
            f"The probabilities of {place} sum to {sums[pair]:.10g}, not 1."
            + _twin(found, pair_ptr[pair])
            + " Correct them"
            + ", or divide each such group by its sum with normalize=True (--normalize)"
            * bool(sums[pair])
            + "."
        )
    notes.append(
        f"The probabilities of {off.sum():,} of {len(sums):,} "
        f"{'states' if found.actions[0] is None else 'state-action pairs'} did not sum to 1, and "
        f"were rescaled: divided by their sum. The furthest was {sums[pair]:.10g}, for {place}."
    )
    return found.probability / np.repeat(sums, np.diff(pair_ptr))


def _twin(found: Transitions, entry: int) -> str:
    """A name that was spelled in two ways splits its rows in two."""
    for names, position in (found.actions, found.action), (found.states, found.state):
        if isinstance(name := names[position[entry]], str):
            for other in names:
                if other != name and fold(other) == fold(name):
                    return f" Are {name!r} and {other!r} meant to be one name?"
    return ""
