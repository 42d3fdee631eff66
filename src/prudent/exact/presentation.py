"""How a solution is read: as a frame, a file, a picture, a page, or in a terminal or notebook."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from prudent.display import plots
from prudent.display.document import Document, Shown, Table, bound, figure
from prudent.display.page import write_page
from prudent.exact import folding, reading
from prudent.formats import exports
from prudent.formats.atomic import FilePath
from prudent.formats.text import listing, text
from prudent.model.parameters import parameters_of
from prudent.model.vocabulary import field_columns, words_of
from prudent.table.policies import has_choices

if TYPE_CHECKING:
    from prudent.exact.solution import Solution

MOST_SORTED = 50_000  # beyond this many states, a display neither sorts nor folds them
MOST_RULES = 15
PAGE_ROWS = 2_000


class Presentation(Shown):
    """The part of `Solution` that shows it."""

    @property
    def _solution(self) -> "Solution":
        return cast("Solution", self)

    def to_frame(self, time: int | None = None) -> Any:
        """A pandas frame in the order of `states`; under a horizon, for `time` or for all times.

        Beside the state, its fields, the action, the value and its bounds, an optimum has the
        other optimal actions (`ties`), the best of the rest (`runner_up`) and its loss (`gap`).
        """
        everyone = np.arange(len(self._solution.states))
        return exports.to_frame(reading.over_time(self._solution, everyone, time))

    def columns(self, time: int | None = None, states: Sequence[Any] = ()) -> dict[str, Any]:
        """The table that `save` writes: that of `to_frame`, sorted, or only for `states`."""
        solution = self._solution
        if states:
            return reading.as_typed(reading.chosen_columns(solution, states, time or 0))
        return reading.as_typed(
            reading.over_time(solution, reading.in_order(solution.states), time)
        )

    def save(self, path: FilePath, time: int | None = None) -> None:
        """Write the policy as .csv, .tsv, .xlsx, .parquet or .json, or a report as .html."""
        if Path(path).suffix.lower() in (".html", ".htm"):
            return self.report(path)
        exports.check_export(path)
        exports.write(self.columns(time), path)

    def rules(self, time: int = 0) -> list[str]:
        """The policy in as few lines as give it exactly, such as "stock 0-3: order up to 12"."""
        mdp, choices = self._solution.mdp, self._solution.choices(time)
        order = reading.in_order(mdp.states)
        live = order[choices[order] >= 0]
        if self._draws(time):
            raise ValueError("This policy draws its actions at random: read it with to_frame().")
        actions = reading.pick(mdp.action_names, mdp.pair_action[choices[live]])
        return folding.fold(reading.pick(mdp.states, live), actions, words_of(mdp))

    def _draws(self, time: int) -> bool:
        taken = np.count_nonzero(self._solution.pair_probabilities(time))
        return bool(taken > np.count_nonzero(self._solution.choices(time) >= 0))

    def facts(self) -> dict[str, Any]:
        """The answer and its bound."""
        solution, mdp = self._solution, self._solution.mdp
        facts: dict[str, Any] = {"states": f"{len(mdp.states):,}"}
        if mdp.start is not None:
            starts = np.flatnonzero(mdp.start)
            several = f"one of {len(starts):,} states"
            facts["start"] = text(mdp.states[int(starts[0])]) if len(starts) == 1 else several
            facts["value at the start"] = figure(solution.start_value, 9)
        facts["proven error"] = f"at most {bound(solution.error):g}" if solution.error else "0"
        return facts

    def document(self, rows: int = 20, time: int = 0, states: Sequence[Any] = ()) -> Document:
        """The answer, the rules where they are few, and the first rows of the policy."""
        solution, count = self._solution, len(self._solution.states)
        small = count <= MOST_SORTED
        if states:
            columns = self.columns(time, states)
        else:
            first = (reading.in_order(solution.states) if small else np.arange(count))[:rows]
            columns = reading.as_typed(reading.policy_columns(solution, first, time))
        words = words_of(solution.mdp)
        hidden = {"lower", "upper"} | {name for name, c in columns.items() if _is_empty(c)}
        if len(set(map(type, columns["state"]))) == 1 and list(columns)[1] != "action":
            hidden.add("state")  # its fields say the same
        names = {o: n for o, n in words._asdict().items() if n not in columns}
        names |= {"runner_up": "runner-up", "relative_value": "relative value"}
        columns = {names.get(n, n): c for n, c in columns.items() if n not in hidden}
        when = f" at time {time}" * bool(solution.criterion.horizon)
        footer = f"{rows:,} of {count:,} states." * (rows < count and not states)
        tables = [Table(columns, f"By state{when}", footer)] * bool(columns)
        if small and not states and has_choices(solution.mdp) and not self._draws(time):
            rules = self.rules(time)
            few = 0 < len(rules) <= min(max(MOST_RULES, rows // 10), count / 2)
            if few and max(map(len, rules)) < 200:
                tables.insert(0, Table({f"Policy{when}": rules}))
        return Document(solution.description, self.facts(), tables, solution.notes)

    def plot(self, *over: str, time: int = 0, **fixed: Any) -> Any:
        """The policy and the value over the state, or over one or two of its fields.

        Other fields are held at the values given by keyword, or else at their commonest.
        """
        solution, words = self._solution, words_of(self._solution.mdp)
        states = list(solution.states)
        fields = field_columns(states) or {words.state: states}
        for name in (*over, *fixed):
            if name not in fields:
                raise ValueError(f"The state has no field {name!r}. It has {listing(fields)}.")
        if len(over) > 2:
            raise ValueError("A plot is over one field or two. Hold others fixed by keyword.")
        spread = {name: len(set(column)) for name, column in fields.items() if name not in fixed}
        widest = sorted(spread, key=spread.__getitem__, reverse=True)[:2] or list(fields)[:1]
        axes = (
            list(over) or [n for n in fields if n in widest and spread.get(n, 2) > 1] or widest[:1]
        )
        kept = list(range(len(states)))
        held = {name: fixed.get(name) for name in (*fixed, *fields) if name not in axes}
        for name in held:
            if name not in fixed:
                held[name] = Counter(fields[name][n] for n in kept).most_common(1)[0][0]
            if not (kept := [n for n in kept if fields[name][n] == held[name]]):
                raise ValueError(
                    f"No state has {', '.join(f'{n}={v!r}' for n, v in fixed.items())}."
                )
        panels = {"value": solution.at(time)[0][kept].tolist()}
        if solution.average and np.ptp(solution.values) <= 2 * solution.error:  # one gain for all
            panels = {"relative value": solution.relative_values[kept].tolist()}
        choices = solution.choices(time)[kept]
        if has_choices(solution.mdp) and (choices >= 0).any():
            numbers = np.append(solution.mdp.pair_action, -1)[choices]
            name = "action" if words.action == "value" else words.action
            panels = {name: reading.pick(solution.mdp.action_names, numbers)} | panels
        held |= {"time": time} if solution.criterion.horizon and "time" not in held else {}
        title = ", ".join(f"{name} = {text(value)}" for name, value in held.items())
        along = {name: [fields[name][n] for n in kept] for name in axes}
        if len(axes) == 2:
            if axes[0] == "row" and not over:  # drawn as a grid is
                along = dict(reversed(along.items()))
            return plots.maps(along, panels, title)
        return plots.curves(axes[0], along[axes[0]], panels, title)

    def plot_occupancy(self, steps: int | None = None, by: str | None = None) -> Any:
        """Where the process is over time, by state or by one field; at most ten layers."""
        solution = self._solution
        if steps is None:
            steps = (
                50 if solution.criterion.horizon is None else min(solution.criterion.horizon, 200)
            )
        groups = list(solution.states)
        if by is not None:
            if by not in (fields := field_columns(groups)):
                raise ValueError(f"The state has no field {by!r}. It has {listing(fields)}.")
            groups = fields[by]
        names = list(dict.fromkeys(groups))
        names = [names[n] for n in reading.in_order(names)]
        position = {name: number for number, name in enumerate(names)}
        group = np.array([position[name] for name in groups])
        shares = np.array([np.bincount(group, row) for row in solution.occupancy(steps)]).T
        title = f"Occupancy by {by or words_of(solution.mdp).state}"
        return plots.shares(
            {names[n]: shares[n] for n in np.flatnonzero(shares.any(axis=1))}, title
        )

    def report(self, path: FilePath, title: str | None = None) -> None:
        """One self-contained page: the parameters, the answer and its bound, the policy, plots."""
        mdp = self._solution.mdp
        shown = self.document(PAGE_ROWS)
        fields = field_columns([mdp.states[0]])
        flat = not any(isinstance(part, tuple | frozenset) for (part,) in fields.values())
        pictures = [self.plot()] if flat and len(mdp.states) <= 40 * MOST_SORTED else []
        if mdp.start is not None and len(mdp.states) <= 4 * MOST_SORTED:
            pictures.append(self.plot_occupancy(by=next(iter(fields), None) if flat else None))
        parameters = parameters_of(mdp.source)
        parts = [
            Document(shown.title, shown.facts, notes=shown.notes),
            *[Document("Parameters", parameters)] * bool(parameters),
            Document("Policy and values" if has_choices(mdp) else "Values"),
            *pictures,
            Document(tables=shown.tables),
        ]
        write_page(
            path, title or ("Solution" if mdp.source is None else type(mdp.source).__name__), parts
        )


def _is_empty(column: Any) -> bool:
    return all(value is None or value != value for value in column)
