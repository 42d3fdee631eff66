"""Values that are exactly zero, found from the graph."""

import numpy as np

from prudent.exact.graph import Graph
from prudent.exact.system import System
from prudent.runtime.arrays import Ints, Mask


def certain_zeros(graph: Graph, system: System) -> tuple[Mask, Ints]:
    """The live states where each player can avoid all that is bad for them, and how they do."""
    minimizing = system.minimizing
    gain = graph.attractor(system.final > 0, needs_all=minimizing, seed_pairs=system.reward > 0)
    loss = graph.attractor(system.final < 0, needs_all=~minimizing, seed_pairs=system.reward < 0)
    zeros = system.live & ~gain.states & ~loss.states
    if not zeros.any():
        return zeros, system.first_pairs()
    harmful = np.where(system.of_pairs(minimizing), gain.pairs, loss.pairs)
    return zeros, system.first_pairs(~harmful)
