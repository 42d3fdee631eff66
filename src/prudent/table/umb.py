"""An MDP as a UMB model. What the format has no place for goes into our own additions."""

import json
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from prudent.errors import ModelError
from prudent.formats import archive, umb, values
from prudent.formats.text import text
from prudent.formats.umb import Umb
from prudent.model.criterion import Criterion
from prudent.runtime.arrays import Floats, Ints, offsets
from prudent.table.arrays import from_outcomes
from prudent.table.mdp import MDP
from prudent.table.names import Names
from prudent.table.table import Outcomes

VERSION = 1  # of our additions
COUNTING_STEPS = "There are no rewards, so each step pays 1 and values count steps."


def to_umb(mdp: MDP) -> Umb:
    outcomes, states = mdp.outcomes or _unshared(mdp), len(mdp.states)
    # Storm needs a choice in every state, so each ended state gains a free loop.
    pairs = np.diff(mdp.table.state_ptr)
    ended = np.flatnonzero(pairs == 0)
    new_pairs = mdp.table.state_ptr[ended]
    new_branches = outcomes.pair_ptr[new_pairs]
    arrays = {
        "start": mdp.start,
        "player": mdp.player,
        "duration": outcomes.duration,
        "final-rewards": mdp.final_rewards,
        "outcome-rewards": mdp.outcomes and mdp.outcomes.rewards,
    }
    additions = {f"{name}.bin": umb.pack(a, "<f8") for name, a in arrays.items() if a is not None}
    additions["ended.bin"] = umb.pack_bits(pairs == 0)
    if mdp.frontier is not None:
        additions["frontier.bin"] = umb.pack_bits(mdp.frontier)
    description = {
        "version": VERSION,
        "states": None if _numbered(mdp.states) else values.encode(list(mdp.states)),
        "actions": values.encode(list(mdp.action_names)),
        "streams": mdp.streams,
        "notes": mdp.notes,
        "criterion": vars(Criterion.of(mdp)) | {"objective": _plain_objective(mdp.objective)},
    }
    additions["index.json"] = json.dumps(description).encode()
    chain = list(mdp.action_names) == [None]
    players = 1 if mdp.player is None else int(mdp.player.max(initial=0)) + 1
    return Umb(
        players=0 if chain else players,
        state_ptr=offsets(np.maximum(pairs, 1)),
        choice_ptr=offsets(np.insert(np.diff(outcomes.pair_ptr), new_pairs, 1)),
        target=np.insert(outcomes.successor, new_branches, ended),
        probability=np.insert(outcomes.probability, new_branches, 1.0),
        initial=np.zeros(states, bool) if mdp.start is None else mdp.start > 0,
        labels=mdp.labels,
        rewards={
            name: {"choices": np.insert(rewards, new_pairs, 0.0)}
            for name, rewards in zip(mdp.streams, mdp.rewards, strict=True)
        },
        player=mdp.player if players > 1 and not chain else None,
        choice_action=np.insert(mdp.pair_action, new_pairs, len(mdp.action_names)),
        action_names=None if chain else [*map(text, mdp.action_names), ""],
        additions=additions,
    )


def _unshared(mdp: MDP) -> Outcomes:
    """Each pair with its own copy of its row, since the format shares none."""
    table = mdp.table
    lengths = np.diff(table.row_ptr)[table.pair_row]
    pair_ptr = offsets(lengths)
    archive.check_size(16 * int(pair_ptr[-1]))
    entry = np.repeat(table.row_ptr[table.pair_row] - pair_ptr[:-1], lengths)
    entry += np.arange(len(entry))
    duration = None if mdp.duration is None else mdp.duration[entry]
    return Outcomes(
        pair_ptr, table.successor[entry], table.probability[entry], np.empty(0), duration
    )


def _numbered(names: Names) -> bool:
    return all(type(name) is int and name == number for number, name in enumerate(names))


def _plain_objective(objective: Any) -> Any:
    if objective is None or isinstance(objective, str):
        return objective
    if isinstance(objective, Mapping):
        return {name: float(weight) for name, weight in objective.items()}
    return int(objective) if isinstance(objective, Integral) else list(map(float, objective))


def from_umb(model: Umb) -> MDP:
    if not model.additions:
        return _from_standard(model)
    try:
        return _from_ours(model, json.loads(model.additions["index.json"]))
    except ModelError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RuntimeError) as e:
        raise ModelError(f"The part that prudent adds to UMB is damaged ({e!r}).") from e


def _from_standard(model: Umb) -> MDP:
    if model.players > 1:
        raise ModelError(
            f"It has {model.players} players, and UMB does not say what each one wants. "
            "Write the game as a Model."
        )
    pairs, branches = np.diff(model.state_ptr), np.diff(model.choice_ptr)
    notes = [] if model.rewards else [COUNTING_STEPS]
    streams = model.rewards or {"steps": {"choices": np.ones(len(branches))}}

    def earned(parts: Mapping[str, Floats]) -> Floats:
        by_choice = parts.get("choices", np.zeros(len(branches)))
        if "states" in parts:
            by_choice = by_choice + np.repeat(parts["states"], pairs)
        return np.repeat(by_choice, branches) + parts.get("branches", 0.0)

    if (starts := int(model.initial.sum())) > 1:
        notes.append(f"The start is drawn uniformly from the {starts:,} initial states.")
    action_names, pair_action = _standard_actions(model)
    rewards = np.array([earned(parts) for parts in streams.values()])
    return from_outcomes(
        states=Names(range(len(pairs))),
        action_names=Names(action_names),
        state_ptr=model.state_ptr,
        pair_action=pair_action,
        outcomes=Outcomes(model.choice_ptr, model.target, model.probability, rewards, None),
        streams=tuple(streams),
        start=model.initial / starts if starts else None,
        labels=model.labels,
        notes=tuple(notes),
    )


def _standard_actions(model: Umb) -> tuple[Any, Ints]:
    """The file's own action names where they tell a state's choices apart, else positions."""
    pairs = np.diff(model.state_ptr)
    state = np.repeat(np.arange(len(pairs)), pairs)
    position = np.arange(len(state)) - model.state_ptr[state]
    if model.players == 0 and not position.any():
        return [None], position
    if model.choice_action is None:
        return range(pairs.max(initial=0)), position
    used, number = np.unique(model.choice_action, return_inverse=True)
    names = [model.action_names[n] if model.action_names else n for n in used.tolist()]
    if len(set(names)) == len(names) and len(np.unique(state * len(used) + number)) == len(state):
        return names, number
    width = int(pairs.max())
    kinds, number = np.unique(number * width + position, return_inverse=True)
    merged: dict[str, int] = {}
    labels = (f"{names[kind // width]}#{kind % width}" for kind in kinds.tolist())
    positions = np.array([merged.setdefault(label, len(merged)) for label in labels])
    return list(merged), positions[number]


def _from_ours(model: Umb, description: Any) -> MDP:
    if description["version"] != VERSION:
        raise ModelError(
            f"It was saved by another version of prudent (its additions are version "
            f"{description['version']!r}, not {VERSION}). Upgrade prudent to read it."
        )
    additions, count = model.additions, len(model.state_ptr) - 1
    streams = tuple(description["streams"])

    def floats(name: str, *shape: int) -> Any:
        if f"{name}.bin" not in additions:
            return None
        return umb.array(additions, f"{name}.bin", "<f8", int(np.prod(shape))).reshape(shape)

    ended = umb.bits(additions, "ended.bin", count)
    pairs, branches = np.diff(model.state_ptr), np.diff(model.choice_ptr)
    real_pair = np.repeat(~ended, pairs)
    real_branch = np.repeat(real_pair, branches)
    branches = branches[real_pair]
    expected = np.array([model.rewards[name]["choices"][real_pair] for name in streams])
    rewards = floats("outcome-rewards", len(streams), branches.sum())
    if rewards is None:
        rewards = np.repeat(expected, branches, axis=1)
    numbers = model.choice_action
    pair_action = np.zeros(len(branches), np.int32) if numbers is None else numbers[real_pair]
    actions = _names(description["actions"], len(model.action_names or "..") - 1)
    start, player = floats("start", count), floats("player", count)
    final_rewards = floats("final-rewards", len(streams), count)
    for fault, found in {
        "the actions": pair_action.max(initial=-1) >= len(actions),
        "the start": start is not None and not (start.min() >= 0 and abs(start.sum() - 1) < 1e-6),
        "the players": player is not None and not np.isin(player, range(256)).all(),
        "the final rewards": final_rewards is not None and np.isnan(final_rewards).any(),
        "the rewards": np.isnan(expected).any(),
    }.items():
        if found:
            raise ValueError(f"{fault} are out of range")
    named = description["states"]
    mdp = from_outcomes(
        states=Names(range(count)) if named is None else _names(named, count),
        action_names=actions,
        state_ptr=offsets(pairs * ~ended),
        pair_action=pair_action,
        outcomes=Outcomes(
            offsets(branches),
            model.target[real_branch],
            model.probability[real_branch],
            rewards,
            floats("duration", branches.sum()),
        ),
        streams=streams,
        start=start,
        player=None if player is None else player.astype(np.int32),
        final_rewards=final_rewards,
        labels=model.labels,
        frontier=umb.bits(additions, "frontier.bin", count)
        if "frontier.bin" in additions
        else None,
        notes=tuple(map(str, description["notes"])),
        **vars(Criterion.of(None, **description["criterion"])),
    )
    return replace(mdp, rewards=expected)  # as saved, to the last bit


def _names(data: Any, count: int) -> Names:
    names = values.decode(data, count)
    if len(set(names)) != count:
        raise ValueError("a name is repeated")
    return Names(names)
