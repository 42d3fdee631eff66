"""Columns of results to a frame, or to a CSV, TSV, JSON, Excel or Parquet file."""

import csv
import io
import json
import math
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from prudent.formats.atomic import FilePath, check_writable, replacing
from prudent.formats.text import text
from prudent.runtime.extras import require

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")  # what makes a spreadsheet compute a CSV cell
_EXCEL_ROWS, _EXCEL_CELL = 1_048_576, 32_767


def to_frame(columns: Mapping[str, Any]) -> Any:
    """A pandas frame that holds the user's own values: no int becomes a float beside a gap."""
    pandas = require("pandas", "tables")

    def series(values: Any) -> Any:
        if isinstance(values, np.ndarray):
            return values
        kinds = set(map(type, values))
        if kinds in ({int}, {str}, {bool}) or kinds - {type(None)} == {float}:
            return values
        return pandas.Series(np.fromiter(values, object, len(values)), dtype=object)

    return pandas.DataFrame({name: series(values) for name, values in columns.items()})


def plain(value: Any) -> Any:
    """A cell as None, a bool, a number or text. NaN stands for no value."""
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or type(value) in (bool, str):
        return value
    if type(value) is float:
        return None if math.isnan(value) else value
    # Spreadsheets and JSON readers round longer integers.
    return value if type(value) is int and abs(value) < 10**15 else text(value)


def jsonable(data: Any) -> Any:
    """Dicts and lists of cells, as strict JSON, which has no infinity."""
    if isinstance(data, Mapping):
        return {text(name): jsonable(value) for name, value in data.items()}
    if isinstance(data, list | np.ndarray):
        return list(map(jsonable, data))
    value = plain(data)
    return str(value) if value in (math.inf, -math.inf) else value


def records(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    rows = zip(*map(_cells, columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def _cells(values: Any) -> list[Any]:
    return list(map(plain, values.tolist() if isinstance(values, np.ndarray) else values))


def check_export(path: FilePath) -> None:
    """Fail now, before any long work, if `write` could not make this file."""
    suffix = Path(path).suffix.lower()
    if suffix not in _WRITERS:
        raise ValueError(f"Cannot write {path}: end the name in one of {', '.join(_WRITERS)}.")
    if library := {".xlsx": "openpyxl", ".parquet": "pyarrow"}.get(suffix):
        require(library, "tables")
    check_writable(path)


def write(columns: Mapping[str, Any], path: FilePath) -> None:
    """Write in the format that the name's ending says."""
    check_export(path)
    cells = {str(name): _cells(columns[name]) for name in columns}
    with replacing(path) as file:
        _WRITERS[Path(path).suffix.lower()](cells, file)


def _guarded(value: Any) -> Any:
    return (
        f"'{value}"
        if type(value) is str and value.lstrip("'").startswith(FORMULA_STARTS)
        else value
    )


def unguarded(cell: str) -> str:
    """A CSV cell without the quote that kept it from being a formula."""
    return cell[1:] if cell[:1] == "'" and cell.lstrip("'").startswith(FORMULA_STARTS) else cell


def _delimited(separator: str, cells: dict[str, list[Any]], file: BinaryIO) -> None:
    words = io.StringIO()
    writer = csv.writer(words, delimiter=separator)
    writer.writerow(map(_guarded, cells))
    writer.writerows(zip(*(map(_guarded, column) for column in cells.values()), strict=True))
    content = words.getvalue()
    file.write(content.encode("ascii" if content.isascii() else "utf-8-sig"))  # Excel needs the BOM


def _json(cells: dict[str, list[Any]], file: BinaryIO) -> None:
    rows = (json.dumps(jsonable(row), ensure_ascii=False) for row in records(cells))
    file.write(("[\n" + ",\n".join(rows) + "\n]\n").encode())


def _parquet(cells: dict[str, list[Any]], file: BinaryIO) -> None:
    def uniform(column: list[Any]) -> list[Any]:
        mixed = len(set(map(type, column)) - {type(None)}) > 1
        return [value if value is None else text(value) for value in column] if mixed else column

    table = require("pyarrow", "tables").table({n: uniform(c) for n, c in cells.items()})
    require("pyarrow.parquet", "tables").write_table(table, file)


def _excel(cells: dict[str, list[Any]], file: BinaryIO) -> None:
    openpyxl = require("openpyxl", "tables")
    if any(len(column) >= _EXCEL_ROWS for column in cells.values()):
        raise ValueError(f"An Excel sheet holds {_EXCEL_ROWS:,} rows. Write CSV or Parquet.")
    illegal = openpyxl.cell.cell.ILLEGAL_CHARACTERS_RE
    for name, column in cells.items():
        for value in (name, *column):
            if type(value) is str and (len(value) > _EXCEL_CELL or illegal.search(value)):
                raise ValueError(f"An Excel cell cannot hold {value[:40]!r}. Write CSV or Parquet.")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("prudent")
    sheet.freeze_panes = "A2"

    def stored(value: Any) -> Any:
        if type(value) not in (str, float):
            return value
        # Typed by us: openpyxl would make =... a formula, and round a float to 16 digits.
        cell = openpyxl.cell.WriteOnlyCell(sheet, str(value))
        cell.data_type = "n" if type(value) is float and math.isfinite(value) else "s"
        return cell

    for row in [cells, *zip(*cells.values(), strict=True)]:
        sheet.append(list(map(stored, row)))
    book.save(file)


_WRITERS: dict[str, Callable[[dict[str, list[Any]], BinaryIO], None]] = {
    ".csv": partial(_delimited, ","),
    ".tsv": partial(_delimited, "\t"),
    ".json": _json,
    ".xlsx": _excel,
    ".parquet": _parquet,
}
