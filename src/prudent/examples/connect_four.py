"""Connect Four: far too many positions to enumerate, so `search` it.

A set of discs is one integer. Column c uses bits 7c to 7c + 5, from the bottom up. Bit 7c + 6 stays
empty, so that no line runs from the top of one column into the next.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from prudent import Chance, Model

COLUMNS, ROWS = 7, 6
COLUMN = (1 << ROWS) - 1


class Position(NamedTuple):
    mine: int = 0  # the discs of the player to move
    theirs: int = 0
    mover: int = 0
    won: bool = False  # by the last move


def has_four(discs: int) -> bool:
    lines = 0
    for shift in (1, 6, 7, 8):  # up, one diagonal, across, the other diagonal
        pairs = discs & (discs >> shift)
        lines |= pairs & (pairs >> 2 * shift)
    return lines != 0


def mirrored(discs: int) -> int:
    return sum((discs >> 7 * c & COLUMN) << 7 * (COLUMNS - 1 - c) for c in range(COLUMNS))


@dataclass(frozen=True)
class ConnectFour(Model):
    """An action is a column, from 0 to 6. The first player's win pays 1, and the second's -1."""

    value_range = (-1, 1)

    def start(self, chance: Chance) -> Position:
        return Position()

    def player(self, position: Position) -> int:
        return position.mover

    def actions(self, position: Position) -> Iterator[int]:
        if not position.won:
            taken = position.mine | position.theirs
            for column in range(COLUMNS):
                if not taken >> (7 * column + ROWS - 1) & 1:
                    yield column

    def step(self, position: Position, column: int, chance: Chance) -> tuple[Position, int]:
        taken = position.mine | position.theirs
        # Adding the column's lowest bit carries up to its first empty cell.
        mine = position.mine | (taken + (1 << 7 * column)) & ~taken
        won = has_four(mine)
        reward = 1 - 2 * position.mover if won else 0
        return Position(position.theirs, mine, 1 - position.mover, won), reward

    def observe(self, position: Position) -> list[int]:
        """84 numbers for a network: the mover's discs row by row, then the opponent's."""
        return [
            discs >> (7 * column + row) & 1
            for discs in (position.mine, position.theirs)
            for row in range(ROWS)
            for column in range(COLUMNS)
        ]

    def symmetries(self, position: Position) -> Iterator[tuple[Position, dict[int, int]]]:
        """The mirror image is the same game."""
        image = position._replace(mine=mirrored(position.mine), theirs=mirrored(position.theirs))
        yield image, {column: COLUMNS - 1 - column for column in range(COLUMNS)}

    def render(self, position: Position) -> str:
        mine, theirs = ("O", "X") if position.mover else ("X", "O")

        def sign(bit: int) -> str:
            return (
                mine if position.mine >> bit & 1 else theirs if position.theirs >> bit & 1 else "."
            )

        rows = [[sign(7 * column + row) for column in range(COLUMNS)] for row in range(ROWS)]
        return "\n".join(map(" ".join, [*reversed(rows), list(map(str, range(COLUMNS)))]))
