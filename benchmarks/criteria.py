"""Every criterion, on models that the solver was not tuned to.

Times are warm. Discounted problems for one player are set beside QuantEcon at the best of a few
settings, and must agree with it.
"""

from dataclasses import dataclass

import exact_peers as peers
from exact import timed
from instances import Instance
from scipy import sparse

import prudent
from prudent.examples.car_rental import CarRentalInStages
from prudent.examples.lost_sales import LostSales
from prudent.examples.pig import Pig


@dataclass(frozen=True)
class Perishable(prudent.Model):
    """Stock by age, sold oldest first."""

    life: int = 4
    most: int = 12
    minimize: bool = True

    def start(self, chance):
        return (0,) * self.life

    def actions(self, stock):
        return range(self.most + 1)

    def step(self, stock, order, chance):
        demand, left = chance.poisson(4.0, cap=20), list(stock)
        for age in range(self.life):
            sold = min(left[age], demand)
            left[age], demand = left[age] - sold, demand - sold
        return (*left[1:], order), 3 * order + 5 * demand + 7 * left[0] + sum(left[1:])

    def observe(self, stock):
        return stock


@dataclass(frozen=True)
class Admission(prudent.Model):
    """Three kinds of customer share some servers. The action is how many kinds to let in."""

    servers: int = 60

    def start(self, chance):
        return 0, 0, 0

    def actions(self, busy):
        return range(4)

    def step(self, busy, kinds, chance):
        leaving = (1.0 * busy[0], 0.6 * busy[1], 0.4 * busy[2])
        event = chance.pick((20.0, 20.0, 20.0, *leaving, 2 * self.servers - sum(leaving)))
        after, fee = list(busy), 0
        if event < kinds and sum(busy) < self.servers:
            after[event], fee = after[event] + 1, (5, 3, 2)[event]
        elif 3 <= event < 6:
            after[event - 3] -= 1
        return tuple(after), fee


@dataclass(frozen=True)
class Walk(prudent.Model):
    """A random walk to a far goal. A little drift can be bought, at a price that varies."""

    goal: int = 100_000
    minimize: bool = True

    def start(self, chance):
        return 0

    def actions(self, place):
        return () if place == self.goal else (0, 1)

    def step(self, place, push, chance):
        forwards = chance.flip(0.5 + 0.05 * push)
        return place + 1 if forwards else max(place - 1, 0), 1 + 3 * push * (place % 7)


@dataclass(frozen=True)
class Duel(prudent.Model):
    """Two fighters take turns to jab, swing or heal, so play can go on for ever."""

    life: int = 250

    def start(self, chance):
        return self.life, self.life, 0

    def player(self, state):
        return state[2]

    def actions(self, state):
        return ("jab", "swing", "heal") if state[0] else ()

    def step(self, state, move, chance):
        me, you, mover = state
        if move == "heal":
            me = min(me + chance.integer(3), self.life)
        else:
            you = max(0, you - (1 + chance.integer(4) if move == "jab" else 8 * chance.flip(0.3)))
        return (you, me, 1 - mover), (1 - 2 * mover) * (you == 0)


def full(busy):
    return sum(busy) == Admission.servers


CASES = [
    (Perishable(), [{"discount": 0.99}, {"average": True}, {"horizon": 100}]),
    (Admission(), [{"discount": 0.999}, {"average": True}, {"reach": full, "horizon": 500}]),
    (Walk(), [{"discount": 0.99999}, {}]),
    (Duel(), [{"discount": 0.999}]),
    (Duel(80), [{}]),
    (Pig(), [{}]),
    (CarRentalInStages(), [{}]),
    (LostSales(4, limit=32), [{"average": True}]),
]


def quantecon_seconds(mdp, best):
    table, sign = mdp.table, -1 if mdp.minimize else 1
    rows = sparse.csr_matrix((table.probability, table.successor, table.row_ptr))
    pairs = table.state_ptr, mdp.pair_action, sign * mdp.rewards[0], rows[table.pair_row]
    model, error = Instance(*pairs, best.criterion.discount), 1e-6 * abs(best.values).max()
    runs = [timed(peers.quantecon(model, error, "mpi", k), 0) for k in (10, 100)]
    assert all(abs(sign * values - best.values).max() <= 2 * error for _, values in runs)
    return min(seconds for seconds, _ in runs)


def main():
    print(f"{'seconds':<52}{'explore':>9}{'solve':>9}{'QuantEcon':>11}{'ratio':>7}")
    for model, questions in CASES:
        exploring, mdp = timed(lambda model=model: prudent.explore(model), 0)
        for question in questions:
            solving, best = timed(lambda m=mdp, q=question: prudent.solve(m, **q), 0)
            name = f"{type(model).__name__} ({len(mdp.states):,}): {', '.join(question) or 'own'}"
            line = f"{name:<52}{exploring:>9.2f}{solving:>9.2f}"
            if "discount" in question and isinstance(model, Perishable | Admission):
                theirs = quantecon_seconds(mdp, best)
                line += f"{theirs:>11.2f}{theirs / solving:>7.1f}"
            print(line, flush=True)


if __name__ == "__main__":
    main()
