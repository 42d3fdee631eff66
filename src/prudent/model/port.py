"""`Port`: one thread's memory for calls into a model, and the interpreter's side of those calls."""

import ctypes
import math
import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from prudent.errors import ModelError
from prudent.model import backend, drivers, slots
from prudent.model.counts import Counts
from prudent.model.policy import Policy
from prudent.model.results import amounts, blame, listed, split
from prudent.model.sampler import CUTOFF, WORD, Sampler

_COMPILED = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)


class Port:
    """A driver's only argument. `compiler.primitives` has the machine's side of its methods."""

    drivers: ClassVar[dict[int, Callable[[Any], None]]] = {
        slots.START: drivers.start,
        slots.DESCRIBE: drivers.describe,
        slots.ADVANCE: drivers.advance,
        slots.ROLLOUT: drivers.rollout,
        slots.OBSERVE: drivers.observe,
        slots.ESTIMATE: drivers.estimate,
    }
    # The attributes that compiled drivers may read.
    _compiled: ClassVar[tuple[str, ...]] = (
        "model",
        "chance",
        "ints",
        "reals",
        "policy",
        "heuristic",
    )

    def __init__(self, engine: Any, seed: Any, policy: Policy, heuristic: Any = None) -> None:
        self.engine, self.model = engine, engine.model
        self.policy, self.heuristic = policy, heuristic
        self.streams = len(engine.streams)
        self.words = np.empty(slots.WORDS, np.int64)
        self.words[: slots.ACTIONS] = 0
        self.floats = self.words.view(np.float64)
        self.ints: Any = self.words.data.cast("B").cast("q")
        self.reals: Any = self.floats.data
        self.chance: Any = Sampler(self.counter(slots.RNG), Counts(CUTOFF))
        self.chance.counter[0] = seed_word(seed)
        self.ints[slots.CALLBACK], self.ints[slots.HANDLE] = _CALLBACK_ADDRESS, id(self)
        self.floats[slots.DISCOUNT], self.floats[slots.HORIZON] = 1.0, math.inf
        self.ledger = backend.ledger(type(self.model))  # type: ignore[arg-type]
        self.error: BaseException | None = None
        self.settled: set[int] = set()  # calls that are compiled, or known not to compile
        self.kept: list[Any] = []  # memory that compiled code points into
        self.interpreted, self.seconds = 0, 0.0  # the calls that the interpreter has run
        self.excuses: dict[int, str] = {}  # why a call can't be compiled

    def counter(self, slot: int) -> Any:
        return self.ints[slot : slot + 1].cast("B").cast("Q")

    def prepare(self, *calls: int, steps: float = 0) -> bool:
        """Compile `calls` if that pays, given how many more `steps` of the model are expected.

        True if they all run compiled. It is cheap to repeat.
        """
        if not self.settled.issuperset(calls):
            backend.prepare(self, [call for call in calls if call not in self.settled], steps)
        return all(map(self.ints.__getitem__, calls))

    def run(self, call: int) -> None:
        """Make a call from Python, as `calls.call` does from a kernel."""
        counter = self.ints[slots.RNG]
        if not self.run_compiled(call):
            self.ints[slots.RNG] = counter
            self.interpret(call)

    def run_compiled(self, call: int) -> bool:
        ints = self.ints
        return bool(ints[call] and _COMPILED(ints[call])(ints[slots.RECORD], ints[slots.SCRATCH]))

    def interpret(self, call: int) -> None:
        began = time.perf_counter()
        self.drivers[call](self)
        spent = time.perf_counter() - began
        self.ledger.seconds += spent
        self.seconds += spent
        self.interpreted += 1
        if self.seconds > backend.NOTICEABLE:
            backend.excuse(self, call)

    def check(self) -> None:
        """Raise whatever made a kernel's call fail."""
        error, self.error = self.error, None
        interrupted = self.ints[slots.ENTRY] and not self.ints[slots.DONE]
        self.ints[slots.ENTRY] = 0
        if error or interrupted:
            raise error or KeyboardInterrupt

    def forget_error(self) -> None:
        """Drop the failure of work that is thrown away, unless it was an interruption."""
        with suppress(Exception):
            self.check()

    def trial(self, call: int, state: Any, action: Any, run: Callable[[int], Any]) -> Any:
        """What a call writes, to compare compiled code with the interpreter."""
        self.words[slots.ACTION : slots.ACTIONS] = 0
        self.put_state(self.ints, slots.STATE, state)
        self.put_actions(self.ints, slots.ACTION, [action])
        self.ints[slots.RNG], self.ints[slots.STEP_LIMIT] = 1, 8
        self.reals[slots.DISCOUNT], self.reals[slots.HORIZON] = 0.5, math.inf
        run(call)
        start = slots.OBSERVATION if call == slots.OBSERVE else slots.ACTIONS
        listing = self.words[start : start + self.ints[slots.COUNT]].tolist()
        rewards = self.floats[slots.REWARD : slots.ACTIONS].tolist()
        return self.words[slots.ACTION : slots.REWARD].tolist(), rewards, listing

    def twin(self) -> "Port":
        """A port of the same make, for trials."""
        return Port(self.engine, 0, self.policy, self.heuristic)

    # What drivers may do.

    def start(self) -> Any:
        return self.model.start(self.chance)

    def actions(self, state: Any) -> Sequence[Any]:
        try:
            actions = self.model.actions(state)
            if type(actions) not in (list, range, tuple):
                actions = listed(actions, state)
        except ModelError:
            raise
        except Exception as error:
            blame(error, state)
            raise
        if len(actions) > slots.MOST_ACTIONS:
            raise ModelError(
                f"State {state!r} has more than {slots.MOST_ACTIONS:,} actions. Split the choice "
                "into stages, with sub-steps of duration 0."
            )
        return actions

    def step(self, state: Any, action: Any) -> tuple[Any, tuple[float, ...], float]:
        """Compiled, this also frees every list made so far."""
        try:
            result = self.model.step(state, action, self.chance)
            if type(result) is tuple and len(result) == 2 and self.streams == 1:
                successor, reward = result
                if type(reward) in (int, float) and reward - reward == 0:
                    return successor, (reward,), 1.0
            successor, reward, duration = split(result)
            return successor, amounts(reward, self.streams), duration
        except Exception as error:
            blame(error, state, action)
            raise

    def player(self, state: Any) -> int:
        player = self.model.player(state)
        if not isinstance(player, int | Integral | np.bool_) or not (
            0 <= int(player) < max(2, self.streams)
        ):
            raise ModelError(
                f"player returned {player!r} in state {state!r}. Players count from 0, and more "
                "than two need a reward stream each."
            )
        return int(player)

    def final_reward(self, state: Any) -> tuple[float, ...]:
        return self._amounts(self.model.final_reward, state)

    def estimate(self, state: Any) -> tuple[float, ...]:
        return self._amounts(self.heuristic, state)

    def _amounts(self, function: Callable[[Any], Any], state: Any) -> tuple[float, ...]:
        try:
            return amounts(function(state), self.streams)
        except Exception as error:
            blame(error, state)
            raise

    def ask(self, state: Any, time: float, legal: Sequence[Any], chance: Sampler) -> Any:
        """The policy's choice, from the interpreter: compiled code gives up here."""
        return self.policy.choose(state, time, legal, chance)

    def release(self) -> None:
        """Compiled, this frees every list made so far."""

    def nothing(self) -> tuple[float, ...]:
        return (0.0,) * self.streams

    def get_state(self, ints: Any, at: int) -> Any:
        return self.engine.states.unpack(tuple(ints[at : at + self.engine.width]))

    def put_state(self, ints: Any, at: int, state: Any) -> None:
        ints[at : at + self.engine.width] = memoryview(self.engine.states.rows([state])).cast("q")

    def get_action(self, ints: Any, at: int) -> Any:
        return self.engine.actions.unpack((ints[at],))

    def put_actions(self, ints: Any, at: int, actions: Sequence[Any]) -> None:
        if actions:
            ints[at : at + len(actions)] = memoryview(self.engine.actions.rows(actions)).cast("q")

    def put_numbers(self, at: int, numbers: Any) -> int:
        flat = np.asarray(numbers, np.float64).ravel()
        if len(flat) > slots.MOST_ACTIONS:
            raise ModelError(f"observe may return at most {slots.MOST_ACTIONS:,} numbers.")
        self.floats[at : at + len(flat)] = flat
        return len(flat)


def seed_word(seed: Any) -> int:
    """A well-mixed word from None, a whole number or a tuple of those."""
    word = 0
    for part in seed if isinstance(seed, tuple) else (seed,):
        if part is not None and not isinstance(part, int | Integral):
            raise TypeError(f"seed must be a whole number, not {part!r}.")
        word += secrets.randbits(64) if part is None else int(part) + 0x9E3779B97F4A7C15
        for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB, 1):
            word = ((word ^ word >> 31) * factor) & WORD
    return word


@ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.py_object)
def _callback(port: Port) -> int:
    """ENTRY holds the call plus 1 until it is done, so that a failure always leaves a trace."""
    try:
        port.interpret(port.ints[slots.ENTRY] - 1)
        port.ints[slots.DONE], port.ints[slots.ENTRY] = 1, 0
    except BaseException as error:  # it can't cross the kernel, so `check` raises it
        port.error = error
    return 0


_CALLBACK_ADDRESS: Any = ctypes.cast(_callback, ctypes.c_void_p).value
