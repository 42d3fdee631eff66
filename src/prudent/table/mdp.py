"""`MDP`: a table together with the user's names, rewards and settings."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from prudent.errors import ModelError
from prudent.model.criterion import Objective
from prudent.runtime.arrays import Floats, Ints, Mask
from prudent.table.names import Names
from prudent.table.table import Outcomes, Table


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MDP:
    """An enumerated model. Get one from `explore`, `load` or a `from_...` constructor."""

    table: Table
    states: Names
    action_names: Names  # a chain has the single action None
    pair_action: Ints  # (pairs,) positions in action_names
    rewards: Floats  # (streams, pairs) expected reward of one step
    streams: tuple[str, ...] = ("reward",)
    start: Floats | None = None  # (states,) probabilities, or None where the source names no start
    duration: Floats | None = None  # (entries,), or None where every step takes 1
    player: Ints | None = None  # (states,) who moves, in a game
    final_rewards: Floats | None = None  # (streams, states)
    labels: Mapping[str, Mask] = field(default_factory=dict)  # named sets of states
    frontier: Mask | None = None  # states left unexpanded because the horizon comes first
    outcomes: Outcomes | None = None  # kept where rewards vary between a pair's outcomes
    source: Any = None  # the Model that was explored
    notes: tuple[str, ...] = ()  # what the user should know about how the source was read
    discount: float = 1.0
    horizon: int | None = None
    minimize: bool = False
    objective: Objective | None = None

    @staticmethod
    def from_pairs(state_ptr: Any, a_indices: Any, R: Any, Q: Any, **settings: Any) -> "MDP":
        """From one reward in `R` and one row of `Q` (sparse or dense) for each state-action pair.

        State `s` owns pairs `state_ptr[s]:state_ptr[s + 1]`, whose actions `a_indices` names;
        a state with none has ended. The settings are `discount`, `horizon`, `minimize`, and
        `start` (a state, or a probability for each).
        """
        from prudent.table.arrays import from_pairs

        return from_pairs(state_ptr, a_indices, R, Q, **settings)

    @staticmethod
    def from_arrays(P: Any, R: Any, *, layout: str, **settings: Any) -> "MDP":
        """From transitions indexed `[action][state, next]` ("ASS") or `[state, action, next]`
        ("SAS"). `R` is given by state, by `[state, action]`, or like `P`. A reward of -inf
        (+inf with `minimize`) marks an unavailable action. The settings are `from_pairs`'s.
        """
        from prudent.table.arrays import from_arrays

        return from_arrays(P, R, layout, **settings)

    @staticmethod
    def from_gymnasium(env: Any, **settings: Any) -> "MDP":
        """From a Gymnasium environment that lists its transitions, or from its id."""
        from prudent.table.gym import from_gymnasium

        return from_gymnasium(env, **settings)

    @staticmethod
    def from_frame(frame: Any, **options: Any) -> "MDP":
        """From a pandas or Polars frame of transitions. The options are those of `load`."""
        from prudent.table.frames import from_frame

        return from_frame(frame, **options)

    def save(self, path: Any) -> None:
        """Write a file that `load` reads back."""
        from prudent.table.files import save

        save(self, path)

    def _simulator(self) -> Any:
        """This table as a model that search and simulation can run."""
        from prudent.table.simulator import simulator

        return simulator(self)

    def actions(self, state: Any) -> list[Any]:
        """The legal actions; none once the process has ended."""
        pairs = self.pairs_of(self.position(state))
        return [self.action_names[code] for code in self.pair_action[pairs].tolist()]

    def position(self, state: Any) -> int:
        """Where `state` stands in `states`."""
        if state not in self.states:
            remedy = ""
            if self.source is not None:
                remedy = " It can't be reached from the start: list it in the model's states()."
            raise ModelError(f"There is no state {state!r} among {self.states!r}.{remedy}")
        return self.states.find(state)

    def pairs_of(self, position: int) -> range:
        """The pairs that belong to the state at `position`."""
        return range(*self.table.state_ptr[position : position + 2])

    def describe_pair(self, pair: int) -> str:
        """A pair in the user's own names, for messages."""
        state = self.states[int(np.searchsorted(self.table.state_ptr, pair, side="right")) - 1]
        action = self.action_names[int(self.pair_action[pair])]
        return f"state {state!r}" + ("" if action is None else f", action {action!r}")

    def __repr__(self) -> str:
        return f"MDP({len(self.states):,} states, {len(self.pair_action):,} state-action pairs)"
