"""Choose between iteration and elimination for a run of similar chains, by watching both."""

import numpy as np

from prudent.exact.chain import Chain
from prudent.exact.elimination import eliminate
from prudent.exact.krylov import Krylov
from prudent.runtime.arrays import Floats

MOST_WORK = 4e9  # of one elimination: some ten seconds
_MOST_STEPS = 4000
_DEARER = 16  # an operation of elimination than one of iteration, with a margin
_SMALL = 200  # unknowns
_SLICE = 50_000_000  # work between chances to be interrupted


class LinearSolver:
    """Each method gets as much work as the other has failed with, until one of them succeeds."""

    def __init__(self) -> None:
        self._budget = 0.0  # for elimination, once it has won
        self._spent, self.hopeless = 0, False

    def solve(self, chain: Chain, b: Floats, reduction: float) -> Floats | None:
        """An x that shrinks the residual by `reduction`, or None."""
        if self._budget or len(b) <= _SMALL:
            factors = eliminate(chain, self._budget or MOST_WORK)
            if factors is not None:
                self._spent += factors.work
                self.hopeless = self._spent > 2 * MOST_WORK + 2000 * len(chain.weight)
                return _finite(factors.solve(b))
            self._budget = 0.0
        krylov, spent, review = Krylov(chain, b), 0, 100
        steps = max(1, min(20, _SLICE // krylov.step_cost))
        while spent < _MOST_STEPS:
            reached = krylov.run(steps, reduction)
            if reached <= reduction:
                return _finite(krylov.solution())
            spent += steps
            broken, halfway = not reached < 1e10, reached * reached <= reduction
            if spent >= review * (1 + halfway) or broken:
                review *= 4
                budget = MOST_WORK if broken else min(MOST_WORK, spent * krylov.step_cost / _DEARER)
                if (factors := eliminate(chain, budget)) is not None:
                    self._budget = 2.0 * factors.work
                    return _finite(factors.solve(b))
                if broken:
                    self.hopeless = True
                    return None
        factors = eliminate(chain, min(MOST_WORK, spent * krylov.step_cost))
        self.hopeless, self._budget = factors is None, 2.0 * factors.work if factors else 0.0
        return None if factors is None else _finite(factors.solve(b))


def _finite(x: Floats) -> Floats | None:
    return x if np.isfinite(x).all() else None
