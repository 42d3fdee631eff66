"""Exact solving beside the fastest peer for each kind of model, as ratios in one run.

Our time runs from the arrays to the certified answer; a peer's is its solve alone, at its best
settings, with its tolerance scaled by the true answer. Each is the least of several warm runs,
and each answer is checked against an independent one.
"""

import argparse
import json
import math
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import exact_peers as peers
import numpy as np
from instances import FAMILIES
from rich.console import Console
from rich.table import Table

import prudent
from prudent.runtime.threads import thread_count

TOLERANCE = 1e-6


def quantecon(method, **settings):
    name = " ".join(["QuantEcon", method, *(f"{key}={value}" for key, value in settings.items())])
    return name, partial(peers.quantecon, method=method, **settings)


def storm(method):
    return f"Storm {method}", partial(peers.storm, method=method)


def scipy(method):
    return f"SciPy {method}", partial(peers.scipy_uniform, method=method)


SOLVERS = {
    "garnet": [quantecon("mpi", k=5)],
    "maze": [storm("topo")],
    "inventory": [quantecon("pi"), quantecon("mpi", k=20)],
    "tandem": [quantecon("mpi", k=300)],
    "savings": [quantecon("mpi", k=40)],
    "dense": [quantecon("mpi", dense=True)],
    "lake": [storm("disc"), quantecon("mpi", k=20)],
}
EVALUATORS = {
    "garnet": [scipy("bicgstab")],
    "maze": [scipy("spsolve"), scipy("splu")],
    "tandem": [scipy("spsolve"), scipy("splu")],
}


def timed(work, seconds=1.5):
    """The least time of several runs, and the result."""
    times = []
    while len(times) < 2 or (sum(times) < seconds and len(times) < 200):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
        if times[0] > 10:
            break
    return min(times), result


def bandwidth():
    """Bytes a second that all cores together read from memory."""
    parts = np.ones((thread_count(), 30_000_000), np.int64)
    with ThreadPoolExecutor(len(parts)) as pool:
        return parts.nbytes / timed(lambda: list(pool.map(np.bitwise_or.reduce, parts)), 0.3)[0]


def compare(model, ours, rivals, kind):
    """Our time, and each peer's name and time."""
    truth = peers.reference(model, kind)
    size = abs(truth).max()
    ours()
    seconds, answer = timed(ours)
    room = 1e-12 * size / (1 - model.discount)  # the independent answer's own error
    assert (answer.lower - room <= truth).all() and (truth <= answer.upper + room).all()
    assert abs(answer.values - truth).max() <= TOLERANCE * size + room
    results = []
    for name, adapter in rivals:
        adapter(FAMILIES["garnet"](0.0002), 1.0)()  # imports and compilation
        elapsed, values = timed(adapter(model, TOLERANCE * size))
        missed = abs(values - truth).max() > TOLERANCE * size + room
        results.append((name + " (inexact)" * bool(missed), elapsed))
    return seconds, sorted(results, key=lambda result: result[1])


def families(options, table):
    ratios, speed = [], bandwidth()
    for kind, chosen in (("optimal", SOLVERS), ("uniform", EVALUATORS)):
        for family, rivals in chosen.items():
            if options.only and family not in options.only:
                continue
            model = FAMILIES[family](options.scale, options.seed)
            model = model._replace(discount=options.discount or model.discount)
            Q = model.Q.toarray() if family == "dense" else model.Q

            def ours(model=model, Q=Q, kind=kind):
                mdp = prudent.MDP.from_pairs(*model[:3], Q, discount=model.discount)
                return prudent.solve(mdp) if kind == "optimal" else prudent.evaluate(mdp, "uniform")

            name = family if kind == "optimal" else f"{family}, uniform policy"
            if options.alone:
                table.add_row(name, f"{timed(ours, 0)[0] * 1e3:.4g}")
                continue
            seconds, results = compare(model, ours, rivals, kind)
            size = Q.nbytes if family == "dense" else Q.data.nbytes + Q.indices.nbytes
            add(table, name, seconds, *results[0], f"{seconds * speed / size:.0f}")
            for other in results[1:]:
                add(table, "", seconds, *other)
            ratios += [results[0][1] / seconds] * (kind == "optimal")
    if ratios:
        mean = math.prod(ratios) ** (1 / len(ratios))
        table.caption = (
            f"Geometric mean of the solves: {mean:.1f}x. Memory reads {speed / 1e9:.0f} GB/s."
        )


def verification(folder, table):
    for entry in json.loads((folder / "index.json").read_text())["models"]:
        if not entry["timing"]:
            continue
        path, start = folder / entry["file"], entry["initial_state"]
        mdp = prudent.load(path)
        for asked in entry["properties"]:
            question = {"until": asked["target"], "objective": asked["reward"]}
            if asked["kind"] == "probability":
                question = {"reach": asked["target"], "avoid": asked["avoid"]}
            ours = partial(prudent.solve, mdp, minimize=asked["direction"] == "min", **question)
            seconds, answer = timed(ours)
            elapsed, value = timed(peers.storm_property(path, asked, start))
            assert math.isclose(answer.value(start), asked["value"], rel_tol=TOLERANCE)
            missed = not math.isclose(value, asked["value"], rel_tol=TOLERANCE)
            name = f"{path.stem}, {asked['name']}"
            add(table, name, seconds, "Storm sound" + " (inexact)" * missed, elapsed)


def add(table, work, ours, peer, theirs, reads=""):
    table.add_row(
        work, f"{ours * 1e3:.4g}", peer, f"{theirs * 1e3:.4g}", f"{theirs / ours:.2f}x", reads
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="families, or qvbs; all by default")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the states")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--discount", type=float, help="in place of each family's own")
    parser.add_argument("--alone", action="store_true", help="only our times on the families")
    parser.add_argument("--qvbs", type=Path, default=Path(__file__).parents[2] / "shared" / "qvbs")
    options = parser.parse_args()
    table = Table("work", "ours, ms", "peer", "peer, ms", "ratio", "reads of the input", box=None)
    families(options, table)
    if options.qvbs.is_dir() and not options.alone and (not options.only or "qvbs" in options.only):
        verification(options.qvbs, table)
    Console(width=120).print(table)


if __name__ == "__main__":
    main()
