"""An answer laid out once, then shown in a terminal, a notebook or a page."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, Context
from html import escape
from numbers import Real
from typing import Any

from prudent.formats.text import text

Columns = Mapping[str, Sequence[Any] | Any]  # a header, and a list or an array under it

# Control codes would drive a terminal, and direction marks would reorder the line.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(words: str) -> str:
    return _UNPRINTABLE.sub(lambda found: repr(found[0])[1:-1], words)


def figure(number: float, digits: int = 7) -> str:
    """A number to read, not to parse."""
    if math.isnan(number):
        return ""
    return f"{number:.0f}" if 10**digits <= abs(number) < 1e15 else f"{number + 0.0:.{digits}g}"


def bound(error: float) -> float:
    """An error to two digits, and never less than the truth."""
    return float(Context(2, ROUND_CEILING).create_decimal_from_float(float(error)))


def cell(value: Any) -> str:
    if value is None:
        return ""
    return figure(value) if isinstance(value, float) else printable(text(value))


@dataclass(frozen=True)
class Table:
    """Columns of equal length. Floats are rounded, None is blank, and text is never markup."""

    columns: Columns
    title: str = ""
    footer: str = ""

    def rows(self) -> list[list[str]]:
        return [list(map(cell, row)) for row in zip(*self.columns.values(), strict=True)]

    def numeric(self) -> list[bool]:
        return [
            all(value is None or isinstance(value, Real) for value in column)
            for column in self.columns.values()
        ]


@dataclass(frozen=True)
class Document:
    title: str = ""
    facts: Mapping[str, Any] = field(default_factory=dict)
    tables: Sequence[Table] = ()
    notes: Sequence[str] = ()

    def __rich__(self) -> Any:
        from rich import box, console, table
        from rich.text import Text

        parts: list[Any] = [Text(printable(self.title), "bold")] if self.title else []
        facts = table.Table.grid(padding=(0, 2))
        facts.add_column(style="dim")
        facts.add_column(overflow="fold")
        for name, value in self.facts.items():
            facts.add_row(Text(cell(name)), Text(cell(value)))
        parts += [facts] if self.facts else []
        for shown in self.tables:
            grid = table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
            for name, numeric in zip(shown.columns, shown.numeric(), strict=True):
                grid.add_column(
                    Text(cell(name)), justify="right" if numeric else "left", overflow="fold"
                )
            for row in shown.rows():
                grid.add_row(*map(Text, row))
            parts += [Text()] * bool(parts)
            parts += [Text(printable(shown.title), "bold")] * bool(shown.title) + [grid]
            parts += [Text(printable(shown.footer), "dim")] * bool(shown.footer)
        parts += [Text()] * bool(self.notes)
        parts += [Text.assemble(("Note: ", "yellow"), printable(note)) for note in self.notes]
        return console.Group(*parts)

    def plain(self, width: int = 100) -> str:
        from rich.console import Console

        console = Console(width=width, color_system=None, force_jupyter=False)
        with console.capture() as captured:
            console.print(self)
        return "\n".join(line.rstrip() for line in captured.get().splitlines())

    def html(self) -> str:
        """A fragment with no style of its own, so that it takes a notebook's."""
        parts = [_tag("h3", self.title)] if self.title else []
        if self.facts:
            rows = (f"<tr>{_tag('th', k)}{_tag('td', v)}</tr>" for k, v in self.facts.items())
            parts.append(f'<table class="facts">{"".join(rows)}</table>')
        parts += [_tag("p", f"Note: {note}", "note") for note in self.notes]
        for shown in self.tables:
            kinds = ["number" if numeric else "" for numeric in shown.numeric()]
            head, *body = (
                f"<tr>{''.join(map(_tag, [name] * len(kinds), row, kinds))}</tr>"
                for name, row in [("th", list(shown.columns))] + [("td", r) for r in shown.rows()]
            )
            parts += [_tag("h4", shown.title)] * bool(shown.title)
            parts.append(
                f'<div class="rows"><table><thead>{head}</thead>'
                f"<tbody>{''.join(body)}</tbody></table></div>"
            )
            parts += [_tag("p", shown.footer, "footer")] * bool(shown.footer)
        # The classes keep a notebook from reading $...$ as mathematics.
        return '<section class="tex2jax_ignore mathjax_ignore">' + "\n".join(parts) + "</section>"


def _tag(name: str, content: Any, kind: str = "") -> str:
    attribute = f' class="{kind}"' if kind else ""
    return f"<{name}{attribute}>{escape(cell(content))}</{name}>"


class Shown:
    """Gives a result with a `document()` its display in a terminal, in rich and in a notebook."""

    def document(self) -> Document:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.document().plain()

    def __rich__(self) -> Any:
        return self.document().__rich__()

    def _repr_html_(self) -> str:
        return self.document().html()
