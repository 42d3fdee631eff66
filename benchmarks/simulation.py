"""Simulating lost sales under a base-stock rule, beside DynaPlex, as ratios in one run.

DynaPlex runs its own bundled model, compiled, with its checks off. Compilation is left out for
both, each figure is the best of several runs taken in turn, and the two mean costs must agree.
"""

import argparse
import math
import time

from dynaplex.modelling import DiscreteDist
from dynaplex.models.lost_sales import BaseStockPolicy, LostSalesMDP
from dynaplex.utilities.policy_comparer import PolicyComparer

import prudent
from prudent.examples.lost_sales import LostSales

LEVELS = {2: 16, 4: 25}  # a good base-stock level for each lead time
PERIODS = 10_000


def ours(lead_time, level, episodes, threads):
    model = LostSales(lead_time, limit=level)

    def run():
        result = prudent.simulate(
            model,
            lambda pipeline: level - sum(pipeline),
            episodes,
            horizon=PERIODS,
            average=True,
            seed=0,
            threads=threads,
        )
        return result.mean, result.standard_error

    return run


def dynaplex(lead_time, level, episodes, threads):
    demand = DiscreteDist.poisson(5.0)
    mdp = LostSalesMDP(4.0, 1.0, lead_time, demand, bound_order_size_to_max_system_inv=True)
    policy = BaseStockPolicy(mdp, level)
    comparer = PolicyComparer(
        mdp,
        number_of_trajectories=episodes,
        warmup_time=0,
        horizon=PERIODS,
        workers=threads,
        jit=True,
        checks=False,
    )

    def run():
        result = comparer.assess(policy)
        return result.mean, result.error

    return run


def seconds(run):
    began = time.perf_counter()
    run()
    return time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that it runs")
    episodes, repeats = (64, 1) if parser.parse_args().quick else (4096, 5)
    print(
        f"{'Million periods a second':<28}{'prudent':>10}{'DynaPlex':>10}{'ratio':>8}  mean costs"
    )
    for lead_time, level in LEVELS.items():
        for threads in (1, 2):
            runs = [make(lead_time, level, episodes, threads) for make in (ours, dynaplex)]
            (mean, error), (their_mean, their_error) = (run() for run in runs)
            assert abs(mean - their_mean) < 5 * math.hypot(error, their_error), (mean, their_mean)
            times = zip(*([seconds(run) for run in runs] for _ in range(repeats)), strict=True)
            rate, theirs = (episodes * PERIODS / min(each) / 1e6 for each in times)
            work = f"lead time {lead_time}, threads {threads}"
            figures = f"{rate:>10.1f}{theirs:>10.1f}{rate / theirs:>8.2f}"
            print(f"{work:<28}{figures}  {mean:.3f}, {their_mean:.3f}", flush=True)


if __name__ == "__main__":
    main()
