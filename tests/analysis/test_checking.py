"""`check` on sound models, and on one with each fault."""

import random
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest

from prudent import MDP, Model, check
from prudent.examples.shop import Shop


@dataclass(frozen=True)
class Line(Model):
    rule: Any
    last: int = 5

    def start(self, chance):
        return 0

    def actions(self, state):
        return [] if state == self.last else ["go"]

    def step(self, state, action, chance):
        return self.rule(state, chance)


def test_a_sound_model_is_measured():
    report = check(Shop(capacity=3))
    assert report and not report.warnings
    # With 0, 1, 2 and 3 on the shelf after ordering, a day has 1, 2, 3 and 3 results.
    sizes = {"states": 4, "state-action pairs": 10, "transitions": 1 + 2 * 2 + 3 * 3 + 4 * 3}
    assert (sizes | {"compiles": "yes"}).items() <= report.facts.items()
    assert "Shop: no problems found" in repr(report)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda state, chance: (state + 1, random.random()), "through chance"),
        (lambda state, chance: ([state], 0), "not hashable"),
        (lambda state, chance: (state + 1, float("nan")), "not finite"),
        (lambda state, chance: state + 1, "must return"),
        (lambda state, chance: (state + chance.flip(1.5), 0), "from 0 to 1"),
        (lambda state, chance: (state + 1, 1 / (state - 3)), "test_checking.py: division by zero"),
    ],
)
def test_a_fault_is_reported_and_not_raised(rule, message):
    report = check(Line(rule))
    assert not report
    assert message in report.problems[0]
    assert "faulty" in repr(report)


def test_a_step_that_changes_something_far_from_the_start():
    seen = []

    def rule(state, chance):
        seen.append(state)
        return state + 1, len(seen) if state > 3000 else 0

    assert "must not change" in check(Line(rule, 4000)).problems[0]


def test_the_line_that_does_not_compile_is_named():
    def rule(state, chance):
        return state + 1, len(str(state))

    report = check(Line(rule))
    assert report.ok
    assert f"line {rule.__code__.co_firstlineno + 1} of test_checking" in report.facts["compiles"]


def test_compiled_code_that_mostly_gives_up_is_owned_up_to():
    report = check(Line(lambda state, chance: (state + 1, (state + 9) ** 30 % 7)))
    assert report.facts["compiles"].startswith("partly")


def test_dead_ends_and_unreachable_states():
    class Pit(Line):
        def states(self):
            return [-7]

    report = check(Pit(lambda state, chance: (5 if state == 0 and chance.flip() else 2, 0)))
    unreachable, dead = report.warnings
    assert "never leads to (1 in all): -7" in unreachable
    assert "Dead ends" in dead and "(2 in all): -7, 2" in dead


def test_a_model_too_large_to_list_is_sampled():
    walk = Line(lambda state, chance: (state * 3 % 10**9 + chance.integer(3), 0), -1)
    report = check(walk, max_states=1000)
    assert report.ok and report.facts["states"] == "over 1,000"
    assert "search" in report.warnings[0]
    counts = Line(lambda state, chance: (state + 1, 1 // (chance.poisson(3) - 6)))
    assert "ZeroDivisionError" in check(counts).problems[0]


def test_a_table_that_never_ends():
    report = check(MDP.from_arrays([np.eye(2)], [1, 2], layout="ASS"))
    assert report.ok and "average=True" in report.warnings[0]


def test_a_class_is_refused():
    with pytest.raises(TypeError, match=r"Shop\(\)"):
        check(Shop)
