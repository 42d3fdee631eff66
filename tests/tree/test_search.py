import math
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from tree.small_models import Game, Graph, exact_q, random_model, sure

import prudent
from prudent import ModelError, Searcher, search
from prudent.examples.connect_four import ConnectFour, Position
from prudent.examples.tic_tac_toe import Board, TicTacToe


def after(model, state, moves):
    for move in moves:
        state, _ = model.step(state, move, None)
    return state


@pytest.mark.parametrize(("second", "action", "value"), [(1, "safe", 0), (0, "risky", 1)])
def test_signs_follow_the_player_and_not_the_depth(second, action, value):
    moves = {
        "root": {"safe": sure("end"), "risky": sure("next")},
        "next": {"up": sure("end", 1), "down": sure("end", -1)},
    }
    result = search(Game(moves, {"next": second}), "root", seed=0)
    assert (result.action, result.value, result.proven) == (action, value, value)


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize(("scale", "level"), [(1, 0), (1e-6, 0), (-1, 0), (1e12, 0), (1, 1e12)])
def test_rewards_of_any_scale(scale, level, noisy):
    pays = random.Random(0).sample(range(100, 121), 21)
    gaps = (-1, 1) if noisy else (0,)
    arms = {pay: [(1, "end", level + scale * (pay + gap)) for gap in gaps] for pay in pays}
    result = search(Graph({0: arms}, minimize=scale < 0), 0, simulations=2000, seed=0)
    assert result.action == 120
    assert (result.value - level) / scale == pytest.approx(120, abs=0.2)


def test_one_huge_penalty_does_not_blur_the_rest():
    moves = {0: {"a": sure(1), "b": sure(2)}}
    for state, pay in ((1, 1), (2, 2)):
        moves[state] = {"fall": [(1, 9, -1e9)] * 2, "go": [(1, 9, pay - 0.1), (1, 9, pay + 0.1)]}
    for seed in range(5):
        result = search(Graph(moves), 0, simulations=1000, seed=seed)
        assert result.action == "b" and result.value == pytest.approx(2, abs=0.1)


def test_positions_that_repeat_for_ever():
    result = search(Graph({0: {"round": sure(1)}, 1: {"back": sure(0)}}), 0, simulations=1100)
    assert (result.action, result.value, result.proven) == ("round", 0, None)
    assert "cut off" in result.notes[0]


def test_waiting_for_ever_beats_a_loss():
    result = search(Graph({0: {"quit": sure(1, -1), "wait": sure(0)}}), 0, simulations=300, seed=0)
    assert result.q["quit"] == -1 and result.q["wait"] >= -1 and result.proven is None


def test_the_smallest_searches():
    assert search(TicTacToe(), Board(), simulations=1).action in range(9)
    assert search(TicTacToe(), Board(), seconds=0).action in range(9)
    assert search(Graph({0: {"only": sure(1)}}), 0).action == "only"
    with pytest.raises(ValueError, match="has ended"):
        search(TicTacToe(), after(TicTacToe(), Board(), [0, 3, 1, 4, 2]))
    with pytest.raises(ValueError, match="horizon"):
        search(TicTacToe(), Board(), horizon=2, time=2)


def test_action_labels_with_gaps():
    moves = {0: {3: sure(1, 1), 4000: sure(1, 2), 17: sure(1, 5)}}
    result = search(Graph(moves), 0)
    assert result.action == 17 and result.q == {3: 1, 4000: 2, 17: 5}


def test_a_lucky_outcome_proves_nothing():
    moves = {0: {"bet": [(0.999, 1, 1), (0.001, 1, -1)], "fold": sure(1, 0)}}
    result = search(Game(moves, value_range=(-1, 1)), 0, simulations=20, seed=0)
    assert (result.action, result.value, result.proven) == ("bet", 1, None)
    assert result.bounds == (0, 1)


def test_a_win_is_exact_only_if_nothing_can_beat_it():
    class Open(ConnectFour):
        value_range = None

    position = after(ConnectFour(), Position(), [0, 6, 0, 6, 0, 5])
    known, unknown = (search(game, position, simulations=300) for game in (ConnectFour(), Open()))
    assert (known.action, known.proven, known.line) == (0, 1, [0]) and known.simulations <= 7
    assert (unknown.action, unknown.proven, unknown.bounds) == (0, None, (1, math.inf))


def test_a_false_value_range_is_caught():
    with pytest.raises(ModelError, match="value_range"):
        search(Graph({0: {"a": sure(1, 5)}}, value_range=(-1, 1)), 0)


def test_a_value_range_does_not_outlive_its_criterion():
    moves = {0: {"now": sure(9, 1), "later": sure(1)}, 1: {"take": sure(9, 2)}}
    model = Graph(moves, discount=0.25, value_range=(0, 2))
    assert search(model, 0).proven == 1
    model.value_range = (0, 1.5)
    assert search(model, 0, discount=1).proven == 2


def test_tic_tac_toe_is_a_draw():
    result = search(TicTacToe(), Board(), simulations=100_000, seed=0)
    assert result.proven == 0 and result.simulations < 20_000


KINDS = {
    "plain": {},
    "discounted": {"discount": 0.75, "minimize": True},
    "horizon": {"cyclic": True, "horizon": 4},
    "endless": {"cyclic": True, "discount": 0.5},
}


@pytest.mark.parametrize("game", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_proofs_are_never_wrong(kind, game):
    proven = 0
    for seed in range(120):
        model = random_model(seed, chance=0.15 * (seed % 2), game=game, **KINDS[kind])
        value, q = exact_q(model, 0)
        if seed % 3 == 0 and kind == "plain":
            values = [exact_q(model, state)[0] for state in model.moves]
            model.value_range = min(values), max(values)
        options = [{}, {"threads": 2}, {"gumbel": True}, {"noise": 0.5}][seed // 6 % 4]
        result = search(model, 0, simulations=[3, 12, 100][seed % 7 % 3], seed=seed, **options)
        assert result.bounds[0] - 1e-9 <= value <= result.bounds[1] + 1e-9
        assert all(low - 1e-9 <= q[a] <= high + 1e-9 for a, (low, high) in result.q_bounds.items())
        if result.proven is not None:
            proven += 1
            assert result.proven == pytest.approx(value) == q[result.action]
    assert proven >= 5 or kind == "endless"


@pytest.mark.parametrize("game", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_regret_falls_towards_zero(kind, game):
    regrets = np.zeros(3)
    for seed in range(12):
        model = random_model(seed, chance=0.7, game=game, **KINDS[kind])
        value, q = exact_q(model, 0)
        for row, simulations in enumerate((3, 100, 5000)):
            regrets[row] += abs(value - q[search(model, 0, simulations=simulations, seed=1).action])
    assert regrets[2] <= regrets[1] <= regrets[0] and regrets[2] < 0.05 * regrets[0]


def test_three_players_each_look_after_themselves():
    moves = {
        "a": {"left": sure("b", (0, 0, 0)), "right": sure("c", (0, 0, 0))},
        "b": {"kind": sure("end", (9, 1, 0)), "selfish": sure("end", (1, 2, 0))},
        "c": {"x": sure("end", (3, 0, 5)), "y": sure("end", (8, 8, 4))},
    }
    model = Game(moves, {"b": 1, "c": 2})
    result = search(model, "a", seed=0)
    assert (result.line, result.proven) == (["right", "x"], (3, 0, 5))
    moves["c"]["x"] = [(1, "end", (2, 0, 5)), (1, "end", (4, 0, 5))]
    result = search(model, "a", simulations=2000, seed=0)
    assert result.proven is None and result.value == pytest.approx((3, 0, 5), abs=0.2)


def test_an_indifferent_player_leaves_the_others_unproven():
    moves = {"a": {"go": sure("b", (0, 0))}, "b": {1: sure(9, (5, 1)), 2: sure(9, (7, 1))}}
    result = search(Game(moves, {"b": 1}), "a", simulations=20)
    assert result.proven is None and result.bounds == (5, 7)


def test_durations_and_objectives():
    moves = {
        0: {"slow": [(1, 1, (0, 1), 3)], "instant": [(1, 1, (1, 0), 0)]},
        1: {"cash": sure(2, (8, 0))},
    }
    model = Graph(moves, discount=0.5)
    assert search(model, 0, objective=0).q == {"slow": 1, "instant": 9}
    assert search(model, 0, objective=(1, 10)).proven == 11
    assert search(model, 0, objective=0, horizon=2).q == {"slow": 0, "instant": 9}
    with pytest.raises(ValueError, match="objective"):
        search(model, 0)


def test_very_many_outcomes_do_not_keep_the_tree_shallow():
    class Guess(prudent.Model):
        """Random play after the draw is worth 0.25, and good play 1."""

        def actions(self, state):
            return {"start": ("draw", "settle"), "end": ()}.get(state, range(4))

        def step(self, state, action, chance):
            if state == "start":
                return (chance.integer(10**9), 0) if action == "draw" else ("end", 0.5)
            return "end", int(action == state % 4)

    assert search(Guess(), "start", simulations=3000, seed=0).action == "draw"


def test_a_seed_repeats_a_search_and_visits_add_up():
    first, again, other = (
        search(ConnectFour(), Position(), simulations=600, seed=seed) for seed in (1, 1, 2)
    )
    assert first == again and first.visits != other.visits
    assert sum(first.visits.values()) == first.simulations == 600
    assert pickle.loads(pickle.dumps(first)) == first


def test_threads_share_one_search():
    result = search(ConnectFour(), Position(), simulations=3000, threads=3)
    assert sum(result.visits.values()) == result.simulations == 3000
    assert search(TicTacToe(), Board(), simulations=100_000, threads=2).proven == 0


def test_threads_that_close_each_others_edges():
    """Near the end of a game, proofs arrive while the other thread is averaging."""
    position = after(ConnectFour(), Position(), [3, 3, 3, 3, 3, 3, 2, 2, 2, 2, 4, 4])
    for seed in range(40):
        result = search(ConnectFour(), position, simulations=20_000, threads=2, seed=seed)
        assert -1 <= result.value <= 1


def test_searches_from_several_threads_agree():
    def run(_):
        return search(ConnectFour(), Position(), simulations=300, seed=5)

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(run, range(3))) == [run(0)] * 3


class Wide(prudent.Model):
    def actions(self, state):
        return range(50)

    def step(self, state, action, chance):
        return (50 * state + action) % 10**9, chance.integer(2)


def test_the_tree_grows_and_stops_at_its_bound():
    options = {"heuristic": lambda state: 0, "seed": 0}
    assert search(Wide(), 1, simulations=5000, **options).simulations == 5000
    result = search(Wide(), 1, simulations=10**9, memory=1 << 20, **options)
    assert 100 < result.simulations == sum(result.visits.values()) < 100_000
    assert "filled" in result.notes[0]


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_errors_and_interrupts_end_the_search(error, threads):
    calls = iter(range(10**9))

    def heuristic(state):
        if next(calls) == 50:
            raise error
        return 0

    with pytest.raises(error):
        search(Wide(), 1, simulations=10**9, heuristic=heuristic, threads=threads)


def test_a_searcher_keeps_its_subtree():
    game, searcher = ConnectFour(), Searcher(ConnectFour(), simulations=1000, seed=0)
    first = searcher.search(Position())
    second = searcher.search(after(game, Position(), first.line[:2]))
    assert second.simulations == 1000 < sum(second.visits.values())
    assert sum(first.visits.values()) == 1000
    unrelated = searcher.search(after(game, Position(), [0] * 6 + [6] * 6))
    assert sum(unrelated.visits.values()) == 1000
    assert pickle.loads(pickle.dumps(searcher))(Position()) in range(7)


def test_a_searcher_does_not_hoard():
    searcher = Searcher(Wide(), simulations=50, heuristic=lambda state: 0)
    assert max(sum(searcher.search(1).visits.values()) for _ in range(200)) < 5000


def test_temperature_samples_by_visits():
    arms = {0: {"good": [(1, 1, 0), (1, 1, 2)], "bad": [(1, 1, 0), (1, 1, 1)]}}
    results = Searcher(Graph(arms), simulations=12, temperature=1, seed=0).search_many([0] * 1000)
    expected = results.policies[:, 1].mean()
    assert 0.1 < expected < 0.5
    assert results.actions.count("bad") / 1000 == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize(
    "options",
    [
        {"simulations": 0},
        {"simulations": 2.5},
        {"simulations": "9"},
        {"seconds": -1},
        {"seconds": math.nan},
        {"memory": 100},
        {"threads": 0},
        {"noise": 2},
        {"temperature": -1},
        {"gumbel": True, "seconds": 1},
        {"heuristic": abs, "rollout": "uniform"},
        {"batch": 8},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        search(TicTacToe(), Board(), **options)


def test_the_result_explains_itself():
    result = search(TicTacToe(), after(TicTacToe(), Board(), [4, 0]), simulations=200, seed=0)
    assert all(word in repr(result) for word in ("visits", "prior", "main line"))
    assert result.columns()["action"][0] == result.action == result.line[0]
    assert result.top[0].visits == 200 and len(result.top) > 3
    for branch in result.top[1:]:
        assert branch.parent or branch.visits == result.visits[branch.action]
