"""An MDP from a table of transitions: one row for each outcome, or a chain's square matrix."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from prudent.errors import ModelError
from prudent.formats import cells, sheets
from prudent.formats.sheets import Sheet, pa
from prudent.formats.text import fold, listing, suggestion, text
from prudent.model.criterion import Criterion
from prudent.runtime.arrays import Floats, Ints, Mask, offsets
from prudent.table.arrays import from_outcomes
from prudent.table.files import PRINTED_ROUNDING
from prudent.table.mdp import MDP
from prudent.table.names import Names
from prudent.table.table import Outcomes
from prudent.table.umb import COUNTING_STEPS

# What each column is called, folded. The names that start with "id" are CRAAM's.
HEADERS = {
    "state": ("state", "idstatefrom", "from", "fromstate", "statefrom", "currentstate"),
    "action": ("action", "idaction", "decision"),
    "next_state": ("nextstate", "idstateto", "to", "tostate", "stateto", "next"),
    "probability": ("probability", "prob"),
    "reward": ("reward", "rewards", "cost", "costs"),
    "duration": ("duration",),
    "variant": ("idoutcome",),
}
_NOT_REWARDS = ("done", "terminal", "terminated", "truncated", "player", "discount", "time")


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
        return self._replace(**arrays)._replace(
            rewards=rewards, rows=np.asarray(self.rows)[entries]
        )


def is_known(header: str) -> bool:
    return any(_bare(header) in names for names in HEADERS.values())


def _bare(header: Any) -> str:
    """Folded, and without a unit such as "(USD)"."""
    return fold(re.sub(r"[(\[].*", "", str(header)) or header)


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
        found = _long_form(sheet, _roles(sheet, columns or {}, notes), decimal, variant)
    else:
        found = _matrix(sheet, decimal)
    states = Names(found.states)
    ended = np.zeros(len(states), bool)
    several = isinstance(terminal, list | set | frozenset | range | np.ndarray) or (
        isinstance(terminal, tuple) and terminal not in states
    )
    for name in terminal if several else [] if terminal is None else [terminal]:
        ended[position(states, name, "terminal")] = True
    found = _in_order(found, ended)
    if not found.rewards:
        found = found._replace(rewards={"steps": np.ones(len(found.state))})
        notes.append(COUNTING_STEPS)

    changes = (found.state[1:] != found.state[:-1]) | (found.action[1:] != found.action[:-1])
    firsts = np.flatnonzero(np.concatenate([[len(found.state) > 0], changes]))
    pair_ptr = np.append(firsts, len(found.state))
    pairs = np.bincount(found.state[firsts], minlength=len(states))
    _check_dead_ends(found, (pairs == 0) & ~ended)
    _check_figures(found)
    probability = _rescaled(found, pair_ptr, normalize, notes)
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


def _roles(sheet: Sheet, columns: Mapping[str, Any], notes: list[str]) -> dict[str, list[int]]:
    """The columns that play each role."""
    folded, headers = list(map(fold, sheet.header)), listing(sheet.header, 30)
    roles: dict[str, list[int]] = {}
    for role, named in columns.items():
        if role not in HEADERS:
            raise ValueError(f"columns maps {role!r}, which is not one of {listing(HEADERS)}.")
        for name in named if isinstance(named, list | tuple) else [named]:
            if fold(name) not in folded:
                raise ModelError(f"There is no column {name!r}. The columns are {headers}.")
            roles.setdefault(role, []).extend(n for n, f in enumerate(folded) if f == fold(name))
    taken = {n for numbers in roles.values() for n in numbers}
    for role, known in HEADERS.items():
        free = (n for n, name in enumerate(sheet.header) if n not in taken and _bare(name) in known)
        roles.setdefault(role, list(free))
        if len(roles[role]) > 1 and role != "reward":
            twins = " and ".join(repr(sheet.header[n]) for n in roles[role])
            raise ModelError(f"The columns {twins} both give the {role}. Remove or rename one.")
        if not roles[role] and role in ("state", "next_state", "probability"):
            raise ModelError(
                f"No column gives the {role}; the columns are {headers}. Rename one, or name it "
                f"with columns={{{role!r}: ...}} (--column {role}=...)."
            )
    taken = {n for numbers in roles.values() for n in numbers}
    for number in sorted(set(range(len(folded))) - taken):
        name, column = sheet.header[number], sheet.columns[number]
        if name == "" and number > 0:
            raise ModelError(
                f"{sheet.where(int(sheets.blank(column).argmin()))} has a cell under no header. "
                "If it comes from a comma inside a name or a number, put that in quotes."
            )
        if folded[number] in ("", "unnamed0", "index", "id", "row") or "reward" in columns:
            continue
        if folded[number] in _NOT_REWARDS:
            raise ModelError(
                f"The column {name!r} would be read as a reward. Name the reward columns with "
                "columns={'reward': [...]} (--column reward=...), and the states where the "
                "process ends with terminal= (--terminal)."
            )
        if cells.mostly_numbers(column):
            roles["reward"].append(number)
        else:
            notes.append(f"The column {name!r} holds no numbers and was left out.")
    return roles


def _long_form(
    sheet: Sheet, roles: dict[str, list[int]], decimal: str | None, variant: Any
) -> Transitions:
    if roles["variant"]:
        variants, (which,) = cells.names(sheet, roles["variant"])
        chosen = [
            n for n, name in enumerate(variants) if variant is None or text(name) == text(variant)
        ]
        if len(chosen) != 1:
            raise ModelError(
                f"The column {sheet.header[roles['variant'][0]]!r} numbers alternative models "
                f"({listing(variants)}). Pick one with variant= (--variant)."
            )
        sheet = sheet.keep(which == chosen[0])
    elif variant is not None:
        raise ModelError("variant= needs a column idoutcome, and the table has none.")
    states, (state, successor) = cells.names(sheet, roles["state"] + roles["next_state"])
    actions: Sequence[Any] = [None]
    action: Ints = np.zeros(len(state), np.int32)
    if roles["action"] and not sheets.blank(sheet.columns[roles["action"][0]][:1000]).all():
        actions, (action,) = cells.names(sheet, roles["action"])
    elif roles["action"] and not sheets.blank(sheet.columns[roles["action"][0]]).all():
        cells.names(sheet, roles["action"])  # names the first empty cell
    figures = cells.numbers(
        sheet, roles["probability"] + roles["reward"] + roles["duration"], decimal
    )
    streams = [
        fold(name) if fold(name) in HEADERS["reward"] else str(name)
        for name in map(sheet.header.__getitem__, roles["reward"])
    ]
    if len(set(streams)) < len(streams):
        raise ModelError(f"Two reward columns have one name: {listing(streams)}. Rename one.")
    rewards = dict(zip(streams, figures[1:], strict=False))
    duration = figures[-1] if roles["duration"] else None
    return Transitions(
        states, actions, state, action, successor, figures[0], rewards, duration, sheet.rows
    )


def _matrix(sheet: Sheet, decimal: str | None) -> Transitions:
    """Row = from, column = to. The shape shows whether names are there, above or on the left."""
    height, width = len(sheet.rows), len(sheet.header)
    if not sheet.typed and (
        (height + 1 == width and _is_probability_row(sheet.header))
        or (height + 2 == width and _is_probability_row(sheet.header[1:]))
    ):
        tops = zip(sheet.header, sheet.columns, strict=True)  # the first row was no header
        columns = [pa.array([top, *column.to_pylist()]) for top, column in tops]
        header = columns[0].to_pylist() if width > height + 1 else []
        header = ["", *header] if header else list(map(str, range(width)))
        sheet = replace(
            sheet, header=header, columns=columns, rows=[sheet.rows[0] - 1, *sheet.rows]
        )
        height += 1
    if width not in (height, height + 1):
        raise ModelError(
            f"The columns are {listing(sheet.header)}. A table of transitions needs state, "
            "next_state and probability, and may have action and reward: rename them, or name "
            "them with columns= (--column state=...). A chain may also be a square matrix, but "
            f"this has {height:,} rows and {width:,} columns."
        )
    labelled = width - height
    above = sheet.header[labelled:]
    if labelled:  # the names above may be those on the left, in another letter case
        left = {name.strip().casefold(): name for name in cells.texts(sheet.columns[0])}
        if len(left) == height:
            above = [left.get(n.casefold(), n) if isinstance(n, str) else n for n in above]
    top = np.fromiter(above, object) if sheet.typed else pa.array(above)
    edges = replace(sheet, columns=[top, sheet.columns[0] if labelled else top], header=["", ""])
    states, (to, origin) = cells.names(edges, [0, 1])
    if not len(states) == len(set(to.tolist())) == len(set(origin.tolist())) == height:
        raise ModelError(
            f"Read as a matrix, its rows ({listing(states[n] for n in origin)}) and its columns "
            f"({listing(above)}) must name the same states, each once. A list of transitions "
            "needs the columns state, next_state and probability."
        )
    matrix = np.column_stack(cells.numbers(sheet, range(labelled, width), decimal, empty=0.0))
    row, column = np.nonzero(matrix)
    action = np.zeros(len(row), np.int32)
    rows = np.asarray(sheet.rows)[row]
    return Transitions(
        states, [None], origin[row], action, to[column], matrix[row, column], {}, None, rows
    )


def _is_probability_row(row: list[str]) -> bool:
    """A header of a matrix with named rows starts with an empty cell or a word."""
    return cells.mostly_numbers(pa.array(row[:1]))


def _in_order(found: Transitions, ended: Mask) -> Transitions:
    """Sorted by state and action, without the rows of terminal states."""
    if ended.any():
        found = found.take(np.flatnonzero(~ended[found.state]))
    key = found.state.astype(np.int64) * len(found.actions) + found.action
    return found.take(np.argsort(key, kind="stable")) if (key[1:] < key[:-1]).any() else found


def _describe(found: Transitions, entry: int) -> str:
    action = found.actions[found.action[entry]]
    pair = f"state {found.states[found.state[entry]]!r}" + f", action {action!r}" * (
        action is not None
    )
    return f"{pair} (row {found.rows[entry]})"


def _check_dead_ends(found: Transitions, dead: Mask) -> None:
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


def _check_figures(found: Transitions) -> None:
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


def _rescaled(found: Transitions, pair_ptr: Ints, normalize: bool, notes: list[str]) -> Floats:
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


def _start(states: Names, start: Any) -> Floats:
    chances = np.zeros(len(states))
    for name, chance in start.items() if hasattr(start, "items") else [(start, 1)]:
        chances[position(states, name, "start")] += float(chance)
    if not (chances.min() >= 0 and abs(chances.sum() - 1) <= 1e-9):
        raise ModelError(f"The probabilities of start must be 0 or more and sum to 1: {start!r}.")
    return chances


def _direction(streams: list[str], notes: list[str]) -> dict[str, Any]:
    """A lone cost is minimised. Beside other streams it is not: those may be gains."""
    if len(streams) == 1 and _bare(streams[0]) in ("cost", "costs"):
        return {"minimize": True}
    if costs := [name for name in streams if "cost" in fold(name)]:
        notes.append(f"The column {costs[0]!r} is minimised only with minimize=True (--minimize).")
    return {"objective": "reward"} if "reward" in streams and streams[1:] and not costs else {}
