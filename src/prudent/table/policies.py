"""A policy from a table: one that prudent exported, or one that a person typed."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any
from unicodedata import normalize

from prudent.errors import ModelError
from prudent.formats.exports import unguarded
from prudent.formats.text import fold, listing, suggestion, text
from prudent.model.counts import Counts
from prudent.model.model import defines
from prudent.model.sampler import CUTOFF, Sampler
from prudent.model.vocabulary import fields_of, words_of
from prudent.probability.dist import Dist
from prudent.table.files import PRINTED_ROUNDING, naming
from prudent.table.mdp import MDP

OUT_OF_REACH = "(out of reach)"  # as an action: the process can't be in that state at that time
_ROLES = {
    "state": ("state", "idstate"),
    "action": ("action", "idaction", "decision"),
    "time": ("time",),
    "probability": ("probability", "prob"),
}


def load_policy(table: Any, model: Any, *, sheet: str | None = None) -> Callable[..., Any]:
    """Read a policy for `model` from a file or a frame.

    The table has the columns `state` (or one for each field of the state) and `action`, and may
    have `time` and `probability`. Names are matched with the model's own, so none is evaluated.
    """
    words = words_of(model)._asdict()
    roles = _ROLES | {role: (*_ROLES[role], fold(word)) for role, word in words.items()}
    listed = _read(table, roles, model, sheet)
    if listed.timed:
        return lambda state, time: listed.choice(state, time)
    return lambda state: listed.choice(state, -1)


def load_values(table: Any, mdp: MDP) -> dict[Any, float]:
    """Each state's value, from a table with the columns `state` and `value`."""
    from prudent.formats import cells

    listed = _read(table, _ROLES | {"action": ("value",)}, mdp, None)
    (values,) = cells.numbers(listed.sheet, [listed.headers.index("value")])
    return {state: float(values[listed.rows(state, 0)[0]]) for state in mdp.states}


def _read(table: Any, roles: dict[str, Any], model: Any, sheet: str | None) -> "_Listed":
    from prudent.formats import sheets

    def known(header: str) -> bool:
        return any(fold(header) in names for names in roles.values())

    if not isinstance(table, str | PathLike):
        return _Listed(sheets.from_frame(table), roles, model, "The frame")
    with naming(table):
        found = sheets.read_sheet(Path(table).expanduser(), known, sheet)
        return _Listed(found, roles, model, str(table))


def has_choices(model: Any) -> bool:
    """Whether it is more than a Markov chain."""
    if isinstance(model, MDP):
        return any(action is not None for action in model.action_names)
    return defines(model, "actions") and any(
        action is not None for action in model.actions(first_state(model))
    )


def first_state(model: Any) -> Any:
    """A state that the process can start in."""
    if isinstance(model, MDP):
        return model.states[0 if model.start is None else int(model.start.argmax())]
    if not defines(model, "start") and defines(model, "states"):
        return next(iter(model.states()))
    return model.start(Sampler(memoryview(bytearray(8)).cast("Q"), Counts(CUTOFF)))


def _trimmed(name: str) -> str:
    return normalize("NFC", name.strip())


def _loose(name: str) -> str:
    """What is left of a name once a person or a spreadsheet has respelled it."""
    name = "".join(normalize("NFKC", name).split()).casefold().replace('"', "").replace("'", "")
    with suppress(ValueError):
        return repr(float(name.replace(",", ".")) + 0.0)
    return name


def named(name: str, values: Iterable[Any]) -> list[Any]:
    """The values that are written as `name`; failing that, those written nearly so."""
    values = list(values)
    return [value for value in values if text(value) == name] or [
        value for value in values if _loose(text(value)) == _loose(name)
    ]


class _Listed:
    def __init__(self, sheet: Any, roles: dict[str, Any], model: Any, origin: str) -> None:
        from prudent.formats import cells

        self.model, self.origin, self.sheet = model, origin, sheet
        self.headers = list(map(fold, sheet.header))
        found: dict[str, Any] = {
            role: next((self.headers.index(name) for name in names if name in self.headers), None)
            for role, names in roles.items()
        }
        if found["action"] is None:
            wanted = roles["action"][0]
            raise ModelError(f"It needs a column {wanted!r}, and has {listing(sheet.header)}.")
        if found["state"] is None:  # a field of the state may be called time, or probability
            fields = set(map(fold, fields_of(first_state(model))))
            for role in ("time", "probability"):
                if found[role] is not None and self.headers[found[role]] in fields:
                    found[role] = None
        self.state_column, self.timed = found["state"], found["time"] is not None
        self.actions = self.texts(found["action"])
        self.times, self.chances = (
            [default] * len(self.actions)
            if found[role] is None
            else cells.numbers(sheet, [found[role]], empty=default)[0].tolist()
            for role, default in (("time", -1.0), ("probability", 1.0))
        )
        self.indexes: dict[tuple[Any, ...], dict[Any, list[int]]] = {}

    def texts(self, column: int) -> list[str]:
        from prudent.formats import cells

        typed = cells.texts(self.sheet.columns[column])
        return list(map(unguarded, typed)) if self.sheet.separator else typed

    def rows(self, state: Any, time: Any) -> list[int]:
        """The rows for a state: at this time, or else at any time."""
        fields = {"state": state} if self.state_column is not None else fields_of(state)
        key, names = tuple(map(text, fields.values())), tuple(fields)
        for when in (time, -1):
            if rows := self.index(names, str).get((key, when)):
                return rows
            if when != -1 and not self.timed:
                continue
            rows = self.index(names, _loose).get((tuple(map(_loose, key)), when), [])
            if isinstance(state, str):  # 007 and 7 are the same number, but not the same name
                rows = [row for row in rows if _trimmed(self.keys[row][0]) == _trimmed(key[0])]
            if rows:
                return rows
        if isinstance(state, tuple) and type(state) is not tuple and self.state_column is not None:
            with suppress(ModelError):
                return self.rows(tuple(state), time)
        hint = suggestion(key[0], (k[0] for k in self.keys[:10_000])) * isinstance(state, str)
        when = f" at time {time}" * self.timed
        raise ModelError(f"{self.origin} has no row for state {text(state)}{when}. Add one.{hint}")

    def index(
        self, fields: tuple[str, ...], spelling: Callable[[str], str]
    ) -> dict[Any, list[int]]:
        """The rows by state and time. One for loose spellings is built only if it is needed."""
        if (fields, spelling) not in self.indexes:
            if self.state_column is not None:
                columns = [self.state_column]
            elif fields and {*map(fold, fields)} <= {*self.headers}:
                columns = [self.headers.index(fold(name)) for name in fields]
            else:
                other = f", or the columns {listing(fields)}" * bool(fields)
                raise ModelError(f"{self.origin} needs a column 'state'{other}.")
            self.keys = list(zip(*map(self.texts, columns), strict=True))
            found: dict[Any, list[int]] = {}
            for row, (key, time) in enumerate(zip(self.keys, self.times, strict=True)):
                found.setdefault((tuple(map(spelling, key)), time), []).append(row)
            self.indexes[fields, spelling] = found
        return self.indexes[fields, spelling]

    def choice(self, state: Any, time: Any) -> Any:
        legal = list(self.model.actions(state))
        if legal in ([], [None]):
            return None
        shares: dict[Any, float] = {}
        rows = self.rows(state, time)
        for row in rows:
            matches = named(self.actions[row], legal)
            if self.actions[row] == "" and not matches and None in legal:
                matches = [None]
            if self.actions[row] == OUT_OF_REACH and self.timed:
                matches = legal[:1]
            if len(matches) != 1:
                raise ModelError(
                    f"{self.origin}, row {self.sheet.rows[row]}: {self.actions[row]!r} is not one "
                    f"of the actions of state {text(state)}, which are {listing(legal)}."
                )
            shares[matches[0]] = shares.get(matches[0], 0) + self.chances[row]
        total = sum(shares.values())
        if not (abs(total - 1) <= PRINTED_ROUNDING and min(shares.values()) >= 0):
            raise ModelError(
                f"{self.origin} gives state {text(state)} the probabilities "
                f"{listing(self.chances[row] for row in rows)} (rows "
                f"{listing(self.sheet.rows[row] for row in rows)}). List a state once, or give "
                "its actions a column 'probability' that sums to 1."
            )
        if len(shares) == 1:
            return next(iter(shares))
        return Dist({action: share / total for action, share in shares.items()})
