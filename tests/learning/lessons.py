"""Small models whose best play is plain to see."""

from dataclasses import dataclass

import prudent


@dataclass(frozen=True)
class Nim(prudent.Model):
    """Take one to three; the last one wins. The winning move leaves a multiple of four."""

    heap: int = 10
    value_range = (-1, 1)

    def start(self, chance):
        return self.heap, 0

    def player(self, state):
        return state[1]

    def actions(self, state):
        return [take for take in (1, 2, 3) if take <= state[0]]

    def step(self, state, take, chance):
        left, mover = state[0] - take, state[1]
        return (left, 1 - mover), 0 if left else 1 - 2 * mover

    def observe(self, state):
        return [state[0]]


@dataclass(frozen=True)
class Weather(prudent.Model):
    """Never ends. Dressing for the sky saves `unit` a day, under far larger noise."""

    unit: float = 1.0
    minimize: bool = True

    def start(self, chance):
        return chance.integer(3)

    def actions(self, sky):
        return ("hat", "coat", "boots")

    def step(self, sky, wear, chance):
        wrong = wear != ("hat", "coat", "boots")[sky]
        return chance.integer(3), self.unit * (100 + wrong + 10 * chance.flip())

    def observe(self, sky):
        return [sky]


@dataclass(frozen=True)
class Harvest(prudent.Model):
    """A crop grows by 1 a step and is sold once, so only the last step is the time to sell."""

    horizon: int = 5

    def start(self, chance):
        return 0

    def actions(self, size):
        return () if size < 0 else ("wait", "sell")

    def step(self, size, action, chance):
        return (-1, size) if action == "sell" else (size + 1, 0)

    def observe(self, size):
        return [0]
