"""The latest positions of self-play, with their targets."""

from typing import Any, NamedTuple

import numpy as np

MEMORY = 1 << 30  # bytes, at most
RECENT = 0.2  # the share of all positions so far that is learnt from
LEAST = 20_000


class Samples(NamedTuple):
    inputs: Any  # float32, or int8 where that loses nothing
    policies: Any  # (rows, columns) float16, and -1 for an illegal action
    values: Any  # (rows, sides), the mover's


class Replay:
    """A ring of rows. Its pages cost nothing until they are written."""

    def __init__(self, seed: Any) -> None:
        self.total = 0  # rows ever added
        self._held, self._capacity = 0, 0
        self._ring = Samples(*[np.empty(0)] * 3)
        self._random = np.random.default_rng(seed)

    def __len__(self) -> int:
        """How many of the latest rows are in use."""
        return min(self._held, max(LEAST, int(RECENT * self.total)))

    def add(self, samples: Samples) -> None:
        if not self._capacity:
            each = 4 * samples.inputs[0].size + samples.policies[0].nbytes + 8
            self._capacity = max(1, MEMORY // each)
            self._ring = Samples(*(self._empty_like(part) for part in samples))
        if self._ring.inputs.itemsize < samples.inputs.itemsize:
            wider, held = self._empty_like(samples.inputs), self._rows(np.arange(self._held))
            wider[held] = self._ring.inputs[held]
            self._ring = self._ring._replace(inputs=wider)
        count = len(samples.values)
        self.total, self._held = self.total + count, min(self._held + count, self._capacity)
        for ring, part in zip(self._ring, samples, strict=True):
            ring[self._rows(np.arange(count)[::-1])] = part

    def draw(self, count: int) -> Samples:
        rows = self._drawn(count)
        return Samples(*(ring.take(rows, 0) for ring in self._ring))

    def draw_values(self, count: int) -> Any:
        return self._ring.values.take(self._drawn(count), 0)

    def _drawn(self, count: int) -> Any:
        return self._rows(self._random.integers(len(self), size=count))

    def _rows(self, ages: Any) -> Any:
        return (self.total - 1 - ages) % self._capacity

    def _empty_like(self, part: Any) -> Any:
        return np.empty((self._capacity, *part.shape[1:]), part.dtype)
