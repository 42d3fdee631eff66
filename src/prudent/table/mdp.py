"""`MDP`: a table together with the user's names, rewards and settings."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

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
