"""A table with one row for each outcome: which column is which, and what they hold."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from prudent.errors import ModelError
from prudent.formats import cells, sheets
from prudent.formats.sheets import Sheet
from prudent.formats.text import fold, listing, text
from prudent.runtime.arrays import Ints
from prudent.table.transitions import Transitions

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
_KNOWN = {name for names in HEADERS.values() for name in names}
_NOT_REWARDS = ("done", "terminal", "terminated", "truncated", "player", "discount", "time")


def is_known(header: str, columns: Mapping[str, Any] | None = None) -> bool:
    """Whether a cell is one of our headers, or one that the user has named."""
    given = (name for named in (columns or {}).values() for name in _listed(named))
    return fold(header) in map(fold, given) or bare(header) in _KNOWN


def _listed(named: Any) -> Sequence[Any]:
    return named if isinstance(named, list | tuple) else [named]


def bare(header: Any) -> str:
    """Folded, and without a unit such as "(USD)"."""
    return fold(re.sub(r"[(\[].*", "", str(header)) or header)


def _roles(sheet: Sheet, columns: Mapping[str, Any], notes: list[str]) -> dict[str, list[int]]:
    """The columns that play each role."""
    folded, headers = list(map(fold, sheet.header)), listing(sheet.header, 30)
    roles: dict[str, list[int]] = {}
    for role, named in columns.items():
        if role not in HEADERS:
            raise ValueError(f"columns maps {role!r}, which is not one of {listing(HEADERS)}.")
        for name in _listed(named):
            if fold(name) not in folded:
                raise ModelError(f"There is no column {name!r}. The columns are {headers}.")
            roles.setdefault(role, []).extend(n for n, f in enumerate(folded) if f == fold(name))
    taken = {n for numbers in roles.values() for n in numbers}
    for role, known in HEADERS.items():
        free = (n for n, name in enumerate(sheet.header) if n not in taken and bare(name) in known)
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
            notes.append(cells.LEFT_OUT.format(name))
    return roles


def read_long_form(
    sheet: Sheet, columns: Mapping[str, Any], decimal: str | None, variant: Any, notes: list[str]
) -> Transitions:
    roles = _roles(sheet, columns, notes)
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
