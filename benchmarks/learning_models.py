"""A game and a planning problem on which the defaults of self-play were not chosen."""

from dataclasses import dataclass

import prudent


@dataclass(frozen=True)
class Domineering(prudent.Model):
    """One player lays dominoes across and the other down. Whoever has no room left loses."""

    rows: int = 4
    columns: int = 5
    value_range = (-1, 1)

    def start(self, chance):
        return 0, 0

    def player(self, state):
        return state[1]

    def domino(self, mover, row, column):
        return (1 | 1 << (self.columns if mover else 1)) << (row * self.columns + column)

    def actions(self, state):
        covered, mover = state
        return [
            (row, column)
            for row in range(self.rows - mover)
            for column in range(self.columns - 1 + mover)
            if not covered & self.domino(mover, row, column)
        ]

    def step(self, state, place, chance):
        covered, mover = state
        return (covered | self.domino(mover, place[0], place[1]), 1 - mover), 0

    def final_reward(self, state):
        return 1 if state[1] else -1

    def observe(self, state):
        return [state[0] >> cell & 1 for cell in range(self.rows * self.columns)] + [state[1]]


@dataclass(frozen=True)
class Battery(prudent.Model):
    """Buy and sell power for a day, at a price that wanders around its mean."""

    size: int = 10
    horizon: int = 24

    def start(self, chance):
        return 0, 10

    def actions(self, state):
        options = (("buy", state[0] + 2 <= self.size), ("wait", True), ("sell", state[0] > 0))
        return [name for name, possible in options if possible]

    def step(self, state, trade, chance):
        charge, price = state
        later = min(max(price + chance.binomial(6, 1 - price / 20) - 3, 1), 19)
        if trade == "buy":
            return (charge + 2, later), -2100.0 * price
        if trade == "sell":
            return (charge - 1, later), 950.0 * price
        return (charge, later), 0.0

    def observe(self, state):
        return state
