import numpy as np
import pytest
from learning.lessons import Harvest, Nim

import prudent
from prudent.examples.connect_four import ConnectFour
from prudent.learning import replay, selfplay
from prudent.learning.learner import Learner
from prudent.learning.network import Network, Perceptron, torch
from prudent.learning.replay import Replay, Samples
from prudent.learning.strength import Match
from prudent.learning.survey import survey
from prudent.model.criterion import Criterion


def untrained(model, value=0.0):
    found = survey(model, Criterion.of(model), False, None)
    network = Network(Perceptron.sized_for(found.task, found.inputs, 1), found.task).frozen()
    network.level += value
    return prudent.Agent(model, found.task, network, "", [])


def played(agent, games=64):
    return selfplay.play(selfplay.Job(agent, [], games, 0.2, 2, seed=0))


def test_value_targets_by_hand():
    values = np.array([1.0, 2, 3, 4]).reshape(4, 1, 1)
    rewards = np.array([10.0, 20, 30, 40]).reshape(4, 1, 1)
    discounts, final = np.array([[0.5], [0], [1], [1]]), np.array([[0], [0], [0], [1]], bool)
    trace = selfplay.TRACE
    ended = (1 - trace) * 2 + trace * 20
    expected = [(1 - trace) + trace * (10 + ended / 2), ended, (1 - trace) * 3 + trace * 34, 4]
    found = selfplay.value_targets(values, final, rewards, discounts)
    assert found.ravel() == pytest.approx(expected)


def test_an_episode_that_is_cut_off_is_not_a_draw(monkeypatch):
    class Endless(Nim):
        value_range = None

        def step(self, state, take, chance):
            return state, 0

    monkeypatch.setattr(selfplay, "LONGEST", 3)
    found = played(untrained(Endless(), value=0.8))
    assert found.episodes == 0 and max(moves for *_, moves in found.unfinished) < 3
    assert found.samples.values == pytest.approx(0.8)


def test_proven_positions_are_taught_their_exact_value_and_move():
    inputs, policies, values = played(untrained(Nim(5))).samples
    heaps = inputs[:, 0]
    assert (values[:, 0] == np.where(heaps % 4, 1, -1)).all()
    assert (policies.argmax(1) == heaps % 4)[heaps % 4 > 0].all()
    assert ((policies >= 0).sum(1) == np.minimum(heaps, 3)).all()


def test_the_final_reward_is_paid_at_the_horizon():
    class Paid(Harvest):
        def final_reward(self, size):
            return 0 if size < 0 else 100

    inputs, _, values = played(untrained(Paid(horizon=2))).samples
    assert set(inputs[:, 1]) == {1, 2} and values == pytest.approx(100)


def test_images_mirror_the_position_and_the_policy():
    inputs, policies, values = played(untrained(ConnectFour()), 16).samples
    half, boards = len(inputs) // 2, inputs.reshape(-1, 12, 7)
    assert (boards[half:] == boards[:half, :, ::-1]).all() and (
        values[half:] == values[:half]
    ).all()
    assert (policies[half:, :7] == policies[:half, 6::-1]).all()


def test_faulty_symmetries_are_named():
    class Lopsided(Nim):
        def symmetries(self, state):
            yield state, {1: 1}

    with pytest.raises(prudent.ModelError, match="symmetries must map each legal action"):
        played(untrained(Lopsided()))


def test_the_loss_ignores_illegal_actions():
    learner = Learner(untrained(Nim()).network)
    batch = Samples(np.ones((4, 1), "f4"), np.array([[-1, 0.5, 0.5, -1, -1]] * 4), np.zeros((4, 1)))
    with torch.no_grad():
        learner.network.body.last.bias[[0, 3]] = 50
    assert learner.step(batch, 1) == pytest.approx(np.log(2) + 3 * np.log(2), abs=1e-3)


def test_the_replay_keeps_the_latest_rows_whatever_their_type(monkeypatch):
    monkeypatch.setattr(replay, "MEMORY", 14 * 10)
    ring = Replay(0)
    for first, kind in ((0, "i1"), (7, "i1"), (14.5, "f4")):
        numbers = np.arange(first, first + 7)[:, None]
        ring.add(Samples(numbers.astype(kind), numbers.astype("f2"), numbers.astype(float)))
    inputs, policies, values = ring.draw(1000)
    assert (inputs == policies).all() and (inputs == values).all()
    assert set(values.ravel()) == {11, 12, 13, *np.arange(14.5, 21)}


def test_a_match_takes_both_seats():
    """Whoever starts wins a heap of three, so perfect players come out level."""
    agent = untrained(Nim(3))
    lead, low, high = Match(agent.model, agent.task, 2, 0.05)(agent)
    assert lead == 0 and low == -high < 0
