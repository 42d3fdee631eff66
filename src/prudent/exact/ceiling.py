"""A bound on all values at once, where rewards are paid only as the process ends or is discounted.

Near that bound, many actions tie but for rounding, and some of them put the end off for ever so
long that no margin can cover them. The bound makes it needless to.
"""

import numpy as np

from prudent.exact.backup import pair_means, shifted
from prudent.exact.system import System
from prudent.runtime.arrays import EPS


def ceiling(system: System) -> float:
    """A number c such that no Bellman step from c in every live state exceeds c; or infinity."""
    if len(system.minimizer):
        return np.inf
    paid = shifted(system, system.final)
    most = paid.reward + paid.doubt
    ending = pair_means(system.table, (~system.live).astype(float), range(system.pairs))
    ending = system.leak + system.keep * ending
    if (most[ending < 1e-280] > 0).any():
        return np.inf
    top = float((most / ending).max(initial=0, where=ending >= 1e-280))
    return top * (1 + 2 * (np.diff(system.table.row_ptr).max() + 8) * EPS + 8 * system.noise)
