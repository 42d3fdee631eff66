"""What can follow what, whatever the probabilities: components and attractors."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from prudent.exact.system import NOBODY, NONE, System
from prudent.runtime.arrays import Ints, Mask
from prudent.runtime.kernel import kernel
from prudent.runtime.memory import prefetch
from prudent.table.table import Table


class Components(NamedTuple):
    """Strongly connected components, numbered so that successors come first."""

    label: Ints  # (states,)
    order: Ints  # (states,) grouped by component, in the order that the search finished them
    ptr: Ints  # (components + 1,) offsets in `order`


class Attractor(NamedTuple):
    states: Mask
    pairs: Mask  # the allowed pairs that are seeds, or that can lead into `states`
    witness: Ints  # (states,) the pair by which a state joined, which makes progress; or -1


class EndComponents(NamedTuple):
    """The largest sets of states in which a policy can stay for ever and visit all."""

    label: Ints  # (states,) from 0, or -1 outside any
    pairs: Mask  # those that stay inside one
    total: int


def components(table: Table) -> Components:
    return Components(*_components(table))


class Graph:
    """The edges of a system, reversed on first need."""

    def __init__(self, system: System) -> None:
        self.system = system

    @cached_property
    def _reversed(self) -> tuple[Ints, ...]:
        edges = self.system.table._replace(probability=NONE)  # which may hold Decimals
        return (*_reverse(edges), self.system.owner)

    def attractor(
        self,
        seeds: Mask,
        *,
        needs_all: Mask | bool = False,
        seed_pairs: Mask = NOBODY,
        allowed: Mask = NOBODY,
    ) -> Attractor:
        """The states from which a seed state or pair is reached with positive probability:
        by some allowed pair, or in the states of `needs_all` by whichever is taken."""
        system = self.system
        inside, hit = seeds.copy(), system.no_pairs()
        witness = np.full(system.states, -1)
        if seeds.any() or seed_pairs.any():
            if not isinstance(needs_all, np.ndarray):
                needs_all = np.full(system.states, needs_all)
            masks = needs_all, seed_pairs, allowed
            _attract(system.table.state_ptr, *self._reversed, *masks, inside, hit, witness)
        return Attractor(inside, hit, witness)

    def almost_sure(
        self, target: Mask, spoiler: Mask, target_pairs: Mask = NOBODY
    ) -> tuple[Mask, Mask, Ints]:
        """Where the target can be reached with probability 1, though the mover in the states of
        `spoiler` resists. Returns those states, the pairs that keep to them, and a choice that
        spoils in the other states."""
        system = self.system
        allowed = ~system.of_pairs(target)
        lost, choice = np.zeros(system.states, bool), system.first_pairs()
        while True:
            able = self.attractor(
                target, needs_all=spoiler, seed_pairs=target_pairs, allowed=allowed
            )
            stuck = ~able.states & ~lost
            if not stuck.any():
                return ~lost, ~system.of_pairs(lost) & (allowed | system.of_pairs(target)), choice
            away = system.first_pairs(allowed & ~able.pairs)
            choice = np.where(stuck & (away >= 0), away, choice)
            forced = self.attractor(stuck | lost, needs_all=~spoiler, allowed=allowed)
            choice = np.where(forced.witness >= 0, forced.witness, choice)
            lost = forced.states
            allowed &= ~forced.pairs & ~system.of_pairs(lost)

    def make_proper(self, choice: Ints) -> Ints:
        """`choice`, changed where it would go on for ever undiscounted and need not."""
        system, taken = self.system, self.system.no_pairs()
        taken[choice[choice >= 0]] = True
        ending = self.attractor(~system.live, seed_pairs=system.leaking, allowed=taken).states
        if ending.all():
            return choice
        way_out = self.attractor(ending, seed_pairs=system.leaking).witness
        return np.where(way_out >= 0, way_out, choice)


def end_components(system: System, allowed: Mask) -> EndComponents:
    """The maximal end components that use only the allowed pairs."""
    inner, pairs = (system, np.arange(system.pairs)) if allowed.all() else system.restrict(allowed)
    label = np.full(system.states, -1, np.int32)
    while inner.pairs:
        label = components(inner.table).label
        stays = _stays_inside(inner.table, label)
        if stays.all():
            break
        inner, kept = inner.restrict(stays)
        # Dropping the pairs that must soon leave saves a search of the graph for each layer.
        leaving = Graph(inner).attractor(~inner.live, needs_all=True).pairs
        inner, left = inner.restrict(~leaving)
        pairs = pairs[kept[left]]
    inside, numbers = system.no_pairs(), np.full(system.states, -1)
    inside[pairs] = True
    labels, numbers[inner.live] = np.unique(label[inner.live], return_inverse=True)
    return EndComponents(numbers, inside, len(labels))


@kernel
def _components(table: Table) -> tuple[Ints, Ints, Ints]:
    """Tarjan's search without recursion. A row that was read to its end is never read again:
    it leads to an open component only if it led to that of its first reader."""
    state_ptr, pair_row, row_ptr, successor, _ = table
    states = len(state_ptr) - 1
    closed = states + 1  # a low link above all others
    low, label = np.zeros(states, np.int32), np.empty(states, np.int32)
    row_link = np.zeros(len(row_ptr) - 1, np.int32)  # 0 unread, -1 all closed, else 1 + a state
    waiting, frames = np.empty(states, np.int32), np.empty((states, 4), np.int64)
    order, ptr = np.empty(states, np.int32), np.zeros(states + 1, np.int64)
    visited = count = held = depth = 0
    for root in range(states):
        if low[root]:
            continue
        visited += 1
        low[root] = visited
        state, number, pair, entry, leads_back = root, visited, state_ptr[root], -1, 0
        while True:
            if pair < state_ptr[state + 1]:
                row = pair_row[pair]
                if entry < 0 and row_link[row]:
                    if row_link[row] > 0:
                        low[state] = min(low[state], low[row_link[row] - 1])
                    pair += 1
                    continue
                if entry < 0:
                    entry, leads_back = row_ptr[row], 0
                while entry < row_ptr[row + 1] and low[successor[entry]]:
                    if low[successor[entry]] < closed:
                        low[state], leads_back = min(low[state], low[successor[entry]]), 1
                    entry += 1
                if entry == row_ptr[row + 1]:
                    row_link[row] = state + 1 if leads_back else -1
                    pair, entry = pair + 1, -1
                    continue
                frames[depth, 0], frames[depth, 1], frames[depth, 2] = state, number, pair
                frames[depth, 3] = 2 * entry + leads_back
                depth, visited, state = depth + 1, visited + 1, successor[entry]
                low[state] = visited
                number, pair, entry = visited, state_ptr[state], -1
                continue
            waiting[held] = state
            held += 1
            if low[state] == number:
                top = held
                while held and low[waiting[held - 1]] >= number:
                    held -= 1
                for k in range(held, top):
                    low[waiting[k]], label[waiting[k]] = closed, count
                    order[ptr[count] + k - held] = waiting[k]
                ptr[count + 1] = ptr[count] + top - held
                count += 1
            if not depth:
                break
            depth -= 1
            state, number, pair = frames[depth, 0], frames[depth, 1], frames[depth, 2]
            entry, leads_back = frames[depth, 3] >> 1, frames[depth, 3] & 1
    return label, order, ptr[: count + 1]


@kernel
def _stays_inside(table: Table, label: Ints) -> Mask:
    state_ptr, pair_row, row_ptr, successor, _ = table
    common = np.zeros(len(row_ptr) - 1, np.int32)  # 0 unread, -1 mixed, else 1 + the label
    stays = np.empty(len(pair_row), np.bool_)
    for state in range(len(label)):
        for pair in range(state_ptr[state], state_ptr[state + 1]):
            row = pair_row[pair]
            if not common[row]:
                common[row] = label[successor[row_ptr[row]]] + 1
                for k in range(row_ptr[row] + 1, row_ptr[row + 1]):
                    if label[successor[k]] + 1 != common[row]:
                        common[row] = -1
                        break
            stays[pair] = common[row] == label[state] + 1
    return stays


@kernel
def _reverse(table: Table) -> tuple[Ints, Ints, Ints, Ints]:
    """The rows that lead into each state, and the pairs of each row as a linked list."""
    state_ptr, pair_row, row_ptr, successor, _ = table
    states, rows = len(state_ptr) - 1, len(row_ptr) - 1
    first_pair, next_pair = np.zeros(rows, np.int32), np.empty(len(pair_row), np.int32)
    for pair in range(len(pair_row) - 1, -1, -1):
        next_pair[pair], first_pair[pair_row[pair]] = first_pair[pair_row[pair]], pair + 1
    into_ptr = np.zeros(states + 2, np.int64)
    for row in range(rows):
        for k in range(row_ptr[row], row_ptr[row + 1] if first_pair[row] else 0):
            into_ptr[successor[k] + 2] += 1
    for state in range(states):
        into_ptr[state + 2] += into_ptr[state + 1]
    into = np.empty(into_ptr[states + 1], np.int32)
    for row in range(rows):
        for k in range(row_ptr[row], row_ptr[row + 1] if first_pair[row] else 0):
            into[into_ptr[successor[k] + 1]] = row
            into_ptr[successor[k] + 1] += 1
    return into_ptr, into, first_pair, next_pair


@kernel
def _attract(
    state_ptr: Ints,
    into_ptr: Ints,
    into: Ints,
    first_pair: Ints,
    next_pair: Ints,
    owner: Ints,
    needs_all: Mask,
    seed_pairs: Mask,
    allowed: Mask,
    inside: Mask,
    hit: Mask,
    witness: Ints,
) -> None:
    states = len(inside)
    missing, queue = np.empty(states, np.int32), np.empty(states, np.int32)
    row_seen = np.zeros(len(first_pair), np.bool_)
    head = tail = 0
    for state in range(states):
        options = seeded = 0
        for pair in range(state_ptr[state], state_ptr[state + 1]):
            if not len(allowed) or allowed[pair]:
                options += 1
                if len(seed_pairs) and seed_pairs[pair]:
                    hit[pair], seeded, last = True, seeded + 1, pair
        missing[state] = (options if needs_all[state] else 1) - seeded
        if not inside[state] and seeded and missing[state] <= 0:
            inside[state], witness[state] = True, last
        if inside[state]:
            queue[tail] = state
            tail += 1
    while head < tail:
        if head + 12 < tail:
            prefetch(into_ptr, queue[head + 12])
            prefetch(into, into_ptr[queue[head + 8]])
            if into_ptr[queue[head + 4]] < len(into):
                prefetch(first_pair, into[into_ptr[queue[head + 4]]])
        for k in range(into_ptr[queue[head]], into_ptr[queue[head] + 1]):
            link = 0 if row_seen[into[k]] else first_pair[into[k]]
            row_seen[into[k]] = True
            while link:
                pair, link = link - 1, next_pair[link - 1]
                if not hit[pair] and (not len(allowed) or allowed[pair]):
                    hit[pair], state = True, owner[pair]
                    missing[state] -= 1
                    if not missing[state] and not inside[state]:
                        inside[state], witness[state], queue[tail] = True, pair, state
                        tail += 1
        head += 1
