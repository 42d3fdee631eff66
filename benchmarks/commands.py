"""Start-up, each command and each reader, on a small and a large input.

    python benchmarks/commands.py [--quick] [--only startup|commands|readers]

Readers are set beside the table library's own read of the same file, in the same run.
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

import prudent


def best_of(repeats, call):
    def once():
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    return min(once() for _ in range(repeats))


def python(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    quiet = dict.fromkeys(("stdin", "stdout"), subprocess.DEVNULL)
    subprocess.run(command, check=True, env=os.environ | environment, **quiet)


def startup(folder, quick):
    print(f"\n{'start-up':36}{'seconds':>9}{'target':>9}")
    cache = {} if quick else {"NUMBA_CACHE_DIR": str(folder / "cache")}
    solve = ["-m", "prudent", "solve", "example:shop"]
    for name, arguments, repeats, target in [
        ("import prudent", ["-c", "import prudent"], 5, 0.3),
        ("prudent --help", ["-m", "prudent", "--help"], 5, 0.3),
        ("prudent solve --help", ["-m", "prudent", "solve", "--help"], 5, 0.3),
        *[("solve example:shop, cold cache", solve, 1, 15)] * (not quick),
        ("solve example:shop, warm cache", solve, 5, 1.5),
    ]:
        seconds = best_of(1 if quick else repeats, partial(python, *arguments, **cache))
        print(f"{name:36}{seconds:9.2f}{target:9}", flush=True)


def commands(folder, quick):
    """On lost sales with 190 states, and with 58,905. "Cold" is the small one with no cache."""
    sizes = {"small": (2, 18), "large": (4, 32)}
    rule = ["--policy", "max(0, 16 - sum(pipeline))"]
    discount = ["--discount", 0.99]
    runs = {
        "solve": ["solve", *discount],
        "solve --json": ["solve", *discount, "--json"],
        **{
            f"solve --out {kind}": ["solve", *discount, "--out", folder / f"{{size}}.{kind}"]
            for kind in ("csv", "xlsx", "parquet")
        },
        "solve --report": ["solve", *discount, "--report", folder / "report.html"],
        "evaluate a rule": ["evaluate", *discount, *rule],
        "evaluate a file": ["evaluate", *discount, "--policy", folder / "{size}.csv"],
        "compare": ["compare", *discount, *rule],
        "simulate": ["simulate", "--horizon", 100, *rule],
        "sweep, 4 points": ["sweep", *discount, "--over", "penalty=3:6"],
        "threshold": ["threshold", *discount, "--over", "penalty=4:4.2", "--state", "{start}"],
        "check": ["check"],
        "export": ["export", "--out", folder / "model.umb"],
        "search": ["search", *discount, "--simulations", 10_000],
        "play, to the prompt": ["play", *discount],
    }
    print(f"\n{'command, seconds':36}{'cold':>9}{'small':>9}{'large':>9}")
    for number, (name, (command, *options)) in enumerate(runs.items()):
        calls = {}
        for size, (lead_time, limit) in sizes.items():
            source = ["example:lost-sales", f"--set=lead_time={lead_time}", f"--set=limit={limit}"]
            start = ",".join("0" * lead_time)
            given = [str(option).format(size=size, start=start) for option in options]
            calls[size] = partial(python, "-m", "prudent", command, *source, *given)
        if quick:
            print(f"{name:36}{'':9}{best_of(1, calls['small']):9.2f}", flush=True)
            continue
        cold = best_of(1, partial(calls["small"], NUMBA_CACHE_DIR=str(folder / f"cache{number}")))
        seconds = [cold, *(best_of(2, call) for call in calls.values())]
        print(f"{name:36}" + "".join(f"{figure:9.2f}" for figure in seconds), flush=True)


def transitions(rows):
    """Four actions in each state, and five outcomes for each."""
    random, row = np.random.default_rng(0), np.arange(rows)
    weights = random.random((rows // 5, 5))
    return pd.DataFrame(
        {
            "state": row // 20,
            "action": row // 5 % 4,
            "next_state": random.integers(rows // 20, size=rows),
            "probability": (weights / weights.sum(axis=1, keepdims=True)).ravel(),
            "reward": random.normal(size=rows).round(2),
        }
    )


def readers(folder, quick):
    print(f"\n{'reader':24}{'rows':>11}{'seconds':>9}{'x pandas':>10}{'x Arrow':>9}  (target 3)")
    for rows in (1_000,) if quick else (1_000, 5_000_000):
        for name, count, ours, *theirs in cases(folder, rows):
            seconds = best_of(3, ours)
            ratios = [f"{seconds / best_of(2, peer):.2f}" if peer else "" for peer in theirs]
            print(f"{name:24}{count:11,}{seconds:9.3f}{ratios[0]:>10}{ratios[1]:>9}", flush=True)


def read_policy(path, mdp):
    """A policy's rows are matched with the model's states only when they are asked for."""
    return list(map(prudent.load_policy(path, mdp), mdp.states))


def cases(folder, rows):
    frame = transitions(rows)
    named = frame.assign(**{c: "n" + frame[c].astype(str) for c in frame.columns[:3]})
    path = folder / "table.csv"
    load = partial(prudent.load, path)
    for name, table in [
        ("CSV", frame),
        ("CSV, named states", named),
        ("CSV, shuffled", frame.sample(frac=1, random_state=0)),
    ]:
        pa.csv.write_csv(pa.table(table.reset_index(drop=True)), path)
        yield name, rows, load, partial(pd.read_csv, path), partial(pa.csv.read_csv, path)

    pa.csv.write_csv(pa.table(frame), path)
    path.write_bytes(path.read_bytes().replace(b",", b";").replace(b".", b","))
    options = {
        "parse_options": pa.csv.ParseOptions(delimiter=";"),
        "convert_options": pa.csv.ConvertOptions(decimal_point=","),
    }
    peers = (
        partial(pd.read_csv, path, sep=";", decimal=","),
        partial(pa.csv.read_csv, path, **options),
    )
    yield "CSV, decimal commas", rows, load, *peers

    side = math.isqrt(rows)
    weights = np.random.default_rng(0).random((side, side))
    names = [f"n{number}" for number in range(side)]
    pd.DataFrame(weights / weights.sum(axis=1, keepdims=True), names, names).to_csv(path)
    yield (
        "CSV, matrix (cells)",
        side**2,
        load,
        partial(pd.read_csv, path),
        partial(pa.csv.read_csv, path),
    )

    frame.to_parquet(path := folder / "table.parquet")
    peers = partial(pd.read_parquet, path), partial(pa.parquet.read_table, path)
    yield "Parquet", rows, partial(prudent.load, path), *peers
    yield "pandas frame", rows, partial(prudent.MDP.from_frame, frame), None, None

    prudent.MDP.from_frame(frame).save(path := folder / "table.umb")
    yield "UMB", rows, partial(prudent.load, path), None, None

    mdp = prudent.load(path)
    pd.DataFrame({"state": list(mdp.states), "action": 0}).to_csv(path := folder / "policy.csv")
    peers = partial(pd.read_csv, path), partial(pa.csv.read_csv, path)
    yield "policy, every state", len(mdp.states), partial(read_policy, path, mdp), *peers

    rows = min(rows, 50_000)
    transitions(rows).to_excel(path := folder / "table.xlsx", index=False)
    yield "Excel", rows, partial(prudent.load, path), partial(pd.read_excel, path), None


if __name__ == "__main__":
    parts = {part.__name__: part for part in (startup, commands, readers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small inputs only")
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in [arguments.only] if arguments.only else parts:
            parts[name](Path(scratch), arguments.quick)
