"""Published models, as a user's own file."""

from dataclasses import dataclass
from typing import NamedTuple

from prudent import Dist, Model


class Forest(Model):
    """MDPtoolbox's default example, as a plain subclass."""

    fire = 0.1

    def start(self, chance):
        return 0

    def actions(self, age):
        return "wait", "cut"

    def step(self, age, work, chance):
        if work == "cut":
            return 0, age
        return 0 if chance.flip(self.fire) else min(age + 1, 2), 4 * (age == 2)


@dataclass(frozen=True)
class Inventory(Model):
    """Puterman, Markov Decision Processes, section 3.2.2."""

    capacity: int = 3
    demand: Dist = Dist({0: 0.25, 1: 0.5, 2: 0.25})

    def start(self, chance):
        return 0

    def actions(self, stock):
        return range(self.capacity - stock + 1)

    def step(self, stock, order, chance):
        sold = min(stock + order, chance.draw(self.demand))
        return stock + order - sold, 8 * sold - (stock + order) - (4 + 2 * order) * (order > 0)


@dataclass(frozen=True)
class Gambler(Model):
    """Sutton and Barto, Example 4.3."""

    def start(self, chance):
        return 50

    def actions(self, capital):
        return range(min(capital, 100 - capital) + 1) if 0 < capital < 100 else ()

    def step(self, capital, stake, chance):
        return capital + (stake if chance.flip(0.4) else -stake), 0


class Square(NamedTuple):
    x: int
    y: int


STEPS = {"up": (0, 1), "down": (0, -1), "left": (-1, 0), "right": (1, 0)}


@dataclass(frozen=True)
class World(Model):
    """Russell and Norvig's 4 x 3 world."""

    r: float = -0.04

    def start(self, chance):
        return Square(1, 1)

    def actions(self, square):
        return () if square in ((4, 3), (4, 2)) else tuple(STEPS)

    def step(self, square, move, chance):
        dx, dy = STEPS[move]
        dx, dy = ((dx, dy), (dy, dx), (-dy, -dx))[chance.pick((8, 1, 1))]
        to = Square(square.x + dx, square.y + dy)
        if to == (2, 2) or not (1 <= to.x <= 4 and 1 <= to.y <= 3):
            to = square
        return to, self.r + (to == (4, 3)) - (to == (4, 2))


def fill_when_empty(stock):
    return 3 if stock == 0 else 0
