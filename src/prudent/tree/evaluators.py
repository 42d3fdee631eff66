"""Evaluators that answer a batch of leaves from Python: networks, and exact solutions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from prudent.errors import ModelError
from prudent.model.criterion import Criterion
from prudent.model.engine import Engine
from prudent.model.model import defines
from prudent.model.policy import arguments_of
from prudent.runtime.arrays import Floats, Ints, whole
from prudent.tree.compiling import entry
from prudent.tree.plan import Plan
from prudent.tree.tree import NO_SLOT, Tree, edges_of, fail, mover

BY_POSITION = np.empty(0, np.int64)


class Network:
    """Any function from a batch of observations to priors and the mover's values."""

    def __init__(self, function: Callable[..., Any], engine: Engine, state: Any) -> None:
        self.function, self.engine = function, engine
        self.name = f"The evaluator {getattr(function, '__name__', type(function).__name__)}"
        if not defines(engine.model, "observe"):
            raise ModelError(
                f"{self.name} needs observations: give the model observe(self, state). "
                "For a function of one state, pass it as heuristic= instead."
            )
        self.shape = np.shape(engine.model.observe(state))  # type: ignore[attr-defined]
        self.size = int(np.prod(self.shape))
        self.slots, self.columns = BY_POSITION, 0
        self.timed = "time" in arguments_of(function)

    def answer(self, tree: Tree, plan: Plan, rows: int) -> tuple[Any, Floats]:
        # A copy, since the function may keep its argument.
        batch = plan.observations[:rows].reshape(rows, *self.shape).copy()
        when = {"time": tree.times[plan.asked[:rows]]} if self.timed and len(tree.times) else {}
        answer = self.function(batch, **when)
        if not isinstance(answer, tuple | list) or len(answer) != 2:
            raise ModelError(f"{self.name} must return (priors, values), not {_kind(answer)}.")
        try:
            priors = np.require(answer[0], np.float32, ["C", "W"])
            values = np.array(answer[1], np.float64, order="C")
        except (TypeError, ValueError, RuntimeError) as error:
            raise ModelError(f"{self.name} must return two arrays of numbers: {error}") from error
        if not self.columns:
            self._name_columns(priors.shape[-1] if priors.ndim else 1)
        sides = len(tree.weights)
        wanted = (rows, self.columns), (rows,) if sides == 1 else (rows, sides)
        if (
            priors.shape != wanted[0]
            or not priors.size
            or values.shape not in (wanted[1], (rows, sides))
        ):
            raise ModelError(
                f"{self.name} returned priors of shape {priors.shape} and values of shape "
                f"{values.shape}. For this batch they must be {wanted[0]} and {wanted[1]}."
            )
        return priors, values.reshape(rows, sides)

    def _name_columns(self, given: int) -> None:
        """An agent names its own, and may have one more for all the actions that it never met."""
        own = getattr(self.function, "all_actions", None)
        listed = getattr(self.engine.model, "all_actions", None) if own is None else own
        actions = range(given) if listed is None else listed
        self.slots = np.array([self.engine.pack_action(action) for action in actions], np.int64)
        self.columns = len(actions) + (own is not None and given == len(actions) + 1)


class Exact:
    """A `Solution`. Its values are the leaves', and its best actions get most of the prior."""

    name, size, columns, slots = "The solution given as evaluator", 0, 0, BY_POSITION

    def __init__(self, solution: Any, engine: Engine) -> None:
        self.solution, self.engine = solution, engine

    def answer(self, tree: Tree, plan: Plan, rows: int) -> tuple[Any, Floats]:
        nodes = plan.asked[:rows]
        priors = np.empty((rows, tree.nodes["count"][nodes].max()), np.float32)
        values = np.empty((rows, len(tree.weights)))
        timed = self.solution.criterion.horizon is not None
        for row, node in enumerate(nodes):
            state, record = self.engine.unpack(tree.states[node]), tree.nodes[node]
            when = {"time": int(tree.times[node])} if timed and len(tree.times) else {}
            values[row] = self.solution.value(state, **when)
            if len(tree.weights) == 1 and record["player"]:
                values[row] *= -1
            best = set(self.solution.optimal_actions(state, **when))
            words = tree.actions[record["first"] :][: record["count"]]
            chosen = np.array([self.engine.unpack_action(word) in best for word in words])
            priors[row, : len(words)] = chosen + 0.1 / len(words)
        return priors, values


Evaluator = Network | Exact


def evaluator_for(given: Any, engine: Engine, state: Any) -> Evaluator:
    if hasattr(given, "optimal_actions"):
        return Exact(given, engine)
    if not callable(given):
        raise TypeError(
            "evaluator must be a Solution, or a function from a batch of observations to "
            f"(priors, values), not {_kind(given)}."
        )
    return Network(given, engine, state)


def consult(evaluator: Evaluator, tree: Tree, plan: Plan, criterion: Criterion, rows: int) -> None:
    """Put the waiting leaves to the evaluator, and its answers into the tree."""
    priors, values = evaluator.answer(tree, plan, rows)
    row = absorb(tree, plan, priors, values, evaluator.slots, -1.0 if criterion.minimize else 1.0)
    if row >= 0:
        state = evaluator.engine.unpack(tree.states[plan.asked[row]])
        what = "NaN, infinity or a negative prior (priors are probabilities, not logits)"
        raise ModelError(f"{evaluator.name} returned {what} for state {state!r}.")


@entry
def absorb(tree: Tree, plan: Plan, priors: Any, values: Floats, slots: Ints, flip: float) -> int:
    """Fill in every node that a walker waits at. Return a row that is unsound, or -1."""
    for walker in range(len(plan.paths)):
        node = whole(plan.paths[walker, plan.depths[walker]].node)
        row = whole(tree.nodes[node].row) - 1
        if row < 0:
            continue
        total, slot = 0.0, -1
        for at in edges_of(tree, node):
            # Actions mostly come in the order of their slots, so look on from the last one.
            slot, tries = slot + 1, len(slots)
            while tries and (slot == len(slots) or slots[slot] != tree.actions[at]):
                slot, tries = (0, tries) if slot == len(slots) else (slot + 1, tries - 1)
            column = len(slots) if len(slots) and not tries else slot
            if column == priors.shape[1]:
                return fail(tree, NO_SLOT, at) - 1
            if not 0 <= priors[row, column] < np.inf:
                return row
            tree.edges[at].prior = priors[row, column]
            total += priors[row, column]
        # No legal move is ruled out for ever; with no prior on any of them, they are alike.
        floor = (1e-4 if total else 1.0) / tree.nodes[node].count
        scale = (1 - 1e-4) / total if total else 0.0
        for at in edges_of(tree, node):
            tree.edges[at].prior = floor + scale * tree.edges[at].prior
        for side in range(len(tree.weights)):
            if not abs(values[row, side]) < np.inf:
                return row
            value = tree.values[node, side]
            value.estimate = value.mean = flip * mover(tree, node)[1] * values[row, side]
        tree.nodes[node].row = 0
    plan.settings[0].rows = 0
    return -1


def _kind(value: Any) -> str:
    return f"a {type(value).__name__}"
