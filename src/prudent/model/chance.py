"""`Chance`: the source of every random event in a model.

This file, like the two kinds of chance built on it, is run by the interpreter or compiled
together with the model, so it keeps to the part of Python that compiles.
"""

import math
from collections.abc import Sequence
from operator import index
from typing import Any

from prudent.errors import ModelError
from prudent.probability.dist import Dist


class Chance:
    """What `start` and `step` draw from. Search samples each draw; `explore` tries every result."""

    def draw(self, dist: Dist[Any]) -> Any:
        """A value of `dist`."""
        raise NotImplementedError

    def flip(self, p: float = 0.5) -> bool:
        """True with probability `p`."""
        raise NotImplementedError

    def integer(self, n: int) -> int:
        """One of 0 to `n - 1`, each equally likely."""
        raise NotImplementedError

    def pick(self, weights: Sequence[float]) -> int:
        """An index, with probability in proportion to its weight."""
        raise NotImplementedError

    def binomial(self, n: int, p: float) -> int:
        """The number of successes in `n` trials."""
        raise NotImplementedError

    def poisson(self, rate: float, cap: int | None = None) -> int:
        """Exactly `min(X, cap)` for a Poisson count X. Enumeration needs the cap."""
        raise NotImplementedError

    def multinomial(self, n: int, weights: Sequence[float]) -> tuple[int, ...]:
        """How many of `n` trials fall on each index."""
        total_weight(weights)
        left = whole(n, 0)
        rests = [float(weight) for weight in weights]
        for position in range(len(rests) - 2, -1, -1):
            rests[position] += rests[position + 1]
        counts = [0] * len(rests)
        for position in range(len(rests)):
            if left > 0:
                counts[position] = self.binomial(left, float(weights[position]) / rests[position])
                left -= counts[position]
        return tuple(counts)


def proportion(p: float) -> float:
    if not 0 <= float(p) <= 1:
        raise ModelError(f"chance needs a probability from 0 to 1, not {p!r}.")
    return float(p)


def whole(n: int, least: int) -> int:
    if index(n) < least:
        raise ModelError(f"chance needs a whole number of at least {least}, not {n!r}.")
    return index(n)


def intensity(rate: float) -> float:
    if not 0 <= float(rate) < 1e300:
        raise ModelError(f"chance.poisson needs a finite rate of at least 0, not {rate!r}.")
    return float(rate)


def total_weight(weights: Sequence[float]) -> float:
    total = 0.0
    for position in range(len(weights)):
        if not float(weights[position]) >= 0:
            raise ModelError(f"chance needs weights of at least 0, not {weights!r}.")
        total += float(weights[position])
    if not 0 < total < math.inf:
        raise ModelError(f"chance needs weights with a positive, finite sum, not {weights!r}.")
    return total


def lottery_of(dist: Dist[Any]) -> Any:
    if not isinstance(dist, Dist):
        raise ModelError(
            f"chance.draw needs a Dist, not {dist!r}. Make one with Dist({{value: probability}}) "
            "or Dist.uniform(values)."
        )
    return dist.lottery
