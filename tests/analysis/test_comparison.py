import math
from dataclasses import dataclass
from typing import NamedTuple

import pytest
from pytest import approx

import prudent
from prudent.examples.lost_sales import LostSales


class Outcome(NamedTuple):
    cost: float
    qaly: float


@dataclass(frozen=True)
class SickSicker(prudent.Model):
    """Alarid-Escudero et al. (2023), with the authors' weights for each cycle."""

    treatment: str = ""
    discount: float = 1 / 1.03

    def start(self, chance):
        return "H", 0

    def actions(self, state):
        return [None] if state[0] != "Dead" and state[1] <= 75 else []

    def step(self, state, _, chance):
        health, year = state
        a, b = "A" in self.treatment, "B" in self.treatment
        cost, qaly, dying = {
            "H": (2000, 1, 0.002),
            "S1": (4000, 0.95 if a else 0.75, 0.006),
            "S2": (15000, 0.5, 0.02),
        }[health]
        cost += (12000 * a + 13000 * b) * (health != "H")
        rates = {"H": {"S1": 0.15}, "S1": {"H": 0.5, "S2": 0.063 if b else 0.105}, "S2": {}}[health]
        moves = {to: 1 - math.exp(-rate) for to, rate in rates.items()}
        moves[health] = 1 - sum(moves.values())
        after = "Dead" if chance.flip(1 - math.exp(-dying)) else chance.draw(prudent.Dist(moves))
        weight = 1 / 3 if year in (0, 75) else 2 / 3 if year % 2 else 4 / 3
        return (after, year + 1), Outcome(weight * cost, weight * qaly)


def test_the_published_cost_effectiveness_table():
    chains = {name or "none": SickSicker(name) for name in ("", "A", "B", "AB")}
    found = prudent.compare(chains, cost="cost", effect="qaly", tolerance=1e-10)
    frame = found.to_frame()
    assert list(frame.policy) == ["none", "B", "A", "AB"]
    assert list(frame.cost) == approx([151579.866, 259100.411, 284804.513, 378875.198], abs=1e-3)
    assert list(frame.qaly) == approx([20.711331, 22.184465, 21.498663, 23.136844], abs=1e-6)
    assert list(frame.cost_per_effect.dropna()) == approx([72987.64, 125763.79], abs=0.01)
    assert found["A"]["status"] == "dominated by B"
    assert len(found.plot().axes[0].lines[0].get_xdata()) == 3


def menu(**options):
    """One choice among outcomes, paid a step later."""
    rows = [("start", name, name, 1, 0, 0) for name in options]
    rows += [(name, "live", "end", 1, *outcome) for name, outcome in options.items()]
    header = ["state", "action", "next_state", "probability", "cost", "qaly"]
    mdp = prudent.MDP.from_frame(dict(zip(header, zip(*rows))), terminal="end", start="start")  # noqa: B905
    return mdp, {name: {"start": name} | dict.fromkeys(options, "live") for name in options}


def test_dominance_by_a_mix_and_equal_strategies():
    mdp, policies = menu(
        a=(0, 0), b=(10, 1), c=(15, 1.2), d=(20, 4), e=(20, 4), f=(30, 4), g=(50, 5)
    )
    found = prudent.compare(mdp, policies, cost="cost", effect="qaly")
    assert found.columns["status"] == [
        *("efficient", "dominated by a mix", "dominated by a mix", "efficient"),
        *("same as d", "dominated by d", "efficient"),
    ]
    assert [found[name]["cost_per_effect"] for name in "dg"] == approx([5, 30])
    halved = prudent.compare(mdp, policies, cost="cost", effect="qaly", effect_discount=0.5)
    assert halved["g"]["cost_per_effect"] == approx(60)


def test_each_stream_is_shown_beside_a_weighted_optimum():
    mdp, policies = menu(a=(0, 0), b=(10, 1))
    found = prudent.compare(mdp, policies, objective={"qaly": 25, "cost": -1})
    assert (found["optimal"]["cost"], found["a"]["loss"]) == approx((10, 15))
    with pytest.raises(ValueError, match="both cost= and effect="):
        prudent.compare(mdp, policies, cost="cost")


def test_a_base_stock_rule_against_the_optimum():
    rule = {"up to 12": lambda pipeline: max(0, 12 - sum(pipeline))}
    found = prudent.compare(LostSales(lead_time=1, limit=13), rule, average=True, tolerance=1e-8)
    assert found.columns["value"] == approx([4.040711, 4.162803], abs=1e-6)
    assert found["up to 12"]["loss_percent"] == approx(100 * (4.162803 / 4.040711 - 1), abs=1e-4)
