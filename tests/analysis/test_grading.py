import pytest
from tree.small_models import Graph, random_model, sure

import prudent
from prudent import Dist, Searcher, grade
from prudent.examples.tic_tac_toe import TicTacToe

LOOP = {0: {"work": sure(0, 2), "idle": sure(0, 0.5)}}


@pytest.mark.parametrize(
    ("policy", "settings", "regret", "mistakes"),
    [
        ({0: "work"}, {"discount": 0.5}, 0, 0),
        ({0: "idle"}, {"discount": 0.5}, 3, 1),
        ({0: "work"}, {"discount": 0.5, "minimize": True}, 3, 1),
        (Dist({"work": 0.75, "idle": 0.25}), {"discount": 0.5}, 0.75, 0.25),
        ("uniform", {"average": True}, 0.75, 0.5),
        ({0: "idle"}, {"horizon": 4}, 6, 1),
        (lambda state, time: "work" if time else "idle", {"horizon": 4}, 1.5, 0.25),
    ],
)
def test_closed_forms(policy, settings, regret, mistakes):
    found = grade(Graph(LOOP), policy, **settings)
    assert (found.regret, found.mistakes) == pytest.approx((regret, mistakes), abs=1e-5)
    assert all(m.loss == pytest.approx(1.5, abs=1e-5) for m in found.worst)
    assert ("worst mistakes" in repr(found)) == (mistakes > 0)


def test_an_illegal_action_is_named():
    with pytest.raises(prudent.ModelError, match="'nap'"):
        grade(Graph(LOOP), lambda state: "nap", discount=0.5)


def test_a_game_is_graded_against_the_best_reply():
    # X beats a random O with probability 191/192, and need never lose.
    assert grade(TicTacToe(), "uniform").regret == pytest.approx(191 / 192)
    assert grade(TicTacToe(), prudent.solve(TicTacToe())).regret == 0


@pytest.mark.parametrize("game", [False, True])
def test_search_approaches_the_solution(game):
    models = [
        random_model(seed, chance=0.5, game=game, cyclic=True, horizon=3) for seed in range(6)
    ]
    weak, strong = (
        sum(grade(model, Searcher(model, simulations=budget, seed=0)).regret for model in models)
        for budget in (1, 1000)
    )
    assert strong < 0.05 * weak


def test_a_solution_as_evaluator_plays_perfectly():
    for seed in range(4):
        model = random_model(seed, chance=0, game=seed % 2, cyclic=True, discount=0.9)
        model.minimize = seed > 1
        searcher = Searcher(model, simulations=30, evaluator=prudent.solve(model), seed=0)
        assert grade(model, searcher).mistakes == 0


def test_a_searcher_is_a_policy_and_searches_tables():
    mdp = prudent.MDP.from_arrays(
        [[[1, 0], [0, 1]], [[0, 1], [1, 0]]], [[1, 0], [3, 0]], layout="ASS", discount=0.9
    )
    values = prudent.evaluate(mdp, Searcher(mdp, simulations=300, seed=0)).values
    assert values == pytest.approx([27, 30], rel=1e-5)
