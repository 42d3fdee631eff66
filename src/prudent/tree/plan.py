"""The state of one search: its roots, and the walkers that run simulations from them.

A walker can pause at any step. Threads are walkers that run at once; a batch for a network is
many walkers, each paused at a leaf.
"""

from typing import Any, NamedTuple

from prudent.runtime.arrays import Ints
from prudent.tree.tree import Records, record

DEEPEST = 1000  # levels of the tree

ROOT = record(node="i8", ply="i8", time="f8", budget="i8", taken="i8")

# One level of a walker's path. It runs `left` more simulations from `node` before it climbs.
FRAME = record(node="u4", edge="u4", left="i8")

# The noise on one move of a root, and the visits that sequential halving has given it.
DRAW = record(noise="f8", spent="i8")

SETTINGS = record(
    leaves="i8",  # how leaves are valued
    exploration="f8",
    noise="f8",  # the share of Dirichlet noise in the root's priors
    gumbel="i8",  # how many moves sequential halving starts with; 0 for PUCT at the root
    stride="i8",  # a walker stays below an edge for its visits >> stride simulations
    seed="i8",  # of the numbers that the moves of a root share
    steps="i8",  # from the root to the end of the longest rollout
    stop="?",  # walkers are to climb back and finish
    cut="?",  # whether a rollout has reached its limit
    rows="i8",  # the positions that await the evaluator
)
ROLLOUTS, HEURISTIC, BATCHED = range(3)


class Plan(NamedTuple):
    roots: Records  # (roots,) ROOT; walker w belongs to root w % roots
    states: Ints  # (roots, words) packed
    draws: Records  # (roots, moves) DRAW, where there is noise
    paths: Records  # (walkers, DEEPEST) FRAME
    depths: Ints  # (walkers,)
    asked: Ints  # (walkers,) the node of each row of the batch
    observations: Any  # (walkers, numbers) float32
    settings: Records  # (1,) SETTINGS
