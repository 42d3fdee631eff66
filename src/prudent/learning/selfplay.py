"""One round of self-play. It takes and returns plain values, so it can run on any worker."""

import copy
from collections.abc import Callable
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from prudent.errors import ModelError
from prudent.learning.agent import Agent
from prudent.learning.games import Games, Moved
from prudent.learning.replay import Samples
from prudent.learning.task import Task
from prudent.model.model import defines
from prudent.runtime.arrays import Floats, Ints, Mask
from prudent.tree.searcher import Searcher

TRACE = 0.7  # how much of a value target comes from what followed, and not from its own search
LONGEST = 5000  # moves in an episode, after which it is cut off

Unfinished = list[tuple[Any, float, int]]  # each episode's state, time and moves


class Job(NamedTuple):
    agent: Agent
    unfinished: Unfinished
    games: int
    seconds: float
    opening: float  # the mean number of random moves that begin an episode
    seed: int


class Round(NamedTuple):
    samples: Samples
    unfinished: Unfinished
    positions: int
    episodes: int  # that came to their end
    level: float  # where the mean value would be, if the search agreed with the rewards


class Turn(NamedTuple):
    """One move of every game."""

    states: Ints
    times: Floats
    players: Ints
    policies: Floats
    values: Floats
    proven: Mask
    cut: Mask  # the episode is not followed beyond this move, though it has not ended


def play(job: Job, stopped: Callable[[], bool] = bool) -> Round:
    from prudent.learning.network import using_threads

    agent, task, deadline = job.agent, job.agent.task, monotonic() + job.seconds
    games, every = Games(agent.model, task, job.games, (job.seed, 1)), np.arange(job.games)
    limit = int(min(LONGEST, 50 + task.fading))
    random = np.random.default_rng(job.seed)
    moves = random.integers(limit // 2, size=job.games)  # out of step
    games.begin(every[len(job.unfinished) :], job.opening)
    for game, (state, time, moves[game]) in enumerate(job.unfinished[: job.games]):
        games.place(game, state, time)
    budget = simulations(agent.network)
    searcher = Searcher(
        agent.model, evaluator=agent, simulations=budget, gumbel=budget // 4, seed=job.seed
    )
    turns, steps = list[Turn](), list[Moved]()
    with using_threads(1):
        while len(turns) < 2 or (monotonic() < deadline and not stopped()):
            before = copy.deepcopy(games.boards)
            found = searcher.search_many(*games.roots())
            steps.append(games.move(every, found.packed_actions))
            moves += 1
            cut = (moves >= limit) & ~steps[-1].ended
            policies = np.where(found.legal, found.policies, -1)
            values = found.values.reshape(job.games, -1)
            turns.append(Turn(*before, policies, values, found.proven, cut))
            over = np.flatnonzero(steps[-1].ended | cut)
            games.begin(over, job.opening)
            moves[over] = 0

    turn = Turn(*map(np.array, zip(*turns, strict=True)))
    moved = Moved(*map(np.array, zip(*steps, strict=True)))
    turn.cut[-1] = ~moved.ended[-1]
    targets = value_targets(turn.values, turn.proven | turn.cut, moved.rewards, moved.discounts)
    if task.sides == 1:
        targets *= 1 - 2 * turn.players[..., None]
    states = map(games.engine.unpack, games.boards.states)
    return Round(
        _samples(games, task, *(_rows(part) for part in (*turn[:2], turn.policies, targets))),
        list(zip(states, games.boards.times.tolist(), moves.tolist(), strict=True)),
        turn.cut.size,
        int(moved.ended.sum()),
        _level(turn, moved),
    )


def simulations(network: Any) -> int:
    """A small network learns faster than positions come, and a large one wants better targets."""
    return 32 if network.size() > 400_000 else 16


def value_targets(values: Floats, final: Mask, rewards: Floats, discounts: Floats) -> Floats:
    """Blend each search's value with the target of the next move, by (turn, game, side).

    Where `final`, the search's own value stands: it is proven, or nothing more is known. So an
    episode that was cut off is not taken for one that ended with nothing.
    """
    targets, later = np.empty_like(values), np.zeros_like(values[0])
    for turn in reversed(range(len(values))):
        followed = rewards[turn] + discounts[turn, :, None] * later
        later = targets[turn] = values[turn] + TRACE * ~final[turn, :, None] * (
            followed - values[turn]
        )
    return targets


def _level(turn: Turn, moved: Moved) -> float:
    values, on = turn.values[..., 0], ~turn.cut[:-1]
    discounts = moved.discounts[:-1]
    surprise = moved.rewards[:-1, :, 0] + discounts * values[1:] - values[:-1]
    return float(values.mean() + surprise[on].sum() / max((1 - discounts)[on].sum(), 1e-9))


def _rows(by_turn: Any) -> Any:
    return by_turn.reshape(-1, *by_turn.shape[2:])


def _samples(
    games: Games, task: Task, states: Ints, times: Floats, policies: Floats, values: Floats
) -> Samples:
    if defines(games.engine.model, "symmetries"):
        rows, images, mirrored = _images(games, task, states, policies)
        states, policies = np.concatenate([states, images]), np.concatenate([policies, mirrored])
        times, values = np.concatenate([times, times[rows]]), np.concatenate([values, values[rows]])
    inputs = task.inputs(games.observe(states), times)
    small = inputs.clip(-128, 127).astype(np.int8)
    return Samples(small if (small == inputs).all() else inputs, policies.astype("f2"), values)


def _images(games: Games, task: Task, states: Ints, policies: Floats) -> tuple[Ints, Ints, Floats]:
    """One symmetric image of each position that has any: its row, its state and its policy."""
    engine, rows, images, orders = games.engine, [], [], []
    known: dict[Any, Ints] = {}
    symmetries = engine.model.symmetries  # type: ignore[attr-defined]
    for row, words in enumerate(states.tolist()):
        state = engine.states.unpack(tuple(words))
        if options := list(symmetries(state)):
            image, counterpart = options[hash((row,)) % len(options)]
            key = tuple(counterpart.items())
            if key not in known:
                known[key] = _order(task, counterpart)
            rows.append(row)
            images.append(image)
            orders.append(known[key])
    padded = np.pad(policies[rows], ((0, 0), (0, 1)), constant_values=-1)
    mirrored = np.take_along_axis(padded, np.array(orders, int).reshape(-1, task.columns), 1)
    for lost in np.flatnonzero((mirrored >= 0).sum(1) != (padded >= 0).sum(1))[:1]:
        raise ModelError(
            f"In state {engine.unpack(states[rows[lost]])!r}, symmetries must map each legal "
            "action to its own counterpart, and all_actions must list them all."
        )
    return np.array(rows, int), engine.pack_many(images), mirrored


def _order(task: Task, counterpart: dict[Any, Any]) -> Ints:
    """For each column of the image, the column that it comes from; -1 for none."""
    order = np.full(task.columns, -1)
    order[len(task.actions) :] = len(task.actions)
    for action, image in counterpart.items():
        if action in task.column_of and image in task.column_of:
            order[task.column_of[image]] = task.column_of[action]
    return order
