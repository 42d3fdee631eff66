"""Gumbel sampling with sequential halving at the root (Danihelka and others, ICLR 2022)."""

import math

import numpy as np

from prudent.tree.compiling import inlined
from prudent.tree.plan import Plan
from prudent.tree.tree import BUSY, CLOSED, FRESH, Tree, edges_of, mover

# Q weighs on a logit by SCALE·(PATIENCE + the most visits of any move).
PATIENCE, SCALE = 50.0, 0.1


@inlined
def due(moves: int, budget: int, done: int) -> int:
    """How many visits the move that is next in line has had, after `done` simulations."""
    rounds, level = max(1, math.ceil(math.log2(moves))), 0
    while moves > 2:
        each = max(1, budget // (rounds * moves))
        if done < each * moves:
            break
        done, level, moves = done - each * moves, level + each, max(2, moves // 2)
    return level + done // moves


@inlined
def improved_logit(tree: Tree, node: int, at: int, most: int) -> float:
    """The log of the prior, raised by how much better than the node the edge has proved."""
    edge, (side, sign) = tree.edges[at], mover(tree, node)
    logit = math.log(max(np.float64(edge.prior), 1e-30))
    if edge.status == FRESH or edge.status == BUSY:
        return logit
    gain = edge.q - sign * tree.values[node, side].mean
    # Settled edges don't count towards the spread, and may lie far outside it.
    scale = max(np.float64(tree.nodes[node].spread), abs(gain))
    return logit + (gain and SCALE * (PATIENCE + most) * gain / scale)


@inlined
def contender(tree: Tree, plan: Plan, root: int, last: bool) -> int:
    """The best move among those that are due a visit or, at the `last`, have had the most."""
    node = plan.roots[root].node
    first, count = np.int64(tree.nodes[node].first), np.int64(tree.nodes[node].count)
    done = most = 0
    for position in range(count):
        spent = plan.draws[root, position].spent
        done, most = done + spent, max(most, spent)
    level = (
        most if last else due(min(count, plan.settings[0].gumbel), plan.roots[root].budget, done)
    )
    best, nearest, highest = first, 1 << 62, -np.inf
    for at in edges_of(tree, node):
        draw = plan.draws[root, at - first]
        gap = abs(draw.spent - level)
        if gap <= nearest and tree.edges[at].status != CLOSED:
            value = draw.noise + improved_logit(tree, node, at, most)
            if gap < nearest or value > highest:
                best, nearest, highest = at, gap, value
    return best
