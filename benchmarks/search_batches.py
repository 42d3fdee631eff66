"""Connect Four from 256 roots with an evaluator called from Python, on one core.

The peers are mctx on pgx, and gumbel-mcts. To install them:

    pip install mctx pgx torch==2.13.0 && pip install --no-deps gumbel-mcts

The roots are different openings, since prudent evaluates a position only once for all roots.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["JAX_PLATFORMS"] = "cpu"
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

from functools import partial
from types import SimpleNamespace

import gumbel_mcts
import jax
import jax.numpy as jnp
import mctx
import numba
import numpy as np
import pgx
import torch
from search_common import arguments, header, rate, row

import prudent
from prudent.examples.connect_four import ConnectFour, Position
from prudent.model.backend import force

RANDOM = np.random.default_rng(0)
LAYERS = [
    RANDOM.normal(0, m**-0.5, (m, n)).astype("f4") for m, n in ((84, 256), (256, 256), (256, 8))
]


def constant(batch):
    return np.full((len(batch), 7), 1 / 7, "f4"), np.zeros(len(batch), "f4")


def mlp(batch):
    for layer in LAYERS[:-1]:
        batch = np.maximum(batch @ layer, 0)
    out = 0.1 * (batch @ LAYERS[-1])
    odds = np.exp(out[:, :7])
    return odds / odds.sum(1, keepdims=True), np.tanh(out[:, 7])


def our_rates(openings, simulations, evaluator, seconds):
    """Simulations a second, and evaluations a second."""
    game, states, asked = ConnectFour(), [Position()] * len(openings), []
    for columns in openings.T.tolist():
        states = [game.step(*pair, None)[0] for pair in zip(states, columns, strict=True)]

    def job(function=evaluator):
        searcher = prudent.Searcher(game, simulations=simulations, evaluator=function, seed=0)
        return searcher.search_many(states)

    with force("compiled"):
        done = sum(r.simulations for r in job(lambda x: (asked.append(len(x)), evaluator(x))[1]))
        searches = rate(lambda: (job().actions, 1)[1], seconds)
    return searches * done, searches * sum(asked)


def mctx_rate(policy, openings, simulations, seconds):
    env, key, roots = pgx.make("connect_four"), jax.random.key(0), len(openings)
    states = jax.vmap(env.init)(jax.random.split(key, roots))
    advance = jax.jit(jax.vmap(env.step))
    for columns in openings.T:
        states = advance(states, columns)

    def judge(states):
        logits = jnp.where(states.legal_action_mask, 0.0, -1e9)
        return {"prior_logits": logits, "value": jnp.zeros(roots)}

    def step(_, __, action, before):
        after = advance(before, action)
        reward = after.rewards[jnp.arange(roots), before.current_player]
        discount = jnp.where(after.terminated, 0.0, -1.0)
        return mctx.RecurrentFnOutput(reward=reward, discount=discount, **judge(after)), after

    @jax.jit
    def search(states):
        root = mctx.RootFnOutput(embedding=states, **judge(states))
        illegal = ~states.legal_action_mask
        return policy((), key, root, step, simulations, invalid_actions=illegal).action

    return rate(lambda: search(states).block_until_ready().size * simulations, seconds)


@numba.njit
def drop(board, column, player):
    """The move, as gumbel-mcts wants it: (reward, winner, over, board)."""
    top = 0
    while top < 5 and board[top, column]:
        top += 1
    board[top, column] = player
    for up, right in ((0, 1), (1, 0), (1, 1), (1, -1)):
        run = 1
        for way in (1, -1):
            r, c = top + way * up, column + way * right
            while 0 <= r < 6 and 0 <= c < 7 and board[r, c] == player:
                run, r, c = run + 1, r + way * up, c + way * right
        if run >= 4:
            return 1.0, np.int64(player), True, board
    return 0.0, 0, board[5].all(), board


@numba.njit
def open_columns(board, player):
    return (board[5] == 0).astype(np.float32)


def gumbel_mcts_rate(kind, openings, simulations, seconds):
    sizes = {"NUM_ACTIONS": 7, "BOARD_SHAPE": (6, 7), "MAX_MOVES": 42, "MAX_LEGAL_MOVES": 7}
    logic = SimpleNamespace(
        **sizes, PLAYER_1=1, PLAYER_2=2, fast_step=drop, get_valid_mask=open_columns
    )
    roots, boards = list(range(len(openings))), np.zeros((len(openings), 6, 7), np.int8)
    for (root, turn), column in np.ndenumerate(openings):
        drop(boards[root], column, 1 + turn % 2)

    def forward(batch):
        count = len(batch["boards"])
        return {"policy": torch.full((count, 7), 1 / 7), "value": torch.zeros(count)}

    def job():
        tree.reset()
        tree.initialize_roots(roots, boards, np.ones(len(roots), np.int8))
        tree.run_simulation_batch(network, roots, num_simulations=simulations)
        return len(roots) * simulations

    tree = kind(len(roots), 2 * len(roots) * (simulations + 8), logic, device="cpu")
    network = SimpleNamespace(logic=logic, forward_for_mcts=forward)
    return rate(job, seconds)


def main():
    quick = arguments(__doc__).parse_args().quick
    roots, budgets, seconds = (8, (16,), 0) if quick else (256, (32, 200, 800), 2)
    openings = RANDOM.integers(7, size=(roots, 6), dtype=np.int32)  # too short to end a game
    peers = {
        "mctx, MuZero": partial(mctx_rate, mctx.muzero_policy),
        "mctx, Gumbel": partial(mctx_rate, mctx.gumbel_muzero_policy),
        "gumbel-mcts, PUCT": partial(gumbel_mcts_rate, gumbel_mcts.PUCT),
        "gumbel-mcts, Gumbel": partial(gumbel_mcts_rate, gumbel_mcts.GumbelDense),
    }
    header("Simulations a second, beside the fastest peer")
    for count in budgets:
        best, name = max((peer(openings, count, seconds), name) for name, peer in peers.items())
        row(
            f"Constant, {count} ({name})", our_rates(openings, count, constant, seconds)[0], best, 2
        )
    header("With an MLP 84-256-256-8, beside the MLP alone")
    batch = RANDOM.integers(2, size=(roots, 84)).astype("f4")
    alone = rate(lambda: len(mlp(batch)[1]), seconds)
    for count in budgets[:2]:
        simulated, evaluated = our_rates(openings, count, mlp, seconds)
        row(f"Simulations a second, {count}", simulated, alone, 0.75)
        row(f"Evaluations a second, {count}", evaluated, alone)


if __name__ == "__main__":
    main()
