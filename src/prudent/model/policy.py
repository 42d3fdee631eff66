"""Every form of policy as one callable."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from prudent.errors import ModelError
from prudent.model.sampler import Sampler, uniform
from prudent.probability.dist import Dist


class Policy:
    """`policy(state, time)` is an action or a `Dist` of actions."""

    timed = False  # whether the answer may depend on the time
    uniform = False  # whether every legal action is equally likely

    def __init__(self, rule: Any) -> None:
        self.rule = rule

    def __call__(self, state: Any, time: Any = 0) -> Any:
        return self.rule(state)

    def shares(self, state: Any, time: Any = 0) -> list[tuple[Any, Any]]:
        """Each action that may be taken, with its probability."""
        choice = self(state, time)
        return list(choice.items()) if isinstance(choice, Dist) else [(choice, 1)]

    def choose(self, state: Any, time: float, legal: Any, chance: Sampler) -> Any:
        """One of the `legal` actions, sampled."""
        action = realise(self(state, time), chance)
        if action not in legal:
            raise illegal_action(state, action, legal)
        return action


class _Timed(Policy):
    timed = True

    def __call__(self, state: Any, time: Any = 0) -> Any:
        return self.rule(state, clock(time))


class Uniform(Policy):
    uniform = True

    def __call__(self, state: Any, time: Any = 0) -> Any:
        return Dist.uniform(self.rule(state))

    def choose(self, state: Any, time: float, legal: Any, chance: Sampler) -> Any:
        return legal[int(uniform(chance.counter) * len(legal))]


class _Listed(Policy):
    def __call__(self, state: Any, time: Any = 0) -> Any:
        if state not in self.rule:
            raise ModelError(f"The policy has no action for state {state!r}. Add one.")
        return self.rule[state]


class _ListedByTime(Policy):
    timed = True

    def __call__(self, state: Any, time: Any = 0) -> Any:
        for key in (state, (state, time)):
            if key in self.rule:
                return self.rule[key]
        raise ModelError(f"The policy has no action for state {state!r} at time {time}. Add one.")


def as_policy(policy: Any, model: Any, horizon: int | None = None) -> Policy:
    """Read a function of the state or of the state and the time, a mapping, an object with
    `action(state)`, a `Dist` of actions or "uniform".

    `model` is anything with `actions(state)`. Under a horizon a mapping's keys may be
    `(state, time)`.
    """
    if isinstance(policy, Policy):
        return policy
    if isinstance(policy, str) and policy == "uniform":
        return Uniform(lambda state: model.actions(state))
    if isinstance(policy, Dist):
        return Policy(lambda state: policy)
    if isinstance(policy, Mapping):
        by_time = horizon is not None and any(
            type(key) is tuple and len(key) == 2 and key[1] in range(horizon) for key in policy
        )
        return _ListedByTime(policy) if by_time else _Listed(policy)
    if callable(getattr(policy, "action", None)):
        planned = getattr(getattr(policy, "criterion", None), "horizon", None) is not None
        if planned and "time" in arguments_of(policy.action):
            return _Timed(lambda state, time: policy.action(state, time=time))
        policy = policy.action
    if not callable(policy):
        raise TypeError(
            "A policy is a function of the state, a mapping from states to actions, a solution, "
            f'a Searcher or "uniform", not {policy!r}.'
        )
    parameters = arguments_of(policy)
    needed = [
        name
        for name, parameter in parameters.items()
        if parameter.default is parameter.empty and parameter.kind < parameter.VAR_POSITIONAL
    ]
    if len(needed) > 2:
        raise TypeError(f"A policy takes (state) or (state, time), not ({', '.join(needed)}).")
    optional_time = horizon is not None and list(parameters)[1:2] == ["time"]
    timed = len(needed) == 2 or (optional_time and not inspect.ismethod(policy))
    return _Timed(policy) if timed else Policy(policy)


def illegal_action(state: Any, action: Any, legal: Any) -> ModelError:
    """The error for a policy that chose `action` where only `legal` may be taken."""
    legal = list(legal)
    shown = ", ".join([*map(repr, legal[:12]), *["..."] * (len(legal) > 12)])
    return ModelError(
        f"The policy chose action {action!r} in state {state!r}, where it is not legal. "
        f"The legal actions there are {shown}."
    )


def realise(choice: Any, chance: Sampler) -> Any:
    return chance.draw(choice) if isinstance(choice, Dist) else choice


def clock(time: float) -> Any:
    """The time as a policy sees it: an int wherever it is whole, so that it can index."""
    return int(time) if time == int(time) else time


def arguments_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(function).parameters
    except ValueError:  # some built-in functions don't say
        return {}
