"""`explore`: its options, and the faults of models that it must explain."""

import os
import random
import subprocess
import sys
import types
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pytest
from model.by_hand import require_table

import prudent
from prudent import Model, ModelError, explore
from prudent.examples.lost_sales import LostSales
from prudent.model.backend import force
from prudent.table import exploration_limits


@pytest.fixture(params=["compiled", "interpreted"])
def backend(request):
    with force(request.param):
        yield


@dataclass(frozen=True)
class Chain(Model):
    rule: Any
    first: Any = 0

    def start(self, chance):
        return self.first

    def step(self, state, action, chance):
        return self.rule(state, chance)


def test_threads_do_not_change_the_table():
    with force("compiled"):
        one, three = (explore(LostSales(4, limit=16), threads=n) for n in (1, 3))
    assert len(one.states) == 4845  # four whole numbers that sum to at most 16: C(20, 4)
    assert np.array_equal(one.states.words, three.states.words)
    assert all(map(np.array_equal, one.table, three.table))


def test_identical_rows_are_stored_once(backend):
    mdp = explore(Chain(lambda state, chance: (chance.integer(50), state)))
    assert (len(mdp.states), len(mdp.table.successor)) == (50, 50)


def test_roots_stop_and_horizon(backend):
    counter = Chain(lambda state, chance: (state + 1, 0))
    assert list(explore(counter, stop=lambda n: n in (2, 8), roots=[7]).states) == [0, 7, 1, 8, 2]
    assert explore(counter, horizon=3).frontier.tolist() == [False, False, False, True]


def test_states_are_equal_as_python_has_it(backend):
    values = (0, -0.0, 1, 1.0, True, 2.5)
    assert len(explore(Chain(lambda state, chance: (values[chance.integer(6)], 0))).states) == 3


def test_states_that_outgrow_their_packing():
    require_table(
        Chain(lambda state, chance: ((min(state[0] * 3, 2**80), chance.flip()), 1), (1, 0))
    )


def test_any_hashable_state_works_interpreted():
    model = Chain(lambda seen, chance: (seen | {"abc"[chance.integer(3)]}, len(seen)), frozenset())
    assert len(require_table(model, ["auto"]).states) == 8


class Hold(NamedTuple):
    count: int


class Roll(NamedTuple):
    count: int


class Plain:
    pass


class Counter(NamedTuple):
    parity: int
    days: int


def redraws(state, chance):
    while chance.flip(0.5):
        state = 1 - state
    return state, 0


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Chain(lambda state, chance: ([0], 0)), "not hashable.*Use a tuple"),
        (Chain(lambda state, chance: (Plain(), 0)), "compared by identity"),
        (Chain(lambda state, chance: (float("nan"), 0)), "NaN"),
        (Chain(lambda state, chance: (Roll(1) if chance.flip() else Hold(1), 0)), "ignores its"),
        (Chain(lambda state, chance: (0, random.random())), "through chance"),
        (Chain(lambda state, chance: (0, np.random.rand())), "through chance"),
        (Chain(lambda n, chance: (min(n + 1, 999), n > 900 and random.random())), "through chance"),
        (Chain(redraws), r"line \d+ of test_exploration.py.*redraw for ever.*Bound the loop"),
        (Chain(lambda state, chance: (0, chance.poisson(2))), "cap="),
        (Chain(lambda state, chance: (0, sum(chance.integer(9) for _ in range(9)))), "stages"),
        (
            Chain(lambda now, chance: (Counter(1 - now.parity, now.days + 1), 0), Counter(0, 0)),
            r"state\.days keeps growing.*Cap it",
        ),
        (Chain(lambda past, chance: ((*past, 0), 0), ()), "length of state keeps growing"),
    ],
)
def test_a_fault_is_explained(model, message):
    with pytest.raises(ModelError, match=message):
        explore(model)


def test_a_long_but_bounded_counter_is_not_a_fault():
    assert len(explore(Chain(lambda n, chance: (min(n + 1, 600_000), 0))).states) == 600_001


def test_rounding_is_pointed_out():
    mdp = explore(Chain(lambda state, chance: (0.3 if chance.flip() else 0.1 + 0.2, 0), 0.0))
    assert "differ only by rounding" in mdp.notes[0]


def test_too_many_states_point_to_search(monkeypatch):
    huge = LostSales(8, limit=60)
    with pytest.raises(ModelError, match=r"max_states=1,000.*search"):
        explore(huge, 1000)
    monkeypatch.setattr(exploration_limits, "free_memory", lambda: 10**8)
    with pytest.raises(ModelError, match=r"0\.1 GB of memory left.*search"):
        explore(huge)


PAY, PAYS, ARRAY, SETTINGS = 1, [1], np.ones(1), types.SimpleNamespace(pay=1)


class Payer(Model):
    pay, discount = 1, 0.5

    def start(self, chance):
        return 0

    def step(self, state, action, chance):
        return 0, PAY + PAYS[0] + ARRAY[0] + self.pay + SETTINGS.pay + bonus()


def bonus():
    return 1


def test_a_changed_constant_is_noticed(backend, monkeypatch):
    monkeypatch.setitem(globals(), "PAYS", [1])
    monkeypatch.setitem(globals(), "ARRAY", np.ones(1))
    changes = [
        lambda: None,
        lambda: monkeypatch.setitem(globals(), "PAY", 2),
        lambda: PAYS.insert(0, 2),
        lambda: ARRAY.fill(2),
        lambda: monkeypatch.setattr(Payer, "pay", 2),
        lambda: monkeypatch.setattr(SETTINGS, "pay", 2),
        lambda: monkeypatch.setitem(globals(), "bonus", lambda: 2),
    ]
    for paid, change in enumerate(changes, 6):
        change()
        assert prudent.solve(Payer()).start_value == pytest.approx(2 * paid)


def test_overflow_gives_pythons_answer(backend):
    mdp = explore(Chain(lambda n, chance: (n, n * n), 2**40))
    assert mdp.rewards.tolist() == [[2.0**80]]


def test_an_index_past_the_end_gives_pythons_error(backend):
    prices = np.arange(500.0)
    with pytest.raises(IndexError) as raised:
        explore(Chain(lambda n, chance: (n + 1, prices[n])))
    assert raised.value.__notes__ == ["In state 500."]


def test_an_illegal_action_is_named_with_its_state(backend):
    with pytest.raises(ModelError, match=r"action 7 in state \(7, 7\)"):
        prudent.evaluate(LostSales(), lambda state: 7, discount=0.5)


TYPED = """
import prudent
class Coin(prudent.Model):
    def start(self, chance):
        return 0
    def step(self, heads, action, chance):
        return min(heads + chance.flip(), 6), 0

print("states:", len(prudent.explore(Coin()).states))
"""


@pytest.mark.parametrize("how", ["script", "prompt"])
def test_models_compile_from_a_script_and_the_prompt(how, tmp_path):
    (tmp_path / "coin.py").write_text(TYPED)
    command = [sys.executable, str(tmp_path / "coin.py") if how == "script" else "-i"]
    environment = os.environ | {"PRUDENT_BACKEND": "compiled"}
    done = subprocess.run(command, input=TYPED, text=True, capture_output=True, env=environment)
    assert "states: 7" in done.stdout, done.stderr


def test_a_notebook_cell_may_be_edited_and_run_again(backend, capsys):
    scope = {"__name__": "__main__"}
    for most in "68":
        exec(compile(TYPED.replace("6", most), "<cell>", "exec"), scope)
    assert capsys.readouterr().out.split() == ["states:", "7", "states:", "9"]


def test_more_rates_than_their_tables_have_room_for(backend):
    mdp = explore(Chain(lambda n, chance: (min(n + 1, 1200), chance.poisson(n % 600 / 64, cap=60))))
    assert mdp.rewards[0] == pytest.approx(np.arange(1201) % 600 / 64)
