"""Tic-tac-toe: a game is a model with a `player`. Rewards are the first player's."""

from dataclasses import dataclass
from typing import NamedTuple

from prudent import Chance, Model

LINES = ((0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6))


class Board(NamedTuple):
    cells: tuple[int, ...] = (0,) * 9  # row by row: 1 for X, -1 for O
    mover: int = 0
    won: bool = False


@dataclass(frozen=True)
class TicTacToe(Model):
    """An action is a cell, from 0 to 8."""

    value_range = (-1, 1)  # lets search see that nothing beats a win

    def start(self, chance: Chance) -> Board:
        return Board()

    def player(self, board: Board) -> int:
        return board.mover

    def actions(self, board: Board) -> list[int]:
        if board.won:
            return []  # no actions: the game is over
        return [cell for cell in range(9) if board.cells[cell] == 0]

    def step(self, board: Board, cell: int, chance: Chance) -> tuple[Board, int]:
        mark = 1 if board.mover == 0 else -1
        cells = list(board.cells)
        cells[cell] = mark
        won = any(cells[a] == cells[b] == cells[c] == mark for a, b, c in LINES)
        return Board(tuple(cells), 1 - board.mover, won), mark if won else 0

    def observe(self, board: Board) -> list[int]:
        """The cells as the mover sees them: 1 for their own."""
        return [-mark if board.mover else mark for mark in board.cells]

    def render(self, board: Board) -> str:
        signs = [{1: "X", -1: "O"}.get(mark, str(cell)) for cell, mark in enumerate(board.cells)]
        return "\n".join(" ".join(signs[row : row + 3]) for row in (0, 3, 6))
