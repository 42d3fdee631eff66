"""Making a tree and enlarging it, within a bound on memory."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from prudent.errors import ModelError
from prudent.model.criterion import Criterion
from prudent.model.engine import Engine
from prudent.tree.index import refill
from prudent.tree.tree import BLOCK, EDGE, NODE, OUTCOME, RULES, VALUE, Tree

POOLS = (("nodes", "values", "states", "times"), ("edges", "actions"), ("outcomes", "rewards"))
FIRST_NODES = 1 << 20  # larger trees get there by growing
MOST_ENTRIES = (1 << 30) - 1


def new_tree(engine: Engine, criterion: Criterion, nodes: int, names: int, memory: int) -> Tree:
    """Room for `nodes`, each with `names` entries in the index. Pages cost nothing until used."""
    weights = criterion.sides(engine.streams, engine.is_game)
    sides, timed = len(weights), criterion.horizon is not None
    bottom, top = value_range(engine.model, criterion)
    if criterion.minimize:
        weights, bottom, top = -weights, -top, -bottom
    horizon = criterion.horizon if timed else math.inf
    nodes = min(nodes, FIRST_NODES, memory // (4 * (engine.width + 8 * sides + 64)) // 4)
    nodes += 2 * BLOCK
    return Tree(
        np.empty(nodes, NODE),
        np.empty((nodes, sides), VALUE),
        np.empty((nodes, engine.width), np.int64),
        np.empty(nodes * timed),
        np.zeros(nodes * names * 3 // 2, np.uint64),
        np.empty(8 * nodes, EDGE),
        np.empty(8 * nodes, np.int64),
        np.empty(nodes, OUTCOME),
        np.empty((nodes, sides)),
        np.array([1, 1, 1, 0, 0]),
        np.array([(criterion.discount, horizon, bottom, top, max(2, sides))], RULES),
        weights,
    )


def grown(tree: Tree, memory: int) -> Tree | None:
    """The tree with more room in each pool that ran out, or None if `memory` forbids it."""
    for pool, names in enumerate(POOLS):
        old = {name: getattr(tree, name) for name in names if len(getattr(tree, name))}
        capacity, wanted = len(old[names[0]]), int(tree.tally[pool])
        if wanted <= capacity:
            continue
        each = (size(old.values()) + (pool == 0) * tree.index.nbytes) / capacity
        # While it is copied, the old pool stands beside the new.
        larger = min(4 * wanted, int((memory - size(tree)) / each), MOST_ENTRIES)
        if larger < wanted + capacity // 8:
            return None
        new = {name: np.empty((larger, *kept.shape[1:]), kept.dtype) for name, kept in old.items()}
        for name, kept in old.items():
            new[name][:capacity].view(np.uint8)[...] = kept.view(np.uint8)
        if pool == 0:
            new["index"] = np.zeros(len(tree.index) * larger // capacity, np.uint64)
            refill(new["index"], tree.index)
        tree = tree._replace(**new)
    return tree


def size(arrays: Any) -> int:
    return sum(array.nbytes for array in arrays)


def value_range(model: Any, criterion: Criterion) -> tuple[float, float]:
    """What the model declares, which speaks only of its own criterion."""
    given = getattr(model, "value_range", None)
    if given is None or criterion != Criterion.of(model):
        return -math.inf, math.inf
    pair = isinstance(given, Sequence) and len(given) == 2
    if not (pair and all(isinstance(end, Real) for end in given) and given[0] <= given[1]):
        raise ModelError(f"value_range must be (lowest, highest), such as (-1, 1), not {given!r}.")
    return float(given[0]), float(given[1])
