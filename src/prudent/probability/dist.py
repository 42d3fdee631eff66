"""`Dist`: a distribution over finitely many values."""

import math
import random
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Hashable, ItemsView, Iterable, Iterator, Mapping
from fractions import Fraction
from functools import cached_property
from itertools import accumulate
from typing import Any, Generic, NamedTuple, TypeVar

from prudent.probability.probability import checked, exact, like

T = TypeVar("T", bound=Hashable)
U = TypeVar("U", bound=Hashable)

ROUNDING = 1e-9  # how far from 1 float probabilities may sum
MOST_VALUES = 10_000_000


class Lottery(NamedTuple):
    """A `Dist` in floats, laid out for drawing."""

    values: tuple[Any, ...]
    weights: tuple[float, ...]
    cumulative: tuple[float, ...]  # ends in exactly 1
    guide: tuple[int, ...]  # a uniform u falls at or after position guide[int(u * len(guide))]


class Dist(Generic[T]):
    """An immutable distribution: `Dist({value: probability})`, or the same as pairs.

    Equal values merge, and impossible ones are dropped. Fractions and Decimals stay exact.
    """

    _table: dict[T, Any]

    def __init__(self, probabilities: Mapping[T, Any] | Iterable[tuple[T, Any]]) -> None:
        pairs = probabilities.items() if hasattr(probabilities, "items") else probabilities
        shares: dict[T, list[Any]] = {}
        for value, share in pairs:
            if value != value:
                raise ValueError("A Dist cannot hold NaN, which does not equal itself.")
            if type(share) is not float or not 0 <= share <= 1:
                share = checked(share, f"The probability of {value!r}")
            if share:
                shares.setdefault(value, []).append(share)
        table = {value: _total(parts) for value, parts in shares.items()}
        total = _total(list(table.values()))
        if abs(exact(total) - 1) > (ROUNDING if isinstance(total, float) else 0):
            raise ValueError(
                f"The probabilities sum to {total}, not 1. If they are weights, divide each "
                "by their sum."
            )
        vars(self)["_table"] = {value: min(share, 1) for value, share in table.items()}

    @staticmethod
    def one_of(a: U, b: U, bias: Any = Fraction(1, 2)) -> "Dist[U]":
        """`a` with probability `bias`, and otherwise `b`."""
        bias = checked(bias, "bias")
        return Dist([(a, bias), (b, like(1 - exact(bias), [bias]))])

    @staticmethod
    def bernoulli(p: Any) -> "Dist[int]":
        """1 with probability `p`, and otherwise 0."""
        return Dist.one_of(1, 0, checked(p, "p"))

    @staticmethod
    def uniform(values: Iterable[U]) -> "Dist[U]":
        """Each entry equally likely, so a value that is listed twice counts twice."""
        counts = Counter(iter(values))
        if not counts:
            raise ValueError("A Dist needs at least one value.")
        total = counts.total()
        return Dist({value: Fraction(count, total) for value, count in counts.items()})

    @staticmethod
    def from_samples(samples: Iterable[U]) -> "Dist[U]":
        """The share of each value among `samples`."""
        return Dist.uniform(samples.tolist() if hasattr(samples, "tolist") else samples)

    @staticmethod
    def from_scipy(rv: Any, tail: float = 1e-9) -> "Dist[Any]":
        """A frozen discrete SciPy distribution.

        An endless tail is cut where at most `tail` remains, and that goes to the last value.
        """
        if not hasattr(rv, "pmf"):
            raise TypeError("from_scipy needs a discrete distribution, such as poisson(5).")
        if not 0 < tail < 1:
            raise ValueError(f"tail must lie between 0 and 1, not {tail!r}.")
        low, high = rv.support()
        listed = getattr(getattr(rv, "dist", rv), "xk", None)
        if listed is not None:
            values = (listed + (low - listed[0])).tolist()
            return Dist(zip(values, getattr(rv, "dist", rv).pk.tolist(), strict=True))
        low = rv.ppf(tail) if math.isinf(low) else low
        high = rv.isf(tail) if math.isinf(high) else high
        if not high - low < MOST_VALUES:
            raise ValueError(
                f"The values run from {low} to {high}, and a Dist holds at most "
                f"{MOST_VALUES:,}. Check the parameters, or pass a larger tail."
            )
        first = int(low) if low == int(low) else float(low)
        values = [first + offset for offset in range(int(high - low) + 1)]
        shares = rv.pmf(values).tolist()
        shares[0] = float(rv.cdf(low))
        shares[-1] = float(rv.sf(high - 1)) if high > low else 1.0
        return Dist(zip(values, shares, strict=True))

    def probability(self, value: T) -> Any:
        """The probability of `value`, which is 0 if it never occurs."""
        return self._table.get(value, 0)

    def items(self) -> ItemsView[T, Any]:
        """Each possible value with its probability."""
        return self._table.items()

    def map(self, function: Callable[[T], U]) -> "Dist[U]":
        """The distribution of `function(value)`."""
        return Dist((function(value), share) for value, share in self.items())

    def then(self, function: "Callable[[T], Dist[U] | U]") -> "Dist[U]":
        """Draw a value, then draw from the `Dist` that `function` gives for it."""
        pairs = []
        for value, first in self.items():
            following = function(value)
            for result, second in (
                following.items() if isinstance(following, Dist) else [(following, 1)]
            ):
                pairs.append((result, like(exact(first) * exact(second), [first, second])))
        return Dist(pairs)

    def given(self, predicate: Callable[[T], object]) -> "Dist[T]":
        """The distribution on the condition that `predicate(value)` holds."""
        kept = {value: share for value, share in self.items() if predicate(value)}
        if not kept:
            raise ValueError("The condition holds for no possible value.")
        total = exact(_total(list(kept.values())))
        total = Fraction(total) if isinstance(total, int) else total
        return Dist({value: like(exact(share) / total, [share]) for value, share in kept.items()})

    def mean(self) -> Any:
        """The expected value."""
        terms = [exact(value) * exact(share) for value, share in self.items()]
        return like(_total(terms), [*self._table, *self._table.values()])

    def sample(self, seed: Any = None) -> T:
        """One random value. `seed` is a number, or a generator with a `random()` method."""
        generator = (
            seed if hasattr(seed, "random") else random.Random(None if seed is None else int(seed))
        )
        return self.lottery.values[bisect_right(self.lottery.cumulative, generator.random())]

    @cached_property
    def lottery(self) -> Lottery:
        shares = [float(share) for share in self._table.values()]
        total = math.fsum(shares)
        weights = tuple(share / total for share in shares)
        cumulative = (*(min(level, 1.0) for level in accumulate(weights[:-1])), 1.0)
        cells = max(256, 1 << len(weights).bit_length())
        cells = 1 if len(weights) < 3 else cells
        guide = tuple(bisect_right(cumulative, cell / cells) for cell in range(cells))
        return Lottery(tuple(self._table), weights, cumulative, guide)

    def __iter__(self) -> Iterator[T]:
        return iter(self._table)

    def __len__(self) -> int:
        return len(self._table)

    def __contains__(self, value: object) -> bool:
        return value in self._table

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Dist) and self._table == other._table

    def __hash__(self) -> int:
        return hash(frozenset(self.items()))

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("A Dist cannot be changed.")

    def __delattr__(self, name: str) -> None:
        raise AttributeError("A Dist cannot be changed.")

    def __reduce__(self) -> Any:
        return Dist, (self._table,)

    def __repr__(self) -> str:
        return f"Dist({self._table!r})"


def _total(numbers: list[Any]) -> Any:
    """A sum that is exact unless a float takes part, and then correctly rounded."""
    if len(numbers) == 1:
        return numbers[0]
    if any(isinstance(number, float) for number in numbers):
        return math.fsum(numbers)
    return like(sum(map(exact, numbers)), numbers)
