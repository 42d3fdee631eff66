"""Self-play positions a second on one core, beside a loop of pgx and mctx.

Both play Connect Four with Gumbel search and the same residual network. The peer's whole move is
one compiled function, and it gets the best of several batch sizes and of 16 and 32 bits.
"""

import os

os.environ["JAX_PLATFORMS"] = "cpu"
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

from functools import partial

import jax
import jax.numpy as jnp
import mctx
import pgx
import torch
from pgx.experimental import auto_reset
from search_common import arguments, header, rate, row

import prudent
from prudent.examples.connect_four import ConnectFour
from prudent.learning import selfplay
from prudent.learning.network import Network, Perceptron
from prudent.learning.survey import survey
from prudent.model.criterion import Criterion


def agent_for(seconds):
    """With the network that two cores would train for that long, and random weights."""
    found = survey(game := ConnectFour(), Criterion.of(game), False, None)
    body = Perceptron.sized_for(found.task, found.inputs, 2 * seconds)
    for layer in (*body.hidden, body.last):
        layer.reset_parameters()
    return prudent.Agent(game, found.task, Network(body, found.task).frozen(), "", [])


def peer_rate(network, games, kind, seconds):
    env, body, budget = pgx.make("connect_four"), network.body, selfplay.simulations(network)
    layers = [
        (jnp.array(layer.weight.T.numpy(), kind), jnp.array(layer.bias.numpy(), kind))
        for layer in (body.first, *body.hidden, body.last)
    ]

    def judge(layers, states):
        def through(number, x):
            return x @ layers[number][0] + layers[number][1]

        x = through(0, states.observation.reshape(games, -1).astype(kind))
        for inner in range(1, len(layers) - 1, 2):
            x += through(inner + 1, jax.nn.relu(through(inner, x)))
        out = through(-1, x).astype("f4")
        logits = jnp.where(states.legal_action_mask, out[:, :7], -1e9)
        return {"prior_logits": logits, "value": jnp.tanh(out[:, -1]) * ~states.terminated}

    def step(layers, _, action, before):
        after = jax.vmap(env.step)(before, action)
        reward = after.rewards[jnp.arange(games), before.current_player]
        discount = jnp.where(after.terminated, 0.0, -1.0)
        output = mctx.RecurrentFnOutput(reward=reward, discount=discount, **judge(layers, after))
        return output, after

    @jax.jit
    def move(layers, states, key):
        key, searching, resetting = jax.random.split(key, 3)
        root = mctx.RootFnOutput(embedding=states, **judge(layers, states))
        search = partial(mctx.gumbel_muzero_policy, layers, searching, root, step)
        found = search(
            budget,
            ~states.legal_action_mask,
            max_num_considered_actions=budget // 4,
        )
        advance = jax.vmap(auto_reset(env.step, env.init))
        states = advance(states, found.action, jax.random.split(resetting, games))
        return states, key, found.action_weights

    key = jax.random.key(0)
    carried = [jax.vmap(env.init)(jax.random.split(key, games)), key]

    def job():
        *carried[:], targets = move(layers, *carried)
        return len(targets.block_until_ready())

    return rate(job, seconds)


def main():
    quick = arguments(__doc__).parse_args().quick
    seconds, sizes = (0.1, (8,)) if quick else (1.5, (256, 1024))
    torch.manual_seed(0)
    header("Positions a second")
    for budget in (60, 1800):
        agent = agent_for(budget)
        network, job = agent.network, selfplay.Job(agent, [], sizes[-1] // 2, seconds, 7, 0)
        ours = rate(lambda job=job: selfplay.play(job).positions, 2 * seconds)
        peer = max(
            peer_rate(network, n, k, seconds) for n in sizes for k in ("float32", "bfloat16")
        )
        row(f"{network.size():,} parameters", ours, peer, 2)


if __name__ == "__main__":
    main()
