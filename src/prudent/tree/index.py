"""Finds a node by its state. An entry holds 32 bits of the hash above the node's number."""

from typing import Any

import numpy as np

from prudent.runtime.arrays import Ints, whole
from prudent.tree.atomics import claim
from prudent.tree.compiling import entry, inlined
from prudent.tree.tree import Records, Tree

ANY_PLY = -1
REACH = 32  # how many moves may pass between two searches of one tree
HALF, LOW = np.uint64(32), np.uint64(0xFFFFFFFF)
ODD = np.uint64(0x9E3779B97F4A7C15)


@inlined
def tag_of(state: Ints, ply: int, time: float) -> Any:
    mixed = (np.uint64(ply) * ODD) ^ np.float64(time).view(np.uint64)
    for word in state:
        mixed = (mixed ^ (mixed >> HALF)) * ODD + np.uint64(word)
    mixed = (mixed ^ (mixed >> HALF)) * ODD
    return (mixed ^ (mixed >> HALF)) * ODD >> HALF


@inlined
def find(tree: Tree, tag: Any, state: Ints, ply: int, time: float) -> int:
    """The node of `state` at that ply and time, or 0."""
    at = _home(tree.index, tag)
    while tree.index[at]:
        found = tree.index[at]
        if found >> HALF == tag:
            node = whole(found & LOW)
            same = ply == ANY_PLY or tree.nodes[node].ply == ply
            for word in range(len(state)):
                same &= tree.states[node, word] == state[word]
            if same and (not len(tree.times) or tree.times[node] == time):
                return node
        at = at + 1 if at + 1 < len(tree.index) else 0
    return 0


@inlined
def enter(index: Any, tag: Any, node: int) -> None:
    """Publish a finished node. If two threads enter one state, both nodes are valid."""
    at = _home(index, tag)
    while index[at] or not claim(index, at, tag << HALF | np.uint64(node)):
        at = at + 1 if at + 1 < len(index) else 0


@entry
def refill(index: Any, old: Any) -> None:
    for found in old:
        if found:
            enter(index, found >> HALF, whole(found & LOW))


@entry
def locate(tree: Tree, roots: Records, states: Ints) -> bool:
    """Move each root down to the nearby ply where its state was searched most. Was any found?"""
    found = False
    for root in range(len(roots)):
        source, state, most = roots[root], states[root], -1
        for ply in range(source.ply, source.ply + REACH):
            node = find(tree, tag_of(state, ply, source.time), state, ply, source.time)
            if node and tree.nodes[node].visits > most:
                source.ply, most, found = ply, whole(tree.nodes[node].visits), True
    return found


@inlined
def _home(index: Any, tag: Any) -> int:
    return whole(tag * np.uint64(len(index)) >> HALF)
