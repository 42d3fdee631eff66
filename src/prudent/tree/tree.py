"""The search tree, as flat arrays.

A node is a state at one depth, so transpositions merge while cycles unroll: the graph has no
loop. Index 0 of each pool means "none". A *side* is a number that someone maximises: there is one
for a lone player or a zero-sum game (player 1 takes its negative), else one for each player.
"""

from typing import Any, NamedTuple

import numpy as np

from prudent.runtime.arrays import Floats, Ints, whole
from prudent.tree.atomics import fetch_add
from prudent.tree.compiling import inlined

Records = Any  # a structured array


def record(**fields: str) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


NODE = record(
    ply="i8",  # the depth, plus an offset that keeps the trees of different roots apart
    first="u4",  # its edges are first:first + count; 0 until it is expanded
    count="u4",
    visits="u4",
    spread="f4",  # the widest gap seen between an edge's value and its own: the scale of Q
    row="u4",  # while it awaits the evaluator, its row in the batch plus 1
    length="u2",  # moves needed to collect the mover's guarantee
    player="u1",
    proof="u1",
)
UNKNOWN, BOUNDED, SOLVED = range(3)

# `estimate` is the evaluator's, and `mean` the search's. `lower` and `upper` are proven.
VALUE = record(estimate="f8", mean="f8", lower="f8", upper="f8")

EDGE = record(
    q="f8",  # for the mover; until the first visit, a random number that breaks ties
    prior="f4",
    visits="u4",
    link="i4",  # the child of a plain step (sure, unpaid, of duration 1); else minus an outcome
    status="u1",
)
# Evaluated; not tried; first evaluation under way; proven no better than q; proven not to matter.
OPEN, FRESH, BUSY, CAPPED, CLOSED = range(5)

# One successor of an edge: how often it was drawn, and the mean discount on the way there.
OUTCOME = record(discount="f8", child="u4", next="u4", count="u4", sure="?")

# `bottom` and `top` bound every value, on the model's word.
RULES = record(discount="f8", horizon="f8", bottom="f8", top="f8", players="i8")

# What `Tree.tally` holds: the entries handed out of each pool, then a fault and where it arose.
# Typed, since Numba compiles a callee anew for each plain constant.
NODES, EDGES, OUTCOMES, FAULT, CULPRIT = np.arange(5)
FULL, MODEL, PLAYER_NUMBER, NOT_FINITE, OUT_OF_RANGE, OBSERVATION_SIZE, NO_SLOT = np.arange(1, 8)
BLOCK = 256  # entries that a thread takes from a pool at once


class Tree(NamedTuple):
    nodes: Records  # (nodes,) NODE
    values: Records  # (nodes, sides) VALUE
    states: Ints  # (nodes, words) packed
    times: Floats  # (nodes,), or empty without a horizon
    index: Any  # uint64 hash table of nodes
    edges: Records  # (edges,) EDGE
    actions: Ints  # (edges,) packed
    outcomes: Records  # (outcomes,) OUTCOME
    rewards: Floats  # (outcomes, sides) mean reward on the way
    tally: Ints
    rules: Records  # (1,) RULES
    weights: Floats  # (sides, streams) turns what the model pays into what the sides maximise


@inlined
def reserve(tree: Tree, blocks: Ints, pool: int, count: int, capacity: int) -> bool:
    """See that this thread's unused range of a pool, `blocks[pool]`, has `count` entries."""
    if blocks[pool, 0] + count > blocks[pool, 1]:
        used = tree.tally[pool]  # large blocks keep threads from waiting on each other's new pages
        size = max(BLOCK, count, min(used // 4, (capacity - used) // 16))
        start = fetch_add(tree.tally, pool, size)
        if start + size > capacity:
            return bool(fail(tree, FULL, 0))
        blocks[pool, 0], blocks[pool, 1] = start, start + size
    return True


@inlined
def take(blocks: Ints, pool: int, count: int) -> int:
    """The first of `count` reserved entries."""
    blocks[pool, 0] += count
    return blocks[pool, 0] - count


@inlined
def fail(tree: Tree, fault: int, node: int) -> int:
    """Ask every thread to return to Python. A lack of room never hides a real fault."""
    if fault != FULL or not tree.tally[FAULT]:
        tree.tally[FAULT], tree.tally[CULPRIT] = fault, node
    return 0


@inlined
def mover(tree: Tree, node: int) -> tuple[int, float]:
    """The side that the player to move cares for, and the sign that makes more better."""
    player = whole(tree.nodes[node].player)
    return (0, 1.0 - 2.0 * player) if len(tree.weights) == 1 else (player, 1.0)


@inlined
def edges_of(tree: Tree, node: int) -> range:
    first = whole(tree.nodes[node].first)
    return range(first, first + tree.nodes[node].count)
