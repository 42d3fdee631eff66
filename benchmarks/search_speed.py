"""Search with rollouts beside OpenSpiel's bots: speed, threads, other games and memory."""

import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyspiel
from open_spiel.python.algorithms import mcts
from open_spiel.python.games import tic_tac_toe  # noqa: F401 (registers the game)
from search_common import arguments, header, openspiel_bot, openspiel_rate, rate, row
from search_games import Hex, Mancala, Tiles

import prudent
from prudent.examples.connect_four import ConnectFour, Position
from prudent.examples.pig import Pig
from prudent.examples.tic_tac_toe import TicTacToe
from prudent.model.backend import force
from prudent.model.engine import Engine


def our_rate(model, simulations, seconds, backend="compiled", **options):
    """Whole calls of `search` from the start, with nothing kept between them."""
    state = model.start(Engine(model).port(0).chance)
    with force(backend):
        return rate(
            lambda: prudent.search(model, state, simulations=simulations, **options).simulations,
            seconds,
        )


def python_bot_rate(simulations, seconds):
    game, random = pyspiel.load_game("python_tic_tac_toe"), np.random.RandomState(0)
    rollout, rule = mcts.RandomRolloutEvaluator(1, random), mcts.SearchNode.puct_value
    bot = mcts.MCTSBot(
        game, 2.0, simulations, rollout, solve=False, random_state=random, child_selection_fn=rule
    )
    return rate(lambda: (bot.step(game.new_initial_state()), simulations)[1], seconds)


def bytes_each(ours, simulations):
    """The rise of a fresh process to its peak resident size, on Linux. It counts any
    earlier peak too, so it is an upper bound, and fair only for a large search."""
    game = pyspiel.load_game("connect_four")

    def run(count):
        if ours:
            with force("compiled"):
                prudent.search(ConnectFour(), Position(), simulations=count)
        else:
            openspiel_bot(game, count).step(game.new_initial_state())

    def size(field):
        return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    run(100)
    before = size("VmRSS")
    run(simulations)
    return (size("VmHWM") - before) / simulations


def main():
    quick = arguments(__doc__).parse_args().quick
    small, large, seconds = (100, 1000, 0) if quick else (1000, 100_000, 2)
    header("Simulations a second")
    for count in (small, large):
        ours = our_rate(ConnectFour(), count, seconds)
        row(f"Connect Four, {count:,}", ours, openspiel_rate("connect_four", count, seconds), 10)
    both = our_rate(ConnectFour(), large, seconds, threads=2)
    row("Two threads against our one", both, ours, 1.6)
    ours = our_rate(TicTacToe(), small, seconds, "interpreted")
    row(f"Interpreted tic-tac-toe, {small:,}", ours, python_bot_rate(small, seconds), 5)
    games = {"mancala": Mancala(), "hex(board_size=7)": Hex(), "pig": Pig()}
    for name, model in games.items():
        count = 10 * small
        ours = our_rate(model, count, seconds)
        row(f"{name}, {count:,}", ours, openspiel_rate(name, count, seconds))
    # The bots refuse a game with rewards on the way, so this is bare random play in its C++.
    game, bots = pyspiel.load_game("2048"), [pyspiel.make_uniform_random_bot(0, 0)]
    play, seeds = pyspiel.evaluate_bots, range(100)
    peer = rate(lambda: len([play(game.new_initial_state(), bots, n) for n in seeds]), seconds)
    row(f"2048, {small:,}, against random games", our_rate(Tiles(), small, seconds), peer)
    header("Bytes a simulation")
    fresh = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, fresh, max_tasks_per_child=1) as pool:
        sizes = pool.map(bytes_each, (True, False), [10 * large] * 2)
        row(f"Connect Four, {10 * large:,}", *sizes, "at most 1")


if __name__ == "__main__":
    main()
