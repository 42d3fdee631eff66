"""Threads, forks and long loops."""

import gc
import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from scipy import sparse

import prudent
from prudent.examples.connect_four import ConnectFour, Position
from prudent.examples.shop import Shop
from prudent.model.backend import force

STATES = 400_000  # enough to be shared among threads


def ring_is_right(pay):
    """Every state pays the same, so each is worth twice that."""
    states = np.arange(STATES)
    moves = sparse.csr_matrix((np.ones(STATES), np.roll(states, -1), np.arange(STATES + 1)))
    pairs = np.arange(STATES + 1), 0 * states, np.full(STATES, pay), moves
    values = prudent.solve(prudent.MDP.from_pairs(*pairs, discount=0.5), threads=2).values
    return np.allclose(values, 2 * pay)


def everything_is_right(pay):
    """Demand is always 1, so a shop without other costs earns the margin every day."""
    shop = Shop(5, prudent.Dist({1: 1}), 2 + pay, 2, 0, 0, discount=0.5)
    with force("compiled"):
        solved = prudent.solve(shop).start_value
        played = prudent.simulate(shop, lambda stock: 1 - stock, 4, threads=2).mean
        move = prudent.search(ConnectFour(), Position(0b111, 0b111 << 42), threads=2).action
    return ring_is_right(pay) and np.allclose([solved, played], 2 * pay) and move == 0


def test_calls_from_several_threads():
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(everything_is_right, range(1, 9)))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_calls_after_a_fork():
    assert everything_is_right(1)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert all(pool.map_async(everything_is_right, [2, 3]).get(120))


@pytest.mark.parametrize(
    "job",
    [
        lambda k: prudent.solve(Shop(capacity=5, price=8 + k / 1000)),
        lambda k: prudent.search(ConnectFour(), Position(), simulations=200, seed=k),
    ],
    ids=["solve", "search"],
)
def test_a_thousand_jobs_do_not_grow_memory(job):
    def size_after(count):
        with force("compiled"):
            for k in range(count):
                job(k)
        gc.collect()
        return psutil.Process().memory_info().rss, len(gc.get_objects())

    before, after = size_after(200), size_after(1000)
    assert after[0] - before[0] < 20e6 and after[1] - before[1] < 5000


def test_importing_and_asking_for_help_load_nothing_heavy():
    code = """
import sys, prudent.cli
prudent.cli.main(["--help"])
assert not {"numpy", "numba", "scipy", "pandas", "torch"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def test_an_absurd_horizon_is_refused_at_once():
    with pytest.raises(prudent.ModelError, match="many hours"):
        prudent.solve(Shop(), horizon=2**31 - 1)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_compilation_is_shown_and_not_repeated(tmp_path):
    def shown():
        ours, theirs = os.openpty()
        code = "from prudent.table.dense import *; compressed(np.eye(2)); exit('done')"
        cold = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        subprocess.run([sys.executable, "-c", code], stderr=theirs, env=cold)
        text = os.read(ours, 10_000)
        os.close(ours), os.close(theirs)
        return text

    assert b"Compiling" in shown() and shown().strip() == b"done"
