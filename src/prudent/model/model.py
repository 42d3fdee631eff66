"""`Model`: the simulator that a user writes."""

from collections.abc import Iterable
from typing import Any

from prudent.errors import ModelError
from prudent.model.chance import Chance


class Model:
    """Subclass this, usually as a frozen dataclass whose fields are the parameters.

    Write `start`, `actions` and `step`. States and actions are any hashable values, and all
    randomness goes through `chance`. These members are optional:

    - `discount`, `horizon`, `minimize`, `objective`: the criterion.
    - `player(state)` makes the model a game, and `final_reward(state)` pays at the end.
    - `states()` lists states to cover besides those that `start` leads to.
    - `observe(state)` gives a network its numbers, and `render(state)` gives a person text.
    - `value_range = (low, high)` promises that no state's value lies outside, so that search can
      prove a win. `all_actions` lists a network's outputs, where actions aren't small integers.
    - `symmetries(state)` yields pairs of an equivalent state and a dict from each action to
      its counterpart there.
    """

    def start(self, chance: Chance) -> Any:
        """The first state."""
        raise ModelError(f"{type(self).__name__} has no first state. Add start(self, chance).")

    def actions(self, state: Any) -> Iterable[Any]:
        """The legal actions; none once the process has ended. A Markov chain omits this."""
        return (None,)

    def step(self, state: Any, action: Any, chance: Chance) -> tuple[Any, ...]:
        """`(next_state, reward)`, or `(next_state, reward, duration)`."""
        raise ModelError(f"{type(self).__name__} needs step(self, state, action, chance).")

    def player(self, state: Any) -> int:
        """Who moves, counting from 0."""
        return 0

    def final_reward(self, state: Any) -> Any:
        """What is paid when the process ends in `state`, or is there at the horizon."""
        return 0.0


def defines(model: object, member: str) -> bool:
    """Whether `model` has its own version of an optional member."""
    found = getattr(model, member, None)
    return found is not None and getattr(found, "__func__", found) is not vars(Model).get(member)
