"""On seeded random models, the bounds hold the rational answer and the policy attains it."""

import os
from fractions import Fraction
from statistics import median_low

import numpy as np
import oracle
import pytest

import prudent
from prudent import Dist, ModelError

MODELS = int(os.environ.get("PRUDENT_RANDOM_MODELS", 2000))


def cases(name, count=MODELS):
    for seed in range(count):
        yield seed, np.random.default_rng([seed, *name.encode()])


def policy_of(solution, model, stopped=(), time=0):
    return [
        solution.action(s, time) if pairs and s not in stopped else None
        for s, pairs in enumerate(model)
    ]


def assert_holds(solution, truth, seed, time=0):
    for state, value in enumerate(truth):
        lower, upper = solution.bounds(state, time)
        assert lower <= value <= upper, (seed, state, lower, float(value), upper)
        assert lower <= solution.value(state, time) <= upper, seed
        assert lower == upper or upper - lower <= solution.error, seed


def assert_tight(solution, truth, model, seed):
    finite = [abs(value) for value in truth if abs(value) < np.inf]
    rewards = [abs(reward) for pairs in model for reward, _ in pairs if reward]
    typical = max(median_low(finite or [0]), median_low(rewards or [1]))
    for state, value in enumerate(truth):
        if abs(value) < np.inf:
            lower, upper = solution.bounds(state)
            assert upper - lower <= 1e-6 * max(abs(value), typical), seed


def check(seed, model, value_of, minimize, stopped=(), player=None, fields=None, **question):
    """Returns whether the question has an answer, having checked that it was right to refuse."""
    lowest = [minimize != bool(player is not None and player[s]) for s in range(len(model))]
    mdp = oracle.as_mdp(model, player=player, **(fields or {}))
    try:
        truth = oracle.optimum(model, value_of, lowest)
    except oracle.NoSum:
        return False
    solution = prudent.solve(mdp, minimize=minimize, **question)
    assert_holds(solution, truth, seed)
    assert_tight(solution, truth, model, seed)
    policy = policy_of(solution, model, stopped)
    for side in {True, False} if player is not None else {minimize}:
        # Whatever the other side does, this side's policy keeps the value within the bounds.
        kept = [
            [pairs[choice]] if low == side and choice is not None else pairs
            for pairs, choice, low in zip(model, policy, lowest, strict=True)
        ]
        assert_holds(solution, oracle.optimum(kept, value_of, lowest), seed)
    return True


def random_target(rng, model):
    return {int(rng.integers(len(model)))}


def stops_the_clock(model):
    return any(
        all(d == 0 for state in members for _, _, d in chain[state][1])
        for chain in (oracle.chain_of(model, policy) for policy in oracle.policies(model))
        for members in oracle.closed_classes(chain)
    )


def timed_model(rng):
    """Half of them have durations."""
    while True:
        model = oracle.random_model(rng, durations=[(1,), (0, 1, 1, 2, 5)][rng.integers(2)])
        if not stops_the_clock(model):
            return model


def players(rng, model):
    """A third of the models are games."""
    return rng.integers(2, size=len(model)) if rng.random() < 1 / 3 else None


def test_discounted():
    for seed, rng in cases("discounted"):
        model = timed_model(rng)
        nearly_one = 1 - 1e-9 if oracle.as_mdp(model).duration is None else 1 - 1e-6
        discount = float(rng.choice([0, 0.3, 0.9, 0.999, nearly_one]))
        final = rng.integers(-2, 3, len(model)) * float(seed % 2)
        check(
            seed,
            model,
            lambda chain, d=discount, f=final: oracle.discounted(chain, d, list(map(Fraction, f))),
            bool(rng.integers(2)),
            player=players(rng, model),
            fields={"final_rewards": final[None]},
            discount=discount,
        )


def test_total_reward():
    answered = 0
    for seed, rng in cases("total"):
        model = oracle.random_model(rng)
        final = rng.integers(-2, 3, len(model)) * float(seed % 2)
        answered += check(
            seed,
            model,
            lambda chain, f=final: oracle.total(chain, list(map(Fraction, f))),
            bool(rng.integers(2)),
            fields={"final_rewards": final[None]},
        )
    assert answered > 0.9 * MODELS


def test_total_reward_until_a_target():
    for seed, rng in cases("until"):
        minimize = bool(rng.integers(2))
        model = oracle.random_model(rng, rewards=[0, 0, 1, 2.5] + [-1] * (not minimize))
        target = random_target(rng, model)
        value_of = lambda chain, target=target: oracle.until(chain, target)  # noqa: E731
        assert check(seed, model, value_of, minimize, target, until=target)


def test_reachability():
    for seed, rng in cases("reach"):
        model = oracle.random_model(rng)
        target, avoid = random_target(rng, model), random_target(rng, model) if seed % 2 else set()
        cut = [[] if s in avoid else pairs for s, pairs in enumerate(model)]
        value_of = lambda chain, target=target: oracle.reach(chain, target)  # noqa: E731
        minimize, player = bool(rng.integers(2)), players(rng, model)
        assert check(seed, cut, value_of, minimize, target, player, reach=target)
        mdp = oracle.as_mdp(model, player=player)
        solution = prudent.solve(mdp, reach=target, avoid=avoid, minimize=minimize)
        lowest = [minimize != bool(player is not None and player[s]) for s in range(len(model))]
        truth = [float(value) for value in oracle.optimum(cut, value_of, lowest)]
        assert solution.values == pytest.approx(truth, rel=1e-6, abs=0), seed


def test_average_reward():
    for seed, rng in cases("average"):
        model = timed_model(rng)
        assert check(seed, model, oracle.gain, bool(rng.integers(2)), average=True)


@pytest.mark.parametrize("question", [{}, {"average": True}])
def test_undiscounted_games_are_right_or_refused(question):
    refused = 0
    for seed, rng in cases("games", MODELS // 2):
        model = oracle.random_model(rng)
        value_of = oracle.gain if question else oracle.total
        try:
            check(seed, model, value_of, False, (), rng.integers(2, size=len(model)), **question)
        except ModelError as error:
            assert "This game can't be certified" in str(error)
            refused += 1
    assert refused <= 0.01 * MODELS


def test_finite_horizon():
    for seed, rng in cases("horizon"):
        model, horizon = timed_model(rng), int(rng.integers(0, 4))
        discount, minimize = float(rng.choice([1, 1, 0.9, 0])), bool(rng.integers(2))
        final, player = rng.integers(-2, 3, len(model)).astype(float), players(rng, model)
        lowest = [minimize != bool(player is not None and player[s]) for s in range(len(model))]
        mdp = oracle.as_mdp(model, player=player, final_rewards=final[None])
        solution = prudent.solve(mdp, horizon=horizon, discount=discount, minimize=minimize)
        plan = lambda time, s=solution, m=model: policy_of(s, m, time=time)  # noqa: E731
        for followed in (None, plan):
            truth = oracle.stages(model, horizon, discount, final, lowest, followed)
            for time, values in truth.items():
                assert_holds(solution, values, seed, time)


@pytest.mark.parametrize("criterion", ["discount", "total", "average", "reach", "horizon"])
def test_evaluation_of_random_policies(criterion):
    for seed, rng in cases(criterion, MODELS // 4):
        model, target = timed_model(rng), {0}
        shares = [rng.choice([1, 1, 3], len(pairs)).tolist() for pairs in model]
        policy = [{k: Fraction(x, sum(w)) for k, x in enumerate(w)} or None for w in shares]
        chain, zeros = oracle.chain_of(model, policy), [0] * len(model)
        if criterion == "horizon":
            plan = lambda _, policy=policy: policy  # noqa: E731
            truth, question = oracle.stages(model, 3, 1, zeros, zeros, plan)[0], {"horizon": 3}
        else:
            truth, question = {
                "discount": lambda c=chain: (oracle.discounted(c, 0.95), {"discount": 0.95}),
                "total": lambda c=chain: (oracle.total(c), {}),
                "average": lambda c=chain: (oracle.gain(c), {"average": True}),
                "reach": lambda c=chain, t=target: (oracle.reach(c, t), {"reach": t}),
            }[criterion]()
        rule = {state: Dist(row) for state, row in enumerate(policy) if row}
        if None in truth:
            with pytest.raises(ModelError, match="does not exist"):
                prudent.evaluate(oracle.as_mdp(model), rule)
        else:
            assert_holds(prudent.evaluate(oracle.as_mdp(model), rule, **question), truth, seed)
