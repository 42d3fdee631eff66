"""Produce approximate values as fast as possible. Nothing here is trusted: it is all proven later.

This is policy iteration with inexact evaluation. Plain sweeps evaluate a policy for as long as
they are seen to mix fast; after that, ordered sweeps and a linear solver take over.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from prudent.exact.backup import backup, greedy, shifted
from prudent.exact.chain import chain_of
from prudent.exact.elimination import eliminate
from prudent.exact.goal import Goal
from prudent.exact.graph import Components, Graph, components
from prudent.exact.linear import LinearSolver
from prudent.exact.precision import eps_of, is_long
from prudent.exact.sweeps import sweep_components
from prudent.exact.system import System
from prudent.runtime.arrays import Floats, Ints
from prudent.table.sharing import gathered

# The residual that each state may keep, or a function from the values to that.
Target = Floats | float | Callable[[Floats], Any]

_ROUNDING = 1e-14
_FAST_MIXING = 0.8  # the share of the residual's span that a plain sweep may leave
_MANY_ACTIONS = 16  # in a state, from which a sweep costs more than the rounds that it saves
_CACHED = 50_000  # rows, beyond which those of one policy lie too far apart
_TINY = 2000  # pairs and entries, for which the fewest calls are the fastest way
_LONG_WORK = 3e6  # interpreted operations


class Round(NamedTuple):
    values: Floats
    best: Floats  # the values after one more Bellman step
    choice: Ints


class Iteration:
    """Solves systems that share one table, and remembers what it has learnt about it.

    `endless` says that some policy may go on for ever undiscounted, at an infinite loss.
    """

    def __init__(self, system: System, goal: Goal, endless: bool = False) -> None:
        self._graph, self._goal, self._endless = Graph(system), goal, endless
        self._linear = LinearSolver()
        self._mixes = True
        self.lingers = False  # whether a policy was seen to last longer than floats can count
        self._long_work = 0

    @cached_property
    def _parts(self) -> Components:
        return components(self._graph.system.table)

    @cached_property
    def _natural(self) -> Components:
        """With each component's states in their own order, which suits a grid best."""
        order = np.argsort(self._parts.label, kind="stable").astype(np.int32)
        return self._parts._replace(order=order)

    def afresh(self, system: System) -> "Iteration":
        """One that has learnt nothing yet."""
        return Iteration(system, self._goal, self._endless)

    def solve(
        self,
        system: System,
        target: Target,
        values: Any = None,
        rough: bool = False,
        useless: Any = np.inf,
    ) -> Any:
        """Values whose residual meets the target, or the nearest to it that were found.

        `rough` says that few digits are wanted. It gives up once a value's size exceeds `useless`.
        """
        if is_long(system.reward):
            return self._iterate_policies(system)
        for last in self.rounds(system, target, values, rough):
            if useless < np.inf and (size := abs(last.values).max()) > useless:
                self.lingers = size > 1e12 * useless
                break
        return last.values

    def rounds(
        self, system: System, target: Target, values: Any = None, rough: bool = False
    ) -> Iterator[Round]:
        """Ever better values, until the residual meets the target or stops falling."""
        threads, live = self._goal.threads, system.live
        values = system.final.copy() if values is None else np.where(live, values, system.final)
        tiny = system.pairs + len(system.table.successor) < _TINY
        plain = not tiny and self._mixes and len(system.leak) == 1 and system.leak[0] > 0
        precision = min(1e-4, system.leak.min() or 1) * (
            0.01 if rough else self._goal.tolerance / 4
        )
        if not plain:
            sweep_components(system, self._parts, values, precision)
        record, stale, failures, repair = np.inf, 0, 0, self._endless
        previous: Any = -2
        for number in range(10**9):
            best, choice = backup(system, values, threads)
            yield Round(values, best, choice)
            residual = best - values
            size = abs(residual)
            wanted = target(best) if callable(target) else target
            excesses = size / np.maximum(wanted, _ROUNDING * abs(best) + 1e-300)
            excess = excesses.max()
            self._goal.report(f"residual {size.max():.1e}")
            record, stale = (excess, 0) if excess < 0.8 * record else (record, stale + 1)
            rounding = size.max() <= 10 * _ROUNDING * abs(best).max()
            changed = np.mean(choice != previous)
            learning = changed and not rounding
            patience, previous = 20 + min(system.states, 500) if learning else 3, choice
            if not 1 < excess < np.inf or stale > patience or failures > 2 or self._linear.hopeless:
                return
            if plain:
                # The more settled the policy, the more precise an evaluation is worth while.
                reduction = max(0.3 / excess, min(0.1, changed))
                values, plain = self._sweep_plainly(system, best, residual, choice, reduction)
                self._mixes = plain
                if not plain:
                    sweep_components(system, self._parts, values, precision)
                continue
            if not (len(system.minimizer) and stale % 8 > 3):  # two players can chase each other
                if repair:
                    choice = self._graph.make_proper(choice)
                    residual = backup(system.follow(choice), values, threads)[0] - values
                order = self._natural.order[live[self._natural.order]]
                few = order if number > 2 or repair or tiny else self._unsettled(excesses, order)
                local, many = 10 * len(few) < len(order), system.pairs > _MANY_ACTIONS * len(order)
                choosing = system.pairs > len(order) and not local
                order = few if local else order
                reduction = max(0.3 / excess, 0.01 if many else 0.1 if choosing else 1e-9)
                step = self._linear.solve(
                    chain_of(system, choice, order), residual[order], reduction
                )
                values, repair = values.copy(), step is None and self._endless
                failures = failures + 1 if step is None else 0
                if step is not None:
                    values[order] += step
                    if many or local or (tiny and not len(system.minimizer)):
                        continue
            sweep_components(system, self._natural, values, backward=number % 2 == 1)

    def _unsettled(self, excesses: Floats, order: Ints) -> Ints:
        """The states of `order` whose component has a residual that is too large."""
        label, marked = self._parts.label, np.zeros(len(self._parts.ptr), bool)
        marked[label[excesses > 1]] = True
        return order[marked[label[order]]]

    def _sweep_plainly(
        self, system: System, values: Floats, change: Floats, choice: Ints, reduction: float
    ) -> tuple[Floats, bool]:
        """Evaluate a policy by plain sweeps. Also says whether they mix fast."""
        chain, first = system.follow(choice), np.ptp(change)
        if 2 * chain.pairs < len(system.table.row_ptr) > _CACHED:
            chain = chain._replace(table=gathered(chain.table, self._goal.threads))
        for sweeps in range(1, 30):
            previous, values = values, backup(chain, values, self._goal.threads)[0]
            change = values - previous
            span = np.ptp(change)
            if span <= reduction * first:
                break
            if sweeps >= 4 and span > first * _FAST_MIXING**sweeps:
                return values, False
        if chain.pairs == system.states:  # what is left of the change is common to all, and lasts
            values += change.mean() * system.keep[0] / system.leak[0]
        return values, True

    def _iterate_policies(self, system: System) -> Any:
        """Policy iteration with exact evaluation, on long numbers. The minimizer settles on a
        reply before the maximizer changes anything, which is what makes it end in a game."""
        order = np.flatnonzero(system.live).astype(np.int32)
        values, rewards = system.final.copy(), shifted(system, system.final)
        choice = self._graph.make_proper(greedy(rewards))
        while len(order):
            factors = eliminate(chain_of(system, choice, order), _LONG_WORK - self._long_work)
            self._long_work += factors.work + 3 * len(system.table.successor) if factors else 10**9
            self._goal.report("raising the precision")
            if factors is None or not factors.pivot.all():
                break
            values[order] = factors.solve(rewards.reward[choice[order]])
            advantages = shifted(system, values)
            better = greedy(advantages)[order]
            gain = abs(advantages.reward[better] - advantages.reward[choice[order]])
            switch = gain > 10**10 * eps_of(values) * abs(values).max()
            if (switch & system.minimizing[order]).any():
                switch &= system.minimizing[order]
            if not switch.any():
                break
            choice[order[switch]] = better[switch]
        return values
