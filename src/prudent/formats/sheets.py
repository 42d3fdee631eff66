"""A table as it was saved (CSV, TSV, Excel, Parquet or a frame), as headers and Arrow columns."""

import csv
import io
import json
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from prudent.errors import ModelError
from prudent.formats.archive import check_size
from prudent.formats.text import listing
from prudent.runtime.arrays import Ints, Mask
from prudent.runtime.extras import require

pa = require("pyarrow", "tables")
pc = require("pyarrow.compute", "tables")

Known = Callable[[str], bool]  # whether a cell is a header that the caller expects
_TOP_ROWS, _LEFT_CELLS = 50, 200  # searched for the header


@dataclass(frozen=True)
class Sheet:
    """Named columns, without the title and the empty rows."""

    header: list[Any]
    columns: list[Any]  # Arrow arrays; a frame's columns of other Python objects are NumPy's
    rows: Sequence[int] | Ints  # each row's number as its author sees it
    typed: bool = False  # whether text is known to be text, and never a number as typed
    separator: str = ""
    notes: tuple[str, ...] = ()

    def where(self, row: int, column: int | None = None) -> str:
        """A place, for messages."""
        named = "" if column is None else f", column {self.header[column] or column + 1!r}"
        return f"Row {self.rows[row]}{named}"

    def keep(self, rows: Mask) -> "Sheet":
        columns = [c[rows] if isinstance(c, np.ndarray) else c.filter(rows) for c in self.columns]
        return replace(self, columns=columns, rows=rows_at(self.rows, np.flatnonzero(rows)))


def rows_at(rows: Sequence[int] | Ints, positions: Ints) -> Ints:
    """Row numbers by position. NumPy would turn a range into an array item by item."""
    return positions + rows.start if isinstance(rows, range) else np.asarray(rows)[positions]


def is_text(column: Any) -> bool:
    return getattr(column, "type", None) in (pa.string(), pa.large_string())


def blank(column: Any) -> Mask:
    """Which cells are empty."""
    if isinstance(column, np.ndarray):
        return np.zeros(len(column), bool)
    if is_text(column):
        empty = pc.or_(pc.equal(pc.binary_length(column), 0), pc.utf8_is_space(column))
        return np.asarray(empty.fill_null(True))
    return np.asarray(pc.is_null(column, nan_is_null=True))


def read_sheet(path: Path, known: Known, name: str | None = None) -> Sheet:
    """Read a file. Its header is the row with the most `known` cells, else its first full row."""
    with open(path, "rb") as file:
        check_size(path.stat().st_size)
        content = file.read()
    if len(content) <= 4:
        raise ModelError("It is empty, or nearly so.")
    if content.startswith(b"PK\3\4"):
        return _tidy(_workbook(content, known, name))
    if name is not None:
        raise ModelError("It is not an Excel workbook, so it has no sheets to choose from.")
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise ModelError("It is an old or locked Excel file. Save it as a plain .xlsx, or as CSV.")
    try:
        if content.startswith(b"PAR1"):
            return _parquet(content)
        if path.suffix.lower() == ".json":
            return _tidy(_records(content))
        return _tidy(_delimited(content, known))
    except (pa.ArrowException, OSError, csv.Error, UnicodeError) as error:
        raise ModelError(f"It is damaged, or not a table ({error}).") from error


def from_frame(frame: Any) -> Sheet:
    """A pandas or Polars frame, an Arrow table, or a dict of columns."""
    if isinstance(frame, dict):
        frame = require("pandas", "tables").DataFrame(frame)
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        header = list(frame.columns)
        columns = [_from_series(frame.iloc[:, number]) for number in range(len(header))]
        if any(frame.index.names):
            header = [name or "" for name in frame.index.names] + header
            levels = map(frame.index.get_level_values, range(frame.index.nlevels))
            columns = [*map(_from_series, levels), *columns]
        elif len(frame) == len(header) and set(frame.index) == set(header):  # a matrix
            header, columns = ["", *header], [_from_series(frame.index), *columns]
    elif hasattr(frame, "__arrow_c_stream__"):
        table = pa.table(frame)
        header, columns = table.column_names, table.columns
    else:
        raise TypeError(f"Expected a pandas or Polars frame, not {type(frame).__name__}.")
    rows = range(len(columns[0]) if columns else 0)
    return _tidy(Sheet(header, list(map(_simplified, columns)), rows, typed=True))


def _from_series(series: Any) -> Any:
    if series.dtype.name == "category":
        series = series.astype(series.dtype.categories.dtype if not series.hasnans else object)
    if series.dtype == object and not set(map(type, series.dropna())) <= {str}:
        return series.to_numpy()
    return pa.array(series, from_pandas=True)


def _simplified(column: Any) -> Any:
    """One kind of text, no dictionaries, and lists as the tuples that they stand for."""
    if isinstance(column, np.ndarray):
        return column
    if pa.types.is_dictionary(column.type):
        column = pa.chunked_array(column if hasattr(column, "chunks") else [column])
        decoded = [_simplified(c.dictionary).take(c.indices) for c in column.chunks]
        return pa.chunked_array(decoded) if decoded else pa.array([], pa.string())
    if pa.types.is_nested(column.type):
        cells = (cell.values() if isinstance(cell, dict) else cell for cell in column.to_pylist())
        return np.fromiter((cell if cell is None else tuple(cell) for cell in cells), object)
    stringy = column.type in (pa.string_view(), pa.string(), pa.null())
    return column.cast(pa.large_string()) if stringy else column


def _parquet(content: bytes) -> Sheet:
    file = require("pyarrow.parquet", "tables").ParquetFile(pa.BufferReader(content))
    about = file.metadata
    check_size(8 * about.num_rows * about.num_columns)
    check_size(sum(about.row_group(n).total_byte_size for n in range(about.num_row_groups)))
    table = file.read()
    return from_frame(table.select([n for n in table.column_names if "__index_level" not in n]))


def _records(content: bytes) -> Sheet:
    """JSON as we export it: a list of rows, each an object."""
    try:
        records = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ModelError(f"It is not valid JSON: {error}.") from error
    records = records.get("policy") if isinstance(records, dict) else records
    if not (isinstance(records, list) and all(isinstance(record, dict) for record in records)):
        raise ModelError('It must be a list of rows, as in [{"state": 0, "action": "wait"}].')
    header = list(dict.fromkeys(name for record in records for name in record))
    check_size(8 * len(records) * len(header))
    return _from_rows(header, ([_cell(row.get(name)) for name in header] for row in records), 1)


def _delimited(content: bytes, known: Known) -> Sheet:
    decoded = require("bs4", "tables").UnicodeDammit(content, user_encodings=["utf-8", "cp1252"])
    whole = decoded.unicode_markup or ""
    if "\0" in whole:
        raise ModelError(
            "It holds NUL characters, so it is not a text table, or is UTF-16 without a "
            "byte-order mark. Save it as CSV in UTF-8."
        )
    encoding = decoded.original_encoding
    guess = f"The file is not in UTF-8, and was read as {encoding}. Check any accented names."
    notes = () if encoding.startswith("utf") else (guess,)
    top = list(islice(io.StringIO(whole[: 1 << 22], newline=""), _TOP_ROWS))
    separator, number, header = _layout(top, known)
    lines = _reader(top, separator)
    next(islice(lines, number, None))
    start = sum(map(len, top[: lines.line_num]))
    header += [""] * (len(next(lines, [])) - len(header))  # rows may end in a separator
    if not any(separator + ' "' in line for line in top):
        data = decoded.markup if encoding == "utf-8" else whole.encode()
        quoted = whole.find('"', start) >= 0  # else any line break ends a row: quicker
        body = pa.py_buffer(data).slice(len(whole[:start].encode()))
        if (columns := _regular(body, separator, len(header), quoted)) is not None:
            rows = range(number + 2, number + 2 + len(columns[0]))
            return Sheet(header, columns, rows, separator=separator, notes=notes)
    # Arrow takes neither rows of unequal length nor a space before a quote.
    cells = _reader(io.StringIO(whole[start:], newline=""), separator)
    return replace(_from_rows(header, cells, number + 2), separator=separator, notes=notes)


def _reader(lines: Iterable[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _regular(body: Any, separator: str, width: int, quoted: bool) -> list[Any] | None:
    arrow = require("pyarrow.csv", "tables")
    names = list(map(str, range(width)))
    try:
        return arrow.read_csv(
            pa.BufferReader(body),
            arrow.ReadOptions(column_names=names),
            arrow.ParseOptions(
                delimiter=separator, ignore_empty_lines=False, newlines_in_values=quoted
            ),
            arrow.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        ).columns
    except pa.ArrowInvalid:
        return None


def _layout(top: list[str], known: Known) -> tuple[str, int, list[str]]:
    """The separator, and the header with its position. Commas come last: they may be decimal."""
    best = None
    for separator in "\t;|, ":
        rows = list(_reader(top, separator))
        score, number = _find_header(rows, known)
        if number >= 0 and (best is None or (score > best[0] and separator != " ")):
            best = score, separator, number, rows[number]
    if best is None:
        raise ModelError("It holds no table: no row has several cells.")
    return best[1:]


def _find_header(rows: list[list[str]], known: Known) -> tuple[int, int]:
    """How many known cells the header has (0 if under two), and its position, or -1."""
    scores = [sum(map(known, row[:_LEFT_CELLS])) for row in rows]
    if max(scores, default=0) >= 2:
        return max(scores), scores.index(max(scores))
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    widths = Counter(len(row) for row, cells in zip(rows[::-1], filled[::-1], strict=True) if cells)
    width = max(widths, key=widths.__getitem__, default=0)
    full = [n for n, row in enumerate(rows) if filled[n] >= 2 and len(row) >= width - 1]
    for number in full if width > 1 else ():
        words = all(any(map(str.isalpha, cell)) for cell in rows[number] if cell.strip())
        if not (words and filled[number] < max(filled) - 1):  # else a banner over the header
            return 0, number
    return 0, -1


def _workbook(content: bytes, known: Known, name: str | None) -> Sheet:
    openpyxl = require("openpyxl", "tables")
    try:
        check_size(sum(m.file_size for m in zipfile.ZipFile(io.BytesIO(content)).infolist()))
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        found = {}
        for page in book.worksheets:
            page.reset_dimensions()  # some writers state them wrongly
            if page.title == name or (name is None and page.sheet_state == "visible"):
                found[page.title] = _find_header(list(islice(_cells(page), _TOP_ROWS)), known)
        tables = [title for title, (score, _) in found.items() if score] or [
            title for title, (_, number) in found.items() if number >= 0
        ]
        if len(tables) != 1:
            problem = (
                "Several sheets hold" if tables else f"No sheet{f' {name!r}' * bool(name)} holds"
            )
            raise ModelError(
                f"{problem} a table. Pick one with sheet= (--sheet): "
                f"{listing(tables or book.sheetnames)}."
            )
        number = found[tables[0]][1]
        rows = islice(_cells(book[tables[0]]), number, None)
        return _from_rows(next(rows), rows, number + 2)
    except ModelError:
        raise
    except Exception as error:  # openpyxl has no error class of its own
        raise ModelError(f"It is damaged, or not an Excel workbook ({error!r}).") from error


def _cells(page: Any) -> Iterable[list[str]]:
    return ([_cell(value) for value in row] for row in page.iter_rows(values_only=True))


def _cell(value: Any) -> str:
    return "" if value is None else str(value)


def _from_rows(header: list[str], rows: Iterable[list[str]], first: int) -> Sheet:
    """Rows of any length, padded to the longest. That counts towards the limit on size."""
    kept, numbers, width = [], [], len(header)
    for number, row in enumerate(rows, first):
        if any(row):
            width = max(width, len(row))
            kept.append(row)
            numbers.append(number)
            check_size(8 * width * len(kept))
    columns = list(zip_longest(header, *kept, fillvalue=""))
    arrays = [pa.array(column[1:], pa.string()) for column in columns]
    return Sheet([column[0] for column in columns], arrays, numbers)


def _tidy(sheet: Sheet) -> Sheet:
    """Drop empty rows, and empty columns that have no header."""
    header = [name.strip() if isinstance(name, str) else name for name in sheet.header]
    kept = [n for n, name in enumerate(header) if name != "" or not blank(sheet.columns[n]).all()]
    sheet = replace(
        sheet, header=[header[n] for n in kept], columns=[sheet.columns[n] for n in kept]
    )
    empty = np.ones(len(sheet.rows), bool)
    for column in sheet.columns:
        if empty.any():
            empty &= blank(column)
    if empty.all():
        raise ModelError("The table has no rows.")
    return sheet.keep(~empty) if empty.any() else sheet
