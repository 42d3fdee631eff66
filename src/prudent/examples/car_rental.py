"""Jack's car rental, from Sutton and Barto's *Reinforcement Learning*, Example 4.2.

`CarRental` is the problem as the book tells it. `CarRentalInStages` has the same answer, and shows
what to do when one step makes many draws.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

from prudent import Chance, Model


class Cars(NamedTuple):
    first: int
    second: int


@dataclass(frozen=True)
class CarRental(Model):
    """Each night, move cars from the first site to the second, or back if the move is negative."""

    capacity: int = 20
    most_moved: int = 5
    move_cost: float = 2
    rent: float = 10
    requests: tuple[float, float] = (3.0, 4.0)
    returns: tuple[float, float] = (3.0, 2.0)
    discount: float = 0.9

    def start(self, chance: Chance) -> Any:
        return Cars(0, 0)

    def actions(self, cars: Any) -> range:
        return range(-min(cars.second, self.most_moved), min(cars.first, self.most_moved) + 1)

    def step(self, cars: Any, move: int, chance: Chance) -> tuple[Any, ...]:
        first, earned_first = self.day(0, cars.first - move, chance)
        second, earned_second = self.day(1, cars.second + move, chance)
        return Cars(first, second), earned_first + earned_second - self.move_cost * abs(move)

    def day(self, site: int, cars: int, chance: Chance) -> tuple[int, float]:
        """One site's cars at the end of the day, and its takings."""
        cars = min(cars, self.capacity)
        # A cap gives a Poisson draw finitely many results, and loses no probability.
        rented = chance.poisson(self.requests[site], cap=cars)
        returned = chance.poisson(self.returns[site], cap=self.capacity - cars + rented)
        return cars - rented + returned, self.rent * rented


class Stage(NamedTuple):
    first: int
    second: int
    phase: str = "night"


@dataclass(frozen=True)
class CarRentalInStages(CarRental):
    """Four draws in one step multiply to tens of thousands of paths; in stages they only add."""

    def start(self, chance: Chance) -> Stage:
        return Stage(0, 0)

    def actions(self, cars: Stage) -> range:
        if cars.phase != "night":
            return range(1)  # nothing to decide
        return range(-min(cars.second, self.most_moved), min(cars.first, self.most_moved) + 1)

    def step(self, cars: Stage, move: int, chance: Chance) -> tuple[Stage, float, int]:
        # The third value is the duration. A sub-step of duration 0 is not discounted.
        if cars.phase == "night":
            first = min(cars.first - move, self.capacity)
            second = min(cars.second + move, self.capacity)
            return Stage(first, second, "first site"), -self.move_cost * abs(move), 0
        if cars.phase == "first site":
            first, earned = self.day(0, cars.first, chance)
            return cars._replace(first=first, phase="second site"), earned, 0
        second, earned = self.day(1, cars.second, chance)
        return cars._replace(second=second, phase="night"), earned, 1
