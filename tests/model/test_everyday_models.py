"""Models as people write them: each compiles, and gives the table of an independent enumerator."""

import itertools
import math
import random
from dataclasses import dataclass, field, replace
from enum import Enum, IntEnum, auto
from typing import Any, NamedTuple

import numpy as np
import pytest
from model.by_hand import require_table

from prudent import Dist, Model, simulate
from prudent.examples.car_rental import CarRental
from prudent.examples.connect_four import ConnectFour
from prudent.examples.gridworld import Gridworld
from prudent.examples.lost_sales import LostSales
from prudent.examples.pig import Pig
from prudent.examples.shop import Shop
from prudent.examples.tic_tac_toe import TicTacToe
from prudent.model.backend import force
from prudent.model.port import Port


class Season(Enum):
    WET = auto()
    DRY = auto()

    def other(self):
        return Season.DRY if self is Season.WET else Season.WET


@dataclass(frozen=True)
class Lake:
    level: int
    season: Season = Season.WET

    @property
    def head(self):
        return math.sqrt(self.level)


@dataclass(frozen=True)
class Reservoir(Model):
    """Hydrology: a dataclass for the state, and a dict of Dists by enum."""

    size: int = 6
    empty: Lake = Lake(0, Season.DRY)
    inflow: dict = field(
        default_factory=lambda: {
            Season.WET: Dist({1: 0.3, 2: 0.4, 4: 0.3}),
            Season.DRY: Dist.bernoulli(0.4),
        }
    )

    def start(self, chance):
        return Lake(level=self.size // 2)

    def actions(self, lake):
        return range(min(lake.level, 3) + 1)

    def step(self, lake, release, chance):
        level = int(np.clip(lake.level - release + chance.draw(self.inflow[lake.season]), 0, 6))
        after = replace(lake, level=level)
        if chance.flip(0.25):
            after = Lake(level, lake.season.other())
        return after, release * lake.head - 10 * (after == self.empty)


class Wear(IntEnum):
    NEW = 0
    WORN = 1
    BROKEN = 2


class Turbines(Model):
    """Maintenance: arrays, a sorted tuple for the state, and sets of machines for actions."""

    def __init__(self):
        self.ageing = np.array([[0.8, 0.15, 0.05], [0, 0.7, 0.3], [0, 0, 1]])
        self.output = np.array([1.1, 0.7, 0.0])
        self.repair = np.array([0, 1, 4])

    def start(self, chance):
        return (Wear.NEW,) * 3

    def actions(self, park):
        return [it for it in itertools.product((False, True), repeat=3) if sum(it) <= 2]

    def step(self, park, fixes, chance):
        cost = sum(self.repair[wear] for wear, fix in zip(park, fixes, strict=True) if fix)
        fixed = [Wear.NEW if fixes[i] else wear for i, wear in enumerate(park)]
        aged = sorted(Wear(chance.pick(self.ageing[wear])) for wear in fixed)
        return tuple(aged), round(sum(self.output[wear] for wear in aged) - cost, 2)


class Outbreak(NamedTuple):
    well: int
    ill: int


class Burden(NamedTuple):
    cost: float
    cases: int


@dataclass(frozen=True)
class Epidemic(Model):
    """Public health: dicts of parameters, strings for actions, and two streams."""

    measures: dict = field(
        default_factory=lambda: {
            "open": {"contact": 1, "cost": 0},
            "masks": {"contact": 0.6, "cost": 2.5},
            "closed": {"contact": 0.2, "cost": 10},
        }
    )

    def start(self, chance):
        return Outbreak(well=4, ill=1)

    def actions(self, now):
        return list(self.measures) if now.ill else []

    def step(self, now, name, chance):
        measure = self.measures[name]
        new = chance.binomial(now.well, 1 - math.exp(-0.3 * measure["contact"] * now.ill))
        ill = now.ill + new - chance.binomial(now.ill, 0.4)
        return now._replace(well=now.well - new, ill=ill), Burden(measure["cost"], new)


@dataclass(frozen=True)
class Fare:
    price: float
    legs: tuple[int, ...]
    share: float


FARES = [Fare(100, (0,), 0.3), Fare(120.5, (1,), 0.3), Fare(180, (0, 1), 0.2)]


class Airline(Model):
    """Revenue management: a list of dataclasses, and a state that may hold None."""

    def request(self, chance):
        weights = [fare.share for fare in FARES]
        asked = chance.pick([*weights, 1 - sum(weights)])
        return asked if asked < len(FARES) else None

    def start(self, chance):
        return (2, 3), self.request(chance)

    def actions(self, state):
        seats, asked = state
        if any(seats):
            yield False
        if asked is not None and all(seats[leg] > 0 for leg in FARES[asked].legs):
            yield True

    def step(self, state, accept, chance):
        seats, asked = list(state[0]), state[1]
        if accept:
            for leg in FARES[asked].legs:
                seats[leg] -= 1
        return (tuple(seats), self.request(chance)), FARES[asked].price if accept else 0


@dataclass(frozen=True)
class Patrol:
    first: int
    second: int


class Rangers(Model):
    """Conservation: a dataclass for the action, combinations, `map`, and an array's methods."""

    habitat = np.array([[3, 1], [1, 1], [2, 0]])

    def start(self, chance):
        return chance.multinomial(3, self.habitat[:, 0])

    def actions(self, herds):
        if sum(herds) == 0:
            return []
        return [Patrol(*pair) for pair in itertools.combinations(range(len(herds)), 2)]

    def step(self, herds, patrol, chance):
        guarded = {patrol.first, patrol.second}
        lost = [
            0 if site in guarded else chance.poisson(0.5, cap=n) for site, n in enumerate(herds)
        ]
        left = tuple(map(lambda n, gone: n - gone, herds, lost))  # noqa: C417, RUF100
        largest = max(range(3), key=lambda site: left[site])
        return left, left[largest] * self.habitat[largest].sum() / self.habitat.size


@dataclass(frozen=True)
class Choices(Model):
    options: Any

    def start(self, chance):
        return 0, 0, 0

    def actions(self, recent):
        return self.options

    def step(self, recent, action, chance):
        mark = self.options.index(action) * chance.flip(0.75)
        return recent[1:] + (mark,), recent[0] - mark  # noqa: RUF005


ACTIONS = [(3, 4000), (0.5, -0.25), (False, True), tuple(Season), ("hit", "stand"), (None, 1)]
EXAMPLES = [Shop(6), Gridworld(), LostSales(2, limit=3), Pig(6, 3), CarRental(2)]
FIELDS = [Reservoir(), Turbines(), Epidemic(), Airline(), Rangers()]


@pytest.fixture
def never_interpreted(monkeypatch):
    """Compiled code that always gave up would pass every comparison."""

    def interpret(port, call, original=Port.interpret):
        assert not port.ints[call], "compiled code gave up"
        original(port, call)

    monkeypatch.setattr(Port, "interpret", interpret)


def name(model):
    return type(model).__name__


@pytest.mark.parametrize("model", [*FIELDS, *EXAMPLES, *map(Choices, ACTIONS)], ids=name)
def test_the_table(model, never_interpreted):
    require_table(model)


@pytest.mark.parametrize("model", [*FIELDS, *EXAMPLES, TicTacToe(), ConnectFour()], ids=name)
def test_episodes_are_the_same_compiled_and_interpreted(model, never_interpreted):
    runs = []
    for backend in ("compiled", "interpreted"):
        with force(backend):
            run = simulate(model, episodes=20, seed=0, horizon=30)
        runs.append([estimate.totals.tolist() for estimate in run.measures().values()])
    assert runs[0] == runs[1]


def random_model(rng):
    def number(depth=2):
        if not depth:
            return rng.choice(["x", "y", "action", "d", "2", "-3", "self.table[x]"])
        a, b = number(depth - 1), number(depth - 1)
        forms = [f"({a} {sign} {b})" for sign in ("+", "-", "*", ">")]
        return rng.choice([*forms, f"max({a}, {b})", f"({a} // 2 if {b} else x)"])

    def draw():
        options = ["flip(0.25 * y)", "integer(x + 1)", "binomial(x, 0.3)", "poisson(1.5, cap=y)"]
        return "chance." + rng.choice([*options, "pick((1, x, y))", "draw(self.dist)"])

    scope = {"Model": Model, "Dist": Dist}
    exec(
        f"""
class Random(Model):
    table, dist = {tuple(rng.sample(range(9), 4))}, Dist({{-1: 0.25, 2: 0.75}})
    def start(self, chance):
        return chance.integer(4), 1
    def actions(self, state):
        return range(sum(state) % 3 + (state != (0, 0)))
    def step(self, state, action, chance):
        x, y = state
        d = {draw()}
        for _ in range({number()} % 3):
            d += {draw()}
        return ((d + {number()}) % 4, {number()} % 3), {number()} / 7
""",
        scope,
    )
    return scope["Random"]()


@pytest.mark.parametrize("seed", range(12))
def test_random_models(seed, never_interpreted):
    require_table(random_model(random.Random(seed)))
