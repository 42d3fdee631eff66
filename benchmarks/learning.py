"""Self-play with its defaults, graded against exact answers. The whole run takes about an hour.

No solver's label enters training. Self-play meets many of the graded Connect Four openings by
itself, so those positions and their mirror images are kept out of what it learns from.
"""

import argparse
from pathlib import Path
from unittest.mock import patch

import bitbully
import numpy as np
import torch
from learning_models import Battery, Domineering
from search_strength import SETS, judged, listed, position_after

import prudent
from prudent.examples.connect_four import ConnectFour
from prudent.examples.lost_sales import LostSales
from prudent.examples.tic_tac_toe import TicTacToe
from prudent.learning.replay import Replay, Samples


def tic_tac_toe(options):
    for seed in range(options.seeds):
        game = TicTacToe()
        agent = prudent.train(game, seconds=60 * options.share, seed=seed)
        searcher = prudent.Searcher(game, evaluator=agent, simulations=32, seed=seed)
        bare, searched = agent.history[-1].strength, prudent.grade(game, searcher).regret
        print(
            f"Tic-tac-toe, seed {seed}: the best reply wins {searched:.3g} against 32 simulations"
        )
        print(f"    (the target is 0), and {bare:.3g} against the bare network", flush=True)


def lost_sales(options):
    model = LostSales(lead_time=4, penalty=9, limit=32)
    best = prudent.solve(model, average=True).start_value
    for seed in range(options.seeds):
        agent = prudent.train(model, seconds=300 * options.share, seed=seed)
        cost = prudent.evaluate(model, agent, average=True).start_value
        gap = cost / best - 1
        print(f"Lost sales, seed {seed}: {cost:.5f}, {gap:.3%} above {best:.5f}", flush=True)


def others(options):
    for model in (Domineering(), Battery()):
        agent = prudent.train(model, seconds=60 * options.share, seed=0)
        learnt, blind = prudent.grade(model, agent), prudent.grade(model, "uniform")
        print(
            f"{type(model).__name__}: regret {learnt.regret:.3g} and {learnt.mistakes:.1%} "
            f"mistakes; at random {blind.regret:.3g} and {blind.mistakes:.1%}",
            flush=True,
        )


def holding_out(game):
    """A context in which training never learns from a graded position."""
    states = [position_after(moves) for name in SETS for moves in listed(name)]
    states += [image for state in states for image, _ in game.symmetries(state)]
    weights, add = np.random.default_rng(0).integers(2**56, size=84), Replay.add
    graded = np.array([game.observe(state) for state in states]) @ weights

    def add_others(replay, samples):
        kept = ~np.isin(samples.inputs @ weights, graded)
        add(replay, Samples(*(part[kept] for part in samples)))

    return patch.object(Replay, "add", add_others)


def connect_four(options):
    game = ConnectFour()
    if options.agent and options.agent.exists():
        agent = prudent.Agent.load(options.agent, game)
    else:
        with holding_out(game):
            agent = prudent.train(game, seconds=1800 * options.share, seed=0)
        if options.agent:
            agent.save(options.agent)
    print(agent, flush=True)
    oracle, count = bitbully.BitBully(), options.positions
    sets = [list(judged(name, count, oracle)) for name in SETS]
    torch.set_num_threads(1)

    def searching(**budget):
        return lambda state: prudent.search(game, state, evaluator=agent, seed=0, **budget).action

    print(f"{'Mistakes, per cent':<24}{''.join(f'{name:>7}' for name in SETS)}")
    for label, player in (
        ("the bare network", agent.action),
        ("600 simulations", searching(simulations=600)),
        ("0.1 s on one core", searching(seconds=0.1)),
    ):
        wrong = [sum(player(position_after(m)) not in best for m, best in rows) for rows in sets]
        print(f"{label:<24}{''.join(f'{100 * n / count:>7.1f}' for n in wrong)}", flush=True)


if __name__ == "__main__":
    runs = {run.__name__: run for run in (tic_tac_toe, lost_sales, others, connect_four)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help=f"among {', '.join(runs)}; all by default")
    parser.add_argument("--share", type=float, default=1, help="of the full training times")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--positions", type=int, default=500, help="from each Connect Four set")
    parser.add_argument("--agent", type=Path, help="where the Connect Four agent is kept")
    options = parser.parse_args()
    for name in options.only or runs:
        runs[name](options)
