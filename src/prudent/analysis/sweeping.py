"""The answer over a grid of parameters, and the values at which the decision flips."""

import math
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from numbers import Integral, Real
from typing import Any

import numpy as np

from prudent.analysis.comparison import check_start, figure_at
from prudent.analysis.parallel import run_batches
from prudent.display import plots
from prudent.display.progress import progress
from prudent.exact.reading import pick
from prudent.exact.solution import Solution
from prudent.exact.solving import evaluate, solve
from prudent.formats.exports import to_frame
from prudent.formats.text import listing, text
from prudent.model.parameters import check_names, defaults_of, is_whole, with_parameters
from prudent.runtime.arrays import owners
from prudent.table.mdp import MDP
from prudent.table.policies import has_choices

MOST_POINTS = 1_000_000
MOST_FLIPS = 200
SCAN = 32  # points at which `threshold` looks before it bisects
_SETTINGS = ("discount", "horizon", "minimize", "objective")


@dataclass(frozen=True)
class Study:
    """A model, and the question to put to it at each point."""

    model: Any
    keywords: dict[str, Any]
    state: Any = None
    policy: Any = None
    measure: Callable[[Solution], Mapping[str, Any]] | None = None

    def check(self, names: Iterable[str]) -> None:
        if twice := [name for name in names if name in self.keywords]:
            raise ValueError(f"{twice[0]} is both varied and given. Leave one out.")
        check_names(self.model, [name for name in names if name not in _SETTINGS])

    def answer(self, point: Mapping[str, Any], neighbour: Solution | None) -> Solution:
        own = defaults_of(self.model)
        settings = {n: v for n, v in point.items() if n in _SETTINGS and n not in own}
        # An int where the model has a float would be compiled again.
        fields = {
            name: float(value) if type(own.get(name)) is float and type(value) is int else value
            for name, value in point.items()
            if name not in settings
        }
        model = with_parameters(self.model, fields)
        keywords: dict[str, Any] = {"initial": neighbour} | self.keywords | settings
        if self.policy is None:
            return solve(model, **keywords)
        return evaluate(model, self.policy, **keywords)

    def rows(self, points: Iterable[Mapping[str, Any]]) -> Iterator[dict[str, Any]]:
        """Each point starts from the values of the one before."""
        solution = None
        for point in points:
            try:
                solution = self.answer(point, solution)
                yield self.row(solution)
            except Exception as error:
                yield _failed(error)

    def batch(self, points: list[Any]) -> list[dict[str, Any]]:
        return list(self.rows(points))

    def row(self, solution: Solution) -> dict[str, Any]:
        row: dict[str, Any] = figure_at(solution, self.state)._asdict()
        mdp, state = solution.mdp, self.state
        if state is None and mdp.start is not None and np.count_nonzero(mdp.start) == 1:
            state = mdp.states[int(mdp.start.argmax())]
        if state is not None and self.policy is None and has_choices(mdp):
            row["action"] = solution.action(state)
        measured = self.measure(solution) if self.measure else {}
        return row | dict(measured if isinstance(measured, Mapping) else {"measure": measured})


def _failed(error: BaseException) -> dict[str, Any]:
    return {"failure": f"{type(error).__name__}: {error}"}


def _plain(values: Any, name: str) -> list[Any]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise TypeError(f"The grid needs a list of values for {name}, not {values!r}.")
    return [value.item() if isinstance(value, np.generic) else value for value in values]


def sweep(
    model: Any,
    grid: Mapping[str, Iterable[Any]],
    *,
    state: Any = None,
    policy: Any = None,
    measure: Callable[[Solution], Mapping[str, Any]] | None = None,
    executor: Any = None,
    **criterion: Any,
) -> Any:
    """Solve at every combination of the grid's values, and return a frame with a row for each.

    `model` is a model, or a class or function that makes one; `discount` and `horizon` can be
    varied for any. A row has the value and the best action at the start, or at `state`, and
    whatever `measure(solution)` returns. With `policy`, that is evaluated instead. A point that
    fails has its message under `failure`. `executor` is any `concurrent.futures.Executor`, or a
    Dask client. Other keywords are those of `solve`.
    """
    columns = sweep_columns(Study(model, criterion, state, policy, measure), grid, executor)
    if failures := list(filter(None, columns.get("failure", ()))):
        message = f"{len(failures):,} of the points failed. The first: {failures[0]}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return to_frame(columns)


def sweep_columns(
    study: Study, grid: Mapping[str, Iterable[Any]], executor: Any = None
) -> dict[str, list[Any]]:
    axes = {name: _plain(values, name) for name, values in grid.items()}
    count = math.prod(map(len, axes.values()))
    if not axes or not 0 < count <= MOST_POINTS:
        raise ValueError(f"A grid needs a parameter, and from 1 to {MOST_POINTS:,} points.")
    study.check(axes)
    if isinstance(study.model, MDP):
        check_start(study.model, study.state)
    points = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    results: Iterable[tuple[int, Any]] = enumerate(study.rows(points))
    if executor is not None:
        study = replace(study, keywords={"threads": 1} | study.keywords)  # workers fill the cores
        results = run_batches(study.batch, points, executor, math.isqrt(count // 4) + 1)
    rows: list[dict[str, Any]] = [{}] * count
    with progress("Sweeping", count) as update:
        for done, (position, row) in enumerate(results, 1):
            rows[position] = _failed(row) if isinstance(row, BaseException) else row
            update(done, f"{done:,} of {count:,}")
    names = dict.fromkeys(name for row in [{"value": 0, "error": 0}, *rows] for name in row)
    columns = {name: [point[name] for point in points] for name in axes}
    for name in sorted(names, key="failure".__eq__):
        missing = math.nan if name in ("value", "error") else None
        columns[f"result_{name}" if name in axes else name] = [r.get(name, missing) for r in rows]
    return columns


def plot_sweep(table: Any) -> Any:
    """The results of `sweep` over its one or two varying parameters."""
    columns = {
        name: [v if isinstance(v, Hashable) else text(v) for v in table[name]] for name in table
    }
    names = list(columns)
    cut = names.index("result_value" if "result_value" in names else "value")
    varying = [name for name in names[:cut] if len(set(map(repr, columns[name]))) > 1] or names[:1]
    held = {name: columns[name][0] for name in varying[2:]}
    rows = [n for n in range(len(columns[names[0]])) if all(columns[h][n] == held[h] for h in held)]
    kept = {name: [column[n] for n in rows] for name, column in columns.items()}
    panels = {name: kept[name] for name in names[cut:] if name not in ("error", "failure")}
    title = listing(f"{name} = {value}" for name, value in held.items())
    if len(varying) == 1:
        return plots.curves(varying[0], kept[varying[0]], panels, title)
    return plots.maps({name: kept[name] for name in varying[:2]}, panels, title)


def threshold(
    model: Any, parameter: str, low: float, high: float, *, state: Any = None, **criterion: Any
) -> Any:
    """A frame of the values of `parameter` at which the best action changes, in any state or in
    `state`, with the action before and after.

    The range is scanned at 32 points and then bisected, so an action that is best only between
    two neighbouring points, with the same action best at both, is missed. An int parameter stays
    whole, unless an end is a float. Other keywords are those of `solve`.
    """
    return to_frame(threshold_columns(Study(model, criterion, state), parameter, low, high))


def threshold_columns(study: Study, parameter: str, low: Any, high: Any) -> dict[str, list[Any]]:
    if not (all(isinstance(end, Real) for end in (low, high)) and 0 < high - low < math.inf):
        raise ValueError(f"Give a finite range from low to high, not {low!r} to {high!r}.")
    study.check([parameter])
    # Ties within the bounds blur a threshold, so the bounds are tighter than usual.
    study = replace(study, keywords={"tolerance": 1e-9} | study.keywords)
    whole = parameter == "horizon" or is_whole(study.model, parameter)
    whole &= isinstance(low, Integral) and isinstance(high, Integral) and parameter != "discount"
    last: Solution | None = None

    def best_at(x: Any) -> dict[Any, list[Any]]:
        nonlocal last
        try:
            last = study.answer({parameter: x}, last)
        except Exception as error:
            error.add_note(f"This was at {parameter} = {x!r}.")
            raise
        return _optimal_actions(last, study.state)

    def narrowed(found: dict[Any, list[Any]]) -> dict[Any, list[Any]]:
        """The actions that have been best all along. A state left with none has flipped."""
        return {s: [a for a in held.get(s, best) if a in best] for s, best in found.items()}

    scan = np.linspace(low, high, SCAN)
    left, *rest = np.unique(scan.round().astype(int) if whole else scan).tolist()
    held, flips = best_at(left), []
    with progress("Looking for thresholds", SCAN) as update:
        for number, end in enumerate(rest):
            at_end = best_at(end)
            while not all(narrowed(at_end).values()):
                right, found = end, at_end
                while right - left > (
                    1 if whole else 1e-9 * max(abs(left), abs(right), 1e-3 * (high - low))
                ):
                    middle = (left + right) // 2 if whole else (left + right) / 2
                    if all((still := narrowed(between := best_at(middle))).values()):
                        left, held = middle, still
                    else:
                        right, found = middle, between
                still = narrowed(found)
                flips += [(right, s, held[s][0], found[s][0]) for s in still if not still[s]]
                left, held = right, {s: still[s] or found[s] for s in still}
                update(number, f"{len(flips)} found")
                if len(flips) > MOST_FLIPS:
                    raise ValueError(
                        f"The policy changes more than {MOST_FLIPS} times by {parameter} = "
                        f"{right:g}. Narrow the range, or watch one state (state=, --state)."
                    )
            left, held = end, narrowed(at_end)
            update(number + 1)
    names = [f"{parameter}_at" if parameter in ("state", "before", "after") else parameter]
    return {
        name: [f[n] for f in flips] for n, name in enumerate([*names, "state", "before", "after"])
    }


def _optimal_actions(solution: Solution, state: Any) -> dict[Any, list[Any]]:
    """Those of one state, or of every state that has any."""
    if state is not None:
        return {state: solution.optimal_actions(state)}
    mdp, pairs = solution.mdp, np.flatnonzero(solution.optimal_pairs())
    states = pick(mdp.states, owners(mdp.table.state_ptr)[pairs])
    found: dict[Any, list[Any]] = {}
    for state, action in zip(states, pick(mdp.action_names, mdp.pair_action[pairs]), strict=True):
        found.setdefault(state, []).append(action)
    return found
