"""Collapse each end component into one state, inside which a policy moves freely."""

import numpy as np

from prudent.exact.graph import EndComponents, Graph
from prudent.exact.system import Answer, System
from prudent.runtime.arrays import Floats, Ints, offsets


class Quotient:
    """A component's first state takes the pairs that leave it, and its other states fall unused.

    With `stay`, each component also gets a pair that ends the process and pays what staying in
    it for ever is worth.
    """

    def __init__(self, system: System, ends: EndComponents, stay: Floats | None) -> None:
        self._original, self._ends = system, ends
        members = np.flatnonzero(ends.label >= 0)
        heads = np.empty(ends.total, np.int32)
        heads[ends.label[members[::-1]]] = members[::-1]
        self.head = np.arange(system.states, dtype=np.int32)
        self.head[members] = heads[ends.label[members]]

        pairs, table = np.flatnonzero(~ends.pairs), system.table
        owner = self.head[system.owner[pairs]]
        if stay is not None:
            pairs = np.append(pairs, system.first_pairs(ends.pairs)[heads])
            owner = np.append(owner, heads)
        order = np.argsort(owner, kind="stable")
        self._pairs = pairs[order]
        merged = system._replace(table=table._replace(successor=self.head[table.successor]))
        merged = merged.select(self._pairs, offsets(np.bincount(owner, minlength=system.states)))
        if stay is not None:
            # Such a pair keeps the row of one that stays inside, but none of what follows.
            stays = ends.pairs[self._pairs]
            merged.reward[stays] = stay[ends.label[owner[order[stays]]]]
            keep, leak = np.where(stays, 0.0, merged.keep), np.where(stays, 1.0, merged.leak)
            merged = merged._replace(keep=keep, leak=leak)
        self.system = merged

    def lift(self, answer: Answer, staying: Ints | None = None) -> Answer:
        """The answer for the original states. `staying` is the policy for a component that is
        never left; in the others, all states make for the pair that leaves."""
        system, ends = self._original, self._ends
        taken = answer.renumbered(self._pairs).choice
        exits = system.no_pairs()
        exits[taken[taken >= 0]] = True
        exits &= ~ends.pairs
        nowhere = np.zeros(system.states, bool)
        way = Graph(system).attractor(nowhere, seed_pairs=exits, allowed=exits | ends.pairs).witness
        staying = system.first_pairs(ends.pairs) if staying is None else staying
        values, lower, upper = (array[self.head] for array in answer[:3])
        return Answer(values, lower, upper, np.where(way >= 0, way, staying))
