"""Values, passed up one level at a time.

Each is worked out afresh from the level below instead of being added to. So a node that several
paths share informs them all, and a race between threads heals at the next visit.
"""

import math

import numpy as np

from prudent.runtime.arrays import whole
from prudent.tree.compiling import inlined
from prudent.tree.tree import CAPPED, OPEN, Tree, edges_of, mover

# Visits to a node's favourite edge after which its own first estimate no longer counts, and
# after which only that edge does.
TRUSTED, CONVINCED = 32, 200


@inlined
def edge_value(tree: Tree, at: int, side: int) -> float:
    """The mean reward of edge `at` plus the discounted value of where it leads."""
    link = whole(tree.edges[at].link)
    if link > 0:
        return tree.rules[0].discount * tree.values[link, side].mean
    entry, total, count = -link, 0.0, 0.0
    while entry:
        outcome = tree.outcomes[entry]
        if not tree.nodes[outcome.child].row:
            later = outcome.discount * tree.values[outcome.child, side].mean
            total += outcome.count * (tree.rewards[entry, side] + later)
            count += outcome.count
        entry = whole(outcome.next)
    return total / max(count, 1.0)


@inlined
def revalue(tree: Tree, node: int) -> None:
    """Average the open edges by visits, leaning to the favourite; or take a better settled one."""
    own, sign = mover(tree, node)
    settled, best, unsettled = 0, -np.inf, False
    lead, most, passed = 0.0, 0.0, 0
    for at in edges_of(tree, node):
        edge = tree.edges[at]
        visits = np.float64(edge.visits) if edge.status == OPEN else 0.0
        lead = edge.q if (visits > most) | ((visits == most) & (edge.q > lead)) else lead
        most, passed = max(most, visits), passed + edge.visits
        unsettled |= edge.status < CAPPED
        if edge.status >= CAPPED and edge.q > best:
            settled, best = at, edge.q
    tree.nodes[node].visits = passed
    first = 1.0 if most < TRUSTED else 0.0
    total, weight = first * sign * tree.values[node, own].estimate, first
    for at in edges_of(tree, node):
        share = _share(tree, at)
        total += share * tree.edges[at].q if share else 0.0
        weight += share
    mean = total / weight
    mean += (lead - mean) * min(1.0, most / CONVINCED)
    if unsettled and mean > best:
        settled = 0
    for side in range(len(tree.weights)):
        value = tree.values[node, side]
        if side == own:
            found = sign * (best if settled else mean)
        elif settled:
            found = edge_value(tree, settled, side)
        else:
            found = first * value.estimate / weight
            for at in edges_of(tree, node):
                share = _share(tree, at)
                if share:
                    found += share / weight * edge_value(tree, at, side)
        if math.isfinite(found):  # else another thread has closed the edges between the loops
            value.mean = min(max(found, value.lower), value.upper)


@inlined
def _share(tree: Tree, at: int) -> float:
    return np.float64(tree.edges[at].visits) if tree.edges[at].status == OPEN else 0.0
