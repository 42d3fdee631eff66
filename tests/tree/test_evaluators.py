import numpy as np
import pytest
from tree.small_models import Game, Graph, sure

from prudent import ModelError, Searcher, search
from prudent.examples.connect_four import ConnectFour, Position
from prudent.examples.tic_tac_toe import Board, TicTacToe


class Seen(Game):
    def observe(self, state):
        return [[state, -state]]


def flat(width):
    return lambda batch: (np.ones((len(batch), width)), np.zeros(len(batch)))


def endless(actions, **settings):
    """Action `a` leads to state `a + 1`, where the opponent moves, and nothing is ever paid."""
    moves = {0: {action: sure(place + 1) for place, action in enumerate(actions)}}
    moves |= {place + 1: {actions[0]: sure(place + 1)} for place in range(len(actions))}
    return Seen(moves, dict.fromkeys(range(1, 99), 1), **settings)


def test_a_rollout_policy_and_a_heuristic_value_the_leaves():
    moves = {0: {"go": sure(1)}, 1: {"low": sure(2, 1), "high": sure(2, 5)}}
    model = Graph(moves, discount=0.5)
    assert search(model, 0, simulations=1, rollout={0: "go", 1: "high"}).value == 2.5
    assert search(model, 0, simulations=1, heuristic=lambda state: 6 * state).value == 3
    assert search(model, 0, simulations=1, heuristic=lambda state: 6, minimize=True).value == 3


@pytest.mark.parametrize(("minimize", "action"), [(False, 0), (True, 2)])
def test_values_are_the_movers(minimize, action):
    def evaluator(batch):
        assert batch.dtype == np.float32 and batch.shape[1:] == (1, 2)
        return np.ones((len(batch), 3)), batch[:, 0, 0]

    result = search(endless([0, 1, 2]), 0, simulations=50, evaluator=evaluator, minimize=minimize)
    assert result.action == action and result.q == pytest.approx({0: -1, 1: -2, 2: -3})


def test_priors_guide_the_first_visit_and_are_read_by_label():
    def evaluator(batch):
        priors = np.zeros((len(batch), 4001))
        priors[:, [3, 17, 4000, 5]] = 0.1, 0.3, 0.1, 0.5
        return priors, np.zeros(len(batch))

    result = search(endless([4000, 3, 17]), 0, simulations=1, evaluator=evaluator)
    assert result.visits == {4000: 0, 3: 0, 17: 1} and result.action == 17
    assert result.prior == pytest.approx({4000: 0.2, 3: 0.2, 17: 0.6}, abs=1e-3)


def test_all_actions_names_the_columns():
    def evaluator(batch):
        return [[0.1, 0.7, 0.2]] * len(batch), [0] * len(batch)

    model = endless(["x", ("y", 1)], all_actions=[("y", 1), "unused", "x"])
    results = Searcher(model, simulations=30, evaluator=evaluator).search_many([0])
    assert results[0].prior == pytest.approx({"x": 2 / 3, ("y", 1): 1 / 3}, abs=1e-3)
    assert results.policies[0] == pytest.approx([1 / 3, 0, 2 / 3], abs=0.05)
    with pytest.raises(ModelError, match="no column for action 'x'"):
        search(endless(["x"]), 0, evaluator=evaluator)


def test_a_prior_only_on_illegal_moves_becomes_uniform():
    def evaluator(batch):
        return np.eye(3)[[2] * len(batch)], np.zeros(len(batch))

    assert search(endless([0, 1]), 0, simulations=9, evaluator=evaluator).prior == {0: 0.5, 1: 0.5}


@pytest.mark.parametrize(
    "answer",
    [
        ([[np.nan, 1]], [0]),
        ([[1, 1]], [np.nan]),
        ([[1, 1]], [np.inf]),
        ([[-1, 1]], [0]),
        ([1, 1], [0]),
        ([[1, 1]], [0, 0]),
        ([[1, 1]] * 2, [0]),
        ([[]], [0]),
        ("a", "b"),
        0.5,
    ],
)
def test_a_faulty_evaluator_is_named(answer):
    def my_network(batch):
        return answer

    with pytest.raises(ModelError, match="my_network"):
        search(endless([0, 1]), 0, simulations=5, evaluator=my_network)


def test_a_function_of_one_state_is_pointed_to_heuristic():
    with pytest.raises(ModelError, match="heuristic="):
        search(Graph({0: {0: sure(1)}}), 0, evaluator=lambda state: 0)


@pytest.mark.parametrize(("roots", "batch"), [(1, 16), (40, None), (3, 12)])
def test_leaves_are_batched_and_none_is_evaluated_twice(roots, batch):
    batches = []

    def evaluator(observations):
        batches.append(observations)
        return flat(7)(observations)

    game = ConnectFour()
    states = [game.step(Position(), root % 7, None)[0] for root in range(roots)]
    results = Searcher(game, simulations=200, evaluator=evaluator, batch=batch).search_many(states)
    asked = np.concatenate(batches)
    assert len(np.unique(asked, axis=0)) == len(asked)
    assert 0.6 * (batch or roots) <= max(map(len, batches)) <= (batch or roots)
    assert all(sum(result.visits.values()) == result.simulations == 200 for result in results)


def test_proofs_hold_with_batches():
    result = search(TicTacToe(), Board(), simulations=100_000, evaluator=flat(9), batch=32)
    assert result.proven == 0


def test_noise_changes_the_visits_and_not_the_prior():
    model, options = endless(range(8)), {"simulations": 80, "evaluator": flat(8), "batch": 1}
    plain, noisy = search(model, 0, **options), search(model, 0, noise=0.9, seed=0, **options)
    assert set(plain.visits.values()) == {10} and max(noisy.visits.values()) > 15
    assert noisy.prior == plain.prior


def test_sequential_halving_follows_the_papers_schedule():
    """Figure 1 of Danihelka and others: 200 simulations give 16 moves 3, 6, 12 and 25 more."""
    options = {"simulations": 200, "evaluator": flat(20), "gumbel": True, "batch": 1}
    visits = sorted(search(endless(range(20)), 0, **options).visits.values())
    assert visits == [0] * 4 + [3] * 8 + [9] * 4 + [21] * 2 + [49] * 2


def test_gumbel_samples_the_prior_and_improves_on_it():
    prior, worth = np.array([0.5, 0.3, 0.2]), np.array([0, 0, 0, -1])

    def evaluator(batch):
        return np.tile(prior, (len(batch), 1)), worth[batch[:, 0, 0].astype(int)]

    def run(simulations):
        options = {"simulations": simulations, "evaluator": evaluator, "gumbel": True, "seed": 0}
        return Searcher(endless([0, 1, 2]), **options).search_many([0] * 2000)

    assert np.bincount(run(1).actions) / 2000 == pytest.approx(prior, abs=0.04)
    improved = run(6)
    assert improved.actions.count(2) > 1900 and (improved.policies[:, 2] > 0.9).all()
    assert improved.policies.sum(1) == pytest.approx(1)
