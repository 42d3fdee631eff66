"""What the search benchmarks share."""

import argparse
import statistics
import time

import pyspiel


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that it runs")
    return parser


def rate(job, seconds):
    """The median of `job()` (the work that it did) per second, after a run to warm up."""
    job()
    rates, end = [], time.perf_counter() + seconds
    while not rates or time.perf_counter() < end:
        start = time.perf_counter()
        work = job()
        rates.append(work / (time.perf_counter() - start))
    return statistics.median(rates)


def openspiel_bot(game, simulations, seed=0, solve=False, cpuct=2.0):
    """The C++ bot with PUCT and one random rollout. Without `solve` it never stops early."""
    rollout, rule = pyspiel.RandomRolloutEvaluator(1, seed), pyspiel.ChildSelectionPolicy.PUCT
    return pyspiel.MCTSBot(game, rollout, cpuct, simulations, 10_000, solve, seed, False, rule)


def openspiel_rate(name, simulations, seconds):
    game = pyspiel.load_game(name)
    bot, state = openspiel_bot(game, simulations), game.new_initial_state()
    while state.is_chance_node():
        state.apply_action(state.chance_outcomes()[0][0])
    return rate(lambda: (bot.step(state), simulations)[1], seconds)


def header(unit):
    print(f"{unit:<52}{'prudent':>12}{'peer':>12}{'ratio':>8}  target")


def row(work, ours, theirs, target=""):
    print(f"{work:<52}{ours:>12,.0f}{theirs:>12,.0f}{ours / theirs:>8.2f}  {target}", flush=True)
