"""`Probability` and `Dist`, against hand arithmetic and SciPy."""

import math
import pickle
import random
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

from prudent import Dist, Probability

DIE = Dist.uniform(range(1, 7))


@pytest.mark.parametrize("value", [-1e-300, 1.0000001, math.nan, math.inf, 2, Decimal("NaN")])
@pytest.mark.parametrize("make", [Probability, Dist.bernoulli, lambda p: Dist({0: p, 1: 0.5})])
def test_a_probability_lies_from_0_to_1(make, value):
    with pytest.raises(ValueError, match="from 0 to 1"):
        make(value)


def test_a_probability_is_a_number():
    with pytest.raises(TypeError, match="must be a number"):
        Probability("0.5")


@pytest.mark.parametrize("value", [0, 1, 0.25, Fraction(1, 3), Decimal("0.1"), np.float32(0.5)])
def test_a_probability_is_still_its_number(value):
    p = Probability(value)
    assert (p, hash(p), p * 2, float(p)) == (value, hash(value), value * 2, float(value))
    assert p.complement() == 1 - value
    assert pickle.loads(pickle.dumps(p)) == p
    assert Dist.bernoulli(p).probability(1) == value
    with pytest.raises(AttributeError):
        p.value = 0


def test_one_of_and_bernoulli():
    assert dict(Dist.one_of("a", "b", 0.25).items()) == {"a": 0.25, "b": 0.75}
    assert Dist.bernoulli(0.25) == Dist.one_of(1, 0, 0.25)
    assert list(Dist.bernoulli(1)) == [1]


def test_equal_values_merge():
    assert dict(Dist.one_of("a", "a", 0.3).items()) == {"a": 1}
    assert Dist([(1, 0.25), (1.0, 0.25), (2, 0.5)]) == Dist({2: 0.5, 1: 0.5})
    assert Dist.from_samples(np.array([3, 3, 4])).probability(3) == Fraction(2, 3)


@pytest.mark.parametrize(
    "table",
    [{}, {0: 0.5, 1: 0.4}, {0: 0.6, 1: 0.6}, dict.fromkeys("abc", Decimal("0.333333333333"))],
)
def test_nothing_is_rescaled(table):
    with pytest.raises(ValueError, match="not 1"):
        Dist(table)


def test_fractions_stay_exact():
    two = DIE.then(lambda a: DIE.map(lambda b: a + b))
    assert dict(two.items()) == {n: Fraction(6 - abs(n - 7), 36) for n in range(2, 13)}
    assert two.given(lambda n: n > 10).mean() == Fraction(34, 3)
    assert two.probability(13) == 0


def test_decimals_stay_exact_past_their_context():
    rare = Dist.bernoulli(Decimal("1e-40"))
    assert rare.probability(0) == Decimal("0." + "9" * 40)
    both = rare.then(lambda first: rare if first else 0)
    assert (type(both.mean()), both.mean()) == (Decimal, Decimal("1e-80"))
    tenths = Dist({0: Decimal("0.1"), 1: Decimal("0.2"), 2: Decimal("0.7")})
    assert tenths.given(lambda n: n < 2).probability(0) == Fraction(1, 3)


def test_a_dist_is_immutable_and_hashable():
    table = {0: 0.5, 1: 0.5}
    coin = Dist(table)
    table[0] = 9
    assert {coin: "fair"}[Dist.uniform([1, 0])] == "fair"
    assert pickle.loads(pickle.dumps(coin)) == eval(repr(coin)) == coin
    with pytest.raises(AttributeError):
        coin.anything = 1


def test_from_scipy_gives_the_tail_to_the_last_value():
    demand = Dist.from_scipy(stats.geom(0.5), tail=0.01)
    assert dict(demand.items()) == pytest.approx({n: 0.5 ** min(n, 6) for n in range(1, 8)})
    assert Dist.from_scipy(stats.binom(5, 0.2, loc=3)).mean() == pytest.approx(4)
    assert Dist.from_scipy(stats.skellam(3, 1)).mean() == pytest.approx(2)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Dist.from_scipy(stats.norm()), "discrete"),
        (lambda: Dist.uniform([]), "at least one"),
        (lambda: Dist({math.nan: 1}), "NaN"),
        (lambda: DIE.given(lambda n: n > 6), "no possible value"),
    ],
)
def test_refusals(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


def test_samples_follow_the_probabilities_and_the_seed():
    dist, generator = Dist({0: 0.1, 1: 0.6, 2: 0.3}), random.Random(0)
    counts = np.bincount([dist.sample(generator) for _ in range(5000)])
    assert stats.chisquare(counts, [500, 3000, 1500]).pvalue > 1e-3
    assert [DIE.sample(n) for n in range(20)] == [DIE.sample(seed=n) for n in range(20)]
