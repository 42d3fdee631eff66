"""The port that lists every outcome of a batch of states."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any, ClassVar, NamedTuple

import numpy as np

from prudent.errors import ModelError
from prudent.model import slots
from prudent.model.counts import memory
from prudent.model.drivers import put
from prudent.model.policy import Policy, illegal_action
from prudent.model.port import Port
from prudent.model.replay import MOST_PATHS, Replay
from prudent.model.results import amounts, blame, split

BATCH = 1 << 13  # states
MOST_PAIRS = 1 << 17
HELD = 1 << 20  # a call takes up no further pair once it holds this many outcomes
INTERPRETED = 1 << 13  # the same for the interpreter, which holds them as objects
ALL, NONE = -1, -2  # plans; any other is where `chosen` holds a count and then the positions

# EXPAND reads LOADED states, and skips the first SKIP pairs of the first. It writes the number of
# states FINISHED, the pairs PASSED of the next, and the PAIRS listed.
LOADED, SKIP, FINISHED, PASSED, PAIRS = range(slots.RETURN, slots.RETURN + 5)


class Batch(NamedTuple):
    """An expansion's memory, as flat arrays."""

    todo: Any  # the words of each state
    plans: Any  # which of its actions to expand
    players: Any
    finals: Any  # one for each state and stream
    owners: Any  # of each pair, as a position in the batch
    actions: Any
    ends: Any  # where each pair's outcomes end
    successors: Any  # the words of each outcome
    chances: Any
    durations: Any
    rewards: Any  # one for each outcome and stream


def expand(port: Any) -> None:
    ints, batch, chance, chosen = port.ints, port.batch, port.chance, port.chosen
    emit, advance, chances = port.emit, chance.advance, batch.chances
    position, passed, pairs, size, budget = 0, ints[SKIP], 0, 0, port.budget()
    while position < ints[LOADED]:
        port.release()
        state, plan = port.get_state(batch.todo, position * port.width), batch.plans[position]
        put(batch.finals, position * port.streams, port.final_reward(state))
        batch.players[position] = 0
        if plan != NONE:
            actions = port.actions(state)
            port.put_actions(ints, slots.ACTIONS, actions)
            count = len(actions) if plan == ALL else chosen[plan]
            if count:
                batch.players[position] = port.player(state)
            while passed < count and size < budget and pairs < MOST_PAIRS:
                index = passed if plan == ALL else chosen[plan + 1 + passed]
                action = actions[index]
                chance.restart()
                while True:
                    emit(size, state, action)
                    chances[size] = advance()
                    size += 1
                    if not chance.length:
                        break
                batch.owners[pairs], batch.ends[pairs] = position, size
                batch.actions[pairs] = ints[slots.ACTIONS + index]
                pairs += 1
                passed += 1
            if passed < count:
                break
        position, passed = position + 1, 0
    ints[FINISHED], ints[PASSED], ints[PAIRS] = position, passed, pairs
    port.flush()


def restrict(port: "Expansion") -> None:
    """Plan the batch by the user's `stop` and `policy`. It may shorten the batch."""
    batch, used = port.batch, 0
    for position in range(port.ints[LOADED]):
        if used >= slots.MOST_ACTIONS:
            port.ints[LOADED] = position
            break
        if batch.plans[position] == NONE:
            continue
        state = port.get_state(batch.todo, position * port.width)
        if port.stop and port.stop(state):
            batch.plans[position] = NONE
        elif not port.policy.uniform and (legal := port.actions(state)):
            wanted = port.wanted(state, legal)
            batch.plans[position] = used
            for number in (len(wanted), *wanted):
                port.chosen[used] = number
                used += 1


class Expansion(Port):
    drivers: ClassVar[dict[int, Callable[[Any], None]]] = {
        slots.EXPAND: expand,
        slots.RESTRICT: restrict,
    }
    _compiled = ("model", "chance", "ints", "batch", "chosen", "width", "streams")

    def __init__(self, engine: Any, policy: Policy, stop: Callable[[Any], Any] | None) -> None:
        super().__init__(engine, 0, policy)
        self.stop, self.width, self.chance = stop, engine.width, Replay()
        self.chosen = memory(2 * slots.MOST_ACTIONS + 2)
        outcomes = HELD + MOST_PATHS
        columns = (
            *(memory(size) for size in (BATCH * self.width, BATCH, BATCH)),
            memory(BATCH * self.streams, "d"),
            *(memory(size) for size in (MOST_PAIRS, MOST_PAIRS, MOST_PAIRS, outcomes * self.width)),
            *(memory(size, "d") for size in (outcomes, outcomes, outcomes * self.streams)),
        )
        self.batch, self.arrays = Batch(*columns), Batch(*map(np.asarray, columns))
        self.results: list[Any] = []

    def first_states(self) -> list[tuple[Any, float]]:
        """Each path through `start`, with its probability."""
        self.chance.restart()
        paths = [(self.start(), self.chance.advance())]
        while self.chance.length:
            paths.append((self.start(), self.chance.advance()))
        return paths

    def wanted(self, state: Any, legal: Any) -> list[int]:
        """The positions among `legal` of the actions that the policy may take."""
        shares = self.policy.shares(state)
        for action, _ in shares:
            if action not in legal:
                raise illegal_action(state, action, legal)
        return sorted(legal.index(action) for action, _ in shares)

    def trial(self, call: int, state: Any, action: Any, run: Callable[[int], Any]) -> Any:
        self.put_state(self.batch.todo, 0, state)
        self.ints[LOADED], self.ints[SKIP], self.batch.plans[0] = 1, 0, 0
        self.chosen[0], self.chosen[1] = 1, self.actions(state).index(action)
        run(call)
        sizes = [0, 0, 1, self.streams, 1, 1, 1]
        sizes += [self.batch.ends[0] * each for each in (self.width, 1, 1, self.streams)]
        return [array[:size].tolist() for array, size in zip(self.arrays, sizes, strict=True)]

    def twin(self) -> Port:
        return Expansion(self.engine, self.policy, None)

    # What the driver may do.

    def budget(self) -> int:
        self.results = []
        return INTERPRETED

    def emit(self, at: int, state: Any, action: Any) -> None:
        """Take one path through the step. Its result is in the batch after `flush`."""
        try:
            self.results.append(self.model.step(state, action, self.chance))
        except Exception as error:
            blame(error, state, action)
            raise

    def flush(self) -> None:
        results, arrays, size = self.results, self.arrays, len(self.results)
        try:
            plain = set(map(type, results)) == {tuple} and set(map(len, results)) == {2}
            if plain:
                arrays.durations[:size] = 1
            else:
                results = list(map(split, results))
                arrays.durations[:size] = list(map(itemgetter(2), results))
            rewards = list(map(itemgetter(1), results))
            paid = arrays.rewards[: size * self.streams]
            if self.streams == 1 and set(map(type, rewards)) <= {int, float, np.float64}:
                paid[:] = rewards
                for at in np.flatnonzero(~np.isfinite(paid)):
                    amounts(rewards[at], 1)
            else:
                paid[:] = [part for reward in rewards for part in amounts(reward, self.streams)]
            words = self.engine.states.rows(list(map(itemgetter(0), results)))
            arrays.successors[: size * self.width] = np.frombuffer(words, np.int64)
        except ModelError:
            self._find_fault()
            raise

    def _find_fault(self) -> None:
        """Go through the results one by one, to name the state and action at fault."""
        pair = 0
        for at, result in enumerate(self.results):
            pair += at == self.batch.ends[pair]
            try:
                successor, reward, _ = split(result)
                amounts(reward, self.streams)
                self.engine.states.rows([successor])
            except ModelError as error:
                state = self.get_state(self.batch.todo, self.batch.owners[pair] * self.width)
                blame(error, state, self.get_action(self.batch.actions, pair))
                raise error from None
