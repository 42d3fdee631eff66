"""Rules beside the optimum, exactly; and strategies ranked by cost per unit of effect."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from prudent.display import plots
from prudent.display.document import Document, Shown, Table, bound
from prudent.exact.solution import Solution
from prudent.exact.solving import evaluate, solve
from prudent.formats import exports
from prudent.formats.atomic import FilePath
from prudent.table.mdp import MDP
from prudent.table.policies import has_choices


class Figure(NamedTuple):
    value: float
    error: float

    def above(self, other: "Figure") -> bool:
        """Whether it is greater, whatever the two errors are."""
        return self.value - self.error > other.value + other.error


@dataclass(frozen=True, repr=False)
class Comparison(Shown):
    """One row for each policy. `comparison["name"]` is that row, and `solutions` has the rest."""

    title: str
    columns: dict[str, list[Any]]
    solutions: dict[Any, Solution]
    plane: tuple[str, str] | None = None  # the effect and the cost

    def __getitem__(self, name: Any) -> dict[str, Any]:
        row = dict(zip(self.columns["policy"], range(len(self.solutions)), strict=True))[name]
        return {header: column[row] for header, column in self.columns.items()}

    def to_frame(self) -> Any:
        return exports.to_frame(self.columns)

    def save(self, path: FilePath) -> None:
        exports.write(self.columns, path)

    def document(self) -> Document:
        notes = dict.fromkeys(note for found in self.solutions.values() for note in found.notes)
        columns = {name.replace("_", " "): column for name, column in self.columns.items()}
        columns["error"] = list(map(bound, columns["error"]))
        return Document(self.title, tables=[Table(columns)], notes=list(notes))

    def plot(self) -> Any:
        names = self.columns["policy"]
        if self.plane is None:
            losses = dict(zip(names, self.columns["loss"], strict=True))
            return plots.bars(losses, "Loss against the optimum")
        frontier = [n for n, status in enumerate(self.columns["status"]) if status == "efficient"]
        return plots.plane(names, {name: self.columns[name] for name in self.plane}, frontier)


def compare(
    model: Any,
    policies: Mapping[Any, Any] | Sequence[Any] | None = None,
    *,
    cost: str | None = None,
    effect: str | None = None,
    effect_discount: float | None = None,
    state: Any = None,
    **criterion: Any,
) -> Comparison:
    """Evaluate each policy exactly, from the start or from `state`, and set it beside the optimum.

    With `cost` and `effect`, two reward streams, rank the policies by cost per unit of effect
    instead. The strategies may then also be chains: `compare({"name": chain, ...}, cost=...)`.
    Other keywords are those of `evaluate`.
    """
    if (cost is None) != (effect is None):
        raise ValueError("Give both cost= and effect=, each the name of a reward stream.")
    if isinstance(model, Mapping):
        if cost is None or policies is not None:
            raise ValueError("Several models are compared by cost= and effect=, with no policies.")
        if choosy := [name for name, chain in model.items() if has_choices(chain)]:
            raise ValueError(f"{choosy[0]!r} has actions. Pass it with the policies to compare.")
        strategies = {name: (chain, "uniform") for name, chain in model.items()}
    else:
        strategies = {name: (model, policy) for name, policy in _named(policies).items()}
    if not strategies:
        raise ValueError("Give the policies to compare, as a dict from names to policies.")
    if cost is not None:
        criterion["objective"] = cost
    solutions = {name: evaluate(*strategy, **criterion) for name, strategy in strategies.items()}
    if cost is not None and effect is not None:
        return _by_cost_and_effect(solutions, cost, effect, effect_discount, state)
    solutions = {f"{n} (given)" if n == "optimal" else n: s for n, s in solutions.items()}
    return _against(solve(model, **criterion), solutions, state)


def _named(policies: Any) -> Mapping[Any, Any]:
    if isinstance(policies, Mapping):
        return policies
    listed = policies if isinstance(policies, list | tuple) else [policies] * (policies is not None)
    names = [p if isinstance(p, str) else getattr(p, "__name__", "<") for p in listed]
    if len(set(names)) < len(names) or any(name.startswith("<") for name in names):
        names = [f"policy {number + 1}" for number in range(len(listed))]
    return dict(zip(names, listed, strict=True))


def check_start(mdp: MDP, state: Any) -> None:
    if state is None and mdp.start is None:
        raise ValueError("This table names no start. Give the state to look at (state=, --state).")


def figure_at(solution: Solution, state: Any = None) -> Figure:
    """The value of a state, or of the start."""
    check_start(solution.mdp, state)
    return Figure(solution.start_value if state is None else solution.value(state), solution.error)


def _against(best: Solution, solutions: dict[Any, Solution], state: Any) -> Comparison:
    solutions = {"optimal": best} | solutions
    figures = [figure_at(solution, state) for solution in solutions.values()]
    top, sign = figures[0], -1 if best.criterion.minimize else 1
    losses = [
        sign * (top.value - figure.value) if top.above(figure) or figure.above(top) else 0.0
        for figure in figures
    ]
    columns: dict[str, list[Any]] = {
        "policy": list(solutions),
        "value": [figure.value for figure in figures],
        "loss": losses,
        "loss_percent": [100 * loss / abs(top.value) if top.value else math.nan for loss in losses],
        "error": [figure.error for figure in figures],
    }
    for name in best.mdp.streams if len(best.mdp.streams) > 1 else ():
        values = [figure_at(found.stream(name), state).value for found in solutions.values()]
        columns[f"total_{name}" if name in columns else name] = values
    return Comparison(f"Policies beside the optimum. {best.description}", columns, solutions)


def _by_cost_and_effect(
    solutions: dict[Any, Solution], cost: str, effect: str, discount: float | None, state: Any
) -> Comparison:
    costs = {name: figure_at(found, state) for name, found in solutions.items()}
    effects = {name: figure_at(s.stream(effect, discount), state) for name, s in solutions.items()}
    for name in solutions:
        if not math.isfinite(costs[name].value + effects[name].value):
            raise ValueError(f"The totals of {name!r} are infinite. Give a discount or a horizon.")
    names = sorted(solutions, key=lambda name: (costs[name].value, -effects[name].value))

    def better(one: Any, other: Any) -> bool:
        return costs[other].above(costs[one]) or effects[one].above(effects[other])

    def ratio(dearer: Any, cheaper: Any) -> float:
        added = costs[dearer].value - costs[cheaper].value
        return added / (effects[dearer].value - effects[cheaper].value)

    status: dict[Any, str] = {}
    frontier: list[Any] = []
    for name in names:
        if rivals := [other for other in names if better(other, name) and not better(name, other)]:
            status[name] = f"dominated by {rivals[0]}"
        elif frontier and not better(name, frontier[-1]):
            status[name] = f"same as {frontier[-1]}"
        else:
            # A mix of its neighbours on the frontier would buy as much effect for less.
            while len(frontier) > 1 and ratio(frontier[-1], frontier[-2]) > ratio(
                name, frontier[-1]
            ):
                status[frontier.pop()] = "dominated by a mix"
            frontier.append(name)
            status[name] = "efficient"
    before = dict(zip(frontier[1:], frontier, strict=False))

    def added(figures: dict[Any, Figure]) -> list[float]:
        return [
            figures[n].value - figures[before[n]].value if n in before else math.nan for n in names
        ]

    cost, effect = (
        f"total_{n}" if n in ("policy", "status", "error") else n for n in (cost, effect)
    )
    columns: dict[str, list[Any]] = {
        "policy": names,
        cost: [costs[name].value for name in names],
        effect: [effects[name].value for name in names],
        "added_cost": added(costs),
        "added_effect": added(effects),
        "cost_per_effect": [ratio(n, before[n]) if n in before else math.nan for n in names],
        "status": [status[name] for name in names],
        "error": [max(costs[name].error, effects[name].error) for name in names],
    }
    return Comparison(f"Added {cost} for each unit of {effect}", columns, solutions, (effect, cost))
