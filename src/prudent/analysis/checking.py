"""`check`: a test of a model, to run before a long job."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from prudent.analysis.simulation import simulate
from prudent.display.document import Document, Shown
from prudent.errors import ModelError
from prudent.formats.exports import to_frame
from prudent.formats.text import listing
from prudent.model import slots
from prudent.model.backend import OUTGROWN, install
from prudent.model.criterion import Criterion
from prudent.model.engine import Engine, simulator_of
from prudent.model.model import defines
from prudent.model.probe import Walk
from prudent.model.replay import Unlistable
from prudent.model.results import line_of
from prudent.runtime.arrays import Mask, owners
from prudent.table.exploration import explore
from prudent.table.exploration_limits import TooLarge
from prudent.table.mdp import MDP

_PACKAGE = str(Path(__file__).parents[1])


@dataclass(repr=False)
class Check(Shown):
    """`problems` would stop a job. `warnings` are things that may not be what was meant."""

    name: str
    facts: dict[str, Any] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok

    def columns(self) -> dict[str, list[Any]]:
        rows = [*self.facts.items(), *(("problem", it) for it in self.problems)]
        rows += [("warning", it) for it in self.warnings]
        return {"check": [name for name, _ in rows], "result": [found for _, found in rows]}

    def to_frame(self) -> Any:
        return to_frame(self.columns())

    def document(self) -> Document:
        problems = {"problem" + f" {k}" * (k > 1): it for k, it in enumerate(self.problems, 1)}
        facts = {name: f"{it:,}" if type(it) is int else it for name, it in self.facts.items()}
        title = f"{self.name}: " + ("no problems found" if self.ok else "faulty")
        return Document(title, facts | problems, (), self.warnings)


def check(model: Any, max_states: int = 200_000) -> Check:
    """Look for impure steps, bad states and rewards, dead ends and unreachable states, and say
    how large the model is and whether it compiles.

    Up to `max_states`, every step is tried. A larger model is tested on random episodes.
    """
    report = Check(type(model).__name__)
    if isinstance(model, MDP):
        _survey(report, model, Criterion.of(model))
        return report
    simulator_of(model)
    with _reporting(report):
        criterion, engine = Criterion.of(model), Engine(model)
        report.facts["reward streams"] = listing(engine.streams)
        report.facts["compiles"] = _compiles(engine)
        if criterion.objective is not None:
            criterion.weights(engine.streams)
        try:
            mdp = explore(model, max_states, horizon=criterion.horizon)
        except Unlistable as refusal:
            large = isinstance(refusal, TooLarge)
            report.facts["states"] = f"over {max_states:,}" if large else "can't be listed"
            report.warnings.append(str(refusal))
            if defines(model, "start"):
                steps = simulate(model, episodes=200, seed=0, max_steps=500).steps.totals
                report.facts["random steps tried"] = int(steps.sum())
        else:
            # The walk makes each call twice, here from states all over the model.
            Walk(model, mdp.states[:: 1 + len(mdp.states) // 200], 200, 1)
            _survey(report, mdp, criterion)
    return report


@contextmanager
def _reporting(report: Check) -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        report.problems.append(str(error))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [
            it
            for it in frames
            if not it.filename.startswith(_PACKAGE) and "contextlib" not in it.filename
        ]
        place = f" at {line_of(theirs[-1].filename, theirs[-1].lineno)}" if theirs else ""
        notes = getattr(error, "__notes__", ())
        report.problems.append(" ".join([f"{type(error).__name__}{place}: {error}.", *notes]))


def _compiles(engine: Engine) -> str:
    port, pairs = engine.port(0), engine.sample.pairs
    if reason := install(port, [slots.ADVANCE], may_compile=True)[slots.ADVANCE]:
        return f"no: {reason}"
    for state, action in pairs:
        port.trial(slots.ADVANCE, state, action, port.run)
    return f"partly: {OUTGROWN}" if 2 * port.interpreted > len(pairs) else "yes"


def _survey(report: Check, mdp: MDP, criterion: Criterion) -> None:
    table, states = mdp.table, mdp.states
    stopped = np.diff(table.state_ptr) == 0
    ended = stopped if mdp.frontier is None else stopped & ~mdp.frontier
    report.facts |= {
        "states": len(states),
        "state-action pairs": len(mdp.pair_action),
        "transitions": int(np.diff(table.row_ptr)[table.pair_row].sum()),
        "ending states": int(ended.sum()),
    }
    report.warnings += mdp.notes

    def warn(which: Mask, what: str) -> None:
        if count := int(which.sum()):
            examples = listing([states[int(at)] for at in np.flatnonzero(which)[:4]])
            report.warnings.append(f"{what} ({count:,} in all): {examples}{', ...' * (count > 4)}.")

    if mdp.start is not None:
        warn(~_reached(mdp, mdp.start > 0, backwards=False), "States that the start never leads to")
        warn(ended & (mdp.start > 0), "First states that have no actions")
    if ended.any():
        warn(
            ~_reached(mdp, stopped, backwards=True),
            "Dead ends, from which the process can never end",
        )
    elif criterion.discount == 1 and criterion.horizon is None:
        report.warnings.append(
            "The process never ends and has no discount or horizon, so its total reward may be "
            "infinite. Set one of those, or solve with average=True."
        )


def _reached(mdp: MDP, sources: Mask, backwards: bool) -> Mask:
    """The states that `sources` lead to; or, backwards, that lead to them."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import dijkstra

    table, count = mdp.table, len(mdp.states)
    tails = np.r_[owners(table.state_ptr), count + owners(table.row_ptr)]  # states, then rows
    heads = np.r_[count + table.pair_row, table.successor]
    edges = (heads, tails) if backwards else (tails, heads)
    graph = csr_array((np.ones(len(tails)), edges), shape=(count + len(table.row_ptr),) * 2)
    distances = dijkstra(graph, indices=np.flatnonzero(sources), min_only=True, unweighted=True)
    return np.isfinite(distances[:count])
