"""The 5 x 5 gridworld of Sutton and Barto's *Reinforcement Learning*, Example 3.5."""

from dataclasses import dataclass
from typing import NamedTuple

from prudent import Chance, Model

MOVES = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}


class Cell(NamedTuple):
    """The fields of a NamedTuple become the columns of a result."""

    row: int
    column: int


@dataclass(frozen=True)
class Gridworld(Model):
    """Walking into a wall costs 1. Two cells of the top row pay, and send the walker down."""

    size: int = 5
    discount: float = 0.9

    def start(self, chance: Chance) -> Cell:
        return Cell(0, 0)

    def states(self) -> list[Cell]:
        # Optional. It fixes the order of the results, and covers cells that a policy avoids.
        return [Cell(row, column) for row in range(self.size) for column in range(self.size)]

    def actions(self, cell: Cell) -> tuple[str, ...]:
        return "up", "down", "left", "right"

    def step(self, cell: Cell, move: str, chance: Chance) -> tuple[Cell, float]:
        if cell == (0, 1):
            return Cell(self.size - 1, 1), 10
        if cell == (0, 3):
            return Cell(self.size // 2, 3), 5
        down, right = MOVES[move]
        target = Cell(cell.row + down, cell.column + right)
        if 0 <= target.row < self.size and 0 <= target.column < self.size:
            return target, 0
        return cell, -1
