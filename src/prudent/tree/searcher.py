"""`search` and `Searcher`."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from threading import Lock
from typing import Any

import numpy as np

from prudent.model.criterion import Criterion, Objective
from prudent.tree.forest import Forest, Packed
from prudent.tree.index import locate
from prudent.tree.options import Options
from prudent.tree.plan import DRAW, Plan
from prudent.tree.result import SearchResult, SearchResults
from prudent.tree.tree import NODES

KEPT = 12  # a tree is kept until it has this many times the nodes that one search can add


def search(model: Any, state: Any, *, time: float = 0, **options: Any) -> SearchResult:
    """Choose an action in `state` by PUCT tree search. The options are those of `Searcher`."""
    return Searcher(model, **options).search(state, time)


class Searcher:
    """A policy that searches, and keeps what it found for the moves that follow.

    Budget: `simulations` (10,000 by default), `seconds`, or whichever comes first; `memory` in
    bytes; `threads`. With one thread and no `seconds`, a `seed` reproduces the search exactly.

    Leaves are valued by a uniformly random rollout, or by one of: `rollout`, a policy to roll
    out; `heuristic(state)`, a value; `evaluator`, a `Solution`, an `Agent`, or a function from a
    batch of observations to priors and the mover's values, called with up to `batch` at once.

    At the root: `noise` is the share of Dirichlet noise in the priors, `temperature` samples the
    action, and `gumbel=True` uses sequential halving (among that many moves, if it is a number).
    `exploration` scales PUCT's constant.

    `discount`, `horizon`, `minimize` and `objective` override the model's own.
    """

    def __init__(
        self,
        model: Any,
        *,
        discount: float | None = None,
        horizon: int | None = None,
        minimize: bool | None = None,
        objective: Objective | None = None,
        **options: Any,
    ) -> None:
        self.model, self.options = model, Options(**options)
        own, evaluator = model, self.options.evaluator
        if hasattr(evaluator, "check") and hasattr(evaluator, "criterion"):
            # An agent's values belong to its own criterion.
            evaluator.check(model)
            own = evaluator.criterion
        self.criterion = Criterion.of(
            own, discount=discount, horizon=horizon, minimize=minimize, objective=objective
        )
        self._kept: tuple[Forest, Plan] | None = None
        self._forests, self._lock = 0, Lock()

    def action(self, state: Any, time: float = 0) -> Any:
        return self.search_many([state], time).actions[0]

    __call__ = action

    def search(self, state: Any, time: float = 0) -> SearchResult:
        """Search from `state`. Under a horizon, `time` steps have already passed."""
        return self.search_many([state], time)[0]

    def search_many(self, states: Iterable[Any], time: Any = 0) -> SearchResults:
        """Search each state with the whole budget of simulations, batching leaves across them."""
        states = states if isinstance(states, Packed) else list(states)
        if not states:
            raise ValueError("There are no states to search.")
        with self._lock:
            kept, self._kept = self._kept, None  # an error leaves the tree half updated
            forest, plan = self._resume(*kept, states, time) if kept else (None, None)
            if forest is None or plan is None:
                del kept
                seed = None if self.options.seed is None else (self.options.seed, self._forests)
                forest = Forest(self.model, self.criterion, self.options, states, seed)
                plan = forest.plan(states, time)
                self._forests += 1
            forest.plant(plan)
            counts = forest.tree.nodes["count"][plan.roots["node"]].tolist()
            if 0 in counts:
                raise ValueError(
                    f"There is no action to choose in state {states[counts.index(0)]!r}: the "
                    "process has ended there, or has reached its horizon."
                )
            if self.options.noise or self.options.gumbel:
                plan = plan._replace(draws=self._draws(np.array(counts)[:, None]))
            forest.run(plan)
            results = SearchResults(forest, plan, max(counts))
            if self.options.temperature:
                with np.errstate(divide="ignore"):
                    logits = np.log(results._moves["policy"]) / self.options.temperature
                results.choices[:] = (logits + self._random.gumbel(size=logits.shape)).argmax(1)
            self._kept = forest, plan
            return results

    def reset(self) -> None:
        """Forget the tree, as after a change to the evaluator."""
        self._kept = None

    def _resume(
        self, forest: Forest, last: Plan, states: Sequence[Any], time: Any
    ) -> tuple[Forest, Plan] | tuple[None, None]:
        """Go on in the last search's tree, if it holds the new roots and is not mostly history."""
        spent = np.minimum(last.roots["taken"], last.roots["budget"]).sum()
        crowded = forest.tree.tally[NODES] > KEPT * (spent + 64)
        if forest.full or crowded or len(states) != len(last.roots):
            return None, None
        plan = forest.plan(states, time)
        plan.roots["ply"] = last.roots["ply"]
        return (forest, plan) if locate(forest.tree, plan.roots, plan.states) else (None, None)

    def _draws(self, counts: Any) -> Any:
        shape = len(counts), counts.max()
        draws = np.zeros(shape, DRAW)
        if self.options.gumbel:
            draws["noise"] = self._random.gumbel(size=shape)
        else:
            # The more moves there are, the fewer of them the noise favours.
            shares = self._random.gamma(np.minimum(1, 10 / counts), size=shape)
            shares *= np.arange(shape[1]) < counts
            draws["noise"] = shares / shares.sum(1, keepdims=True)
        return draws

    @cached_property
    def _random(self) -> np.random.Generator:
        return np.random.default_rng(self.options.seed)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_kept": None, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=Lock())
