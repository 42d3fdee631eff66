"""What a search returns."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from prudent.display.document import Document, Shown, Table, cell, figure
from prudent.runtime.arrays import Floats, Ints, Mask
from prudent.tree.conclusion import BRANCH, MOVE, VERDICT, conclude, sketch
from prudent.tree.forest import NEGLIGIBLE, Forest, rollout_steps
from prudent.tree.plan import Plan

LONGEST_LINE, MOST_BRANCHES, MOST_ROWS = 24, 24, 20


class Branch(NamedTuple):
    """A move in the top of the tree. After a move with chance comes its likeliest outcome."""

    parent: int  # its place in `top`; the root, at 0, has -1
    action: Any
    visits: int
    value: float


@dataclass(frozen=True, repr=False)
class SearchResult(Shown):
    """The move that a search chose, and why.

    Values are in the model's units, and player 0's in a zero-sum game. Where each player has a
    reward of their own, `value` and `proven` hold one for each, and the rest are the mover's.
    """

    action: Any
    value: Any
    proven: Any  # the exact value, or None
    bounds: tuple[float, float]  # proven limits on the value
    visits: dict[Any, int]
    q: dict[Any, float]  # NaN for an action that was never tried
    q_bounds: dict[Any, tuple[float, float]]
    prior: dict[Any, float]
    policy: dict[Any, float]  # a network's target: the share of visits, or Gumbel's improved policy
    line: list[Any]  # the moves expected from here on
    top: list[Branch]
    simulations: int
    notes: tuple[str, ...]

    def columns(self) -> dict[str, list[Any]]:
        """A row for each action: the chosen one first, then by visits."""
        order = sorted(self.visits, key=lambda move: (move != self.action, -self.visits[move]))
        columns = {name: getattr(self, name) for name in ("visits", "q", "prior", "policy")}
        columns["proven"] = {move: _proof(*self.q_bounds[move]) for move in order}
        return {"action": order} | {name: [of[a] for a in order] for name, of in columns.items()}

    def to_frame(self) -> Any:
        from prudent.formats.exports import to_frame

        return to_frame(self.columns())

    def plot(self) -> Any:
        """The top of the tree, as a Matplotlib figure."""
        from prudent.display.plots import tree

        parents, actions, visits, values = zip(*self.top, strict=True)
        return tree(parents, ["", *actions[1:]], visits, values)

    def document(self, name: Callable[[Any], Any] = cell) -> Document:
        """`name` writes an action of the root."""
        columns = {name: column[:MOST_ROWS] for name, column in self.columns().items()}
        for key, digits in (("q", 5), ("prior", 3)):
            columns[key] = [float(f"{number:.{digits}g}") for number in columns[key]]
        columns["action"] = list(map(name, columns["action"]))
        del columns["policy"]
        if not any(columns["proven"]):
            del columns["proven"]
        values = self.value if isinstance(self.value, tuple) else (self.value,)
        proof = _proof(*self.bounds) * any(columns.get("proven", ()))
        proof = "proven" if self.proven is not None else f"estimate{proof and '; proven ' + proof}"
        facts = {
            "action": name(self.action),
            "value": f"{', '.join(figure(value, 5) for value in values)} ({proof})",
            "main line": " ".join(map(cell, self.line)),
            "simulations": f"{self.simulations:,}",
        }
        more = len(self.visits) - MOST_ROWS
        footer = f"and {more:,} more actions" * (more > 0)
        return Document("Search", facts, [Table(columns, footer=footer)], self.notes)


class SearchResults(Sequence[SearchResult]):
    """The results for many roots. Arrays give their gist without making an object for each."""

    def __init__(self, forest: Forest, plan: Plan, moves: int) -> None:
        self._forest, self._tree, self._plan = forest, forest.tree, plan
        self._flip = -1.0 if forest.criterion.minimize else 1.0
        self._moves = np.zeros((len(plan.roots), moves), MOVE)
        self._verdicts = np.empty(len(plan.roots), VERDICT)
        self._values = np.empty((len(plan.roots), len(forest.tree.weights)))
        self._bounds = forest.tree.values[plan.roots["node"]]  # a later search may tighten them
        conclude(forest.tree, plan, self._moves, self._verdicts, self._values)
        self.choices: Ints = self._verdicts["choice"]  # positions among each root's legal actions

    @property
    def actions(self) -> list[Any]:
        return list(map(self._forest.engine.unpack_action, self.packed_actions.tolist()))

    @property
    def packed_actions(self) -> Ints:
        return self._moves["action"][np.arange(len(self)), self.choices]

    @property
    def proven(self) -> Mask:
        """Which roots' values are exact."""
        return (self._bounds["lower"] == self._bounds["upper"]).all(1)

    @property
    def values(self) -> Floats:
        """(roots,), or (roots, players) where each player has a reward of their own."""
        return self._flip * (self._values[:, 0] if self._values.shape[1] == 1 else self._values)

    @property
    def policies(self) -> Floats:
        """(roots, columns): the columns of the network's priors, or else of the legal actions."""
        return self._by_column(self._moves["policy"])

    @property
    def legal(self) -> Mask:
        """Which of the entries of `policies` belong to a legal action."""
        return self._by_column(np.ones(self._moves.shape)) > 0

    def _by_column(self, by_move: Floats) -> Floats:
        evaluator = self._forest.evaluator
        legal = np.arange(by_move.shape[1]) < self._verdicts["count"][:, None]
        if evaluator is None or not evaluator.columns:
            return by_move * legal
        slots, actions, width = evaluator.slots, self._moves["action"][legal], evaluator.columns
        order = slots.argsort()
        column = order.take(np.searchsorted(slots[order], actions), mode="clip")
        cells = legal.nonzero()[0] * width + np.where(slots[column] == actions, column, len(slots))
        sums: Any = np.bincount(cells, by_move[legal], len(self) * width)
        return sums.reshape(-1, width)

    def __len__(self) -> int:
        return len(self._verdicts)

    def __getitem__(self, root: Any) -> Any:
        if isinstance(root, slice):
            return [self[each] for each in range(len(self))[root]]
        tree, flip, unpack = self._tree, self._flip, self._forest.engine.unpack_action
        choice, count, simulations = self._verdicts[root].item()
        node = self._plan.roots[root].item()[0]
        words, visits, q, lower, upper, prior, policy = zip(
            *self._moves[root, :count].tolist(), strict=True
        )
        line, top = np.empty(LONGEST_LINE, np.int64), np.empty(MOST_BRANCHES, BRANCH)
        length, rows = sketch(tree, node, choice, line, top)
        actions = list(map(unpack, words))
        values = tuple(flip * value + 0.0 for value in self._values[root].tolist())
        bounds = [_turned(flip, low, high) for *_, low, high in self._bounds[root].tolist()]
        own = int(tree.nodes[node]["player"]) if len(values) > 1 else 0
        value = values if len(values) > 1 else values[0]
        return SearchResult(
            action=actions[choice],
            value=value,
            proven=value if all(low == high for low, high in bounds) else None,
            bounds=bounds[own],
            visits=dict(zip(actions, visits, strict=True)),
            q={action: flip * each + 0.0 for action, each in zip(actions, q, strict=True)},
            q_bounds={
                a: _turned(flip, *ends) for a, *ends in zip(actions, lower, upper, strict=True)
            },
            prior=dict(zip(actions, prior, strict=True)),
            policy=dict(zip(actions, policy, strict=True)),
            line=list(map(unpack, line[:length].tolist())),
            top=[Branch(-1, None, sum(visits), values[own])]
            + [Branch(up, unpack(a), n, flip * v) for up, a, n, v, _ in top[:rows].tolist()],
            simulations=simulations,
            notes=self._notes(),
        )

    def _notes(self) -> tuple[str, ...]:
        forest, notes = self._forest, []
        if forest.full:
            notes.append(
                f"The tree filled its {forest.options.memory:,} bytes, which ended the search."
            )
        if self._plan.settings["cut"][0]:
            steps = rollout_steps(forest.criterion)
            if forest.criterion.discount**steps > NEGLIGIBLE:
                notes.append(
                    f"Some rollouts were cut off after {steps:,} steps; later rewards are left out."
                )
        return tuple(notes)


def _turned(flip: float, lower: float, upper: float) -> tuple[float, float]:
    return (lower + 0.0, upper + 0.0) if flip > 0 else (0.0 - upper, 0.0 - lower)


def _proof(lower: float, upper: float) -> str:
    if lower == upper:
        return f"= {figure(lower, 5)}"
    ends = ((">=", lower), ("<=", upper))
    return ", ".join(f"{sign} {figure(end, 5)}" for sign, end in ends if math.isfinite(end))
