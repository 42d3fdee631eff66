"""A Markov chain as a square matrix: row = from, column = to."""

from dataclasses import replace
from typing import Any
from unicodedata import normalize

import numpy as np

from prudent.errors import ModelError
from prudent.formats import cells
from prudent.formats.sheets import Sheet, blank, pa, rows_at
from prudent.formats.text import listing
from prudent.table.transitions import Transitions

_OTHERWISE = (
    "A table of transitions needs state, next_state and probability, and may have action and "
    "reward: rename them, or name them with columns= (--column state=...)."
)


def read_matrix(sheet: Sheet, decimal: str | None, notes: list[str]) -> Transitions:
    """The states' names may stand above, beside, in both places or in neither."""
    beside = _column_of_names(sheet)
    sheet = _with_header(sheet) if beside is None else _matched(sheet, beside, notes)
    height, width = len(sheet.rows), len(sheet.header)
    if width not in (height, height + 1):
        raise ModelError(
            f"The columns are {listing(sheet.header)}. {_OTHERWISE} A chain may also be a square "
            f"matrix, but this has {height:,} rows and {width:,} columns."
        )
    labelled = width - height
    above = sheet.header[labelled:]
    if "" in above:
        raise ModelError(
            f"Read as a matrix, its column {labelled + above.index('') + 1} has no name above "
            "it. Name its state."
        )
    top = np.fromiter(above, object) if sheet.typed else pa.array(above)
    edges = replace(sheet, columns=[sheet.columns[0] if labelled else top, top], header=["", ""])
    states, (origin, to) = cells.names(edges, [0, 1])
    if not len(states) == len(set(to.tolist())) == len(set(origin.tolist())) == height:
        raise ModelError(
            f"Read as a matrix, its rows ({listing(states[n] for n in origin)}) and its columns "
            f"({listing(above)}) must name the same states, each once. {_OTHERWISE}"
        )
    matrix = np.column_stack(cells.numbers(sheet, range(labelled, width), decimal, empty=0.0))
    row, column = np.nonzero(matrix)
    action, rows = np.zeros(len(row), np.int32), rows_at(sheet.rows, row)
    return Transitions(
        states, [None], origin[row], action, to[column], matrix[row, column], {}, None, rows
    )


def _key(name: Any) -> str:
    return normalize("NFC", str(name)).strip().casefold()


def _column_of_names(sheet: Sheet) -> int | None:
    """The column that repeats words of the header. Numbers might be probabilities instead."""
    header = set(map(_key, sheet.header)) - {""}
    for number, column in enumerate(sheet.columns):
        repeats = header.intersection(map(_key, cells.texts(column[:3])))
        if any(any(map(str.isalpha, name)) for name in repeats):
            return number
    return None


def _matched(sheet: Sheet, beside: int, notes: list[str]) -> Sheet:
    """The names first, then the columns that they name, in any letter case. Remarks go."""
    names, others = cells.texts(sheet.columns[beside]), set(range(len(sheet.header))) - {beside}
    spelled = {_key(name): name for name in names}
    above = {_key(sheet.header[number]) for number in others}
    for row, name in enumerate(names):
        if name and _key(name) not in above:
            raise ModelError(
                f"{sheet.where(row)}: no column is headed {name!r}. The rows and columns of a "
                "matrix must name the same states: correct the name, or remove the row."
            )
    header, columns = [""], [sheet.columns[beside]]
    for number in sorted(others):
        name, column = sheet.header[number], sheet.columns[number]
        if _key(name) in spelled:
            respell = isinstance(name, str) and len(spelled) == len(names)
            header.append(spelled[_key(name)] if respell else name)
            columns.append(column)
        elif cells.mostly_numbers(column):
            raise ModelError(
                f"No row is named {name!r}, as column {number + 1} is. The rows and columns of a "
                "matrix must name the same states: add the row, or remove the column."
            )
        else:
            notes.append(cells.LEFT_OUT.format(name))
    if (unnamed := blank(columns[0])).any():
        raise ModelError(f"{sheet.where(int(unnamed.argmax()))} names no state. Name or remove it.")
    return replace(sheet, header=header, columns=columns)


def _with_header(sheet: Sheet) -> Sheet:
    """Where the shape shows that the first row holds probabilities, put it back among the rows."""
    labelled = len(sheet.header) - len(sheet.rows) - 1
    if sheet.typed or labelled not in (0, 1):
        return sheet
    if not cells.mostly_numbers(pa.array([sheet.header[labelled]])):
        return sheet
    tops = zip(sheet.header, sheet.columns, strict=True)
    columns = [pa.array([top, *column.to_pylist()]) for top, column in tops]
    header = ["", *columns[0].to_pylist()] if labelled else list(map(str, range(len(columns))))
    return replace(sheet, header=header, columns=columns, rows=[sheet.rows[0] - 1, *sheet.rows])
