"""Mistakes on Pascal Pons's solved Connect Four positions, beside OpenSpiel's C++ bot.

A mistake turns a win into a draw or a loss, or a draw into a loss. BitBully judges the moves.
OpenSpiel has its solver on and PUCT's constant at 8.
"""

import os
import time
from pathlib import Path

import bitbully
import numpy as np
import pyspiel
from search_common import arguments, openspiel_bot, openspiel_rate

import prudent
from prudent.examples.connect_four import ConnectFour, Position
from prudent.model.backend import force

SETS = ("L3_R1", "L2_R1", "L2_R2", "L1_R1", "L1_R2", "L1_R3")
SHARED = Path(os.environ.get("PRUDENT_SHARED", Path(__file__).parents[2] / "shared"))
GAME = pyspiel.load_game("connect_four")


def listed(name):
    """The columns that lead to each position of a set."""
    lines = (SHARED / "connect-four" / f"Test_{name}").read_text().splitlines()
    return [[int(digit) - 1 for digit in line.split()[0]] for line in lines]


def judged(name, count, oracle):
    """The positions where a mistake is possible, each with its best columns."""
    for moves in listed(name)[:count]:
        results = {c: np.sign(s) for c, s in oracle.score_all_moves(bitbully.Board(moves)).items()}
        best = {column for column, result in results.items() if result == max(results.values())}
        if len(best) < len(results):
            yield moves, best


def position_after(moves):
    position = Position()
    for column in moves:
        position, _ = ConnectFour().step(position, column, None)
    return position


def ours(moves, seed, **budget):
    return prudent.search(ConnectFour(), position_after(moves), seed=seed, **budget).action


def theirs(moves, seed, simulations):
    state = GAME.new_initial_state()
    for column in moves:
        state.apply_action(column)
    return openspiel_bot(GAME, simulations, seed, solve=True, cpuct=8.0).step(state)


def main():
    parser = arguments(__doc__)
    parser.add_argument("--positions", type=int, default=500, help="from each set")
    given = parser.parse_args()
    count, seconds = (3, 0.002) if given.quick else (given.positions, 0.1)
    oracle = bitbully.BitBully()
    sets = [list(judged(name, count, oracle)) for name in SETS]
    ours([], 0, simulations=10)

    def mistakes(label, player, **budget):
        start = time.perf_counter()
        shares = [
            100
            / count
            * sum(player(m, n, **budget) not in best for n, (m, best) in enumerate(rows))
            for rows in sets
        ]
        each = (time.perf_counter() - start) / sum(map(len, sets))
        cells = "".join(f"{share:>7.1f}" for share in [*shares, sum(shares)])
        print(f"{label:<30}{cells}{each:>10.4f}", flush=True)
        return sum(shares)

    print(f"{'Per cent of moves':<30}{''.join(f'{n:>7}' for n in [*SETS, 'sum'])}  s a move")
    # The bot has no clock, so it gets the simulations that it runs in that time from the start.
    affordable = round(seconds * openspiel_rate("connect_four", int(1e5 * seconds), 20 * seconds))
    for label, budget, simulations, target in (
        ("1,000 simulations", {"simulations": 1000}, 1000, "1"),
        (f"{affordable:,} simulations", {"simulations": affordable}, affordable, "1"),
        (f"{seconds} s", {"seconds": seconds}, None, "0.67"),
    ):
        if simulations:
            peer = mistakes(f"OpenSpiel, {label}", theirs, simulations=simulations)
        found = mistakes(f"prudent, {label}", ours, **budget)
        print(f"    ratio {found / peer if peer else np.nan:.2f}; the target is at most {target}")


if __name__ == "__main__":
    with force("compiled"):
        main()
