"""Games on which the search's defaults were not chosen, with the rules that OpenSpiel uses."""

from dataclasses import dataclass
from typing import NamedTuple

from prudent import Model


class Pits(NamedTuple):
    seeds: tuple[int, ...]  # the mover's six pits and store, then the opponent's
    mover: int


@dataclass(frozen=True)
class Mancala(Model):
    value_range = (-1, 1)

    def start(self, chance):
        return Pits((4, 4, 4, 4, 4, 4, 0) * 2, 0)

    def player(self, pits):
        return pits.mover

    def actions(self, pits):
        if sum(pits.seeds[7:13]):
            for pit in range(6):
                if pits.seeds[pit]:
                    yield pit

    def step(self, pits, pit, chance):
        seeds = list(pits.seeds)
        hand, seeds[pit] = seeds[pit], 0
        for _ in range(hand):
            pit = 0 if pit == 12 else pit + 1
            seeds[pit] += 1
        if pit < 6 and seeds[pit] == 1 and seeds[12 - pit]:
            seeds[6] += 1 + seeds[12 - pit]
            seeds[pit] = seeds[12 - pit] = 0
        after = tuple(seeds)
        if pit == 6:
            return Pits(after, pits.mover), 0
        return Pits(after[7:] + after[:7], 1 - pits.mover), 0

    def final_reward(self, pits):
        lead = sum(pits.seeds[:7]) - sum(pits.seeds[7:])
        return ((lead > 0) - (lead < 0)) * (1 - 2 * pits.mover)


EDGES = ((0, 1, 4), (3, 4, -1), (12, 1, -4), (0, 4, 1))  # first cell; to the next line; along it


@dataclass(frozen=True)
class Tiles(Model):
    """2048. A state holds the tiles row by row."""

    def start(self, chance):
        return self.spawn(self.spawn((0,) * 16, chance), chance)

    def spawn(self, tiles, chance):
        cells, empty = list(tiles), [cell for cell in range(16) if tiles[cell] == 0]
        cells[empty[chance.integer(len(empty))]] = 4 if chance.flip(0.1) else 2
        return tuple(cells)

    def actions(self, tiles):
        return [way for way in range(4) if self.can_slide(tiles, way)] if max(tiles) < 2048 else []

    def can_slide(self, tiles, way):
        first, across, along = EDGES[way]
        for line in range(4):
            for place in range(3):
                cell = first + line * across + place * along
                behind = tiles[cell + along]
                if behind and (tiles[cell] == 0 or tiles[cell] == behind):
                    return True
        return False

    def step(self, tiles, way, chance):
        first, across, along = EDGES[way]
        cells, score = list(tiles), 0
        for line in range(4):
            start = first + line * across
            target, last = start, 0
            for place in range(4):
                tile, cells[start + place * along] = tiles[start + place * along], 0
                if tile and tile == last:
                    cells[target - along], score, last = 2 * tile, score + 2 * tile, 0
                elif tile:
                    cells[target], target, last = tile, target + along, tile
        return self.spawn(tuple(cells), chance), score


class Stones(NamedTuple):
    mine: int  # bit 8 * row + column; the eighth column stays empty
    theirs: int
    mover: int
    won: bool


ROW, COLUMN = 0x7F, 0x01010101010101


@dataclass(frozen=True)
class Hex(Model):
    """On 7 x 7 cells. The first player joins the top to the bottom."""

    value_range = (-1, 1)

    def start(self, chance):
        return Stones(0, 0, 0, False)

    def player(self, stones):
        return stones.mover

    def actions(self, stones):
        if not stones.won:
            empty = ROW * COLUMN & ~(stones.mine | stones.theirs)
            for cell in range(55):
                if empty >> cell & 1:
                    yield cell

    def step(self, stones, cell, chance):
        mine, group, known = stones.mine | 1 << cell, 1 << cell, 0
        while group != known:
            known, wide = group, group | group >> 1
            group = mine & (wide | wide << 1 | wide << 8 | (group | group << 1) >> 8)
        near, far = (COLUMN, COLUMN << 6) if stones.mover else (ROW, ROW << 48)
        won = group & near != 0 and group & far != 0
        return Stones(stones.theirs, mine, 1 - stones.mover, won), won * (1 - 2 * stones.mover)
