"""`simulate`: what policies earn, by sampling episodes of any model."""

import math
from collections.abc import Mapping
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from prudent.analysis.episodes import FADED, Episodes, ListedEpisodes, Lookup, Plan
from prudent.analysis.simulation_results import Simulation, Simulations
from prudent.display.progress import progress
from prudent.model import slots
from prudent.model.criterion import Criterion, Objective
from prudent.model.engine import Engine
from prudent.model.port import seed_word
from prudent.probability.dist import Dist
from prudent.runtime.arrays import Ints
from prudent.runtime.threads import in_parallel, thread_count

STEPS = 10_000  # the default limit on an episode that nothing else bounds
MOST_EPISODES = 100_000_000
MOST_LISTED = 20_000_000  # entries of a policy's table
_MODELS_OWN: Any = object()


def simulate(
    model: Any,
    policy: Any = None,
    episodes: int = 1000,
    *,
    policies: Mapping[Any, Any] | None = None,
    seed: int | None = None,
    start: Any = _MODELS_OWN,
    discount: float | None = None,
    horizon: int | None = None,
    objective: Objective | None = None,
    average: bool = False,
    max_steps: int | None = None,
    threads: int | None = None,
) -> Any:
    """Play `episodes` under `policy` (uniform by default), and return a `Simulation`.

    With `policies={name: policy}` all meet the same random events, and the result is a
    `Simulations`, which has their paired differences. An episode's total is discounted; with
    `average` it is the plain total over the time taken. An episode that has not ended after
    `max_steps` is cut off, and the result says so. A `seed` gives the same result on any number
    of threads.
    """
    if policies is None and _names_policies(policy):
        policy, policies = None, policy
    if policies is not None and (
        policy is not None or not isinstance(policies, Mapping) or not policies
    ):
        raise ValueError("Pass either one policy, or policies={name: policy, ...}.")
    for name, count, most in (
        ("episodes", episodes, MOST_EPISODES),
        ("max_steps", max_steps, 1 << 60),
    ):
        if (count is not None or name == "episodes") and not (
            isinstance(count, Integral) and 1 <= count <= most
        ):
            raise ValueError(f"{name} must be a whole number from 1 to {most:,}, not {count!r}.")
    if average and discount not in (None, 1):
        raise ValueError("average=True counts every period alike, so it takes no discount.")
    criterion = Criterion.of(
        model, discount=1 if average else discount, horizon=horizon, objective=objective
    )
    if average and criterion.horizon is None and max_steps is None:
        raise ValueError("average=True needs horizon=, the number of periods in each episode.")
    starts = () if start is _MODELS_OWN else (start,)
    engine, threads = Engine(model, *starts), thread_count(threads)
    has_objective = criterion.objective is not None or len(engine.streams) == 1
    weights = criterion.weights(engine.streams) if has_objective else None
    span: float | None = criterion.horizon
    if span is None and criterion.discount < 1:
        span = math.log(FADED) / math.log(criterion.discount or FADED)
    # A period may take many sub-steps, so the limit leaves room for them.
    limit = max_steps or min(max(STEPS, 100 * math.ceil(span or 0)), 1 << 60)
    horizon_ = math.inf if criterion.horizon is None else criterion.horizon
    first = engine.pack(start) if starts else None
    plan = Plan(seed_word(seed) >> 1, criterion.discount, horizon_, int(limit), first)
    steps = episodes * min(limit, 10 if span is None else span)

    results = {}
    for name, given in ({"policy": policy} if policies is None else policies).items():
        given = _listed(model, "uniform" if given is None else given)
        lookup = _lookup(engine, given, steps)
        rule = engine.policy(given, criterion.horizon)
        port = (ListedEpisodes if lookup else Episodes)(engine, rule, plan, int(episodes), lookup)
        if engine.names and not (lookup or rule.uniform):
            port.settled.add(slots.PLAY)
            port.excuses[slots.PLAY] = (
                "on a table, only a solution or a mapping to actions compiles"
            )
        _play(port, int(episodes), steps, threads)
        results[name] = Simulation(name, port, weights, average)
    return results["policy"] if policies is None else Simulations(results)


def _play(port: Episodes, episodes: int, steps: float, threads: int) -> None:
    port.assign(0, episodes)
    ports, seconds = [port], 0.005  # a job that ends within the first turn needs no threads
    with progress("Simulating", episodes) as update:
        while busy := [each for each in ports if each.left()]:
            port.prepare(slots.PLAY, steps=steps)
            in_parallel(partial(_proceed, busy, seconds), len(busy))
            if len(ports) == 1 and port.ints[slots.PLAY] and port.left():
                ports = port.share(min(threads, port.left()))
            seconds = 0.05
            update(episodes - sum(each.left() for each in ports))


def _proceed(ports: list[Episodes], seconds: float, part: int) -> None:
    ports[part].proceed(seconds)


def _names_policies(policy: Any) -> bool:
    """Whether a mapping's values are policies, where a policy's would be actions."""
    return isinstance(policy, Mapping) and any(
        isinstance(value, Mapping) or callable(value) or callable(getattr(value, "action", None))
        for value in policy.values()
    )


def _listed(model: Any, policy: Any) -> Any:
    """An `MDP`'s policy as a mapping, if it came as an array."""
    if not (hasattr(model, "table") and isinstance(policy, np.ndarray | list | tuple)):
        return policy
    from prudent.exact.policies import pair_weights

    weights = pair_weights(model, policy, np.diff(model.table.state_ptr) > 0, 0, None)
    listing = {}
    for position, state in enumerate(model.states):
        pairs = [pair for pair in model.pairs_of(position) if weights[pair]]
        actions = [model.action_names[int(model.pair_action[pair])] for pair in pairs]
        if pairs:
            listing[state] = (
                Dist(zip(actions, weights[pairs], strict=True)) if pairs[1:] else actions[0]
            )
    return listing


def _lookup(engine: Engine, policy: Any, steps: float) -> Lookup | None:
    """A solution's or a mapping's choices as a table, if the job is long enough to repay it."""
    if isinstance(policy, Mapping) and len(policy) < steps:
        known: Any = engine.names
        sure = [
            (state, action)
            for state, action in policy.items()
            if not isinstance(action, Dist)
            and (not engine.names or (state in known[0] and action in known[1]))
        ]
        timed = any(type(state) is tuple and len(state) == 2 for state, _ in sure[:1])
        if not sure or (timed and engine.states.find(sure[0][0]) is None):
            return None
        actions = np.array([[engine.pack_action(action) for _, action in sure]])
        return Lookup.of(_words(engine, [state for state, _ in sure]), actions)
    mdp = getattr(policy, "mdp", None)
    if (
        mdp is None
        or not hasattr(policy, "choices")
        or (engine.names and mdp.states is not engine.names.states)
    ):
        return None
    horizon = policy.criterion.horizon
    if not 0 < len(mdp.states) * (1 if horizon is None else horizon) < min(steps, MOST_LISTED):
        return None
    choices = np.array([policy.choices(time) for time in range(horizon or 1)])
    chosen = (choices >= 0).all(axis=0)
    if not chosen.any():
        return None
    codes = np.array([engine.pack_action(action) for action in mdp.action_names])
    return Lookup.of(_words(engine, mdp.states)[chosen], codes[mdp.pair_action[choices[:, chosen]]])


def _words(engine: Engine, states: Any) -> Ints:
    codec = getattr(states, "codec", None)
    if codec and codec.layout == engine.states.layout and not (codec.escaped or engine.names):
        return states.words.reshape(-1, engine.width)
    return np.array([engine.pack(state) for state in states])
