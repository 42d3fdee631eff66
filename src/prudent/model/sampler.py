"""The chance that samples. A seed gives the same draws compiled and interpreted."""

from collections.abc import Sequence
from typing import Any

from prudent.model.chance import Chance, intensity, lottery_of, proportion, total_weight, whole
from prudent.model.counts import POISSON, Counts
from prudent.probability.dist import Dist

# The wyrand generator: a counter, scrambled by one wide multiplication.
STRIDE, SCRAMBLE = 0x2D358DCCAA6C78A5, 0x8BB84B93962EACC9
EPISODE, STEP = 0x9E3779B97F4A7C15, 0xD1B54A32D192ED03
WORD = (1 << 64) - 1
CUTOFF = 1e-20  # counts rarer than this lie beyond what one uniform number can reach
PIECE = 1 << 22  # larger counts are drawn as sums, so that each table stays small


def uniform(counter: Any) -> float:
    """A number in [0, 1), from the generator whose state is the unsigned word `counter[0]`."""
    state = counter[0] = (counter[0] + STRIDE) & WORD
    product = state * (state ^ SCRAMBLE)
    return (((product >> 64 ^ product) & WORD) >> 11) * 2.0**-53


def seek(counter: Any, seed: int, episode: int, step: int) -> None:
    """Move to the numbers that belong to one step of one episode, whatever was drawn before."""
    counter[0] = (seed + episode * EPISODE + step * STEP) & WORD


class Sampler(Chance):
    """Each draw inverts one uniform number, so that runs that share numbers stay alike."""

    def __init__(self, counter: Any, counts: Counts) -> None:
        self.counter = counter
        self.counts = counts

    def uniform(self) -> float:
        return uniform(self.counter)

    def draw(self, dist: Dist[Any]) -> Any:
        values, _, cumulative, guide = lottery_of(dist)
        level = uniform(self.counter)
        position = guide[int(level * len(guide))]
        while cumulative[position] <= level:
            position += 1
        return values[position]

    def flip(self, p: float = 0.5) -> bool:
        return uniform(self.counter) < proportion(p)

    def integer(self, n: int) -> int:
        count = whole(n, 1)
        if count <= 1 << 32:
            return int(uniform(self.counter) * count)
        while True:  # one float has too few bits to be fair, so join several and reject
            drawn, reach = 0, 1
            while reach < count:
                drawn, reach = drawn * 2 + (uniform(self.counter) < 0.5), reach * 2
            if drawn < count:
                return drawn

    def pick(self, weights: Sequence[float]) -> int:
        level = uniform(self.counter) * total_weight(weights)
        chosen, total = 0, 0.0
        for position in range(len(weights)):
            if weights[position] > 0:
                chosen = position
                total += float(weights[position])
                if total > level:
                    break
        return chosen

    def binomial(self, n: int, p: float) -> int:
        left, share, total = whole(n, 0), proportion(p), 0
        if share == 1:
            return left
        while left > 0:
            trials = left if left * share * (1 - share) < PIECE else 4 * PIECE
            total += self.counts.quantile(self.counts.find(trials, share), uniform(self.counter))
            left -= trials
        return total

    def poisson(self, rate: float, cap: int | None = None) -> int:
        left, total = intensity(rate), 0
        while left > PIECE:
            total += self.counts.quantile(self.counts.find(POISSON, float(PIECE)), self.uniform())
            left -= PIECE
        total += self.counts.quantile(self.counts.find(POISSON, left), self.uniform())
        if cap is None:
            return total
        return min(total, whole(cap, 0))
