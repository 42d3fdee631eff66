import pytest

import prudent
from prudent.model.engine import Engine
from prudent.model.spiel import SpielGame

pyspiel = pytest.importorskip("pyspiel")


def test_a_key_merges_transpositions():
    solution = prudent.solve(SpielGame("tic_tac_toe", key=str))
    assert len(solution.states) == 5478 and solution.start_value == 0


def test_search_proves_nim():
    """The mover wins unless the piles' sizes xor to 0."""
    for piles, value in (("1;2;3", -1), ("1;2;2", 1)):
        game = SpielGame("nim", pile_sizes=piles, is_misere=False)
        assert prudent.search(game, game.start(None), seed=0).proven == value


@pytest.mark.parametrize("name", ["2048", "mancala", "pig(players=3,winscore=20)", "backgammon"])
def test_rewards_add_up_to_the_returns(name):
    game = SpielGame(name)
    chance = Engine(game).port(0).chance
    state, total = game.start(chance), 0
    assert prudent.search(game, state, simulations=10, seed=0).action in game.actions(state)
    while actions := game.actions(state):
        state, reward = game.step(state, actions[chance.integer(len(actions))], chance)
        total += reward[0] if isinstance(reward, tuple) else reward
    assert total == state.spiel.returns()[0] != 0


def test_unfit_games_are_refused():
    with pytest.raises(prudent.ModelError, match="hidden information"):
        SpielGame("kuhn_poker")
    with pytest.raises(prudent.ModelError, match="simultaneous"):
        SpielGame("matrix_rps")
    with pytest.raises(ValueError, match="Did you mean 'mancala'"):
        SpielGame("mankala")
