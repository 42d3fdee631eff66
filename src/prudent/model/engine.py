"""The engine: any model behind a few calls on machine words, for kernels that are compiled once.

    engine = Engine(model, state)      # a Model or an MDP; then any states that you will start from
    port = engine.port(seed)           # one for each thread
    port.prepare(ADVANCE, ROLLOUT, steps=predicted)   # before the job, and between its batches
    your_kernel(port.words, ...)       # keep `port` alive meanwhile
    port.check()                       # raises the model's own error, or KeyboardInterrupt

A state is `engine.width` int64 words and an action is one; they are equal exactly when Python's
values are. `pack`, `unpack`, `pack_action` and `unpack_action` convert. Words mean something only
to the engine that made them, and an engine reads the parameters once, so make one for each job.

A kernel writes the inputs into `words`, at the positions named in `slots`, then runs
`if not call(words, ADVANCE): return` and reads the outputs. `call`, `real`, `set_real` and
`uniform` are in `calls`. Python does the same with `port.run(ADVANCE)`, `port.words` and
`port.floats`. Floats are marked * below; REWARD, FINAL and RETURN have one for each of
`engine.streams`, just as the model pays them.

    call      reads                     writes
    DESCRIBE  STATE                     COUNT legal ACTIONS; PLAYER; FINAL* if COUNT is 0
    START                               STATE, sampled, and its description as above
    ADVANCE   STATE, ACTION             STATE (the sampled successor) and its description;
                                        REWARD*, DURATION*, RANDOM (0 if nothing was drawn)
    ROLLOUT   STATE, DISCOUNT*, TIME*,  RETURN* (discounted to STATE; with the final reward if it
              HORIZON*, STEP_LIMIT      ends or reaches the horizon), STEPS, CUT (1 at the limit)
    ESTIMATE  STATE                     RETURN*: the port's `heuristic(state)`
    OBSERVE   STATE                     COUNT numbers at OBSERVATION*, flattened

Inputs keep their values unless listed as written. A rollout follows the port's `policy`, or else
is uniform; with TIME at HORIZON (inf by default) it gives just the final reward. `words[RNG]` is
the whole state of the generator.

Calls start out interpreted. `prepare` compiles those named once the job is predicted to be large,
or the model has kept the interpreter busy for a while. A call that compiled code can't finish
exactly as Python would (an error, an overflow, a state of a new shape) is done over by the
interpreter. So words, draws and results never depend on which of the two ran. `backend.force`
picks one, for tests and benchmarks.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from prudent.model.model import Model, defines
from prudent.model.packing import Codec
from prudent.model.policy import Policy, Uniform, as_policy, illegal_action
from prudent.model.port import Port
from prudent.model.probe import probe
from prudent.probability.dist import Dist
from prudent.runtime.arrays import Ints


class Engine:
    """A model, with the packing of its states and actions."""

    def __init__(self, model: Any, *states: Any) -> None:
        self.model = simulator_of(model)
        # A table's simulator counts its states and actions, and carries the user's names.
        self.names = getattr(self.model, "_names", None)
        self.sample = probe(self.model, [self.inner(0, state) for state in states])
        self.streams: tuple[str, ...] = self.names.streams if self.names else self.sample.streams
        self.is_game = defines(self.model, "player")
        self.states = Codec(self.sample.state_layout, "state", self.sample.ambiguous)
        self.actions = Codec(self.sample.action_layout, "action", self.sample.ambiguous)
        self.width = self.states.width

    def port(
        self,
        seed: Any = None,
        policy: Any = None,
        heuristic: Callable[[Any], Any] | None = None,
    ) -> Port:
        """One thread's access. `seed` is None, a whole number, or a tuple such as (seed, thread).

        `policy` guides ROLLOUT. `heuristic(state)` serves ESTIMATE, and returns what a reward may.
        """
        if heuristic is not None and self.names:
            given, names = heuristic, self.names.states
            heuristic = lambda position: given(names[position])  # noqa: E731
        return Port(self, seed, self.policy("uniform" if policy is None else policy), heuristic)

    def policy(self, policy: Any, horizon: int | None = None) -> Policy:
        """A user's policy as the drivers call it."""
        rule = as_policy(policy, self.model, horizon)
        if rule.uniform or not self.names:
            return Uniform(None) if rule.uniform else rule

        def by_position(position: int, time: Any) -> Any:
            state, legal = self.outer(0, position), self.model.actions(position)
            numbers = {self.outer(1, action): action for action in legal}
            shares = rule.shares(state, time)
            for action, _ in shares:
                if action not in numbers:
                    raise illegal_action(state, action, numbers)
            chosen = [(numbers[action], share) for action, share in shares]
            return Dist(chosen) if len(chosen) > 1 else chosen[0][0]

        return as_policy(by_position, self.model)

    def pack(self, state: Any) -> Ints:
        return np.array(self.states.pack(self.inner(0, state)), np.int64)

    def pack_many(self, states: Sequence[Any]) -> Ints:
        """A row of words for each."""
        words = self.states.rows([self.inner(0, state) for state in states])
        return np.frombuffer(words, np.int64).reshape(-1, self.width).copy()

    def unpack(self, words: Sequence[int] | Ints) -> Any:
        return self.outer(0, self.states.unpack(tuple(map(int, words[: self.width]))))

    def pack_action(self, action: Any) -> int:
        return self.actions.pack(self.inner(1, action))[0]

    def unpack_action(self, word: int) -> Any:
        return self.outer(1, self.actions.unpack((int(word),)))

    def inner(self, which: int, value: Any) -> Any:
        """A user's state (0) or action (1) as the simulator knows it; `outer` is the inverse."""
        if not self.names:
            return value
        if value not in self.names[which]:
            raise ValueError(f"The table has no {('state', 'action')[which]} {value!r}.")
        return self.names[which].find(value)

    def outer(self, which: int, value: Any) -> Any:
        return self.names[which][value] if self.names else value


def simulator_of(model: Any) -> Model:
    """The `Model` that samples `model`. An `MDP` supplies one through its `_simulator()`."""
    if isinstance(model, type):
        raise TypeError(f"Pass a model, not its class: {model.__name__}().")
    if not isinstance(model, Model) and not hasattr(model, "_simulator"):
        raise TypeError(f"Expected a prudent.Model or an MDP, not {type(model).__name__}.")
    return model if isinstance(model, Model) else model._simulator()
