"""A little random play, from which training learns the shapes and scales of a model."""

import math
from contextlib import suppress
from dataclasses import replace
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from prudent.errors import ModelError
from prudent.learning.task import Task, described, observation_shape, side_weights
from prudent.model.criterion import Criterion
from prudent.model.engine import Engine
from prudent.model.model import defines
from prudent.tree.growth import value_range

STEPS, SECONDS, LONGEST = 8000, 1.0, 1000
AVERAGE_DISCOUNT = 0.99  # stands in for the long run
MOST_COLUMNS = 4096


class Survey(NamedTuple):
    task: Task
    inputs: Any  # a sample of what the network will see
    length: float  # of a random episode


def survey(model: Any, criterion: Criterion, average: bool, columns: int | None) -> Survey:
    """`columns` is how many priors the user's own network gives, if there is one."""
    engine = Engine(model)
    model, shape = engine.model, observation_shape(engine)
    states, times, seen, episodes, ended = _random_play(engine, criterion)
    if not states:
        raise ModelError("There is nothing to learn: the process has ended in its first state.")
    bottom, top = value_range(model, criterion)
    weights = side_weights(engine, criterion)
    bound = max(-bottom, top) if engine.is_game and len(weights) == 1 else math.inf
    average |= criterion.discount == 1 and not (ended or engine.is_game or criterion.horizon)
    if average:
        criterion, bound = replace(criterion, discount=AVERAGE_DISCOUNT, horizon=None), math.inf
    if criterion.objective is not None:  # as plain numbers, which can be saved
        criterion = replace(criterion, objective=weights[0].tolist())
    actions, closed = _actions(model, seen, columns)
    task = Task(
        type(model).__name__,
        described(model),
        criterion,
        average,
        shape,
        actions,
        columns or len(actions) + (not closed),
        len(weights),
        bound if bound < math.inf else 0.0,
    )
    return Survey(task, task.inputs(observed(model, states, shape), times), len(states) / episodes)


def observed(model: Any, states: Any, shape: tuple[int, ...]) -> Any:
    rows = [np.asarray(model.observe(state), np.float32) for state in states]
    for state, row in zip(states, rows, strict=True):
        if row.shape != shape or not np.isfinite(row).all():
            raise ModelError(
                f"observe gave {row.tolist()} in state {state!r}. It must always give finite "
                f"numbers, in the shape {shape}."
            )
    return np.array(rows).reshape(-1, *shape)


def _random_play(
    engine: Engine, criterion: Criterion
) -> tuple[list[Any], list[float], dict[Any, None], int, bool]:
    """The states and times met, the legal actions met, the episodes, and whether any ended."""
    port, deadline = engine.port(0), perf_counter() + SECONDS
    horizon = math.inf if criterion.horizon is None else criterion.horizon
    states: list[Any] = []
    times, seen, episodes, ended = list[float](), dict[Any, None](), 0, False
    while max(len(states), episodes) < STEPS and (not episodes or perf_counter() < deadline):
        state, time, episodes = port.start(), 0.0, episodes + 1
        for _ in range(LONGEST):
            if time >= horizon or not (legal := port.actions(state)):
                ended = True
                break
            states.append(state)
            times.append(time)
            seen |= dict.fromkeys(legal)
            state, _, duration = port.step(state, legal[port.chance.integer(len(legal))])
            time += duration
    return states, times, seen, episodes, ended


def _actions(model: Any, seen: Any, columns: int | None) -> tuple[tuple[Any, ...], bool]:
    """The action of each column, and whether those are known to be all."""
    closed = defines(model, "all_actions")
    actions = list(model.all_actions if closed else seen)
    if not closed:
        with suppress(TypeError):
            actions.sort()
        reach = columns or 2 * len(actions) + 16
        if all(type(action) is int and 0 <= action < reach for action in actions):
            actions = list(range(columns or actions[-1] + 1))
    if len(actions) > MOST_COLUMNS:
        raise ModelError(
            f"A network can choose among {MOST_COLUMNS:,} actions, and this model has at least "
            f"{len(actions):,}. Split the choice into stages, with sub-steps of duration 0."
        )
    if columns is not None and columns != len(actions):
        raise ModelError(
            f"The network gives {columns} logits for {len(actions)} actions. List the action of "
            "each logit in the model's all_actions."
        )
    return tuple(actions), closed
