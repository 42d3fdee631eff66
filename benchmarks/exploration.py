"""Listing the lost-sales model: time beside a dict search, and peak memory beside QuantEcon.

Times leave compilation out, and every table is checked against the dict search's. Each memory
figure is the peak of a fresh process that goes from the model to the optimal values.
"""

import argparse
import math
import multiprocessing
import time
from array import array
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from scipy import sparse, stats

import prudent
from prudent.examples.lost_sales import LostSales
from prudent.model.backend import force


def dict_search(model):
    """The plain way: try every demand in every state, and number the states in a dict."""
    demands = np.arange(int(3 * model.mean_demand) + 16)
    shares = stats.poisson.pmf(demands, model.mean_demand)
    shares[-1] = stats.poisson.sf(demands[-2], model.mean_demand)
    draws = [
        (SimpleNamespace(poisson=lambda *_, d=d, **__: d), p) for d, p in enumerate(shares.tolist())
    ]
    states = [model.start(None)]
    numbers = {states[0]: 0}
    costs, ptr, successors, chances = [], [0], [], []
    for state in states:
        for order in model.actions(state):
            row, mean = {}, 0.0
            for chance, share in draws:
                successor, cost = model.step(state, order, chance)
                number = numbers.setdefault(successor, len(states))
                if number == len(states):
                    states.append(successor)
                row[number] = row.get(number, 0.0) + share
                mean += share * cost
            successors += row
            chances += row.values()
            costs.append(mean)
            ptr.append(len(successors))
    return states, np.array(costs), sparse.csr_array((chances, successors, ptr))


def tailored_search(model):
    """One that knows the model: it calls no step, and merges the demands that empty the shelf."""
    demands = np.arange(int(3 * model.mean_demand) + 16)
    shares = stats.poisson.pmf(demands, model.mean_demand)
    shares[-1] = stats.poisson.sf(demands[-2], model.mean_demand)
    days = []
    for stock in range(model.limit + 1):
        left, lost = np.maximum(stock - demands, 0), np.maximum(demands - stock, 0)
        outcomes = [(n, p) for n, p in enumerate(np.bincount(left, shares).tolist()) if p]
        days.append((outcomes, shares @ (model.holding_cost * left + model.penalty * lost)))
    states = [(0,) * model.lead_time]
    numbers = {states[0]: 0}
    costs, ptr, successors, chances = [], [0], [], []
    for state in states:
        outcomes, cost = days[state[0]]
        for order in range(model.limit - sum(state) + 1):
            arriving, *later = *state[1:], order
            for left, share in outcomes:
                successor = (left + arriving, *later)
                number = numbers.setdefault(successor, len(states))
                if number == len(states):
                    states.append(successor)
                successors.append(number)
                chances.append(share)
            costs.append(cost)
            ptr.append(len(successors))
    return states, np.array(costs), sparse.csr_array((chances, successors, ptr))


def require_same(mdp, states, costs, matrix):
    position = np.array([mdp.position(state) for state in states])
    pairs = np.concatenate([mdp.pairs_of(at) for at in position])
    table = mdp.table
    rows = sparse.csr_array((table.probability, table.successor, table.row_ptr))
    assert len(mdp.states) == len(states) and np.allclose(mdp.rewards[0, pairs], costs, rtol=1e-12)
    assert abs(rows[table.pair_row[pairs]][:, position] - matrix).max() < 1e-12


def timed(work, repeats):
    """The least time of some runs, and the result."""
    least = math.inf
    for _ in range(repeats):
        began = time.perf_counter()
        result = work()
        least = min(least, time.perf_counter() - began)
    return least, result


def speed(model, repeats):
    theirs, table = timed(lambda: dict_search(model), 1)
    tailored, _ = timed(lambda: tailored_search(model), repeats)
    print(f"{model.lead_time = }: {len(table[0]):,} states, {table[2].nnz:,} transitions")
    print(f"{'Seconds':<32}{'prudent':>10}{'dict':>10}{'ratio':>8}{'tailored':>10}{'ratio':>8}")
    for backend, threads in (("compiled", 1), ("compiled", 2), ("interpreted", 1)):
        with force(backend):
            prudent.explore(model, horizon=1)
            ours, mdp = timed(
                lambda threads=threads: prudent.explore(model, threads=threads),
                repeats if backend == "compiled" else 1,
            )
        require_same(mdp, *table)
        work = f"{backend}, threads {threads}"
        others = "".join(f"{other:>10.3f}{other / ours:>8.2f}" for other in (theirs, tailored))
        print(f"{work:<32}{ours:>10.3f}{others}")


@dataclass(frozen=True)
class Warehouse(prudent.Model):
    """Orders come at once, so the next state depends only on the stock after ordering."""

    capacity: int
    most_sold: int = 100
    discount: float = 0.99

    def start(self, chance):
        return 0

    def actions(self, stock):
        return range(self.capacity - stock + 1)

    def step(self, stock, order, chance):
        sold = min(stock + order, chance.integer(self.most_sold + 1))
        left = stock + order - sold
        return left, 8 * sold - 2 * order - 40 * (order > 0) - 0.1 * left


def with_prudent(model):
    return prudent.solve(model).start_value


def with_quantecon(model):
    """Its sparse state-action form, filled in place with 32-bit indices."""
    from quantecon.markov import DiscreteDP

    demands = np.arange(model.most_sold + 1)
    rewards, states, orders = array("d"), array("i"), array("i")
    ptr, successors, chances = array("i", [0]), array("i"), array("d")
    for stock in range(model.capacity + 1):
        for order in model.actions(stock):
            sold = np.minimum(stock + order, demands)
            left, counts = np.unique(stock + order - sold, return_counts=True)
            successors.frombytes(left.astype(np.int32).tobytes())
            chances.frombytes((counts / len(demands)).tobytes())
            ptr.append(len(chances))
            fixed = 2 * order + 40 * (order > 0) + 0.1 * (stock + order)
            rewards.append(8.1 * sold.mean() - fixed)
            states.append(stock)
            orders.append(order)
    matrix = sparse.csr_matrix(tuple(map(np.asarray, (chances, successors, ptr))))
    problem = DiscreteDP(np.asarray(rewards), matrix, model.discount, states, orders)
    return problem.solve("pi").v[0]


def explored_and_solved(model):
    exploring, mdp = timed(lambda: prudent.explore(model), 1)
    solving, best = timed(lambda: prudent.solve(mdp, discount=0.95), 1)
    return (
        f"{len(mdp.states):,} states, {len(mdp.table.successor):,} stored transitions: explored in "
        f"{exploring:.1f} s, solved in {solving:.1f} s to within {best.error:.1e}"
    )


def _with_peak(job, model):
    result = job(model)
    # Linux only. Unlike getrusage's, this peak does not include the parent's.
    status = Path("/proc/self/status").read_text()
    return result, int(status.partition("VmHWM:")[2].split()[0]) / 1024


def in_fresh_process(job, model):
    """The job's result, and the peak memory in MB."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, job, model).result()


def memory(capacity):
    with_prudent(Warehouse(5))  # fills the cache of kernels, whose compilation would count
    (value, ours), (their_value, theirs) = (
        in_fresh_process(job, Warehouse(capacity)) for job in (with_prudent, with_quantecon)
    )
    assert math.isclose(value, their_value, rel_tol=1e-5), (value, their_value)
    print(f"\n{'Peak MB, imports included':<32}{'prudent':>10}{'QuantEcon':>10}{'ratio':>8}")
    print(f"{f'warehouse of {capacity:,}':<32}{ours:>10.0f}{theirs:>10.0f}{theirs / ours:>8.2f}")


@dataclass(frozen=True)
class Queues(prudent.Model):
    """One server chooses which of three queues to serve."""

    room: int
    minimize: bool = True

    def start(self, chance):
        return 0, 0, 0

    def actions(self, lengths):
        return range(3)

    def step(self, lengths, served, chance):
        after, event = list(lengths), chance.pick((0.15, 0.15, 0.15, 0.55))
        if event < 3:
            after[event] = min(after[event] + 1, self.room)
        else:
            after[served] = max(after[served] - 1, 0)
        return tuple(after), lengths[0] + 2 * lengths[1] + 3 * lengths[2]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that it runs")
    parser.add_argument("--large", action="store_true", help="also a model of 10 million states")
    options = parser.parse_args()
    speed(LostSales(4, limit=8 if options.quick else 32), 1 if options.quick else 3)
    memory(60 if options.quick else 1500)
    if options.large:
        report, peak = in_fresh_process(explored_and_solved, Queues(20 if options.quick else 215))
        print(f"\n{report}; peak {peak:,.0f} MB")


if __name__ == "__main__":
    main()
