"""How `solve`, `evaluate` and `Solution` are called."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pytest
from pytest import approx
from scipy import sparse
from scipy.sparse.linalg import spsolve

from prudent import MDP, Dist, Model, ModelError, NotConverged, evaluate, explore, solve
from prudent.exact import horizon
from prudent.examples.shop import Shop


class Countdown(Model):
    """Walk down to 0 by ones or twos, for a cost of 1 a step."""

    def start(self, chance):
        return 4

    def states(self):
        return range(5)

    def actions(self, height):
        return [stride for stride in (1, 2) if stride <= height]

    def step(self, height, stride, chance):
        return height - stride, -1


class Walk(Model):
    """Unbounded, so only a horizon makes it finite."""

    def start(self, chance):
        return 0

    def actions(self, place):
        return "rest", "gamble"

    def step(self, place, action, chance):
        return place + (0 if action == "rest" else 1 if chance.flip(0.5) else -1), 0

    def final_reward(self, place):
        return place**2


def random_mdp(seed, states=300, actions=3, width=4):
    rng = np.random.default_rng(seed)
    pairs = states * actions
    chances, targets = (
        rng.dirichlet(np.ones(width), pairs),
        rng.integers(states, size=pairs * width),
    )
    Q = sparse.csr_matrix((chances.ravel(), targets, np.arange(pairs + 1) * width), (pairs, states))
    R, ptr = rng.normal(size=pairs), np.arange(states + 1) * actions
    return MDP.from_pairs(ptr, np.tile(np.arange(actions), states), R, Q, start=0), R, Q


def test_every_form_of_policy():
    mdp = explore(Countdown())
    by_ones = [0, -1, -2, -3, -4]
    for policy in (lambda _: 1, dict.fromkeys(range(1, 5), 1), [None, 1, 1, 1, 1], np.ones(5, int)):
        assert evaluate(mdp, policy).values == approx(by_ones)
    halves = [0, -1, -1.5, -2.25, -2.875]
    coin = Dist.one_of(1, 2, Fraction(1, 2))
    matrix = np.array([[0, 0], [1, 0], *[[0.5, 0.5]] * 3])
    for policy in ("uniform", lambda h: coin if h > 1 else 1, np.array([1, *[0.5] * 6]), matrix):
        assert evaluate(mdp, policy).values == approx(halves)
    assert evaluate(mdp, "uniform").action(3) == coin
    assert evaluate(Countdown(), solve(Countdown())).values == approx([0, -1, -1, -2, -2])


@pytest.mark.parametrize("model", [Countdown(), explore(Countdown())])
def test_an_illegal_action_is_named(model):
    with pytest.raises(ModelError, match="action 2 in state 1"):
        evaluate(model, lambda _: 2)
    with pytest.raises(ModelError, match="no action for state"):
        evaluate(model, {4: 1})


def test_faulty_arrays_are_named():
    mdp = explore(Countdown())
    with pytest.raises(ModelError, match=r"state 2 sum to 0\.9"):
        evaluate(mdp, np.array([1, 0.5, 0.4, 0.5, 0.5, 0.5, 0.5]))
    with pytest.raises(ModelError, match=r"state 2, action 2 the probability -0\.5"):
        evaluate(mdp, np.array([1, 1.5, -0.5, 0.5, 0.5, 0.5, 0.5]))
    with pytest.raises(ModelError, match=r"5 states.*7 state-action pairs"):
        evaluate(mdp, [1, 1])


def test_evaluation_goes_on_from_states_that_the_policy_avoids():
    rule = lambda stock: max(0, 5 - stock)  # noqa: E731
    partial, whole = evaluate(Shop(), rule), evaluate(explore(Shop()), rule)
    assert 17 not in partial.states
    assert partial.value(17) == approx(whole.value(17), rel=2e-6)
    assert partial.q(1) == approx(whole.q(1), rel=2e-6)
    with pytest.raises(ModelError, match=r"no state 99.*states\(\)"):
        solve(Shop()).value(99)


@pytest.mark.parametrize("theta", [0.5, 1e-3])
@pytest.mark.parametrize("as_mapping", [False, True])
def test_the_textbook_algorithm(theta, as_mapping):
    mdp, R, Q = random_mdp(1, states=20)
    start = np.linspace(-3, 3, 20)
    P, r = Q.toarray().reshape(20, 3, 20).mean(axis=1), R.reshape(20, 3).mean(axis=1)
    values, sweeps, change = start.copy(), 0, np.inf
    while change >= theta:
        before, sweeps = values.copy(), sweeps + 1
        for state in range(20):
            values[state] = r[state] + 0.95 * P[state] @ values
        change = abs(values - before).max()
    initial = dict(enumerate(start)) if as_mapping else start
    result = evaluate(mdp, "uniform", discount=0.95, theta=theta, initial=initial)
    assert (result.sweeps, result.values) == (sweeps, approx(values, abs=1e-12))
    assert start.tolist() == np.linspace(-3, 3, 20).tolist()
    distance = abs(values - np.linalg.solve(np.eye(20) - 0.95 * P, r)).max()
    assert distance <= result.error <= distance + 1e-5


def test_sweeps_that_would_never_stop_are_refused():
    with pytest.raises(ModelError, match="infinite"):
        evaluate(Shop(), lambda stock: max(0, 5 - stock), discount=1, theta=0.1)
    with pytest.raises((NotConverged, ValueError), match="theta"):
        evaluate(Shop(), "uniform", theta=0)


@pytest.mark.parametrize("discount", [0.5, 0.99, 0.99999])
@pytest.mark.parametrize("width", [1, 2, 6])
def test_against_a_direct_solve(discount, width):
    mdp, R, Q = random_mdp(width, states=2000, width=width)
    best = solve(mdp, discount=discount)
    taken = best.choices()
    values = spsolve(sparse.csc_matrix(sparse.identity(2000) - discount * Q[taken]), R[taken])
    assert (best.lower - 1e-10 * abs(values) <= values).all()
    assert (values <= best.upper + 1e-10 * abs(values)).all()
    assert (R + discount * (Q @ values)).reshape(-1, 3).max(axis=1) == approx(
        values, abs=best.error + 1e-9
    )
    assert best.pair_values() == approx(R + discount * (Q @ best.values))
    warm = solve(mdp, discount=discount, initial=best)
    assert warm.values == approx(values, abs=warm.error + 1e-9)


def test_threads_and_concurrent_calls_agree():
    mdp, _, _ = random_mdp(3, states=40_000)
    with ThreadPoolExecutor(3) as pool:
        one, *others = pool.map(lambda n: solve(mdp, discount=0.95, threads=n), (1, 2, 3))
    assert all(other.values == approx(one.values, abs=one.error + other.error) for other in others)


def test_a_horizon_bounds_an_unbounded_model():
    best = solve(Walk(), horizon=6)
    assert (best.start_value, best.action(0)) == (approx(6), "gamble")
    assert [best.value(5, time=time) for time in (0, 5, 6)] == approx([31, 26, 25])
    timed = evaluate(Walk(), lambda place, time: "gamble" if time < 2 else "rest", horizon=6)
    assert timed.start_value == approx(2)
    assert timed.occupancy(6)[6, timed.states.index(0)] == approx(0.5)


def test_a_long_horizon_keeps_few_stages(monkeypatch):
    mdp, _, _ = random_mdp(4, states=1000)
    whole = solve(mdp, horizon=400)
    monkeypatch.setattr(horizon, "_KEPT_WHOLE", 0)
    tracemalloc.start()
    lean = solve(mdp, horizon=400)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400 * 1000 * 8 / 4
    for time in (0, 399, 7, 8, 200, 21, 400, 20):
        assert (lean.at(time)[0] == whole.at(time)[0]).all()
        assert (lean.choices(time) == whole.choices(time)).all()


class Effects(NamedTuple):
    profit: float
    smoke: float


class Factory(Model):
    discount = 0.5

    def start(self, chance):
        return "open"

    def actions(self, state):
        return "coal", "wind"

    def step(self, state, fuel, chance):
        return state, Effects(5, 2) if fuel == "coal" else Effects(3, 0)


def test_streams():
    greedy = solve(Factory(), objective="profit")
    assert (greedy.start_value, greedy.stream("smoke").start_value) == approx((10, 4))
    assert greedy.stream("smoke", discount=0.9).start_value == approx(20)
    taxed = solve(Factory(), objective={"profit": 1, "smoke": -2})
    assert (taxed.action("open"), taxed.stream("smoke").start_value) == ("wind", 0)
    with pytest.raises(ValueError, match="'profit', 'smoke'"):
        solve(Factory())


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"discount": 1.2}, "discount must be"),
        ({"discount": float("nan")}, "discount must be"),
        ({"horizon": -1}, "horizon must be"),
        ({"average": True, "discount": 0.9}, "does not go with discount="),
        ({"reach": 3, "until": 2}, "does not go with until="),
        ({"avoid": 3}, "needs reach="),
        ({"reach": "nowhere"}, "neither a label"),
        ({"tolerance": 0}, "tolerance must be"),
        ({"threads": 0}, "threads must be"),
        ({"initial": [1, 2]}, "each of the 21 states"),
        ({"against": {1: "uniform"}}, "maps players to policies"),
    ],
)
def test_bad_keywords(keywords, message):
    with pytest.raises(ValueError, match=message):
        solve(Shop(), **keywords)


def test_values_cannot_be_changed_by_accident():
    best = solve(Shop())
    with pytest.raises(ValueError, match="read-only"):
        best.values[0] = 0
