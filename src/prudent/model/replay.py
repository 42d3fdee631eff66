"""The chance that enumerates: it follows a script of choices, which advances like an odometer."""

from collections.abc import Sequence
from typing import Any

from prudent.errors import ModelError
from prudent.model.chance import Chance, intensity, lottery_of, proportion, total_weight, whole
from prudent.model.counts import BODY, FIRST, POISSON, SIZE, Counts, memory
from prudent.probability.dist import Dist

MOST_DRAWS = 500  # in one step
MOST_PATHS = 1 << 20  # through one step
NEGLIGIBLE = 1e-300


class Unlistable(ModelError):
    """A model that can't be enumerated, though it can be sampled."""


class Replay(Chance):
    """Run the step, call `advance`, and repeat while `length` is not 0.

    A step is a function of its draws, so a draw that is already in the script has the same
    arguments as before, and they need no second look.
    """

    _changing = ("depth", "length", "listed")  # compiled code keeps its own copy of these

    def __init__(self) -> None:
        self.depth = 0  # draws made on this run
        self.length = 0  # draws in the script
        self.listed = 0  # options of all the draws so far, which bounds the paths
        # Draw d, from 1, has the options ends[d - 1]:ends[d], and is now at cursors[d].
        self.cursors, self.ends = memory(MOST_DRAWS + 1), memory(MOST_DRAWS + 1)
        self.values = memory(MOST_PATHS + 1)
        self.joint = memory(MOST_PATHS + 1, "d")  # the probability of an option and its past
        self.cursors[0], self.ends[0], self.joint[0] = 0, 1, 1.0
        self.counts = Counts(NEGLIGIBLE)

    def restart(self) -> None:
        self.depth = self.length = self.listed = 0

    def advance(self) -> float:
        """The probability of the path just taken. The script moves on to the next."""
        cursors, length = self.cursors, self.length
        if self.depth != length:
            raise ModelError("The same draws led to different numbers of further draws.")
        probability = self.joint[cursors[length]]
        self.depth = 0
        while length:
            cursor = cursors[length] = cursors[length] + 1
            if cursor < self.ends[length]:
                break
            length = self.length = length - 1
        return probability

    def draw(self, dist: Dist[Any]) -> Any:
        lottery = lottery_of(dist)
        return lottery.values[self.pick(lottery.weights)]

    def flip(self, p: float = 0.5) -> bool:
        depth = self.depth = self.depth + 1
        if depth > self.length:
            self.open()
            self.offer(1, proportion(p))
            self.offer(0, 1 - proportion(p))
        return self.values[self.cursors[depth]] == 1

    def integer(self, n: int) -> int:
        depth = self.depth = self.depth + 1
        if depth > self.length:
            self.open()
            for value in range(whole(n, 1)):
                self.offer(value, 1 / n)
        return self.values[self.cursors[depth]]

    def pick(self, weights: Sequence[float]) -> int:
        depth = self.depth = self.depth + 1
        if depth > self.length:
            self.open()
            total = total_weight(weights)
            for position in range(len(weights)):
                self.offer(position, float(weights[position]) / total)
        return self.values[self.cursors[depth]]

    def binomial(self, n: int, p: float) -> int:
        depth = self.depth = self.depth + 1
        if depth > self.length:
            self.open()
            if proportion(p) == 1:
                self.offer(whole(n, 0), 1.0)
            else:
                self.offer_counts(self.counts.find(whole(n, 0), proportion(p)), whole(n, 0))
        return self.values[self.cursors[depth]]

    def poisson(self, rate: float, cap: int | None = None) -> int:
        depth = self.depth = self.depth + 1
        if depth > self.length:
            if cap is None:
                raise Unlistable(
                    "chance.poisson has no largest result, so they can't all be listed. Pass "
                    "cap=, to draw min(X, cap)."
                )
            self.open()
            self.offer_counts(self.counts.find(POISSON, intensity(rate)), whole(cap, 0))
        return self.values[self.cursors[depth]]

    def open(self) -> None:
        """Add a draw, so far with no options, to the script."""
        if self.length == MOST_DRAWS:
            raise Unlistable(
                f"One step drew more than {MOST_DRAWS} times, so a loop may redraw for ever. "
                "Bound the loop, draw once from the distribution of its result, or make each "
                "round a step of its own, of duration 0."
            )
        self.length += 1
        self.cursors[self.length] = self.ends[self.length] = self.ends[self.length - 1]

    def offer(self, value: int, probability: float) -> None:
        if probability > 0:
            self.listed += 1
            if self.listed > MOST_PATHS:
                raise Unlistable(
                    f"The draws of one step combine in more than {MOST_PATHS:,} ways. Split it "
                    "into stages, with sub-steps of duration 0; draw a total with "
                    "chance.binomial or a Dist; or use search, which samples."
                )
            length = self.length
            end = self.ends[length]
            self.values[end] = value
            self.joint[end] = self.joint[self.cursors[length - 1]] * probability
            self.ends[length] = end + 1

    def offer_counts(self, table: int, cap: int) -> None:
        first, size = self.counts.ints[table + FIRST], self.counts.ints[table + SIZE]
        reals, zero = self.counts.reals, table + BODY - first
        for count in range(first, min(cap, first + size)):
            self.offer(count, reals[zero + count])
        tail = 0.0  # summed, since 1 less the rest would lose a small one
        for count in range(max(cap, first), first + size):
            if reals[zero + count] < tail * 1e-20:
                break
            tail += reals[zero + count]
        self.offer(cap, tail if cap > first else 1.0)
