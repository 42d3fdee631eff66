"""How exact an answer must be."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from prudent.exact.system import Answer, System
from prudent.runtime.arrays import Floats, Ints, Mask
from prudent.runtime.kernel import kernel

SMALLEST = 1e-280  # values below this size are held to an absolute error
_SAMPLE = 1024


@dataclass(frozen=True)
class Goal:
    """Each value must be right to `tolerance` times its own size, or the typical size if larger.

    The typical size is the median of the values, or `reward_size` if larger. For probabilities it
    is no more than the least value of the `starts`.
    """

    tolerance: float
    threads: int
    report: Callable[[str], None]
    reward_size: float = 0.0
    starts: Mask | None = None

    def tightened(self, factor: float) -> "Goal":
        return replace(self, tolerance=self.tolerance * factor)

    def among(self, unknown: Mask) -> "Goal":
        """Without the starts whose values are already exact."""
        return self if self.starts is None else replace(self, starts=self.starts & unknown)

    def typical(self, values: Floats, roughly: bool = True) -> float:
        sizes = abs(values[:: len(values) // _SAMPLE + 1] if roughly else values)
        sizes = sizes[np.isfinite(sizes)]
        typical = max(_median(sizes), self.reward_size)
        if self.starts is not None:
            typical = min(typical, abs(values[self.starts]).min(initial=np.inf))
        return max(float(typical), SMALLEST)

    def sizes(self, values: Floats) -> Floats:
        """Roughly, what each value's error is measured against."""
        return np.maximum(abs(values), self.typical(values))

    def shortfall(self, answer: Answer) -> float:
        """How many times too wide the widest bounds are; at most 1 if the goal is met."""
        width = np.where(answer.upper == answer.lower, 0, answer.upper - answer.lower)
        least = np.maximum(np.maximum(answer.lower, -answer.upper), 0)
        if (width <= self.tolerance * least).all():
            return 0.0
        sizes = np.maximum(least, self.among(width > 0).typical(least, roughly=False))
        return float(np.nan_to_num((width / sizes).max(), nan=np.inf)) / self.tolerance


def reward_size(system: System) -> float:
    """The median size of the nonzero rewards, from a sample. A huge penalty on most actions must
    not count, so it is taken over the states too, each with the least of its rewards' sizes."""
    ptr, size = system.table.state_ptr, np.inf
    for rewards in (system.reward[:: system.pairs // _SAMPLE + 1], system.reward, system.final):
        if rewards.any():
            size = _median(abs(rewards[rewards != 0]))
            break
    least = _least_sizes(ptr, system.reward, system.states // _SAMPLE + 1)
    return min(size, _median(least) or np.inf) if size < np.inf else 0.0


def _median(sizes: Floats) -> float:
    """The lower median, or 0 of nothing."""
    middle = (len(sizes) - 1) // 2
    return float(np.partition(sizes, middle)[middle]) if len(sizes) else 0.0


@kernel
def _least_sizes(state_ptr: Ints, reward: Floats, stride: int) -> Floats:
    sizes, count = np.empty(len(state_ptr) // stride + 1), 0
    for state in range(0, len(state_ptr) - 1, stride):
        least = np.inf
        for pair in range(state_ptr[state], state_ptr[state + 1]):
            if reward[pair]:
                least = min(least, abs(reward[pair]))
        sizes[count] = least
        count += least < np.inf
    return sizes[:count]
