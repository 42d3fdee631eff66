"""The one problem onto which every criterion is reduced, and its answer."""

from typing import Any, NamedTuple

import numpy as np

from prudent.runtime.arrays import Floats, Ints, Mask, offsets, owners
from prudent.table.table import Table

NONE = np.empty(0)
NOBODY = np.empty(0, bool)


class System(NamedTuple):
    """The equations v(s) = best over the pairs of s of (reward + keep * E[v(next)]).

    The best is the largest, except in a minimizer's states. `leak` is 1 - `keep`, stored apart
    because a discount near 1 would lose its digits.
    """

    table: Table
    reward: Floats  # (pairs,)
    keep: Floats  # (pairs,), or (1,) where all pairs share it
    leak: Floats  # like keep
    final: Floats  # (states,) the value of a state without pairs, and 0 elsewhere
    minimizer: Mask = NOBODY  # (states,), or empty where everyone maximises
    doubt: Floats = NONE  # (pairs,) absolute error of each reward, or empty for none
    noise: Any = 0.0  # relative error of every figure, where they were derived with rounding

    @property
    def states(self) -> int:
        return len(self.final)

    @property
    def pairs(self) -> int:
        return len(self.reward)

    @property
    def live(self) -> Mask:
        """The states in which the process goes on."""
        return self.table.state_ptr[1:] > self.table.state_ptr[:-1]

    @property
    def owner(self) -> Ints:
        """The state of each pair."""
        return owners(self.table.state_ptr)

    @property
    def minimizing(self) -> Mask:
        return self.minimizer if len(self.minimizer) else np.zeros(self.states, bool)

    @property
    def leaking(self) -> Mask:
        """The pairs that discount what follows them."""
        return np.resize(self.leak > 0, self.pairs) if self.leak.any() else self.no_pairs()

    def no_pairs(self) -> Mask:
        return np.zeros(self.pairs, bool)

    def of_pairs(self, by_state: Any) -> Any:
        """Each pair's entry of an array over states."""
        return np.repeat(by_state, np.diff(self.table.state_ptr))

    def first_pairs(self, among: Mask | None = None) -> Ints:
        """Each state's first pair, or its first `among` those given; -1 where it has none."""
        ptr = self.table.state_ptr
        if among is None:
            return np.where(self.live, ptr[:-1], -1)
        first = np.append(np.flatnonzero(among), self.pairs)[offsets(among)[ptr[:-1]]]
        return np.where(first < ptr[1:], first, -1)

    def select(self, pairs: Ints, state_ptr: Ints) -> "System":
        """The system of these pairs alone, grouped into states by `state_ptr`."""
        shared = len(self.keep) == 1
        return self._replace(
            table=self.table._replace(state_ptr=state_ptr, pair_row=self.table.pair_row[pairs]),
            reward=self.reward[pairs],
            keep=self.keep if shared or not len(pairs) else self.keep[pairs],
            leak=self.leak if shared or not len(pairs) else self.leak[pairs],
            doubt=self.doubt[pairs] if len(self.doubt) else self.doubt,
        )

    def restrict(self, allowed: Mask) -> tuple["System", Ints]:
        """The system of the allowed pairs, and their present numbers."""
        pairs = np.flatnonzero(allowed)
        return self.select(pairs, offsets(allowed)[self.table.state_ptr]), pairs

    def follow(self, choice: Ints) -> "System":
        """The chain in which each state takes its chosen pair, and ends where that is -1."""
        return self.select(choice[choice >= 0], offsets(choice >= 0))

    def negated(self) -> "System":
        """The same problem with every figure's sign changed, and the players' aims as they are."""
        return self._replace(reward=-self.reward, final=0 - self.final)


class Answer(NamedTuple):
    """Values within proven bounds, and a policy whose own values lie within them too."""

    values: Floats
    lower: Floats
    upper: Floats
    choice: Ints  # (states,) the chosen pair, or -1

    @classmethod
    def exactly(cls, values: Floats, choice: Ints) -> "Answer":
        return cls(values.copy(), values.copy(), values.copy(), choice)

    def negated(self) -> "Answer":
        return Answer(0 - self.values, 0 - self.upper, 0 - self.lower, self.choice)

    def renumbered(self, pairs: Ints) -> "Answer":
        """With choices in the numbers of the system from which `pairs` were selected."""
        return self._replace(choice=np.append(pairs, -1)[self.choice])

    def settle(self, states: Mask, value: float, choice: Ints) -> None:
        """Overwrite the states whose value the graph gives exactly."""
        self.values[states] = self.lower[states] = self.upper[states] = value
        self.choice[states] = choice[states]


class Undefined(Exception):
    """The question has no answer. The message has a place for the names of the `states`."""

    def __init__(self, message: str, states: Mask) -> None:
        super().__init__(message)
        self.states = states
