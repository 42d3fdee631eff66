"""The Quantitative Verification Benchmark Set, whose answers are known exactly."""

import json
import math

import pytest

import prudent


def test_every_property(shared):
    for entry in json.loads((shared / "qvbs" / "index.json").read_text())["models"]:
        mdp, start = prudent.load(shared / "qvbs" / entry["file"]), entry["initial_state"]
        for asked in entry["properties"]:
            question = {"until": asked["target"], "objective": asked["reward"]}
            if asked["kind"] == "probability":
                question = {"reach": asked["target"], "avoid": asked["avoid"]}
            best = prudent.solve(mdp, minimize=asked["direction"] == "min", **question)
            exact, where = float(asked["value"]), (entry["file"], asked)
            assert best.value(start) == pytest.approx(exact, rel=1e-6, abs=0), where
            lower, upper = best.bounds(start)
            room = 1e-9 * exact if exact < math.inf else 0  # the files hold rounded probabilities
            assert lower - room <= exact <= upper + room, where
            attained = prudent.evaluate(mdp, best, **question).value(start)
            assert attained == pytest.approx(exact, rel=2e-6, abs=0), where
