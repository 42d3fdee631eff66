"""The search loop. It serves one root or many, threads and batches alike."""

import math

from prudent.model import slots
from prudent.model.calls import real
from prudent.runtime.arrays import Ints, whole
from prudent.tree.atomics import fetch_add
from prudent.tree.backup import edge_value, revalue
from prudent.tree.compiling import entry, inlined
from prudent.tree.expansion import arrive, attach, expand, known_child, load, run
from prudent.tree.halving import contender
from prudent.tree.plan import DEEPEST, Plan
from prudent.tree.proofs import sure_child, tighten
from prudent.tree.selection import select
from prudent.tree.tree import (
    BUSY,
    FAULT,
    FRESH,
    NOT_FINITE,
    OPEN,
    OUTCOMES,
    SOLVED,
    Tree,
    fail,
    mover,
    reserve,
)


@entry
def plant(tree: Tree, plan: Plan, words: Ints, blocks: Ints) -> None:
    """Find or make each root's node, with its edges, and put its walkers there."""
    for root in range(len(plan.roots)):
        source = plan.roots[root]
        load(words, plan.states[root])
        if not run(tree, words, slots.DESCRIBE):
            return
        node, _ = arrive(tree, plan, words, blocks, source.ply, source.time, whole(0))
        if not node or not (tree.nodes[node].first or expand(tree, words, blocks, node)):
            return
        source.node = node
        for walker in range(root, len(plan.paths), len(plan.roots)):
            plan.paths[walker, 0].node, plan.paths[walker, 0].left = node, 0


@entry
def walk(
    tree: Tree, plan: Plan, words: Ints, blocks: Ints, start: int, end: int, work: int
) -> bool:
    """Let walkers `start:end` each run up to `work` simulations. Say whether all have finished.

    A walker hands an edge a small share of the visits that the edge already has, and stays below
    it until they are spent. So most simulations touch only the last few levels, which are in this
    thread's cache and in no other's.
    """
    settings, finished = plan.settings[0], True
    for walker in range(start, end):
        root, path, depth = walker % len(plan.roots), plan.paths[walker], plan.depths[walker]
        left, over = work, False
        while not (tree.tally[FAULT] or tree.nodes[path[depth].node].row):
            here = path[depth]
            over = settings.stop or tree.nodes[here.node].proof == SOLVED
            if depth and (over or not here.left):
                depth, over = depth - 1, False
                path[depth].left += here.left
                climb(tree, whole(path[depth].node), whole(path[depth].edge), here.left)
                continue
            if not (over or here.left):
                here.left = _helping(tree, plan, root)
                over = not here.left
            if over or not left:
                break
            if descend(tree, plan, words, blocks, root, walker, depth):
                depth += 1
                left -= not path[depth].left
        plan.depths[walker] = depth
        finished &= over
    return finished


@inlined
def descend(
    tree: Tree, plan: Plan, words: Ints, blocks: Ints, root: int, walker: int, depth: int
) -> bool:
    """Extend a walker's path by one level. On a fault nothing is changed that matters."""
    settings, here = plan.settings[0], plan.paths[walker, depth]
    node, halving = whole(here.node), depth == 0 and settings.gumbel > 0
    if not tree.nodes[node].first:
        load(words, tree.states[node])
        if not (run(tree, words, slots.DESCRIBE) and expand(tree, words, blocks, node)):
            return False
    if halving:
        at = contender(tree, plan, root, settings.stop)
    else:
        at = select(tree, plan, node, root, 0.0 if depth else settings.noise)

    if depth == 0:
        # The n-th visit of every move meets the same luck, so that moves differ by their merits.
        scenario = tree.nodes[node].ply * 0x3C6EF372FE94F82B + tree.edges[at].visits
        words[slots.RNG] = settings.seed + scenario * 0x2545F4914F6CDD1D
    share, leaf = 1, False
    child = known_child(tree, at)
    if child:
        if sure_child(tree, at) and not halving:
            share = min(here.left, 1 + (tree.edges[at].visits >> settings.stride))
        # Other paths may have searched the child further than this edge would.
        leaf = tree.edges[at].visits + share <= tree.nodes[child].visits
    else:
        load(words, tree.states[node])
        words[slots.ACTION] = tree.actions[at]
        room = reserve(tree, blocks, OUTCOMES, 1, len(tree.outcomes))
        if not (room and run(tree, words, slots.ADVANCE)):
            return False
        time = tree.times[node] + real(words, slots.DURATION) if len(tree.times) else 0.0
        child, leaf = arrive(tree, plan, words, blocks, tree.nodes[node].ply + 1, time, depth + 1)
        if not child:
            return False
        seen = attach(tree, words, blocks, at, child)
        leaf |= seen <= tree.nodes[child].visits

    waiting = tree.nodes[child].row > 0
    leaf |= waiting or tree.nodes[child].proof == SOLVED or depth + 2 == DEEPEST
    share = 1 if leaf else share
    # Visits count from now on, which steers other walkers elsewhere.
    fetch_add(tree.edges["visits"], at, share)
    tree.nodes[node].visits += share
    if waiting and tree.edges[at].status == FRESH:
        tree.edges[at].status = BUSY
    if halving:
        plan.draws[root, at - tree.nodes[node].first].spent += 1
    below = plan.paths[walker, depth + 1]
    here.edge, here.left = at, here.left - share
    below.node, below.left = child, 0 if leaf else share
    return True


@inlined
def climb(tree: Tree, node: int, at: int, unspent: int) -> None:
    """Bring what was learnt below edge `at` into `node`, and take back the visits not made."""
    edge, (side, sign) = tree.edges[at], mover(tree, node)
    if unspent:
        fetch_add(tree.edges["visits"], at, -unspent)
    q = sign * edge_value(tree, at, side)
    if not math.isfinite(q):
        fail(tree, NOT_FINITE, node)
    edge.q, edge.status = q, OPEN
    child = sure_child(tree, at)
    if tree.nodes[node].proof or (child and tree.nodes[child].proof):
        tighten(tree, node)
    gap = abs(q - sign * tree.values[node, side].mean)
    if edge.status == OPEN:
        tree.nodes[node].spread = min(max(gap, tree.nodes[node].spread), 1e38)
    revalue(tree, node)


@inlined
def _helping(tree: Tree, plan: Plan, root: int) -> int:
    """A walker's next part of the root's budget."""
    source = plan.roots[root]
    wanted = 1 + (source.taken >> plan.settings[0].stride)
    return max(0, min(wanted, source.budget - fetch_add(plan.roots["taken"], root, wanted)))
