"""Iterative policy evaluation as Sutton and Barto give it, for teaching."""

import numpy as np

from prudent.errors import ModelError, NotConverged
from prudent.exact.backup import row_mean
from prudent.exact.problem import Problem
from prudent.exact.system import Answer, System
from prudent.runtime.arrays import EPS, Floats
from prudent.runtime.kernel import kernel

MOST_WORK = 3e10  # entries read: about a minute
_SLICE = 30_000_000  # work between chances to be interrupted


def by_sweeps(
    problem: Problem, proven: Answer, initial: Floats | None, theta: float
) -> tuple[Answer, int]:
    """The sweeps' values, within the proven bounds widened to hold them; and their number."""
    chain, states = problem.mixture().system, problem.mdp.states
    for position in np.flatnonzero(np.isinf(proven.values))[:1]:
        raise ModelError(
            f"The value of state {states[int(position)]!r} is infinite, so the sweeps would never "
            "stop. Leave theta= out, or add a discount."
        )
    values = chain.final.copy() if initial is None else np.where(chain.live, initial, chain.final)
    cost, sweeps, change = len(chain.table.successor) + chain.states, 0, np.inf
    while change >= theta:
        previous = change
        done, change = _sweep(chain, values, theta, _SLICE // cost + 1)
        sweeps += done
        stuck = previous <= change <= 100 * EPS * abs(values).max()
        if change >= theta and (stuck or sweeps * cost > MOST_WORK):
            raise NotConverged(
                f"After {sweeps:,} sweeps, values still change by {change:.1e}. "
                "Give a larger theta, or leave it out.",
                states,
                *(proven if problem.sign > 0 else proven.negated())[1:3],
            )
    lower, upper = np.minimum(proven.lower, values), np.maximum(proven.upper, values)
    return Answer(values, lower, upper, proven.choice), sweeps


@kernel
def _sweep(chain: System, values: Floats, theta: float, most: int) -> tuple[int, float]:
    """Returns the number of sweeps, and the last one's largest change."""
    state_ptr, pair_row, row_ptr, successor, probability = chain.table
    sweeps, change = 0, np.inf
    while change >= theta and sweeps < most:
        sweeps, change = sweeps + 1, 0.0
        for state in range(len(values)):
            for pair in range(state_ptr[state], state_ptr[state + 1]):
                mean = row_mean(row_ptr, successor, probability, pair_row[pair], values)
                value = chain.reward[pair] + chain.keep[pair if len(chain.keep) > 1 else 0] * mean
                change = max(change, abs(value - values[state]))
                values[state] = value
    return sweeps, change
