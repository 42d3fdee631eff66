"""`simulate` against closed forms."""

import math
import signal
import time
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest
from scipy import stats

import prudent
from prudent import MDP, Dist, Model, ModelError, simulate
from prudent.examples.lost_sales import LostSales
from prudent.examples.shop import Shop
from prudent.model.backend import force


@pytest.fixture(params=["compiled", "interpreted"])
def backend(request):
    with force(request.param):
        yield


@dataclass(frozen=True)
class Stakes(Model):
    """Each step pays the stake with probability 0.3."""

    horizon: int | None = 10

    def start(self, chance):
        return 0

    def actions(self, state):
        return range(1, 4)

    def step(self, state, stake, chance):
        return 1 - state, stake * chance.flip(0.3)


class Year(NamedTuple):
    cost: float
    life: float


class Mortal(Model):
    def start(self, chance):
        return "alive"

    def actions(self, state):
        return ["wait"] if state == "alive" else []

    def step(self, state, action, chance):
        return "dead" if chance.flip(0.2) else "alive", Year(100, 1)

    def final_reward(self, state):
        return Year(7, 0)


class Wall(Model):
    def start(self, chance):
        return 0

    def actions(self, state):
        return [] if state else ["bump", "exit"]

    def step(self, state, action, chance):
        return (0, -1) if action == "bump" else (1, -4)


def near(estimate, mean):
    return abs(estimate.mean - mean) <= 4 * estimate.standard_error < 0.1 * abs(mean)


def test_totals_have_the_binomial_distribution(backend):
    run = simulate(Stakes(), lambda state: 1, 5000, seed=0)
    truth = stats.binom(10, 0.3)
    assert near(run, 3)
    assert run.standard_error == pytest.approx(truth.std() / math.sqrt(5000), rel=0.05)
    assert run.quantile([0.1, 0.5, 0.9]) == truth.ppf([0.1, 0.5, 0.9]).tolist()
    assert (run.steps.mean, run.cut, run.notes) == (10, 0, ())


def test_intervals_cover_the_mean_95_times_in_100():
    intervals = [simulate(Stakes(), None, 20, seed=seed).interval for seed in range(400)]
    assert 365 <= sum(low <= 6 <= high for low, high in intervals) <= 393


def test_draws_are_independent_across_steps_and_episodes():
    class Pairs(Stakes):
        def step(self, state, stake, chance):
            now = chance.integer(8)
            return now, (state * 8 + now) * 8 + chance.integer(8)

        def start(self, chance):
            return chance.integer(8)

    totals = simulate(Pairs(horizon=1), None, 400_000, seed=1).totals.astype(int)
    assert stats.chisquare(np.bincount(totals, minlength=512)).pvalue > 1e-4
    assert stats.chisquare(np.bincount(totals[1:] % 8 * 8 + totals[:-1] % 8)).pvalue > 1e-4


@pytest.mark.parametrize(
    ("draw", "truth"),
    [
        (lambda chance: chance.poisson(3.5), stats.poisson(3.5)),
        (lambda chance: chance.poisson(1e7), stats.poisson(1e7)),
        (lambda chance: chance.binomial(40, 0.9), stats.binom(40, 0.9)),
        (lambda chance: chance.multinomial(9, (1, 2, 1))[1], stats.binom(9, 0.5)),
        (lambda chance: chance.pick([1, 3, 3, 1]), stats.binom(3, 0.5)),
        (lambda chance: chance.integer(3 << 40), stats.randint(0, 3 << 40)),
    ],
)
def test_each_draw_has_its_distribution(draw, truth):
    class Once(Stakes):
        def step(self, state, action, chance):
            return 0, draw(chance)

    with force("compiled"):
        totals = simulate(Once(horizon=1), None, 40_000, seed=0).totals
    for level in truth.ppf([0.05, 0.3, 0.5, 0.8]):
        assert np.mean(totals <= level) == pytest.approx(truth.cdf(level), abs=0.01)


def test_streams_final_rewards_and_lengths(backend):
    run = simulate(Mortal(), episodes=4000, seed=0)
    assert near(run.steps, 5)
    assert np.array_equal(run.streams["cost"].totals, 100 * run.streams["life"].totals + 7)
    with pytest.raises(ValueError, match="'cost', 'life'"):
        _ = run.mean
    net = simulate(Mortal(), None, 4000, seed=0, discount=0.5, objective={"cost": -1, "life": 300})
    assert near(net, (200 - 0.5 * 0.2 * 7) / (1 - 0.5 * 0.8))


def test_durations_set_the_discount_and_the_clock(backend):
    class Stages(Stakes):
        def step(self, state, action, chance):
            return 1 - state, 1 + state, 2 * state

    assert simulate(Stages(horizon=4), episodes=1, discount=0.5).mean == 3 + 3 / 4
    assert simulate(Stages(horizon=4), episodes=1, average=True).mean == 6 / 4
    assert simulate(Stages(horizon=2), episodes=1, start=1).mean == 2
    endless = simulate(Stages(horizon=None), episodes=1, discount=0.5)
    assert (endless.mean, endless.cut) == (pytest.approx(4, abs=1e-8), 0)


def test_an_endless_episode_is_cut_off_and_the_result_says_so(backend):
    run = simulate(Wall(), lambda state: "bump", 3)
    assert (run.cut, run.mean) == (3, -10_000)
    assert "cut off" in repr(run)
    assert simulate(Wall(), {0: "bump"}, 3, max_steps=7).mean == -7
    assert simulate(Wall(), {0: "exit"}, 3, max_steps=1).cut == 0


def test_policies_meet_the_same_random_events(backend):
    rules = {"one": lambda state: 1, "three": lambda state: 3, "mixed": Dist.uniform([1, 3])}
    runs = simulate(Stakes(), policies=rules, episodes=2000, seed=0)
    assert np.array_equal(runs.difference("three", "one").totals, 2 * runs["one"].totals)
    assert np.array_equal(runs["mixed"].totals == 0, runs["one"].totals == 0)
    assert near(runs.difference("mixed", "one"), 3)


class Cautious:
    def action(self, state):
        return 1 + state


@pytest.mark.parametrize(
    ("policy", "mean"),
    [
        ("uniform", 6),
        (Cautious(), 4.5),
        ({0: 3, 1: 2}, 7.5),
        ({0: 3, 1: Dist({1: 0.5, 3: 0.5})}, 7.5),
        (lambda state, time: 3 if time < 2 else 1, 4.2),
        ({(time % 2, time): 3 if time < 2 else 1 for time in range(10)}, 4.2),
    ],
)
def test_every_form_of_policy(policy, mean):
    assert near(simulate(Stakes(), policy, 20_000, seed=0), mean)


def test_solutions_and_searchers_are_policies():
    with force("compiled"):
        assert near(simulate(Stakes(), prudent.solve(Stakes()), 2000, seed=0), 9)
        best = prudent.solve(Shop(), discount=0.8)
        assert near(simulate(Shop(), best, 2000, seed=0, discount=0.8), best.start_value)
    assert simulate(Wall(), prudent.Searcher(Wall(), simulations=500, seed=0), 2).cut == 0


def test_a_table_is_sampled(backend):
    half = np.full((2, 2), 0.5)
    mdp = MDP.from_arrays([half, np.eye(2)], [[1, 0], [3, 2]], layout="ASS", horizon=4, start=0)
    assert near(simulate(mdp, [0, 0], 2000, seed=0), 1 + 3 * 2)
    assert simulate(mdp, {0: 1, 1: 1}, 2000, start=1).mean == 8
    assert simulate(mdp, lambda state: state, start=1).mean == 8


def test_base_stock_costs_what_zipkin_published():
    """Operations Research 56(5), 2008: the best base-stock rule at lead time 2 costs 4.64."""
    run = simulate(
        LostSales(), lambda state: 16 - sum(state), 20, horizon=100_000, average=True, seed=0
    )
    assert run.mean == pytest.approx(4.64, abs=0.015)


def test_a_seed_fixes_the_result_whatever_runs_it():
    def totals(backend, threads, episodes):
        with force(backend):
            return simulate(Shop(), None, episodes, seed=3, horizon=300, threads=threads).totals

    one = totals("compiled", 1, 3000)
    assert np.array_equal(one, totals("compiled", 3, 3000))
    assert np.array_equal(one[:20], totals("interpreted", 2, 20))
    assert simulate(Shop(), horizon=9).mean != simulate(Shop(), horizon=9).mean


def test_frames_and_display():
    pytest.importorskip("pandas")
    rules = {"one": lambda state: 1, "any": "uniform"}
    runs = simulate(Stakes(), policies=rules, episodes=50, seed=0)
    steps = runs["any"].trajectories(5)
    assert steps.groupby("episode").reward.sum().tolist() == runs["any"].totals[:5].tolist()
    assert steps.state.tolist() == [0, 1] * 25
    assert runs.episodes().groupby("policy").reward.mean()["one"] == runs["one"].mean
    summary = runs.to_frame().set_index(["policy", "measure"])
    assert summary.difference["any", "reward"] == pytest.approx(runs["any"].mean - runs["one"].mean)
    assert "Paired differences from one" in repr(runs)
    assert "<table" in runs["one"]._repr_html_()
    assert "inf" in repr(simulate(Stakes(), episodes=1))


def test_an_illegal_action_is_named_with_its_state(backend):
    for policy in (lambda state: 1 + 8 * state, {0: 1, 1: 9}):
        with pytest.raises(ModelError, match="action 9 in state 1"):
            simulate(Stakes(), policy)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"episodes": 0}, "episodes must"),
        ({"max_steps": 2.5}, "max_steps must"),
        ({"average": True}, "needs horizon"),
        ({"average": True, "discount": 0.9}, "no discount"),
        ({"policies": {}}, "either one policy"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        simulate(Wall(), **options)


class Laborious(Model):
    """Each step takes tens of microseconds even when it is compiled."""

    def start(self, chance):
        return 0

    def step(self, state, action, chance):
        mixed = state
        for _ in range(10_000):
            mixed = (mixed * 31 + 7) % 1009
        return (2 * state + chance.flip()) % 10**9, mixed


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs POSIX timers")
@pytest.mark.parametrize(
    "job",
    [
        lambda size: simulate(Laborious(), episodes=4, horizon=size),
        lambda size: prudent.explore(Laborious(), 10**9, horizon=min(size, 40)),
    ],
)
def test_ctrl_c_is_prompt(job, backend):
    job(2)
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    began = time.process_time()  # not the clock, which a busy machine stretches
    signal.setitimer(signal.ITIMER_VIRTUAL, 1)
    try:
        with pytest.raises(KeyboardInterrupt):
            job(10**9)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
    assert time.process_time() - began < 2
