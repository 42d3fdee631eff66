"""Columns as people type them, read as numbers or as names, with no Python loop over cells."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from unicodedata import normalize

import numpy as np

from prudent.errors import ModelError
from prudent.formats.sheets import Sheet, blank, is_text, pa, pc
from prudent.formats.text import text
from prudent.runtime.arrays import Floats, Ints, Mask
from prudent.runtime.extras import require
from prudent.runtime.threads import in_parallel

LEFT_OUT = "The column {!r} holds no numbers and was left out."
_GAP = r"[\s\x{a0}\x{202f}\x{2009}'’]"  # noqa: RUF001  (between groups of digits, too)
_DECORATED = (
    r"^(?P<open>\(?)(?P<sign>[-+]?)[$€£¥]?(?P<inner>-?)(?P<number>[\d.,]*\d[.,]?(?:[eE][-+]?\d+)?)"
    r"(?:/(?P<under>\d+))?(?P<percent>%?)[$€£¥]?(?P<close>\)?)$"
)
_EITHER = r"^[1-9]\d{0,2}[.,]\d{3}$"  # 1,234 is about one, or about a thousand
_POINT = r"^(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?([eE][-+]?\d+)?$"
_COMMA = r"^(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][-+]?\d+)?$"


def numbers(
    sheet: Sheet, columns: Sequence[int], decimal: str | None = None, empty: float | None = None
) -> list[Floats]:
    """Columns as floats. They are read together, because one may show the others' decimal mark."""
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}.")
    cells = [sheet.columns[column] for column in columns]
    for mark in [decimal] if decimal else [".", ","]:
        with suppress(pa.ArrowInvalid):
            if len(sheet.rows) > 10_000:  # Arrow fails only after it has tried every cell
                _plain([column[:100] for column in cells], mark)
            plain = _plain(cells, mark)
            if decimal or _settled(sheet, cells, plain, mark):
                return (
                    plain
                    if empty is None
                    else [_fill(*p, empty) for p in zip(plain, cells, strict=True)]
                )
    parts = [
        _Parts(_as_text(column), stored=not (sheet.separator or (sheet.typed and is_text(column))))
        for column in cells
    ]
    shown = {mark for mark in ".," if any(part.shows(mark) for part in parts)}
    if decimal is None and shown != {".", ","}:
        decimal = shown.pop() if shown else None
    if decimal is None and sheet.separator != ";" and not any(p.has(",").any() for p in parts):
        decimal = "."
    return [p.values(sheet, n, decimal, empty) for p, n in zip(parts, columns, strict=True)]


def _plain(cells: list[Any], mark: str) -> list[Floats]:
    def convert(number: int) -> Floats:
        column = _as_text(cells[number]) if isinstance(cells[number], np.ndarray) else cells[number]
        if is_text(column):
            if pc.any(pc.match_substring(column[:100], " ")).as_py():
                column = pc.ascii_trim_whitespace(column)
            if mark == ",":  # a point must fail here
                column = pc.replace_substring(pc.replace_substring(column, ".", "?"), ",", ".")
        elif not _is_number(column):
            raise pa.ArrowInvalid
        return np.asarray(column.cast(pa.float64(), safe=False))

    step = -(-len(cells) // 4)  # a matrix has thousands of columns
    batches = range(len(cells))
    done = in_parallel(
        lambda part: [convert(n) for n in batches[part * step : (part + 1) * step]],
        min(4, len(cells)),
    )
    return [column for batch in done for column in batch]


def _is_number(column: Any) -> bool:
    kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean
    return any(kind(column.type) for kind in kinds)


def _settled(sheet: Sheet, cells: list[Any], plain: list[Floats], mark: str) -> bool:
    """Whether `mark` is surely the decimal one: it is customary, or follows a lone zero."""
    if mark == "." and sheet.separator != ";":
        return True
    typed = (values for values, column in zip(plain, cells, strict=True) if is_text(column))
    return any(((values > 0) & (values < 1)).any() for values in typed)


def _fill(values: Floats, column: Any, empty: float) -> Floats:
    return (
        values
        if is_text(column) and not column.null_count
        else np.where(blank(column), empty, values)
    )


def _as_text(column: Any) -> Any:
    if isinstance(column, np.ndarray):
        return pa.array(np.where(require("pandas", "tables").isna(column), "", column).astype(str))
    return column.cast(pa.large_string()).fill_null("")


def texts(column: Any) -> list[str]:
    """Each cell as `text` writes it, and an empty one as ""."""
    values = column if isinstance(column, np.ndarray) else column.to_pylist()
    return ["" if value is None or value != value else text(value) for value in values]


def _encoded(column: Any) -> tuple[Any, Ints]:
    """The distinct cells in order of appearance, and each cell's position among them."""
    if isinstance(column, np.ndarray):
        try:
            codes, distinct = require("pandas", "tables").factorize(column, use_na_sentinel=False)
        except TypeError as error:
            raise ModelError(f"A name must be hashable: use tuples, not lists ({error}).") from None
        return distinct, codes
    coded = pc.dictionary_encode(column, "encode")
    coded = coded.combine_chunks() if isinstance(coded, pa.ChunkedArray) else coded
    return coded.dictionary, np.asarray(coded.indices)


class _Parts:
    """A column's distinct cells, taken apart: `(1,200.50)`, `$3`, `25 %`, `1/3`."""

    def __init__(self, column: Any, stored: bool = False) -> None:
        """`stored` says that cells may have been numbers, which we wrote out with a point."""
        self.cells, self.codes = _encoded(column)
        bare = pc.replace_substring(pc.utf8_trim_whitespace(self.cells), "\u2212", "-")
        # A gap inside a number is dropped only between thousands, so "1 1/2" is not 11/2.
        self.split = self._matches(bare, rf"\d{_GAP}+(\d{{1,2}}|\d{{4,}})(\D|$)")
        self.bare = pc.replace_substring_regex(bare, _GAP, "")
        self.match = pc.extract_regex(self.bare, _DECORATED)
        self.number = self.part("number")
        typed = ~(stored & self._matches(self.cells, r"^-?\d+\.\d\d[1-9]$"))
        self.either = self._matches(self.number, _EITHER) & typed
        self.fits = {
            ".": self._matches(self.number, _POINT),
            ",": self._matches(self.number, _COMMA) & typed,
        }

    @staticmethod
    def _matches(cells: Any, pattern: str) -> Mask:
        return np.asarray(pc.match_substring_regex(cells, pattern))

    def part(self, name: str) -> Any:
        return pc.struct_field(self.match, name).fill_null("")

    def says(self, name: str, value: str) -> Mask:
        return np.asarray(pc.equal(self.part(name), value))

    def has(self, mark: str) -> Mask:
        return np.asarray(pc.match_substring(self.number, mark))

    def shows(self, mark: str) -> bool:
        """Whether some cell can only be read with this decimal mark."""
        return bool((self.fits[mark] & ~self.fits["," if mark == "." else "."]).any())

    def values(self, sheet: Sheet, column: int, decimal: str | None, empty: float | None) -> Floats:
        comma = self.fits[","] & (~self.fits["."] | (decimal == ","))
        valid = ~self.says("number", "") & (self.fits["."] | comma) & ~self.split
        valid &= self.says("open", "") == self.says("close", "")
        digits = pc.if_else(
            comma,
            pc.replace_substring(pc.replace_substring(self.number, ".", ""), ",", "."),
            pc.replace_substring(self.number, ",", ""),
        )
        values = np.array(pc.if_else(valid, digits, "nan").cast(pa.float64()))
        under = np.array(
            pc.if_else(self.says("under", ""), "1", self.part("under")).cast(pa.float64())
        )
        valid &= under > 0
        values /= np.where(valid, under, 1) * np.where(self.says("percent", "%"), 100, 1)
        values[self.says("sign", "-") | self.says("inner", "-") | self.says("open", "(")] *= -1
        special = self._matches(self.bare, r"(?i)^[-+]?(inf|infinity|nan)$")
        values[special] = np.asarray(self.bare.filter(special).cast(pa.float64()))
        valid |= special
        if empty is not None:
            values[blank(self.cells)], valid = empty, valid | blank(self.cells)
        unsure = self.either & (decimal is None)
        if (faulty := unsure | ~valid).any():
            row = int(faulty[self.codes].argmax())
            cell = self.cells[self.codes[row]].as_py().strip()
            problem = f"{cell!r} is not a number." if cell else "the cell is empty. Write a number."
            if unsure[self.codes[row]]:
                problem = (
                    f"{cell!r} may hold a decimal mark or a thousands separator. "
                    "Name the decimal mark with decimal='.' or decimal=',' (--decimal)."
                )
            raise ModelError(f"{sheet.where(row, column)}: {problem}")
        return values[self.codes]


def mostly_numbers(column: Any) -> bool:
    """Whether a column is one of figures, typing errors and all, and not one of remarks."""
    if not isinstance(column, np.ndarray) and not is_text(column):
        return _is_number(column)
    cells = _as_text(column[:1000])
    parts = _Parts(cells)
    figures = (~parts.says("number", ""))[parts.codes].sum()
    return bool(2 * figures >= max((~blank(cells)).sum(), 1))


def names(sheet: Sheet, columns: Sequence[int]) -> tuple[Sequence[Any], list[Ints]]:
    """The distinct names in some columns, and each cell's position among them.

    Names are numbers, in order, if all are written as Python would write them. Otherwise they
    stay as typed, in order of appearance.
    """
    cells = [sheet.columns[column] for column in columns]
    whole = in_parallel(lambda number: _integers(cells[number], sheet.typed), len(cells))
    if all(column is not None for column in whole):
        return _numbered(whole)
    coded = in_parallel(lambda number: _encoded(cells[number]), len(cells))
    found, pooled = _encoded(_pooled([distinct for distinct, _ in coded], sheet.typed))
    positions = np.split(
        pooled, np.cumsum([len(distinct) for distinct, _ in coded[:-1]], dtype=int)
    )
    listed = found.tolist()
    empty = np.array([name in (None, "") or name != name for name in listed])
    for column, position, (_, codes) in zip(columns, positions, coded, strict=True):
        if empty[position].any():
            where = sheet.where(int(empty[position][codes].argmax()), column)
            raise ModelError(f"{where}: the cell is empty. Fill it in, or remove the row.")
    listed = listed if sheet.typed else _as_numbers(listed)
    if all(type(name) in (int, float) for name in listed):
        ordered, rank = np.unique(np.array(listed, object), return_inverse=True)
        listed, positions = ordered.tolist(), [rank[position] for position in positions]
    return listed, [
        position.astype(np.int32)[codes]
        for position, (_, codes) in zip(positions, coded, strict=True)
    ]


def _pooled(columns: list[Any], typed: bool) -> Any:
    """One column of all. Text from a file is trimmed, and each accent is joined to its letter."""
    if not all(map(is_text, columns)):
        values = [name for column in columns for name in column.tolist()]
        return np.fromiter((v.item() if isinstance(v, np.generic) else v for v in values), object)
    pooled = pa.concat_arrays([column.cast(pa.large_string()) for column in columns])
    if typed:
        return pooled
    pooled = pc.utf8_trim_whitespace(pooled)
    if pc.all(pc.string_is_ascii(pooled)).as_py():
        return pooled
    return pa.array([normalize("NFC", name) for name in pooled.tolist()])


def _integers(column: Any, typed: bool) -> Any:
    """The column as int64, or None if that would change a name such as 007."""
    if isinstance(column, np.ndarray) or column.null_count:
        return None
    with suppress(pa.ArrowInvalid):
        if pa.types.is_integer(column.type):
            return np.asarray(column.cast(pa.int64()))
        if is_text(column) and not typed:
            column[:1].cast(pa.int64())  # fails sooner
            zero = pc.and_(pc.starts_with(column, "0"), pc.greater(pc.binary_length(column), 1))
            if not pc.any(pc.or_(zero, pc.starts_with(column, "-0"))).as_py():
                return np.asarray(column.cast(pa.int64()))
    return None


def _numbered(columns: list[Any]) -> tuple[Sequence[int], list[Ints]]:
    low, high = min(int(c.min()) for c in columns), max(int(c.max()) for c in columns)
    if high - low > 8 * len(columns[0]):
        distinct = np.unique(np.concatenate(columns))
        return distinct.tolist(), [distinct.searchsorted(c).astype(np.int32) for c in columns]
    shifted = [column - low if low else column for column in columns]
    used = np.zeros(high - low + 1, bool)
    for column in shifted:
        used[column] = True
    if used.all():
        return range(low, high + 1), [column.astype(np.int32) for column in shifted]
    position = np.cumsum(used, dtype=np.int32) - 1
    return (np.flatnonzero(used) + low).tolist(), [position[column] for column in shifted]


def _as_numbers(typed: list[str]) -> list[Any]:
    """The names as numbers if that loses nothing for any of them, else as they are."""
    with suppress(ValueError):
        values = [int(name) if name.lstrip("-").isdigit() else float(name) for name in typed]
        if list(map(str, values)) == typed and not {"nan", "inf", "-inf"} & set(typed):
            return values
    return typed
