"""An `MDP` from a Gymnasium environment that lists its transitions."""

from typing import Any

import numpy as np

from prudent.errors import ModelError
from prudent.runtime.arrays import offsets
from prudent.runtime.extras import require
from prudent.table.arrays import from_outcomes
from prudent.table.mdp import MDP
from prudent.table.names import Names
from prudent.table.table import Outcomes

END = "end"


def from_gymnasium(env: Any, **settings: Any) -> MDP:
    """Termination belongs to a transition, so those flagged lead to an added state, "end"."""
    if isinstance(env, str):
        env = _make(env)
    inner = env.unwrapped
    if not hasattr(inner, "P"):
        raise ModelError(
            f"{type(inner).__name__} does not list its transitions in `P`. "
            "Write it as a prudent.Model instead."
        )
    if getattr(inner, "fickle_passenger", False):
        raise ModelError(
            "fickle_passenger=True acts through hidden state, so `P` does not describe this "
            "environment. Turn it off, or write it as a prudent.Model."
        )
    P = inner.P if isinstance(inner.P, dict) else dict(enumerate(inner.P))
    states = Names([*P, END])
    actions = Names(list(dict.fromkeys(action for state in P for action in P[state])))
    pairs = [(action, listed) for state in P for action, listed in P[state].items()]
    outcomes = [outcome for _, listed in pairs for outcome in listed]
    chances, targets, rewards, ends = zip(*outcomes, strict=True)
    successor = [states.find(END if end else to) for to, end in zip(targets, ends, strict=True)]
    start = getattr(inner, "initial_state_distrib", None)
    limit = getattr(env.spec, "max_episode_steps", None)
    note = f"The environment's time limit of {limit} steps applies only with horizon={limit}."
    return from_outcomes(
        states=states,
        action_names=actions,
        state_ptr=offsets([len(P[state]) for state in P] + [0]),
        pair_action=np.array([actions.find(action) for action, _ in pairs]),
        outcomes=Outcomes(
            offsets([len(listed) for _, listed in pairs]),
            np.array(successor),
            np.array(chances, float),
            np.array([rewards], float),
            None,
        ),
        start=None if start is None else np.append(np.asarray(start, float), 0.0),
        labels={END: np.arange(len(states)) == len(P)},
        notes=(note,) if limit else (),
        **settings,
    )


def _make(name: str) -> Any:
    gymnasium = require("gymnasium", "gym")
    try:
        return gymnasium.make(name)
    except gymnasium.error.Error as error:
        raise ModelError(f"Gymnasium could not make {name!r}: {error}") from error
