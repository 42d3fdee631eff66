import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
from learning.lessons import Harvest, Nim, Weather

import prudent
from prudent import Agent, ModelError, train
from prudent.cli import main
from prudent.learning import storage, strength

LESSONS = Path(__file__).with_name("lessons.py")


def train_until(good, model, **options):
    """A busy machine learns less in a second, so it gets more of them."""
    for seconds in (2, 6, 20):
        agent = train(model, seconds=seconds, seed=0, **options)
        if good(agent):
            return agent
    pytest.fail(f"It did not learn:\n{agent}")


def wins_nim(agent):
    return all(agent.action((heap, 0)) == heap % 4 for heap in range(1, 11) if heap % 4)


@pytest.fixture(scope="module")
def nim():
    return train_until(wins_nim, Nim())


def test_a_game_is_learnt(nim):
    assert nim.measure == "exact regret" and nim.history[-1].strength == pytest.approx(0, abs=1e-6)
    assert nim.value((3, 0)) > 0.5 and nim.value((3, 1)) < -0.5
    assert prudent.grade(Nim(), nim).regret == pytest.approx(0, abs=1e-6)
    assert prudent.search(Nim(), (10, 0), evaluator=nim, simulations=8).action == 2
    assert "exact regret" in repr(nim) and len(nim.plot().axes) == 2


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_an_endless_problem_with_costs_of_any_size(unit):
    def dressed(agent):
        return [agent.action(sky) for sky in range(3)] == ["hat", "coat", "boots"]

    agent = train_until(dressed, Weather(unit))
    assert agent.value(0) == pytest.approx(105 * unit / (1 - 0.99), rel=0.02)
    assert prudent.evaluate(Weather(unit), agent, average=True).start_value == pytest.approx(
        105 * unit
    )


def test_the_network_sees_the_time_under_a_horizon():
    def patient(agent):
        return [agent.action(t, time=t) for t in range(5)] == ["wait"] * 4 + ["sell"]

    agent = train_until(patient, Harvest())
    assert prudent.evaluate(Harvest(), agent).start_value == pytest.approx(4)
    assert agent.history[-1].strength == pytest.approx(0, abs=1e-6)


def test_players_with_rewards_of_their_own(monkeypatch):
    class Three(prudent.Model):
        """Each in turn takes 1 or gives the others 5."""

        def start(self, chance):
            return 0

        def player(self, turn):
            return turn

        def actions(self, turn):
            return ("give", "take") if turn < 3 else ()

        def step(self, turn, action, chance):
            own, others = (1, 0) if action == "take" else (0, 5)
            return turn + 1, tuple(own if seat == turn else others for seat in range(3))

        def observe(self, turn):
            return [turn]

    agent = train_until(lambda a: a.value(0) == pytest.approx((1, 1, 1), abs=0.1), Three())
    assert agent.measure.startswith("lead over search") and agent.history[-1].strength == 0


def test_actions_that_random_play_never_meets():
    class Deep(Nim):
        def actions(self, state):
            return ["rare"] if state[0] == 99 else super().actions(state)

        def step(self, state, take, chance):
            return super().step(state, 99 if take == "rare" else take, chance)

    agent = train(Deep(), seconds=0.3)
    assert agent.action((99, 0)) == "rare"
    assert prudent.search(agent.model, (99, 0), evaluator=agent).proven == 1


class Own(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.table = torch.nn.Embedding(11, 5)
        torch.nn.init.zeros_(self.table.weight)

    def forward(self, heaps):
        rows = 10 * self.table(heaps[:, 0].long())
        return rows[:, :4], rows[:, 4]


def test_the_users_own_module(tmp_path):
    module = Own()
    train_until(wins_nim, Nim(), network=module).save(path := tmp_path / "own.safetensors")
    assert not module.table.weight.any()
    assert wins_nim(Agent.load(path, Nim(), network=Own()))
    with pytest.raises(ModelError, match="network="):
        Agent.load(path, Nim())


def test_a_saved_agent_is_the_same_and_refuses_other_models(nim, tmp_path, caplog):
    nim.save(path := tmp_path / "nim.safetensors")
    again, batch = Agent.load(path, Nim()), np.arange(11.0)[:, None]
    assert all((a == b).all() for a, b in zip(again(batch), nim(batch), strict=True))
    assert again.history == nim.history and not caplog.records

    class Wider(Nim):
        def observe(self, state):
            return state

    for model, reason in ((Weather(), "is a Weather"), (Wider(), r"shape \(1,\), not \(2,\)")):
        with pytest.raises(ModelError, match=reason):
            Agent.load(path, model)
        with pytest.raises(ModelError, match=reason):
            prudent.search(model, (3, 0), evaluator=nim)
    Agent.load(path, Nim(30))
    assert "heap=10" in caplog.text


def test_damaged_files_give_a_clear_error(nim, tmp_path, monkeypatch):
    nim.save(path := tmp_path / "nim.safetensors")
    whole, random = path.read_bytes(), np.random.default_rng(0)
    for trial in range(200):
        at = random.integers(len(whole) if trial % 2 else 2000)
        rest = bytes([whole[at] ^ 16]) + whole[at + 1 :] if trial % 3 else b""
        path.write_bytes(whole[:at] + rest)
        with pytest.raises(ModelError, match=r"nim\.safetensors"):
            Agent.load(path, Nim())
    safetensors.numpy.save_file({"x": np.ones(1)}, path)
    with pytest.raises(ModelError, match="not a file in which"):
        Agent.load(path, Nim())
    with monkeypatch.context() as later:
        later.setattr(storage, "VERSION", 2)
        nim.save(path)
    with pytest.raises(ModelError, match="Upgrade"):
        Agent.load(path, Nim())


def test_a_model_too_large_to_solve_is_measured_against_search(monkeypatch):
    monkeypatch.setattr(strength, "MOST_STATES", 2)
    agent = train(Weather(), seconds=0.3, discount=0.5)
    last = agent.history[-1]
    assert agent.measure.startswith("lead over search") and last.low < last.strength < last.high


def test_bad_input_is_named():
    class Blind(Nim):
        observe = None

    class Broken(Nim):
        def observe(self, state):
            return [np.nan if state[0] == 4 else 0]

    with pytest.raises(ModelError, match="Add observe"):
        train(Blind())
    with pytest.raises(ModelError, match=r"state \(4, .\)"):
        train(Broken())
    with pytest.raises(ValueError, match="seconds"):
        train(Nim(), seconds=0)
    with pytest.raises(ModelError, match="4 logits for 3 actions"):
        train(Weather(), network=Own())


def test_a_killed_run_resumes_and_the_commands_take_its_agent(tmp_path, capsys):
    source, agent, folder = f"{LESSONS}:Nim", tmp_path / "a.safetensors", tmp_path / "a.checkpoint"
    command = ["train", source, "--agent", str(agent)]
    run = subprocess.Popen([sys.executable, "-m", "prudent", *command, "--seconds", "60"])
    while len(list(folder.glob("positions-*"))) < 3:
        assert run.poll() is None
        time.sleep(0.01)
    run.kill()
    run.wait()
    with storage.reading(folder / "state.safetensors", "checkpoint") as (description, _):
        before = description["counters"]
    with pytest.raises(ModelError, match="another run"):
        train(Nim(11), checkpoint=folder)
    main([*command, "--seconds", str(before["seconds"] + 0.3), "--json"])
    last = json.loads(capsys.readouterr().out)["rows"][-1]
    assert last["positions"] >= before["positions"] > 0 and last["seconds"] > before["seconds"]
    assert not list(folder.glob("*.safetensors"))
    main(["search", source, "--agent", str(agent), "--json"])
    assert json.loads(capsys.readouterr().out)["action"] == 2
    main(["simulate", source, "--policy", str(agent), "--episodes", "5", "--json"])
    assert json.loads(capsys.readouterr().out)["rows"]


def test_a_models_error_on_a_worker_is_not_taken_for_a_lost_worker():
    class Faulty(Nim):
        def symmetries(self, state):
            raise ZeroDivisionError

    with ThreadPoolExecutor(1) as pool, pytest.raises(ZeroDivisionError):
        train(Faulty(), executor=pool)


def test_a_cluster_that_loses_a_worker(tmp_path):
    from distributed import Client, LocalCluster

    def kill_one(pids):
        while len(list(tmp_path.glob("positions-*"))) < 2:
            time.sleep(0.01)
        os.kill(pids[0], signal.SIGTERM)
        return max(tmp_path.glob("positions-*"))

    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=2, **settings) as cluster,
        Client(cluster) as client,
        ThreadPoolExecutor(1) as killer,
    ):
        pids = list(client.run(os.getpid).values())
        killed = killer.submit(kill_one, pids)
        agent = train(Nim(), seconds=8, executor=client, checkpoint=tmp_path, threads=1)
        assert max(tmp_path.glob("positions-*")) > killed.result(0)
        assert pids[0] not in client.run(os.getpid).values()
    assert agent.action((3, 0)) == 3


def test_only_training_imports_pytorch():
    code = "import sys; from prudent import *; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_an_agent_of_format_version_1_still_opens():
    assert wins_nim(Agent.load(LESSONS.with_name("nim-version-1.safetensors"), Nim()))
