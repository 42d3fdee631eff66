import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest
from pytest import approx

import prudent
from prudent.analysis.parallel import LocalWorkers
from prudent.analysis.sweeping import plot_sweep
from prudent.cli import main


@dataclass(frozen=True)
class Offer(prudent.Model):
    """Take `lump` and end, or draw 1 a step for ever: max(lump, 1 / (1 - discount))."""

    lump: float = 5
    people: int = 1

    def start(self, chance):
        return "open"

    def actions(self, state):
        return ["take", "draw"] if state == "open" else []

    def step(self, state, action, chance):
        return ("closed", self.lump / self.people) if action == "take" else ("open", 1)


@pytest.mark.parametrize("threads", [0, 2])
def test_a_grid_of_parameters_and_discounts(threads):
    grid = {"lump": range(1, 12, 2), "discount": [0.5, 0.75, 0.9]}
    executor = ThreadPoolExecutor(threads) if threads else None
    frame = prudent.sweep(Offer(), grid, executor=executor, measure=lambda s: {"n": len(s.states)})
    assert list(frame) == ["lump", "discount", "value", "error", "action", "n"] and len(frame) == 18
    for row in frame.itertuples():
        assert row.value == approx(max(row.lump, 1 / (1 - row.discount)))
        assert row.action == ("take" if row.lump > 1 / (1 - row.discount) else "draw")
    assert plot_sweep(frame).axes[0].images[0].get_array()[2, 0] == approx(10)


def test_a_fixed_policy_and_a_failing_point():
    with pytest.warns(RuntimeWarning, match="1 of the points failed"):
        frame = prudent.sweep(Offer, {"people": [1, 0, 2]}, policy=lambda state: "take")
    assert list(frame.value.dropna()) == approx([5, 2.5]) and "division" in frame.failure[1]


def test_mistakes_are_named_before_any_work():
    class Derived(prudent.Model):
        def __init__(self, rate=1):
            self.rate, self.double = rate, 2 * rate

    with pytest.raises(ValueError, match="Did you mean 'lump'"):
        prudent.sweep(Offer(), {"lumps": [1]})
    with pytest.raises(ValueError, match="both varied and given"):
        prudent.sweep(Offer(), {"discount": [0.5]}, discount=0.9)
    with pytest.raises(ValueError, match="Pass the class itself"):
        prudent.sweep(Derived(), {"rate": [1]})


def test_a_sweep_over_lists_can_be_plotted():
    frame = prudent.sweep(lambda parts: Offer(sum(parts)), {"parts": [[1, 2], [4]]}, discount=0)
    assert plot_sweep(frame).axes[0].lines[0].get_ydata() == approx([3, 4])


def test_thresholds():
    (flip,) = prudent.threshold(Offer(), "discount", 0, 0.99).itertuples(index=False)
    assert flip == (approx(0.8, abs=1e-8), "open", "take", "draw")
    assert list(prudent.threshold(Offer(lump=99), "people", 1, 200, discount=0.5).people) == [50]
    assert list(prudent.threshold(Offer(), "lump", 1, 9, discount=0.6).lump) == approx([2.5])
    assert prudent.threshold(Offer(), "lump", 3, 9, discount=0.5, state="open").empty


OWN_FILE = """
import os, pathlib, signal
from dataclasses import dataclass
import prudent

def pay(rate):
    return 2 * rate

@dataclass(frozen=True)
class Annuity(prudent.Model):
    rate: float = 1.0
    discount: float = 0.5

    def start(self, chance):
        return 0

    def step(self, state, action, chance):
        return 0, pay(self.rate)

def annuity(rate=1.0):
    marker = pathlib.Path(MARKER)
    if rate == 5 and os.getpid() != PARENT and not marker.exists():
        marker.write_text(str(os.getpid()))
        os.kill(os.getpid(), signal.SIGKILL)
    return Annuity(rate, 0.5 if rate != 7 else 1 / 0)
"""


def test_a_point_that_kills_every_local_worker_loses_no_other():
    def offer(lump):
        return os._exit(1) if lump == 2 else Offer(lump)

    with LocalWorkers(1) as workers, pytest.warns(RuntimeWarning, match="1 of the points"):
        frame = prudent.sweep(offer, {"lump": [1, 2, 3, 4]}, discount=0, executor=workers)
    assert list(frame.value.dropna()) == approx([1, 3, 4]) and "terminated" in frame.failure[1]


def test_a_cluster_that_lacks_the_users_file_and_loses_a_worker(tmp_path, capsys, monkeypatch):
    distributed = pytest.importorskip("distributed")
    path, marker = tmp_path / "own_annuity.py", tmp_path / "killed"
    path.write_text(f"MARKER, PARENT = {str(marker)!r}, {os.getpid()}\n{OWN_FILE}")
    monkeypatch.setattr("sys.path", list(sys.path))
    local = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path / "dask"}
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, processes=True, **local
    ) as cluster:
        for nanny in cluster.workers.values():  # a restarted worker would inherit our sys.path
            nanny.auto_restart = False
        where = ["--cluster", cluster.scheduler_address]
        with pytest.raises(SystemExit, match="1"):
            main(["sweep", f"{path}:annuity", "--over", "rate=1:12", "--json", *where])
    rows = json.loads(capsys.readouterr().out)["rows"]
    assert "ZeroDivisionError" in rows.pop(6)["failure"]
    assert [row["value"] for row in rows] == approx([4 * n for n in range(1, 13) if n != 7])
    assert int(marker.read_text()) != os.getpid()
