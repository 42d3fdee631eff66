"""The dice game Pig, solved by Neller and Presser (UMAP Journal, 2004): a game with chance."""

from dataclasses import dataclass
from typing import NamedTuple

from prudent import Chance, Model


class Turn(NamedTuple):
    score: int = 0  # the mover's
    other: int = 0
    total: int = 0  # rolled this turn, and not yet banked
    mover: int = 0


@dataclass(frozen=True)
class Pig(Model):
    """Roll to add to the turn's total, or hold to bank it. A 1 loses the total and the turn.

    The first player's win pays 1 and their loss -1, so they win with probability (1 + value) / 2.
    """

    goal: int = 100
    sides: int = 6

    value_range = (-1, 1)
    all_actions = ("roll", "hold")

    def start(self, chance: Chance) -> Turn:
        return Turn()

    def player(self, turn: Turn) -> int:
        return turn.mover  # the same player may move many times running

    def actions(self, turn: Turn) -> tuple[str, ...]:
        if turn.score >= self.goal:
            return ()
        return ("roll", "hold") if turn.total else ("roll",)

    def step(self, turn: Turn, action: str, chance: Chance) -> tuple[Turn, int]:
        if action == "hold":
            return Turn(turn.other, turn.score + turn.total, 0, 1 - turn.mover), 0
        die = 1 + chance.integer(self.sides)
        if die == 1:
            return Turn(turn.other, turn.score, 0, 1 - turn.mover), 0
        if turn.score + turn.total + die >= self.goal:
            return Turn(self.goal, 0, 0, turn.mover), 1 - 2 * turn.mover
        return turn._replace(total=turn.total + die), 0

    def observe(self, turn: Turn) -> list[float]:
        return [turn.score / self.goal, turn.other / self.goal, turn.total / self.goal]

    def render(self, turn: Turn) -> str:
        return f"Player {turn.mover} has {turn.score} against {turn.other}; {turn.total} at stake."
