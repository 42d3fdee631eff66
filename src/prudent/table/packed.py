"""States and actions that stay packed in words, and the hash index that finds them."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from prudent.model.packing import Codec
from prudent.runtime.arrays import Ints
from prudent.runtime.kernel import kernel
from prudent.table.names import Names

# An index is an int32 array whose length is a power of two. A slot holds a key's number plus 1.


@kernel(_nrt=False)
def scramble(mixed: Any, word: Any) -> Any:
    mixed = (np.uint64(mixed) ^ np.uint64(word)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0xBF58476D1CE4E5B9)
    return np.int64(mixed ^ mixed >> np.uint64(32))


@kernel(_nrt=False, forceinline=True)
def digest(words: Ints, at: int, width: int) -> int:
    mixed = width
    for k in range(at, at + width):
        mixed = scramble(mixed, words[np.uint64(k)])
    return mixed


@kernel(_nrt=False, forceinline=True)
def same(words: Ints, at: int, others: Ints, other_at: int, width: int) -> bool:
    k = 0
    while k < width and words[np.uint64(at + k)] == others[np.uint64(other_at + k)]:
        k += 1
    return k == width


@kernel(_nrt=False, forceinline=True)
def slot_for(index: Ints, keys: Ints, width: int, words: Ints, at: int) -> int:
    """The slot of the key at `words[at:]`, or the empty one where it belongs."""
    mask = len(index) - 1
    slot = digest(words, at, width) & mask
    while index[slot] and not same(words, at, keys, (index[slot] - 1) * width, width):
        slot = (slot + 1) & mask
    return slot


@kernel(_nrt=False)
def fill(index: Ints, keys: Ints, width: int, count: int) -> None:
    """Enter the first `count` keys in an empty index."""
    mask = len(index) - 1
    for key in range(count):
        slot = digest(keys, key * width, width) & mask
        while index[slot]:
            slot = (slot + 1) & mask
        index[slot] = key + 1


class PackedNames(Names):
    """Values that are unpacked only when asked for."""

    def __init__(self, codec: Codec, words: Ints, index: Ints) -> None:
        super().__init__(_Unpacking(codec, words.reshape(-1, codec.width)))
        self.codec, self.words, self.lookup = codec, words, index

    def find(self, value: Hashable) -> int:
        if len(self) < 10_000:
            return super().find(value)
        words = self.codec.find(value)
        if words is None:
            return -1
        key = np.array(words, np.int64)
        return int(self.lookup[slot_for(self.lookup, self.words, len(key), key, 0)]) - 1

    def __reduce__(self) -> Any:
        return Names, (list(self),)  # the words mean nothing to another process


class _Unpacking(Sequence[Any]):
    def __init__(self, codec: Codec, rows: Ints) -> None:
        self.unpack, self.rows = codec.unpack, rows

    def __getitem__(self, position: Any) -> Any:
        found = self.rows[position].tolist()
        if isinstance(position, slice):
            return [self.unpack(tuple(words)) for words in found]
        return self.unpack(tuple(found))

    def __iter__(self) -> Iterator[Any]:
        for first in range(0, len(self), 4096):
            yield from self[first : first + 4096]

    def __len__(self) -> int:
        return len(self.rows)
