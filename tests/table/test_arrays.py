import gymnasium
import numpy as np
import pytest
from pytest import approx
from scipy import sparse

from prudent import MDP, ModelError, solve
from prudent.table.sharing import share_rows

# MDPtoolbox's forest, in which waiting is optimal at discount 0.9.
P = np.array([[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0]] * 3])
R = np.array([[0, 0], [0, 1], [4, 2]])
VALUES = approx([26.244, 29.484, 33.484], rel=1e-6)
BY_TRANSITION = np.repeat(R.T[:, :, None], 3, axis=2)
Q = P.transpose(1, 0, 2).reshape(6, 3)


@pytest.mark.parametrize(
    ("transitions", "rewards", "layout"),
    [
        (P, R, "ASS"),
        (P.tolist(), R.tolist(), "ASS"),
        (P.astype(np.float32).astype(float).round(6), R, "ASS"),
        ([sparse.csr_matrix(block) for block in P], R, "ASS"),
        (P, BY_TRANSITION, "ASS"),
        ([sparse.coo_array(b) for b in P], [sparse.csr_matrix(b) for b in BY_TRANSITION], "ASS"),
        (P.transpose(1, 0, 2), R, "SAS"),
        (P.transpose(1, 0, 2), BY_TRANSITION.transpose(1, 0, 2), "SAS"),
    ],
)
def test_layouts(transitions, rewards, layout):
    assert (
        solve(MDP.from_arrays(transitions, rewards, layout=layout, discount=0.9)).values == VALUES
    )


def test_an_infinite_reward_marks_an_unavailable_action():
    broken, rewards = P.transpose(1, 0, 2).copy(), R.astype(float)
    broken[1, 1], rewards[1, 1] = np.nan, -np.inf
    mdp = MDP.from_arrays(broken, rewards, layout="SAS", discount=0.9)
    assert (mdp.actions(1), solve(mdp).values) == ([0], VALUES)


def test_the_layout_is_never_guessed():
    with pytest.raises(TypeError, match="layout"):
        MDP.from_arrays(P, R)
    with pytest.raises(ModelError, match=r"\(2, 3, 3\).*\(states, actions, states\)"):
        MDP.from_arrays(P, R, layout="SAS")


@pytest.mark.parametrize("form", [np.array, np.asfortranarray, sparse.csr_matrix, sparse.coo_array])
@pytest.mark.parametrize("labels", [[4000, 3], ["wait", "cut"], [-1, 0]])
def test_pairs_keep_their_labels(form, labels):
    best = solve(MDP.from_pairs([0, 2, 4, 6], labels * 3, R.ravel(), form(Q), discount=0.9))
    assert (best.values, best.action(2)) == (VALUES, labels[0])


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix])
def test_later_changes_to_the_arrays_do_no_harm(form):
    rewards, rows = R.ravel().astype(float), form(Q)
    mdp = MDP.from_pairs([0, 2, 4, 6], [0, 1] * 3, rewards, rows, discount=0.9)
    rewards *= 2
    rows *= 0.5
    assert solve(mdp).values == VALUES


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix])
@pytest.mark.parametrize(
    ("row", "reward", "message"),
    [
        ([0.7, 0.9, 0], 0, r"state 1, action 'cut', the probabilities sum to 1\.6"),
        ([1.2, -0.2, 0], 0, r"state 1, action 'cut', the probability of next state 1 is -0\.2"),
        ([1, np.nan, 0], 0, "state 1, action 'cut', the probability of next state 1 is nan"),
        ([0, 0, 0], 0, "state 1, action 'cut', the probabilities sum to 0"),
        ([1, 0, 0], np.nan, "state 1, action 'cut', the reward is nan"),
    ],
)
def test_faulty_figures_are_named(form, row, reward, message):
    rows, rewards = Q.copy(), R.ravel().astype(float)
    rows[3], rewards[3] = row, reward
    with pytest.raises(ModelError, match=message):
        MDP.from_pairs([0, 2, 4, 6], ["wait", "cut"] * 3, rewards, form(rows))


def test_faulty_structure_is_named():
    with pytest.raises(ModelError, match="state 1, action 0 is listed twice"):
        MDP.from_pairs([0, 2, 4, 6], [0, 1, 0, 0, 0, 1], R.ravel(), Q)
    with pytest.raises(ModelError, match=r"state_ptr must hold 4.*searchsorted"):
        MDP.from_pairs([0, 0, 1, 1, 2, 2], [0, 1] * 3, R.ravel(), Q)
    with pytest.raises(ModelError, match="R has shape"):
        MDP.from_pairs([0, 2, 4, 6], [0, 1] * 3, R, Q)
    stray = sparse.csr_matrix(Q)
    stray.indices[0] = 7
    with pytest.raises(ModelError, match="number 7, which no state has"):
        MDP.from_pairs([0, 2, 4, 6], [0, 1] * 3, R.ravel(), stray)


@pytest.mark.parametrize("kinds", [3, 5000])
def test_shared_rows_are_the_rows_given(kinds):
    rng = np.random.default_rng(kinds)
    distinct = sparse.random(kinds, 50, density=0.2, format="csr", random_state=rng)
    rows = distinct[rng.integers(kinds, size=60_000)]
    pair_row, ptr, successor, chance, _ = share_rows(
        rows.indptr.astype(int), rows.indices, rows.data
    )
    assert len(ptr) - 1 <= kinds
    assert (
        sparse.csr_matrix((chance, successor, ptr), (len(ptr) - 1, 50))[pair_row] != rows
    ).nnz == 0


def test_gymnasium_weights_the_rewards_of_a_repeated_successor():
    mdp = MDP.from_gymnasium(gymnasium.make("CliffWalkingSlippery-v1"))
    assert solve(mdp, discount=0).q(36)[0] == approx((-1 - 1 - 100) / 3)


def test_gymnasium_drops_zero_probabilities():
    lake = MDP.from_gymnasium(gymnasium.make("FrozenLake-v1", success_rate=1.0))
    assert solve(lake).start_value == approx(1)
    assert lake.table.probability.min() > 0


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("Blackjack-v1", {}, "does not list"),
        ("Taxi-v4", {"fickle_passenger": True}, "hidden state"),
    ],
)
def test_gymnasium_refusals(name, options, message):
    with pytest.raises(ModelError, match=message):
        MDP.from_gymnasium(gymnasium.make(name, **options))
