"""Growing the tree: the only kernels that call the model."""

import math

import numpy as np

from prudent.model import slots
from prudent.model.calls import call, real, set_real, uniform
from prudent.runtime.arrays import Floats, Ints, whole
from prudent.tree.atomics import claim, publish
from prudent.tree.compiling import inlined
from prudent.tree.index import ANY_PLY, enter, find, tag_of
from prudent.tree.plan import BATCHED, HEURISTIC, Plan
from prudent.tree.tree import (
    EDGES,
    FRESH,
    MODEL,
    NODES,
    OBSERVATION_SIZE,
    OUTCOMES,
    PLAYER_NUMBER,
    SOLVED,
    UNKNOWN,
    Tree,
    fail,
    reserve,
    take,
)

WIDENING = 4.0  # an edge keeps at most this many successors times the root of its visits


@inlined
def run(tree: Tree, words: Ints, what: int) -> bool:
    return call(words, what) or bool(fail(tree, MODEL, 0))


@inlined
def load(words: Ints, state: Ints) -> None:
    for word in range(len(state)):
        words[slots.STATE + word] = state[word]


@inlined
def expand(tree: Tree, words: Ints, blocks: Ints, node: int) -> bool:
    """Give `node` an edge for each action that the port lists, with equal priors."""
    count = whole(tree.nodes[node].count)
    if not reserve(tree, blocks, EDGES, count, len(tree.edges)):
        return False
    first, counter = take(blocks, EDGES, count), words[slots.RNG]
    words[slots.RNG] = ~counter  # ties are broken by numbers apart from those of the model's draws
    for position in range(count):
        edge = tree.edges[first + position]
        edge.q, edge.prior = 1e-9 * uniform(words), 1.0 / count
        edge.visits, edge.link, edge.status = 0, 0, FRESH
        tree.actions[first + position] = words[slots.ACTIONS + position]
    words[slots.RNG] = counter
    claim(tree.nodes["first"], node, first)
    return True


@inlined
def known_child(tree: Tree, at: int) -> int:
    """Where edge `at` leads, if that needs no new sample; else 0.

    An edge with very many successors stops drawing new ones for a while, so that the tree can
    deepen. It then visits the one that is furthest behind its share.
    """
    link = whole(tree.edges[at].link)
    if link >= 0:
        return link
    if tree.outcomes[-link].sure:
        return whole(tree.outcomes[-link].child)
    entry, width = -link, 0
    while entry:
        entry, width = whole(tree.outcomes[entry].next), width + 1
    if width < WIDENING * math.sqrt(tree.edges[at].visits):
        return 0
    entry, neediest, least = -link, 0, np.inf
    while entry:
        outcome = tree.outcomes[entry]
        share = tree.nodes[outcome.child].visits / outcome.count
        if share < least:
            neediest, least = whole(outcome.child), share
        entry = whole(outcome.next)
    return neediest


@inlined
def attach(tree: Tree, words: Ints, blocks: Ints, at: int, child: int) -> int:
    """Record the step that the port just took. Return how often it has led to `child`."""
    edge, sides = tree.edges[at], len(tree.weights)
    duration, sure = real(words, slots.DURATION), not words[slots.RANDOM]
    plain = sure and duration == 1
    for side in range(sides):
        plain &= paid(tree.weights, words, slots.REWARD, side) == 0
    if plain:
        edge.link = child
        return 1
    entry = head = max(0, -whole(edge.link))
    while entry and tree.outcomes[entry].child != child:
        entry = whole(tree.outcomes[entry].next)
    new = not entry
    entry = entry or take(blocks, OUTCOMES, 1)
    outcome = tree.outcomes[entry]
    if new:
        outcome.child, outcome.next, outcome.sure = child, head, sure
    count = 1 if new else whole(outcome.count) + 1
    discount = tree.rules[0].discount if duration == 1 else tree.rules[0].discount ** duration
    outcome.discount = _blend(outcome.discount, discount, count)
    for side in range(sides):
        reward = paid(tree.weights, words, slots.REWARD, side)
        tree.rewards[entry, side] = _blend(tree.rewards[entry, side], reward, count)
    outcome.count = count
    if new:
        publish(tree.edges["link"], at, -entry)
    return count


@inlined
def _blend(mean: float, sample: float, count: int) -> float:
    return sample if count == 1 else mean + (sample - mean) / count


@inlined
def paid(weights: Floats, words: Ints, slot: int, side: int) -> float:
    total = 0.0
    for stream in range(weights.shape[1]):
        total += weights[side, stream] * real(words, slot + stream)
    return total


@inlined
def arrive(
    tree: Tree, plan: Plan, words: Ints, blocks: Ints, ply: int, time: float, depth: int
) -> tuple[int, bool]:
    """The node of the state that the port describes (0 on a fault), and whether it is new."""
    state = words[slots.STATE : slots.STATE + tree.states.shape[1]]
    tag = tag_of(state, ply, time)
    node = find(tree, tag, state, ply, time)
    if node:
        return node, False
    if not reserve(tree, blocks, NODES, 1, len(tree.nodes)):
        return 0, False
    node = take(blocks, NODES, 1)
    rules, settings, new = tree.rules[0], plan.settings[0], tree.nodes[node]
    ended = words[slots.COUNT] == 0 or time >= rules.horizon
    new.ply, new.first, new.visits, new.spread, new.row, new.length = ply, 0, 0, 0.0, 0, 0
    new.count, new.proof = (0, SOLVED) if ended else (words[slots.COUNT], UNKNOWN)
    new.player = words[slots.PLAYER]
    for word in range(len(state)):
        tree.states[node, word] = state[word]
    if len(tree.times):
        tree.times[node] = time
    if not 0 <= words[slots.PLAYER] < rules.players:
        return fail(tree, PLAYER_NUMBER, node), False

    batched, answer = settings.leaves == BATCHED and not ended, slots.RETURN
    if words[slots.COUNT] == 0:
        answer = slots.FINAL
    elif not batched:
        set_real(words, slots.TIME, time)  # at the horizon, a rollout is just the final reward
        words[slots.STEP_LIMIT] = max(0, settings.steps - depth)
        guess = settings.leaves == HEURISTIC and not ended
        if not run(tree, words, slots.ESTIMATE if guess else slots.ROLLOUT):
            return 0, False
        if not guess and words[slots.CUT] and not settings.cut:
            settings.cut = True
    for side in range(len(tree.weights)):
        value = tree.values[node, side]
        value.estimate = value.mean = 0.0 if batched else paid(tree.weights, words, answer, side)
        value.lower, value.upper = (value.mean, value.mean) if ended else (rules.bottom, rules.top)
    if batched and not (expand(tree, words, blocks, node) and _ask(tree, plan, words, node, time)):
        return 0, False
    enter(tree.index, tag, node)
    return node, True


@inlined
def _ask(tree: Tree, plan: Plan, words: Ints, node: int, time: float) -> bool:
    """Add `node` to the batch, unless its position was put to the evaluator before."""
    state, settings, new = tree.states[node], plan.settings[0], tree.nodes[node]
    tag = tag_of(state, whole(ANY_PLY), time)
    twin = find(tree, tag, state, whole(ANY_PLY), time)
    if twin:
        new.row = tree.nodes[twin].row
        for side in range(len(tree.weights)):
            value = tree.values[node, side]
            value.estimate = value.mean = tree.values[twin, side].estimate
        for position in range(whole(new.count)):
            prior = tree.edges[tree.nodes[twin].first + position].prior
            tree.edges[new.first + position].prior = prior
        return True
    size = plan.observations.shape[1]
    if size:
        if not run(tree, words, slots.OBSERVE):
            return False
        if words[slots.COUNT] != size:
            return bool(fail(tree, OBSERVATION_SIZE, node))
        row = plan.observations[settings.rows]
        for number in range(size):
            row[number] = real(words, slots.OBSERVATION + number)
    plan.asked[settings.rows] = node
    settings.rows += 1
    new.row = settings.rows
    enter(tree.index, tag, node)
    return True
