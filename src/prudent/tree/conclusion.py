"""Reading a finished search: the choice, the policy, the main line and the top of the tree."""

import math

import numpy as np

from prudent.runtime.arrays import Floats, Ints, whole
from prudent.tree.backup import edge_value
from prudent.tree.compiling import entry, inlined
from prudent.tree.halving import contender, improved_logit, standard
from prudent.tree.plan import Plan
from prudent.tree.proofs import edge_bounds, safest
from prudent.tree.tree import CAPPED, OPEN, SOLVED, Records, Tree, edges_of, mover, record

# Values here are for the side that moves, without the mover's sign; `q` is NaN if never tried.
MOVE = record(action="i8", visits="i8", q="f8", lower="f8", upper="f8", prior="f8", policy="f8")
VERDICT = record(choice="i8", count="i8", simulations="i8")
BRANCH = record(parent="i8", action="i8", visits="i8", q="f8", node="i8")


@inlined
def favoured(tree: Tree, node: int) -> int:
    """The best of the edges with at least half the most visits; 0 if proofs settle them all."""
    best, most = 0, (-1, 0.0)
    for at in edges_of(tree, node):
        edge = tree.edges[at]
        rank = whole(edge.visits), edge.q if edge.status == OPEN else edge.prior + edge.q
        if edge.status < CAPPED and rank > most:
            best, most = at, rank
    for at in edges_of(tree, node):
        edge = tree.edges[at]
        if edge.status == OPEN and 2 * edge.visits >= most[0] and edge.q > tree.edges[best].q:
            best = at
    return best


@inlined
def overrule(tree: Tree, node: int, best: int) -> int:
    """`best`, unless a proof offers more than it is thought to be worth."""
    side, sign = mover(tree, node)
    q = -np.inf
    if best:
        untried = sign * tree.values[node, side].estimate
        q = tree.edges[best].q if tree.edges[best].status == OPEN else untried
    for at in edges_of(tree, node):
        if tree.edges[at].status == CAPPED and tree.edges[at].q > q:
            best, q = at, tree.edges[at].q
    safe, floor = safest(tree, node)
    worst = tree.rules[0].bottom if sign > 0 else -tree.rules[0].top
    if best and floor > worst and tree.edges[safe].visits > tree.edges[best].visits:
        # A guarantee that the search itself preferred is not given up for a few lucky looks.
        q -= 0.5 * tree.nodes[node].spread / math.sqrt(1 + tree.edges[best].visits)
    sure = floor > q or (floor == q and floor > 0) or tree.nodes[node].proof == SOLVED
    return safe if safe and sure else best


@entry
def conclude(tree: Tree, plan: Plan, moves: Records, verdicts: Records, values: Floats) -> None:
    """Fill `moves` (roots, most actions), `verdicts` (roots,) and `values` (roots, sides)."""
    for root in range(len(plan.roots)):
        source, verdict = plan.roots[root], verdicts[root]
        node, halving = source.node, plan.settings[0].gumbel > 0
        first, (own, _) = whole(tree.nodes[node].first), mover(tree, node)
        favourite = contender(tree, plan, root, halving) if halving else favoured(tree, node)
        best = overrule(tree, node, favourite)
        verdict.choice, verdict.count = best - first, tree.nodes[node].count
        verdict.simulations = min(source.taken, source.budget)
        for walker in range(root, len(plan.paths), len(plan.roots)):
            verdict.simulations -= plan.paths[walker, 0].left
        for side in range(len(tree.weights)):
            value = tree.values[node, side]
            found = edge_value(tree, best, side) if tree.edges[best].link else value.mean
            values[root, side] = min(max(found, value.lower), value.upper)

        most, highest, total = 0, -np.inf, 0.0
        mean, span, _ = standard(tree, node)
        for at in edges_of(tree, node):
            most = max(most, whole(tree.edges[at].visits))
        for at in edges_of(tree, node):
            edge, move = tree.edges[at], moves[root, at - first]
            move.action, move.visits, move.prior = tree.actions[at], edge.visits, edge.prior
            move.q = edge_value(tree, at, own) if edge.link else np.nan
            move.lower, move.upper = edge_bounds(tree, at, own, 1.0)
            # The policy, as a logarithm for now.
            if best != favourite or not most:
                move.policy = 0.0 if at == best else -np.inf
            elif halving:
                move.policy = improved_logit(tree, at, most, mean, span)
            else:
                counts = edge.status < CAPPED or at == best
                move.policy = math.log(edge.visits * counts + 1e-300 * (at == best))
            highest = max(highest, move.policy)
        for position in range(verdict.count):
            moves[root, position].policy = math.exp(moves[root, position].policy - highest)
            total += moves[root, position].policy
        for position in range(verdict.count):
            moves[root, position].policy /= total


@entry
def sketch(tree: Tree, root: int, choice: int, line: Ints, top: Records) -> tuple[int, int]:
    """Fill `line` with actions and `top` with the busiest branches. Return their lengths."""
    at, length = whole(tree.nodes[root].first) + choice, 0
    while at and length < len(line):
        line[length] = tree.actions[at]
        length += 1
        node = _likeliest(tree, at)
        if not node or not tree.nodes[node].visits:
            break
        at = overrule(tree, node, favoured(tree, node))
    least = max(2, whole(tree.nodes[root].visits) // 25)
    row, rows = -1, 0
    while row < rows:
        node = root if row < 0 else top[row].node
        if node and tree.nodes[node].first:
            for at in edges_of(tree, node):
                if tree.edges[at].visits >= least and rows < len(top):
                    branch = top[rows]
                    branch.parent, branch.action = row + 1, tree.actions[at]
                    branch.visits, branch.node = tree.edges[at].visits, _likeliest(tree, at)
                    branch.q = edge_value(tree, at, mover(tree, root)[0])
                    rows += 1
        row += 1
    return length, rows


@inlined
def _likeliest(tree: Tree, at: int) -> int:
    link = whole(tree.edges[at].link)
    entry, child, most = max(0, -link), max(0, link), 0
    while entry:
        outcome = tree.outcomes[entry]
        if outcome.count > most:
            child, most = whole(outcome.child), whole(outcome.count)
        entry = whole(outcome.next)
    return child
