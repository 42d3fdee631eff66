"""Proven bounds on values. Nothing sampled ever enters them: an edge that draws has none."""

import numpy as np

from prudent.runtime.arrays import whole
from prudent.tree.backup import edge_value
from prudent.tree.compiling import inlined
from prudent.tree.tree import (
    BOUNDED,
    CAPPED,
    CLOSED,
    OPEN,
    OUT_OF_RANGE,
    SOLVED,
    Tree,
    edges_of,
    fail,
    mover,
)


@inlined
def sure_child(tree: Tree, at: int) -> int:
    """The one node that edge `at` can lead to; 0 if it draws, or has not been tried."""
    link = whole(tree.edges[at].link)
    if link >= 0:
        return link
    return whole(tree.outcomes[-link].child) if tree.outcomes[-link].sure else 0


@inlined
def edge_bounds(tree: Tree, at: int, side: int, sign: float) -> tuple[float, float]:
    """Proven bounds on `sign` times the value of edge `at`."""
    rules, child = tree.rules[0], sure_child(tree, at)
    lower, upper = -np.inf, np.inf
    if child and tree.nodes[child].proof:
        reward, discount, link = 0.0, rules.discount, whole(tree.edges[at].link)
        if link < 0:
            reward, discount = tree.rewards[-link, side], tree.outcomes[-link].discount
        lower = reward + (discount and discount * tree.values[child, side].lower)
        upper = reward + (discount and discount * tree.values[child, side].upper)
    return (lower, upper) if sign > 0 else (-upper, -lower)


@inlined
def safest(tree: Tree, node: int) -> tuple[int, float]:
    """The edge that guarantees the mover most (0 if none does), and that guarantee.

    Among equals, a gain is collected soonest and anything else is put off longest.
    """
    side, sign = mover(tree, node)
    best, floor, urge = 0, -np.inf, 0
    for at in edges_of(tree, node):
        lower, _ = edge_bounds(tree, at, side, sign)
        if lower > -np.inf:
            length = whole(tree.nodes[sure_child(tree, at)].length)
            keen = -length if lower > 0 else length
            if lower > floor or (lower == floor and keen > urge):
                best, floor, urge = at, lower, keen
    return best, floor


@inlined
def tighten(tree: Tree, node: int) -> None:
    """Work out the bounds of `node` from its children's, and close the edges that can't matter."""
    rules, (own, sign) = tree.rules[0], mover(tree, node)
    safe, floor = safest(tree, node)
    top = rules.top if sign > 0 else -rules.bottom
    solved = True
    for at in edges_of(tree, node):
        edge, (_, upper) = tree.edges[at], edge_bounds(tree, at, own, sign)
        if safe and min(upper, top) <= floor:
            edge.q = min(sign * edge_value(tree, at, own), floor) if edge.link else -np.inf
            edge.status = CLOSED
            continue
        solved = False
        if edge.status == OPEN and upper < top and upper <= edge.q:
            edge.q, edge.status = upper, CAPPED
    for side in range(len(tree.weights)):
        # The mover picks the best edge. The others get whichever edge may turn out to be that.
        lowest, highest = np.inf, -np.inf
        for at in edges_of(tree, node):
            if edge_bounds(tree, at, own, sign)[1] >= floor:
                lower, upper = edge_bounds(tree, at, side, sign)
                lowest, highest = min(lowest, lower), max(highest, upper)
        lowest = floor if side == own else lowest
        lower, upper = (lowest, highest) if sign > 0 else (-highest, -lowest)
        slack = 1e-9 * (rules.top - rules.bottom)
        if lower > rules.top + slack or upper < rules.bottom - slack:
            fail(tree, OUT_OF_RANGE, node)
        value = tree.values[node, side]
        value.lower = min(max(lower, value.lower), value.upper)
        value.upper = max(min(upper, value.upper), value.lower)
    if safe:
        tree.nodes[node].length = min(tree.nodes[sure_child(tree, safe)].length + 1, 0xFFFF)
    value = tree.values[node, own]
    if solved or value.lower > rules.bottom or value.upper < rules.top:
        tree.nodes[node].proof = SOLVED if solved else BOUNDED
