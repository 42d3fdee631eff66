"""Any policy as a probability for each pair of a table."""

from typing import Any

import numpy as np

from prudent.errors import ModelError
from prudent.model.policy import as_policy, illegal_action
from prudent.runtime.arrays import Floats, Ints, Mask, group_sums, owners
from prudent.runtime.kernel import kernel
from prudent.table.mdp import MDP


def is_array(policy: Any) -> bool:
    return isinstance(policy, np.ndarray | list | tuple)


def depends_on_time(policy: Any, mdp: Any, horizon: int | None) -> bool:
    timed = not is_array(policy) and as_policy(policy, mdp, horizon).timed
    if timed and horizon is None:
        raise ModelError("This policy depends on the time, so it needs a horizon=.")
    return timed


def pair_weights(mdp: MDP, policy: Any, asked: Mask, time: int, horizon: int | None) -> Floats:
    """How likely `policy` is to take each pair of the `asked` states, and 0 for the others."""
    counts = np.diff(mdp.table.state_ptr)
    if getattr(policy, "mdp", None) is mdp:  # a solution of this very table
        timed = policy.criterion.horizon is not None
        weights = policy.pair_probabilities(time if timed else 0) * np.repeat(asked, counts)
        if (group_sums(mdp.table.state_ptr, weights)[asked] > 0).all():
            return weights
    if is_array(policy):
        return _from_array(mdp, policy, asked) * np.repeat(asked, counts)
    rule = as_policy(policy, mdp, horizon)
    if rule.uniform:
        return np.repeat(asked / np.maximum(counts, 1), counts)
    positions, actions, shares = [], [], []
    for position, (state, wanted) in enumerate(zip(mdp.states, asked.tolist(), strict=True)):
        for action, share in rule.shares(state, time) if wanted else ():
            if share:
                positions.append(position)
                actions.append(action)
                shares.append(share)
    return _scatter(mdp, np.array(positions, np.int64), actions, np.array(shares, float))


def _from_array(mdp: MDP, policy: Any, asked: Mask) -> Floats:
    states, pairs, ptr = len(mdp.states), len(mdp.pair_action), mdp.table.state_ptr
    positions = np.flatnonzero(asked)
    if isinstance(policy, np.ndarray) and policy.shape == (states, len(mdp.action_names)):
        rows, codes = np.nonzero(policy * asked[:, None])
        actions = [mdp.action_names[code] for code in codes.tolist()]
        weights = _scatter(mdp, np.ascontiguousarray(rows), actions, policy[rows, codes])
    elif len(policy) == states and (states != pairs or np.asarray(policy).dtype.kind != "f"):
        listed = policy.tolist() if isinstance(policy, np.ndarray) else policy
        return _scatter(mdp, positions, [listed[k] for k in positions.tolist()], 1.0)
    elif np.shape(policy) == (pairs,):
        weights = np.asarray(policy, float)
    else:
        raise ModelError(
            f"A policy's array needs an action for each of the {states} states, or a probability "
            f"for each of the {pairs} state-action pairs, but this one has {len(policy)} entries."
        )
    for pair in np.flatnonzero(~(weights >= 0) & asked[owners(ptr)])[:1]:
        raise ModelError(
            f"The policy gives {mdp.describe_pair(pair)} the probability {weights[pair]}. "
            "Give a number from 0 to 1."
        )
    sums = group_sums(ptr, weights)
    for position in np.flatnonzero(~(abs(sums - 1) <= 1e-9) & asked)[:1]:
        raise ModelError(
            f"The policy's probabilities in state {mdp.states[int(position)]!r} sum to "
            f"{sums[position]:.12g}. Make them sum to 1."
        )
    return np.nan_to_num(weights)


def _scatter(mdp: MDP, positions: Ints, actions: list[Any], shares: Any) -> Floats:
    names = mdp.action_names
    codes = np.array([names.find(a) if a in names else -1 for a in actions], np.int64)
    pairs = _find_pairs(mdp.table.state_ptr, mdp.pair_action, positions, codes)
    for k in np.flatnonzero(pairs < 0)[:1]:
        state = mdp.states[int(positions[k])]
        raise illegal_action(state, actions[k], mdp.actions(state))
    weights = np.zeros(len(mdp.pair_action))
    weights[pairs] = shares
    return weights


@kernel
def _find_pairs(state_ptr: Ints, pair_action: Ints, positions: Ints, codes: Ints) -> Ints:
    pairs = np.empty(len(codes), np.int64)
    for k in range(len(codes)):
        pairs[k] = -1
        for pair in range(state_ptr[positions[k]], state_ptr[positions[k] + 1]):
            if pair_action[pair] == codes[k]:
                pairs[k] = pair
                break
    return pairs
