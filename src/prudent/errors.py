"""The two errors that prudent adds to Python's own."""

from typing import Any


class ModelError(ValueError):
    """A faulty model, table or policy. The message names the place and the remedy."""


class NotConverged(ArithmeticError):
    """The tolerance could not be certified.

    `lower` and `upper` hold the bounds that were proven, one entry for each of `states`.
    """

    def __init__(self, message: str, states: Any = None, lower: Any = None, upper: Any = None):
        super().__init__(message)
        self.states, self.lower, self.upper = states, lower, upper
