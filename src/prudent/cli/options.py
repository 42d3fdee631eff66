"""The groups of options that several commands share."""

import json
import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

from prudent.cli import as_flags

SOURCE, CRITERION, OUTPUT, TABLE = map(
    Group.create_ordered, ("Model", "Criterion", "Output", "Tables")
)

SourceName = Annotated[
    str, Parameter(help="file.py:Class, example:shop, gym:Taxi-v4, spiel:hex, or a data file.")
]
POLICY_HELP = (
    "uniform, optimal, a policy table, an agent's file, file.py:function, an action, or an "
    "expression in the state, such as 'max(0, 10 - stock)'."
)
Policies = Annotated[
    tuple[str, ...], Parameter(help=f"{POLICY_HELP} NAME= before it names it. May be repeated.")
]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Source:
    """How to open a source.

    Parameters
    ----------
    set
        A parameter of the model, as NAME=VALUE. May be repeated.
    start
        The first state.
    terminal
        A state where the process ends. May be repeated.
    column
        Which column plays a role, as ROLE=HEADER: state=From, reward=Profit. May be repeated.
    normalize
        Divide each action's probabilities by their sum, whatever it is.
    decimal
        The decimal mark, where the figures leave it open.
    sheet
        The sheet of a workbook.
    variant
        One of the models that a column idoutcome numbers.
    """

    set: Annotated[tuple[str, ...], Parameter(group=SOURCE, show_default=False)] = ()
    start: Annotated[str | None, Parameter(group=TABLE)] = None
    terminal: Annotated[tuple[str, ...], Parameter(group=TABLE, show_default=False)] = ()
    column: Annotated[tuple[str, ...], Parameter(group=TABLE, show_default=False)] = ()
    normalize: Annotated[bool, Parameter(group=TABLE, show_default=False)] = False
    decimal: Annotated[str | None, Parameter(group=TABLE)] = None
    sheet: Annotated[str | None, Parameter(group=TABLE)] = None
    variant: Annotated[str | None, Parameter(group=TABLE)] = None

    def open(self, name: str) -> Any:
        """The `Model` or `MDP` that `name` stands for."""
        return self.open_maker(name)[1]

    def open_maker(self, name: str) -> tuple[Any, Any]:
        """Something that `sweep` can vary, and the model as it stands."""
        from prudent.cli.sources import open_source

        return open_source(name, self)


@Parameter(name="*", group=CRITERION)
@dataclass(frozen=True, kw_only=True)
class Goal:
    """What every command may override in the model's criterion.

    Parameters
    ----------
    discount
        The weight of the next step, from 0 to 1.
    horizon
        The number of steps; inf lifts the model's own horizon.
    minimize
        Seek the least value, or with --maximize the greatest.
    objective
        A reward stream, or weights such as qaly=50000,cost=-1.
    """

    discount: float | None = None
    horizon: float | None = None
    minimize: Annotated[bool | None, Parameter(negative="--maximize")] = None
    objective: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None

    def keywords(self, model: Any) -> dict[str, Any]:
        """The keywords for the library, without those that were not given."""
        from prudent.cli.parsing import parse_objective

        given = {name: value for name, value in vars(self).items() if value is not None}
        if self.horizon is not None and self.horizon.is_integer():
            given["horizon"] = int(self.horizon)
        if self.objective is not None:
            given["objective"] = parse_objective(self.objective)
        return given


@Parameter(name="*", group=CRITERION)
@dataclass(frozen=True, kw_only=True)
class ExactGoal(Goal):
    """The criteria that need an exact answer.

    Parameters
    ----------
    average
        The long-run reward per unit of time.
    reach
        The probability of reaching a label, a state, or a condition such as 'capital >= 100'.
    avoid
        With --reach: states that count as failure.
    until
        End the process at a label, a state or a condition.
    tolerance
        The relative error to certify. [default: 1e-6]
    threads
        How many cores to use. [default: all]
    """

    average: bool | None = None
    reach: str | None = None
    avoid: str | None = None
    until: str | None = None
    tolerance: float | None = None
    threads: int | None = None

    def keywords(self, model: Any) -> dict[str, Any]:
        from prudent.cli.parsing import parse_condition

        given = super().keywords(model)
        targets = given.keys() & {"reach", "avoid", "until"}
        return given | {name: parse_condition(model, given[name]) for name in targets}


@Parameter(name="*", group=OUTPUT)
@dataclass(frozen=True, kw_only=True)
class Output:
    """Where an answer goes.

    Parameters
    ----------
    json
        Print JSON in place of tables.
    out
        Write the whole table to a .csv, .tsv, .xlsx, .parquet or .json file.
    report
        Write a self-contained HTML page with pictures.
    """

    json: Annotated[bool, Parameter(show_default=False)] = False
    out: Path | None = None
    report: Path | None = None

    def check(self, *inputs: str | None) -> None:
        """Fail before the work, not after it; and never write over an input."""
        from prudent.formats.atomic import check_writable
        from prudent.formats.exports import check_export
        from prudent.runtime.extras import require

        if self.out:
            check_export(self.out)
        if self.report:
            if self.report.suffix.lower() not in (".html", ".htm"):
                raise ValueError(f"A report is a web page: end the name {self.report} in .html.")
            require("matplotlib", "plot")
            check_writable(self.report)
        protect(self.out, inputs)

    def deliver(
        self,
        title: str,
        document: Any,
        columns: Any,
        pictures: Callable[[], Iterable[Any]] = list,
        model: Any = None,
        data: Any = None,
    ) -> None:
        """Write the files that were asked for, then print the document or, for --json,
        `data` (by default the rows of `columns`)."""
        from prudent.display.document import Document
        from prudent.display.page import write_page
        from prudent.formats.exports import records, write
        from prudent.model.parameters import parameters_of

        if self.out:
            write(columns, self.out)
        if self.report:
            parameters = parameters_of(model)
            listed = [Document("Parameters", parameters)] * bool(parameters)
            write_page(self.report, title, [document, *pictures(), *listed])
        if not self.json:
            return show(document)
        rows = {"title": document.title, "notes": list(document.notes), "rows": records(columns)}
        print_json(rows if data is None else data)


def protect(target: Path | None, inputs: Iterable[str | None]) -> None:
    for name in filter(None, inputs):
        if target and target.exists() and os.path.isfile(name) and target.samefile(name):
            raise ValueError(f"{target} is an input of this command. Write to another file.")


def show(document: Any) -> None:
    """Print a `Document`. Into a pipe or a file, no line is folded."""
    document = replace(document, notes=list(map(as_flags, document.notes)))
    if sys.stdout.isatty():
        from rich.console import Console

        Console().print(document)
    else:
        print(document.plain(width=10_000))


def print_json(data: Any) -> None:
    from prudent.formats.exports import jsonable

    print(json.dumps(jsonable(data), allow_nan=False))
