"""A table, a question and any fixed policies, as a system for the criteria to solve."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from prudent.errors import ModelError
from prudent.exact.graph import end_components
from prudent.exact.mixture import Mixture, mix
from prudent.exact.policies import depends_on_time, pair_weights
from prudent.exact.question import Question, states_of
from prudent.exact.system import NOBODY, NONE, System, Undefined
from prudent.runtime.arrays import EPS, Floats, Ints, Mask, averages, group_sums, owners
from prudent.table.mdp import MDP

EVERYONE = None  # the key of a policy that is fixed for all players
MOST_DELAYS = 2**31


class Problem:
    """The systems are turned so that whoever chooses alone maximises: `sign` turns them back.

    `policies` maps players to the policies that they keep to.
    """

    def __init__(self, mdp: MDP, question: Question, policies: Mapping[int | None, Any]) -> None:
        self.mdp, self.question, self.policies = mdp, question, policies
        self.horizon, self.discount = question.criterion.horizon, question.criterion.discount
        self.timed = any([depends_on_time(rule, mdp, self.horizon) for rule in policies.values()])
        self.target = states_of(mdp, question.until if question.reach is None else question.reach)
        self.live: Mask = mdp.table.state_ptr[1:] > mdp.table.state_ptr[:-1]
        self._stops = question.reach is not None or question.until is not None
        if self._stops:
            self.live &= ~self.target & ~states_of(mdp, question.avoid)
        self.fixed = self.live & (EVERYONE in policies)
        for player in policies.keys() - {EVERYONE}:
            self.fixed |= self._turns_of(player)
        weights, minimizer = self._aims()
        self.sign = -1.0 if minimizer is True else 1.0
        self.base = self._system(self.sign * weights, minimizer)

    def mixture(self, time: int = 0) -> Mixture:
        """`base` without the pairs of stopped states, and with the fixed policies followed."""
        return self._mixture(time) if self.timed else self._steady

    def weights(self, time: int = 0) -> Floats:
        """The probability of each pair under the fixed policies; 1 where the choice is free."""
        weights = self.base.of_pairs(self.live & ~self.fixed).astype(float)
        for player, policy in self.policies.items():
            asked = self.live if player is EVERYONE else self._turns_of(player)
            weights += pair_weights(self.mdp, policy, asked, time, self.horizon)
        return weights

    @cached_property
    def steady_weights(self) -> Floats:
        return self.weights()

    @cached_property
    def durations(self) -> Floats | None:
        """The expected duration of each of the table's pairs, or None for 1."""
        table, duration = self.mdp.table, self.mdp.duration
        if duration is None:
            return None
        return averages(table.row_ptr, table.probability, duration)[table.pair_row]

    @cached_property
    def delays(self) -> Ints:
        """The distinct durations, where time is counted in whole steps."""
        if self.mdp.duration is None:
            return np.ones(1, np.int64)
        delays = np.unique(self.mdp.duration)
        for delay in delays[delays != np.floor(delays)][:1]:
            raise ModelError(
                f"A step takes {delay:g}, but a horizon or an occupancy counts time in whole "
                "steps. Measure the durations in a smaller unit."
            )
        if len(delays) * len(self.mdp.states) >= MOST_DELAYS:
            raise ModelError(f"{len(delays):,} different durations are too many for this size.")
        return delays.astype(np.int64)

    def check_that_time_passes(self) -> None:
        if self.durations is not None and not self.durations.all():
            instant = (self.durations == 0) & self.base.of_pairs(self.live)
            table = self.mdp.table  # not base's, in which successors may stand for later times
            plain = self.base._replace(table=table)
            if self.policies and not self.timed:
                mixture = mix(plain, self.steady_weights, self.fixed, plain.states)
                plain, instant = mixture.system, mixture.mean(self.durations) == 0
            if (stuck := end_components(plain, instant).label >= 0).any():
                raise Undefined(
                    "Time can stand still: steps of duration 0 can go on for ever through "
                    "{states}. Give one of them a duration, or remove the way back.",
                    stuck,
                )

    @cached_property
    def _steady(self) -> Mixture:
        if self._stops or self.policies:
            return self._mixture(0)
        return Mixture(self.base, None)

    def _mixture(self, time: int) -> Mixture:
        weights = self.weights(time) if self.timed else self.steady_weights
        columns = self.base.states * (1 if self.horizon is None else len(self.delays))
        return mix(self.base, weights, self.fixed, columns)

    def _turns_of(self, player: int | None) -> Mask:
        if self.mdp.player is None or player not in self.mdp.player:
            players = [0] if self.mdp.player is None else np.unique(self.mdp.player).tolist()
            raise ModelError(
                f"against= maps players to policies, as in {{1: 'uniform'}}, in a model that has "
                f"player(state). It names {player!r}, but the players are {players}."
            )
        return self.live & (self.mdp.player == player)

    def _aims(self) -> tuple[Floats, Mask | bool]:
        """The weight of each stream, and who wants the result low: a mask if that varies."""
        mdp, criterion = self.mdp, self.question.criterion
        streams = 1 if self.question.reach is not None else len(mdp.streams)
        if mdp.player is None:
            weights = (
                np.ones(1) if self.question.reach is not None else criterion.weights(mdp.streams)
            )
            return weights, criterion.minimize
        choosers = np.unique(mdp.player[self.live & ~self.fixed]).tolist()
        if streams > 1 and len(choosers) <= 1:
            if criterion.objective is not None:
                return criterion.weights(mdp.streams), criterion.minimize
            return np.eye(streams)[
                min([*choosers, streams - 1]) if choosers else 0
            ], criterion.minimize
        if mdp.player[self.live].max(initial=0) > 1 and len(choosers) > 1:
            raise ModelError(
                "A game of more than two players has no single value that could be certified. "
                "Fix all but one of them with against=, or use search."
            )
        if streams > 1 and (criterion.objective is not None or not self._zero_sum()):
            raise ModelError(
                "This game is not zero-sum, so it has no single value that could be certified. "
                "Return one reward, player 0's; or fix a player with against=; or use search."
            )
        if len(choosers) <= 1:
            return np.ones(1), criterion.minimize != (choosers not in ([], [0]))
        return np.eye(streams)[0], (mdp.player != 0) != criterion.minimize

    def _zero_sum(self) -> bool:
        paid = [self.mdp.rewards, self.mdp.final_rewards]
        return all(x is None or (len(x) == 2 and (x[0] == -x[1]).all()) for x in paid)

    def _system(self, weights: Floats, minimizer: Mask | bool) -> System:
        mdp, table, doubt = self.mdp, self.mdp.table, NONE
        if self.question.reach is not None:
            reward, self.last = np.zeros(len(mdp.pair_action)), weights[0] * self.target + 0.0
        else:
            reward = _weighted(weights, mdp.rewards)
            paid = None if self.question.average else mdp.final_rewards
            self.last = np.zeros(len(mdp.states)) if paid is None else _weighted(weights, paid)
            if np.count_nonzero(weights) > 1:
                doubt = 2 * len(weights) * EPS * (abs(weights) @ abs(mdp.rewards))
        keep, leak = np.full(1, self.discount), np.full(1, 1 - self.discount)
        noise = 0.0 if 1 - leak[0] == keep[0] else EPS
        if self.horizon is not None:
            keep, leak, noise = np.ones(1), np.zeros(1), 0.0
            if mdp.duration is not None:
                later = np.searchsorted(self.delays, mdp.duration) * len(mdp.states)
                table = table._replace(successor=(table.successor + later).astype(np.int32))
        elif mdp.duration is not None and self.discount < 1 and len(reward):
            # The discount moves into the rows: each is reweighted, and keeps its mean discount.
            exponent = np.where(mdp.duration > 0, mdp.duration * np.log(self.discount), 0)
            kept = table.probability * np.exp(exponent)
            mass = group_sums(table.row_ptr, table.probability)
            keeps = group_sums(table.row_ptr, kept) / mass
            leaks = group_sums(table.row_ptr, table.probability * -np.expm1(exponent)) / mass
            keep, leak = keeps[table.pair_row], leaks[table.pair_row]
            kept = np.where(keeps[owners(table.row_ptr)] > 0, kept, table.probability)
            table = table._replace(probability=np.maximum(kept, 5e-324))
            noise = (np.diff(table.row_ptr).max() + 8 + 2 * min(-exponent.min(), 750)) * EPS
        final = np.where(self.live, 0, self.last)
        players = minimizer if isinstance(minimizer, np.ndarray) else NOBODY
        return System(table, reward, keep, leak, final, players, doubt, float(noise))


def _weighted(weights: Floats, streams: Floats) -> Floats:
    """A sum that is zero but for rounding is exactly zero, as for expected rewards."""
    if len(weights) == 1 and weights[0] == 1:
        return streams[0]
    weights = np.pad(weights, (0, len(streams) - len(weights)))
    sums = np.einsum("k,kp->p", weights, streams) + 0.0
    if np.count_nonzero(weights) > 1:
        sums[abs(sums) <= len(weights) * EPS * (abs(weights) @ abs(streams))] = 0
    return sums
