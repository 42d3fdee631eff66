"""`load` and `save`: an MDP from and to a file."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from prudent.errors import ModelError
from prudent.formats import umb
from prudent.formats.atomic import FilePath
from prudent.model.criterion import Criterion
from prudent.table.mdp import MDP
from prudent.table.umb import from_umb, to_umb

CRITERION = ("discount", "horizon", "minimize", "objective")
PRINTED_ROUNDING = 1e-3 + 1e-12  # the largest gap in a sum of probabilities that is closed unasked


def load(path: FilePath, *, sheet: str | None = None, **options: Any) -> MDP:
    """Read a UMB file, or a table of transitions in CSV, TSV, Excel or Parquet.

    A table takes the options of `MDP.from_frame`, and `sheet` picks one from a workbook.
    Every file takes `discount`, `horizon`, `minimize` and `objective`.
    """
    path = Path(path).expanduser()
    with naming(path):
        if not path.name.lower().endswith((".umb", ".umb.gz", ".umb.xz")):
            from prudent.formats.sheets import read_sheet
            from prudent.table.frames import from_sheet
            from prudent.table.long_form import is_known

            known = partial(is_known, columns=options.get("columns"))
            return from_sheet(read_sheet(path, known, sheet), **options)
        if extra := [name for name in options if name not in CRITERION] + ["sheet"] * bool(sheet):
            raise ValueError(f"The option {extra[0]!r} is for tables, not for UMB files.")
        mdp = from_umb(umb.read(path))
    return replace(mdp, **vars(Criterion.of(mdp, **options)))


def save(mdp: MDP, path: FilePath) -> None:
    """Write everything but the source model to a UMB file."""
    if Path(path).suffix.lower() != ".umb":
        raise ValueError(f"An MDP is saved as a UMB file: end the name {str(path)!r} in .umb.")
    with naming(path):
        umb.write(path, to_umb(mdp))


@contextmanager
def naming(path: FilePath) -> Iterator[None]:
    """Put the file's name before any complaint about it."""
    try:
        yield
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from error.__cause__
