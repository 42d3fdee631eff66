"""Gumbel sampling with sequential halving at the root (Danihelka and others, ICLR 2022)."""

import math

import numpy as np

from prudent.runtime.arrays import whole
from prudent.tree.compiling import inlined
from prudent.tree.plan import Plan
from prudent.tree.proofs import sure_child
from prudent.tree.tree import BUSY, CLOSED, FRESH, OPEN, Tree, edges_of, mover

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
def standard(tree: Tree, node: int) -> tuple[float, float, bool]:
    """The mean and the range of the open edges' values, and whether any edge draws."""
    total, weight, low, high, draws = 0.0, 0.0, np.inf, -np.inf, False
    for at in edges_of(tree, node):
        edge = tree.edges[at]
        if edge.status == OPEN:
            total, weight = total + edge.visits * edge.q, weight + edge.visits
            low, high = min(low, edge.q), max(high, edge.q)
            draws |= not sure_child(tree, at)
    side, sign = mover(tree, node)
    mean = total / weight if weight else sign * tree.values[node, side].mean
    return mean, max(high - low, 0.0), draws


@inlined
def improved_logit(tree: Tree, at: int, most: int, mean: float, span: float) -> float:
    """The log of the prior, raised by how much better than the mean the edge has proved."""
    edge = tree.edges[at]
    logit = math.log(max(np.float64(edge.prior), 1e-30))
    if edge.status == FRESH or edge.status == BUSY:
        return logit
    gain = max(edge.q - mean, -1e300)
    # A settled edge may lie far outside the span of the open ones.
    return logit + (gain and SCALE * (PATIENCE + most) * gain / max(span, abs(gain)))


@inlined
def contender(tree: Tree, plan: Plan, root: int, last: bool) -> int:
    """The best move among those that are due a visit or, at the `last`, have had the most."""
    node = plan.roots[root].node
    first, count = whole(tree.nodes[node].first), whole(tree.nodes[node].count)
    done = most = 0
    for position in range(count):
        spent = plan.draws[root, position].spent
        done, most = done + spent, max(most, spent)
    mean, span, draws = standard(tree, node)
    moves = min(count, plan.settings[0].gumbel)
    # Moves that draw are not halved: only with equal visits have they met the same luck.
    level = most if last else done // moves if draws else due(moves, plan.roots[root].budget, done)
    best, nearest, highest = first, 1 << 62, -np.inf
    for at in edges_of(tree, node):
        draw = plan.draws[root, at - first]
        gap = abs(draw.spent - level)
        if gap <= nearest and tree.edges[at].status != CLOSED:
            value = draw.noise + improved_logit(tree, at, most, mean, span)
            if gap < nearest or value > highest:
                best, nearest, highest = at, gap, value
    return best
