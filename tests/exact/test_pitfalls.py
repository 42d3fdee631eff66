"""Small problems on which solvers are known to go wrong, with answers in closed form."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from pytest import approx
from scipy import sparse

from prudent import MDP, Dist, Model, ModelError, NotConverged, evaluate, solve


class Listed(Model):
    """{state: {action: (reward, next state or {next state: probability}[, duration])}}"""

    def __init__(self, rules):
        self.rules = rules

    def start(self, chance):
        return next(iter(self.rules))

    def actions(self, state):
        return list(self.rules.get(state, ()))

    def step(self, state, action, chance):
        reward, target, *duration = self.rules[state][action]
        return (
            (chance.draw(Dist(target)) if isinstance(target, dict) else target),
            reward,
            *duration,
        )


def line(states, up, down, reward=1.0):
    """A walk on 0..states-1 that is reflected at 0 and ends at the last state."""
    Q = sparse.diags([down, 1 - up - down, up], [-1, 0, 1], shape=(states - 1, states)).tolil()
    Q[0, 0] = 1 - up
    ptr = np.minimum(np.arange(states + 1), states - 1)
    return MDP.from_pairs(ptr, np.zeros(states - 1, int), np.full(states - 1, reward), Q, start=0)


def test_values_are_shifted_when_the_span_closes():
    mixing = Listed({1: {0: (1, {1: 0.5, 3: 0.5})}, 3: {0: (3, {1: 0.5, 3: 0.5})}})
    assert solve(mixing, discount=0.99).values == approx([199, 201], rel=1e-6)


def test_no_cap_on_iterations():
    assert solve(Listed({0: {0: (1, 0)}}), discount=0.999).start_value == approx(1000, rel=1e-6)


def test_one_model_under_three_criteria():
    model = Listed({"here": {"take": (5, "end"), "stay": (1, "here")}})
    myopic, average, total = solve(model, discount=0), solve(model, average=True), solve(model)
    assert (myopic.action("here"), myopic.start_value) == ("take", approx(5))
    assert (average.action("here"), average.start_value) == ("stay", approx(1))
    assert (total.action("here"), total.start_value) == ("stay", math.inf)
    assert "average=True" in total.notes[0]


def test_a_free_loop_is_not_chosen():
    model = Listed({"here": {"wait": (0, "here"), "try": (0, {"won": 0.3, "lost": 0.7})}})
    best = solve(model, reach="won")
    assert (best.action("here"), best.optimal_actions("here")) == ("try", ["try"])
    assert best.start_value == approx(0.3)
    assert evaluate(model, best, reach="won").start_value == approx(0.3)


def test_infinite_totals():
    model = Listed({0: {"loop": (2, 0), "leave": (7, 1)}})
    assert solve(model).start_value == math.inf
    assert solve(model, minimize=True).start_value == approx(7)
    assert solve(Listed({0: {"loop": (2, 0)}}), minimize=True).start_value == math.inf
    wall = Listed({0: {"bump": (-1, 0), "exit": (-4, 1)}})
    assert solve(wall).start_value == approx(-4)
    assert evaluate(wall, {0: "bump"}).start_value == -math.inf


def test_sums_that_do_not_exist():
    with pytest.raises(ModelError, match=r"does not exist.*cycle through states 'up', 'down'"):
        solve(Listed({"up": {0: (1, "down")}, "down": {0: (-1, "up")}}))
    torn = {"fork": {0: (0, {"a": 0.5, "b": 0.5})}, "a": {0: (1, "a")}, "b": {0: (-1, "b")}}
    with pytest.raises(ModelError, match="from state 'fork', chance decides"):
        solve(Listed(torn))
    with pytest.raises(ModelError, match="No policy is best"):
        solve(Listed({0: {"earn": (-1, 0), "leave": (1, 1)}}), until=1, minimize=True)


def test_a_policy_that_misses_the_target_costs_infinity():
    model = Listed(
        {0: {"idle": (0, 0), "walk": (3, "home"), "jump": (1, {"home": 0.9, "pit": 0.1})}}
    )
    best = solve(model, until="home", minimize=True)
    assert (best.action(0), best.start_value, best.value("pit")) == ("walk", approx(3), math.inf)
    assert solve(model, until="home").start_value == math.inf


def test_ties_within_rounding():
    model = Listed({0: {"a": (0.3, 1), "b": (0.1 + 0.2, 1), "c": (0.29, 1)}})
    for question in ({}, {"discount": 0.9}, {"horizon": 2}):
        assert solve(model, **question).optimal_actions(0) == ["a", "b"]
        assert len({solve(model, **question).action(0) for _ in range(5)}) == 1


@pytest.mark.parametrize("discount", [0.9, 0.9999])
def test_a_huge_penalty_does_not_blur_the_rest(discount):
    ring = {k: {"on": (1 - discount, (k + 1) % 9), "off": (0, "cliff")} for k in range(9)}
    best = solve(Listed(ring | {"cliff": {"fall": (-1e9, 0)}}), discount=discount)
    assert all(
        1 - 1e-6 <= lower <= 1 <= upper <= 1 + 1e-6 for lower, upper in map(best.bounds, ring)
    )


def test_long_run_occupancy_of_a_periodic_class():
    rules = {"start": {0: (0, {"sink": 0.25, "a": 0.75})}, "a": {0: (0, "b")}, "b": {0: (0, "a")}}
    chain = evaluate(Listed(rules))
    shares = dict(zip(chain.states, chain.long_run_occupancy(), strict=True))
    assert shares == approx({"start": 0, "sink": 0.25, "a": 0.375, "b": 0.375})


def environment(P, limit=None):
    inner = SimpleNamespace(P=P, initial_state_distrib=np.eye(len(P))[0])
    return SimpleNamespace(unwrapped=inner, spec=SimpleNamespace(max_episode_steps=limit))


def test_a_time_limit_is_applied_only_when_asked_for():
    mdp = MDP.from_gymnasium(environment({0: {0: [(0.25, 0, 1, True), (0.75, 0, 0, False)]}}, 4))
    limited, unlimited = solve(mdp, horizon=4), solve(mdp)
    assert (limited.start_value, unlimited.start_value) == approx((0.68359375, 1))
    assert "within 4 steps" in limited.description
    assert "no time limit" in unlimited.description
    assert "horizon=4" in unlimited.notes[0]


def test_termination_belongs_to_the_transition():
    mdp = MDP.from_gymnasium(environment({0: {0: [(1, 1, 1, True)]}, 1: {0: [(1, 1, 1, False)]}}))
    assert solve(mdp, discount=0.9).start_value == approx(1)


def test_cycle_weights():
    cohort = evaluate(Listed({"alive": {0: (100, {"alive": 0.8, "dead": 0.2})}}), horizon=2)
    assert cohort.start_value == approx(180)
    alive = 100 * cohort.occupancy(2)[:, cohort.states.index("alive")]
    assert (alive @ [0, 1, 1], alive @ [0.5, 1, 0.5]) == approx((144, 162))


def test_a_long_ring():
    n = 200_000
    Q = sparse.csr_matrix((np.ones(n), np.roll(np.arange(n), -1), np.arange(n + 1)))
    ring = MDP.from_pairs(np.arange(n + 1), np.zeros(n, int), np.ones(n), Q)
    assert abs(solve(ring, discount=0.5).values - 2).max() <= 2e-6
    assert abs(solve(ring, average=True).values - 1).max() <= 1e-6
    assert np.isposinf(solve(ring).values).all()


def test_a_far_goal():
    n = 100_000
    assert solve(line(n + 1, 0.5, 0.5)).start_value == approx(n * (n + 1), rel=1e-6)


@pytest.mark.parametrize("n", [60, 900])
def test_a_goal_against_the_drift(n):
    """From k, the next state up is reached in 4 * 2**(k + 1) - 4 steps."""
    assert solve(line(n + 1, 0.25, 0.5)).start_value == approx(8.0 * (2**n - 1) - 4 * n, rel=1e-6)


def test_occupancy_of_a_long_queue():
    n = 5000
    Q = sparse.diags([0.5, 0.25, 0.25], [-1, 0, 1], shape=(n, n)).tolil()
    Q[0, 0], Q[-1, -1] = 0.75, 0.5
    queue = MDP.from_pairs(np.arange(n + 1), np.zeros(n, int), np.arange(n), Q, start=n - 1)
    chain = evaluate(queue, average=True)
    assert chain.start_value == approx(1, rel=1e-6)
    assert chain.long_run_occupancy()[:50] == approx(0.5 ** np.arange(1, 51), rel=1e-9)


def test_a_tolerance_out_of_reach_is_an_error_with_bounds():
    with pytest.raises(NotConverged, match="tolerance of 1e-18") as caught:
        solve(line(5, 0.5, 0.5), tolerance=1e-18)
    assert caught.value.lower[0] <= 20 <= caught.value.upper[0] < 20 + 1e-9
    with pytest.raises(NotConverged):
        solve(line(1200, 0.25, 0.5))  # more than the largest float


def test_zeros_and_ones_are_exact():
    rules = {0: {0: (0, {1: 0.5, 2: 0.5})}, 1: {0: (0, {1: 0.9, "goal": 0.1})}, 2: {0: (0, 2)}}
    chances = solve(Listed(rules), reach="goal")
    assert (chances.bounds(1), chances.bounds(2)) == ((1, 1), (0, 0))
    paid = solve(Listed(rules | {"goal": {0: (1, "goal")}}), discount=0.9)
    assert paid.bounds(2) == (0, 0)


def test_semi_markov_steps():
    rules = {
        "up": {"run": (10, "down", 4)},
        "down": {"slow": (-1, "up", 3), "fast": (-3, "up", 0.5)},
    }
    best = solve(Listed(rules), average=True)
    assert (best.action("down"), best.start_value) == ("fast", approx(7 / 4.5))
    assert best.long_run_occupancy() == approx([4 / 4.5, 0.5 / 4.5])
    slow = evaluate(Listed(rules), {"up": "run", "down": "slow"}, discount=0.9)
    assert slow.start_value == approx((10 - 0.9**4) / (1 - 0.9**7))
    assert slow.occupancy(8)[:, 0].tolist() == [1, 1, 1, 1, 0, 0, 0, 1, 1]
    with pytest.raises(ModelError, match=r"takes 0\.5.*whole steps"):
        solve(Listed(rules), horizon=5)


@pytest.mark.parametrize("question", [{"discount": 0.9}, {"average": True}, {"horizon": 3}])
def test_time_may_not_stand_still(question):
    with pytest.raises(ModelError, match=r"Time can stand still.*states 0, 1"):
        solve(
            Listed({0: {"flip": (0, 1, 0), "go": (-1, 0, 1)}, 1: {"flip": (0, 0, 0)}}), **question
        )


def test_the_way_to_the_long_run_is_not_wasteful():
    rules = {"new": {"dear": (-100, "old"), "cheap": (-1, "old")}, "old": {0: (2, "old")}}
    best = solve(Listed(rules), average=True)
    assert (best.action("new"), best.optimal_actions("new")) == ("cheap", ["cheap"])


def test_a_game_that_can_repeat_for_ever():
    class Shuffle(Listed):
        def player(self, state):
            return state == "theirs"

    rules = {"mine": {"wait": (0, "theirs"), "resign": (-1, "end")}}
    rules["theirs"] = {"wait": (0, "mine"), "resign": (1, "end")}
    drawn = solve(Shuffle(rules))
    assert (drawn.bounds("mine"), drawn.action("mine"), drawn.action("theirs")) == (
        (0, 0),
        "wait",
        "wait",
    )
    rules["theirs"]["strike"] = (-2, "end")
    assert solve(Shuffle(rules)).action("mine") == "resign"
    rules["mine"]["wait"], rules["theirs"] = (1, "theirs"), {"wait": (-1, "mine")}
    with pytest.raises(ModelError, match="can't be certified: play can go on for ever"):
        solve(Shuffle(rules))


def test_a_game_that_is_not_zero_sum_is_refused():
    class Sharing(Listed):
        def player(self, state):
            return state

    game = Sharing(
        {0: {"a": ((1, 0), 1), "b": ((0, 3), 1)}, 1: {"c": ((2, 0), 2), "d": ((0, 1), 2)}}
    )
    with pytest.raises(ModelError, match="not zero-sum"):
        solve(game)
    reply = solve(game, against={0: {0: "b"}})
    assert (reply.action(1), reply.start_value) == ("d", approx(4))


def large_component(kind, seed):
    """Some hundred states that reach each other, in the shapes that ordered sweeps take on."""
    random, side = np.random.default_rng(seed), 18
    count = side * side
    row, column = np.divmod(np.arange(count), side)
    steps = [(0, 1), (1, 0), (0, -1), (-1, 0)]
    near = [(row + r).clip(0, side - 1) * side + (column + c).clip(0, side - 1) for r, c in steps]
    P = np.zeros((count, 4, count))
    for action in range(4):
        if kind == "retries":
            onward = np.minimum(np.arange(count) + random.integers(1, 4, count), count - 1)
            moves = [(onward, 0.98), (np.zeros(count, int), 0.02)]
        else:
            slip = 0.1 if kind == "grid" else 0.3
            moves = [
                (near[action], 1 - 2 * slip),
                (near[action - 1], slip),
                (near[action - 3], slip),
            ]
        for targets, chance in moves:
            P[np.arange(count), action, targets] += chance
    P[-1] = np.eye(count)[-1]
    return P, -random.uniform(1, 2, (count, 4)) * (np.arange(count) < count - 1)[:, None]


@pytest.mark.parametrize("discount", [0.999, 1])
@pytest.mark.parametrize("kind", ["grid", "slippery", "retries"])
def test_large_components_against_policy_iteration(kind, discount):
    P, R = large_component(kind, 0)
    rows, choice = np.arange(len(R) - 1), None
    values = np.linalg.solve(np.eye(len(rows)) - discount * P[:-1, :, :-1].mean(1), R[:-1].mean(1))
    while not np.array_equal(
        choice, choice := (R[:-1] + discount * P[:-1, :, :-1] @ values).argmax(1)
    ):
        values = np.linalg.solve(
            np.eye(len(rows)) - discount * P[rows, choice, :-1], R[rows, choice]
        )
    best = solve(MDP.from_arrays(P, R, layout="SAS", discount=discount))
    assert (best.lower[:-1] - 1e-9 <= values).all() and (values <= best.upper[:-1] + 1e-9).all()


def test_a_game_in_which_the_winner_can_linger_almost_for_ever():
    class Duel(Model):
        def start(self, chance):
            return 40, 40, 0

        def player(self, state):
            return state[2]

        def actions(self, state):
            return ("hit", "heal") if state[0] else ()

        def step(self, state, action, chance):
            me, you, mover = state
            if action == "heal":
                me = min(me + chance.integer(3), 40)
            else:
                you = max(0, you - 1 - chance.integer(4))
            return (you, me, 1 - mover), (1 - 2 * mover) * (you == 0)

    worth, life = np.zeros((41, 41)), np.arange(41)  # to the mover, by value iteration
    for _ in range(1000):
        worth[0] = -1
        hit = -np.mean([worth[np.maximum(life - blow, 0)].T for blow in (1, 2, 3, 4)], 0)
        heal = -np.mean([worth[:, np.minimum(life + gain, 40)].T for gain in (0, 1, 2)], 0)
        worth = np.maximum(hit, heal)
    assert solve(Duel()).start_value == approx(worth[40, 40], abs=1e-6)
