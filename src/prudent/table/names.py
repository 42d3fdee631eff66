"""The user's own states or actions, in the order of their numbers."""

from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from typing import Any


class Names(Sequence[Any]):
    """A sequence of distinct values that finds a value's position at once.

    A subclass may decode its values on demand, and override `find` to match.
    """

    def __init__(self, values: Sequence[Any]) -> None:
        self._values = values

    def find(self, value: Hashable) -> int:
        """The position of `value`, or -1."""
        if isinstance(self._values, range) and type(value) is int:
            return self._values.index(value) if value in self._values else -1
        return self._positions.get(value, -1)

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return {value: position for position, value in enumerate(self)}

    def index(self, value: Any, start: int = 0, stop: int | None = None) -> int:
        position = self.find(value)
        if position not in range(len(self))[start:stop]:
            raise ValueError(f"{value!r} is not listed.")
        return position

    def __contains__(self, value: object) -> bool:
        return isinstance(value, Hashable) and self.find(value) >= 0

    def __getitem__(self, position: Any) -> Any:
        return self._values[position]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and len(self) == len(other) and list(self) == list(other)

    def __repr__(self) -> str:
        shown = [repr(self[position]) for position in range(min(len(self), 10))]
        return "[" + ", ".join(shown + [f"... {len(self):,} in all"] * (len(self) > 10)) + "]"
