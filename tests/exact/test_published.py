"""Published results, each from a model written as a user would write it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest
from pytest import approx

import prudent
from prudent import MDP, Dist, Model, evaluate, solve
from prudent.examples.car_rental import CarRental, CarRentalInStages, Cars, Stage
from prudent.examples.gridworld import MOVES, Gridworld
from prudent.examples.lost_sales import LostSales
from prudent.examples.pig import Pig, Turn
from prudent.examples.tic_tac_toe import TicTacToe


def close(expected):
    """The figures are given to six decimals, and the default tolerance is a relative 1e-6."""
    return approx(expected, rel=1e-6, abs=1e-6)


# Sutton and Barto, Reinforcement Learning, 2nd edition


def test_gridworld_with_two_paying_cells():
    random, best = evaluate(Gridworld(), "uniform"), solve(Gridworld())
    assert random.values[:5] == close([3.308996, 8.789292, 4.427619, 5.322368, 1.492179])
    assert best.values[:5] == close([21.977485, 24.419428, 21.977485, 19.419428, 17.477485])


class Corners(Model):
    def start(self, chance):
        return 1, 1

    def states(self):
        return [(row, column) for row in range(4) for column in range(4)]

    def actions(self, cell):
        return () if cell in ((0, 0), (3, 3)) else tuple(MOVES)

    def step(self, cell, move, chance):
        down, right = MOVES[move]
        return (min(max(cell[0] + down, 0), 3), min(max(cell[1] + right, 0), 3)), -1


def test_gridworld_with_two_exits():
    half = [0, -14, -20, -22, -14, -18, -20, -20]
    assert evaluate(Corners(), "uniform").values == close(half + half[::-1])
    assert solve(Corners()).values == close([-min(r + c, 6 - r - c) for r, c in Corners().states()])
    upwards = evaluate(Corners(), lambda cell: "up")
    assert [upwards.value((2, column)) for column in range(4)] == close([-2] + [-math.inf] * 3)


@dataclass(frozen=True)
class Gambler(Model):
    heads: float = 0.4

    def start(self, chance):
        return 50

    def actions(self, capital):
        return range(min(capital, 100 - capital) + 1) if 0 < capital < 100 else range(0)

    def step(self, capital, stake, chance):
        return capital + (stake if chance.flip(self.heads) else -stake), 0


def test_gambler():
    bold = solve(Gambler(), reach=100, tolerance=1e-9)
    expected = [0.002065625, 0.16, 0.4, 0.403098437, 0.64, 0.964332967]
    assert [bold.value(capital) for capital in (1, 25, 50, 51, 75, 99)] == approx(
        expected, abs=1e-9
    )
    assert [bold.optimal_actions(capital) for capital in (50, 51, 64)] == [
        [50],
        [1, 49],
        [11, 14, 36],
    ]
    assert all(bold.action(capital) > 0 for capital in range(1, 100))
    timid = solve(Gambler(0.55), reach=100)
    ruin = [(1 - (9 / 11) ** capital) / (1 - (9 / 11) ** 100) for capital in range(101)]
    assert [timid.value(capital) for capital in range(101)] == approx(ruin, rel=1e-6)
    assert timid.action(10) == 1


@pytest.mark.parametrize(("model", "cars"), [(CarRental(), Cars), (CarRentalInStages(), Stage)])
def test_car_rental(model, cars):
    best = solve(model)
    assert [best.value(cars(n, n)) for n in (0, 10, 20)] == close(
        [421.414063, 574.948324, 636.989607]
    )
    assert "".join(str(best.action(cars(20, n))) for n in range(21)) == "555544333322222111000"


# Russell and Norvig, Artificial Intelligence, 3rd edition, Figure 17.3


@dataclass(frozen=True)
class FourByThree(Model):
    living: float = -0.04

    def start(self, chance):
        return 1, 1

    def actions(self, cell):
        return () if cell in ((4, 3), (4, 2)) else ("up", "down", "left", "right")

    def step(self, cell, move, chance):
        dx, dy = {"up": (0, 1), "down": (0, -1), "left": (-1, 0), "right": (1, 0)}[move]
        dx, dy = [(dx, dy), (dy, dx), (-dy, -dx)][chance.pick((8, 1, 1))]
        x, y = cell[0] + dx, cell[1] + dy
        if not (1 <= x <= 4 and 1 <= y <= 3) or (x, y) == (2, 2):
            x, y = cell
        return (x, y), self.living + ((x, y) == (4, 3)) - ((x, y) == (4, 2))


def test_four_by_three_world():
    best = solve(FourByThree())
    cells = [(1, 3), (2, 3), (3, 3), (1, 2), (3, 2), (1, 1), (2, 1), (3, 1), (4, 1)]
    values = [
        0.811558,
        0.867808,
        0.917808,
        0.761558,
        0.660274,
        0.705308,
        0.655308,
        0.611416,
        0.387925,
    ]
    assert [best.value(cell) for cell in cells] == close(values)
    assert [best.action(cell) for cell in cells] == ["right"] * 3 + ["up"] * 3 + ["left"] * 3
    assert solve(FourByThree(0.01)).start_value == math.inf


@pytest.mark.parametrize(
    "edge", [-1.649707, -1.564259, -0.731138, -0.452624, -0.084989, -0.044833, -0.027357, -0.022145]
)
def test_four_by_three_policy_changes(edge):
    below, above = (solve(FourByThree(edge + side), tolerance=1e-10) for side in (-2e-6, 2e-6))
    assert (below.choices() != above.choices()).sum() == 1


# MDPtoolbox's default example


class Forest(Model):
    def start(self, chance):
        return 0

    def actions(self, age):
        return "wait", "cut"

    def step(self, age, action, chance):
        if action == "cut":
            return 0, age
        return (0 if chance.flip(0.1) else min(age + 1, 2)), 4 * (age == 2)


def test_forest():
    best = solve(Forest(), discount=0.9)
    assert best.values == close([26.244, 29.484, 33.484])
    assert {best.action(age) for age in range(3)} == {"wait"}
    short = solve(Forest(), discount=0.9, horizon=3)
    assert short.values == approx([2.6973, 5.9373, 9.9373])
    assert [short.action(1, time=time) for time in range(3)] == ["wait", "wait", "cut"]
    assert solve(Forest(), average=True).values == close([3.24] * 3)


# Puterman, Markov Decision Processes


class SmallInventory(Model):
    demand = Dist({0: 0.25, 1: 0.5, 2: 0.25})

    def start(self, chance):
        return 0

    def states(self):
        return range(4)

    def actions(self, stock):
        return range(4 - stock)

    def step(self, stock, order, chance):
        sold = min(stock + order, chance.draw(self.demand))
        return stock + order - sold, 8 * sold - (4 + 2 * order if order else 0) - stock - order


def test_small_inventory():
    short = solve(SmallInventory(), horizon=3)
    assert short.values == approx([67 / 16, 129 / 16, 194 / 16, 227 / 16])
    assert [short.action(0, time=time) for time in range(3)] == [3, 2, 0]
    discounted = solve(SmallInventory(), discount=0.9)
    assert discounted.values == close([17.531810, 21.721254, 25.444156, 27.531810])
    average = solve(SmallInventory(), average=True)
    assert average.values == close([97 / 44] * 4)
    assert average.relative_values - average.relative_value(0) == close([0, 41 / 11, 83 / 11, 10])
    for best in (discounted, average):
        assert [best.optimal_actions(stock) for stock in range(4)] == [[3], [0], [0], [0]]


class TwoClasses(Model):
    rows = ((10, 0, 0, 0, 0), (0, 4, 6, 0, 0), (0, 7, 3, 0, 0), (5, 2, 0, 0, 3), (2, 3, 3, 2, 0))

    def start(self, chance):
        return 4

    def states(self):
        return range(5)

    def step(self, state, action, chance):
        return chance.pick(self.rows[state]), (2, 5, 4, 1, 3)[state]


class Ladder(Model):
    def start(self, chance):
        return 1

    def actions(self, rung):
        return ("stay", "go") if rung < 3 else ("stay",)

    def step(self, rung, action, chance):
        return (rung + 1, 1) if action == "go" else (rung, (3, 0, 2)[rung - 1])


def test_gain_that_depends_on_the_start():
    chain = evaluate(TwoClasses(), average=True)
    assert chain.values == close([2, 59 / 13, 59 / 13, 3.026187, 3.728314])
    bias = [0, 0.355030, -0.414201, -2.318086, -1.209683]
    assert chain.relative_values == approx(bias, abs=1e-5)
    best = solve(Ladder(), average=True)
    assert best.values == close([3, 2, 2])
    assert [best.action(rung) for rung in (1, 2, 3)] == ["stay", "go", "stay"]


# Zipkin, Operations Research 56(5), 2008


@pytest.mark.parametrize(
    ("penalty", "lead_time", "limit", "cost"),
    [
        *[(4, 1, 13, 4.040711), (4, 2, 18, 4.395295), (4, 3, 24, 4.598719), (4, 4, 29, 4.7285255)],
        *[(9, 1, 14, 5.438219), (9, 2, 20, 6.093642), (9, 3, 26, 6.531371), (9, 4, 32, 6.835942)],
    ],
)
def test_lost_sales(penalty, lead_time, limit, cost):
    model = LostSales(lead_time=lead_time, penalty=penalty, limit=limit)
    assert solve(model, average=True).start_value == close(cost)


@pytest.mark.parametrize(
    ("lead_time", "level", "cost"), [(1, 12, 4.162803), (2, 16, 4.638644), (3, 20, 4.974996)]
)
def test_lost_sales_under_a_base_stock_rule(lead_time, level, cost):
    model = LostSales(lead_time=lead_time, limit=24)
    assert evaluate(model, lambda state: level - sum(state), average=True).start_value == close(
        cost
    )


# Neller and Presser, UMAP Journal 25(1), 2004


def test_pig():
    best = solve(Pig(), tolerance=1e-9)
    assert (1 + best.start_value) / 2 == approx(0.5305927253, abs=1e-9)
    assert [best.action(Turn(0, 0, total)) for total in (20, 21)] == ["roll", "hold"]
    moves = [best.action(Turn(41, 49, total)) for total in range(22, 29)]
    assert moves == ["hold"] * 5 + ["roll", "hold"]


# Althoen, King and Schilling, Mathematical Gazette 77, 1993

LADDERS = {1: 38, 4: 14, 9: 31, 21: 42, 28: 84, 36: 44, 51: 67, 71: 91, 80: 100}
CHUTES = {16: 6, 47: 26, 49: 11, 56: 53, 62: 19, 64: 60, 87: 24, 93: 73, 95: 75, 98: 78}


class ChutesAndLadders(Model):
    def start(self, chance):
        return 0

    def step(self, square, action, chance):
        target = square + 1 + chance.integer(6)
        return (square if target > 100 else (LADDERS | CHUTES).get(target, target)), 1


def test_chutes_and_ladders():
    game = evaluate(ChutesAndLadders(), until=100)
    assert game.start_value == close(39.2251223082)
    ends, turns = game.time_to_finish(1500), np.arange(1501)
    assert math.sqrt(ends @ turns**2 - (ends @ turns) ** 2) == close(25.224957)
    assert (np.flatnonzero(ends)[0], ends.argmax()) == (7, 22)
    assert (ends[7], ends[:33].sum()) == approx((0.00151106, 0.50005268), abs=1e-8)
    assert (1 + ends @ ends) / 2 == close(0.507912)


def test_tic_tac_toe():
    def x_won(board):
        return board.won and board.mover == 1

    def o_won(board):
        return board.won and board.mover == 0

    game = prudent.explore(TicTacToe())
    assert len(game.states) == 5478
    assert solve(game).start_value == approx(0, abs=1e-9)
    assert evaluate(game, "uniform", reach=x_won).start_value == approx(737 / 1260)
    assert evaluate(game, "uniform", reach=o_won).start_value == approx(121 / 420)
    assert solve(game, reach=x_won, against={1: "uniform"}).start_value == approx(191 / 192)
    as_o = solve(game, reach=o_won, minimize=True, against={0: "uniform"})
    assert as_o.start_value == approx(887 / 945)


@pytest.mark.parametrize(
    ("name", "question", "value"),
    [
        ("FrozenLake-v1", {"horizon": 100}, 0.744190),
        ("FrozenLake-v1", {}, 14 / 17),
        ("FrozenLake-v1", {"discount": 0.99}, 0.542026),
        ("FrozenLake8x8-v1", {"horizon": 200}, 0.913220),
        ("FrozenLake8x8-v1", {}, 1),
        ("FrozenLake8x8-v1", {"horizon": 100}, 0.640719),
        ("FrozenLake8x8-v1", {"discount": 0.99}, 0.414640),
        ("CliffWalking-v1", {}, -13),
        ("CliffWalking-v1", {"discount": 0.99}, -12.247898),
        ("Taxi-v4", {}, 7.93),
        ("Taxi-v4", {"discount": 0.99}, 6.327464),
    ],
)
def test_gymnasium(name, question, value):
    assert solve(MDP.from_gymnasium(name), **question).start_value == close(value)


# Alarid-Escudero and others, Medical Decision Making 43(1), 2023


class Year(NamedTuple):
    cost: float
    qalys: float


@dataclass(frozen=True)
class SickSicker(Model):
    a: bool
    b: bool
    discount: float = 1 / 1.03

    def start(self, chance):
        return "H"

    def step(self, state, action, chance):
        def happens(rate):
            return chance.flip(1 - math.exp(-rate))

        if state == "Dead":
            return state, Year(0, 0)
        cost = {"H": 2000, "S1": 4000, "S2": 15000}[state]
        cost += (12000 * self.a + 13000 * self.b) * (state != "H")
        year = Year(cost, {"H": 1, "S1": 0.95 if self.a else 0.75, "S2": 0.5}[state])
        if happens({"H": 0.002, "S1": 0.006, "S2": 0.02}[state]):
            return "Dead", year
        if state == "H":
            return ("S1" if happens(0.15) else "H"), year
        if state == "S1":
            better, worse = 1 - math.exp(-0.5), 1 - math.exp(-0.063 if self.b else -0.105)
            state = ("H", "S2", "S1")[chance.pick((better, worse, 1 - better - worse))]
        return state, year


@pytest.mark.parametrize(
    ("a", "b", "weighted", "plain"),
    [
        (False, False, (151579.866, 20.711331), (152983.169, 21.521815)),
        (True, False, (284804.513, 21.498663), (286168.205, 22.312128)),
        (False, True, (259100.411, 22.184465), (260492.056, 22.989788)),
        (True, True, (378875.198, 23.136844), (380234.799, 23.944722)),
    ],
)
def test_sick_sicker_cohort(a, b, weighted, plain):
    cohort = evaluate(SickSicker(a, b), horizon=75, objective="cost")
    assert (cohort.start_value, cohort.stream("qalys").start_value) == close(plain)
    weights = np.array([1, *[2, 4] * 37, 1]) / 3 / 1.03 ** np.arange(76)
    assert cohort.mdp.rewards @ (weights @ cohort.occupancy(75)) == close(weighted)
