"""Which edge to descend."""

import math

import numpy as np

from prudent.runtime.arrays import whole
from prudent.tree.compiling import inlined
from prudent.tree.plan import Plan
from prudent.tree.scoring import score
from prudent.tree.tree import BUSY, CAPPED, CLOSED, FRESH, Tree, edges_of, mover


@inlined
def select(tree: Tree, plan: Plan, node: int, root: int, noise: float) -> int:
    """The edge with the best PUCT score, or the first if another thread has closed them all.

    Q is measured from the node's own value, and exploration in units of the node's spread, so
    that neither the level nor the scale of rewards matters.
    """
    side, sign = mover(tree, node)
    centre = sign * tree.values[node, side].mean
    spread = np.float64(tree.nodes[node].spread) or 1.0
    cpuct = plan.settings[0].exploration * spread
    reach = math.sqrt(tree.nodes[node].visits + 1.0)  # the expansion counts, so priors act at once
    best, highest = whole(tree.nodes[node].first), -np.inf
    for at in edges_of(tree, node):
        edge = tree.edges[at]
        status, prior = edge.status, np.float64(edge.prior)
        if noise:
            prior += noise * (plan.draws[root, at - tree.nodes[node].first].noise - prior)
        q = edge.q * spread if status == FRESH else edge.q - centre
        q = -spread if status == BUSY else q  # a virtual loss
        value = score(q, 0.0 if status == CAPPED else prior, np.float64(edge.visits), cpuct, reach)
        if (value > highest) & (status != CLOSED):
            best, highest = at, value
    return best
