"""The ports that play whole episodes, with the policy and the model compiled as one loop."""

import time as clock
from collections.abc import Callable
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple

import numpy as np

from prudent.model import slots
from prudent.model.drivers import add
from prudent.model.policy import Policy, illegal_action
from prudent.model.port import Port
from prudent.model.sampler import Sampler, seek
from prudent.runtime.arrays import Floats, Ints, offsets

FADED = 1e-9  # an endless episode stops once the discount has shrunk a reward by this much
ENDED, LIMIT, FADE = range(3)  # why an episode stopped
PRIME = 2_147_483_629
LEAST_BUDGET, CALL_SECONDS = 64, 0.002  # of one call: its steps grow until it takes this long

# PLAY goes on with EPISODE from its STEPS-th step (-1: from the start), until it comes to episode
# LAST or has made BUDGET steps. An unfinished episode waits in STATE, TIME, WEIGHT and RETURN.
SEED, EPISODE, LAST, BUDGET, WEIGHT = range(slots.REWARD, slots.REWARD + 5)
RUNNING, FIRST = slots.FINAL, slots.OBSERVATION  # the totals so far; a state given as the start


class Log(NamedTuple):
    """What each episode came to."""

    totals: Any  # one for each episode and stream
    steps: Any
    times: Any
    endings: Any


def play(port: Any) -> None:
    ints, reals, log, streams = port.ints, port.reals, port.log, port.streams
    counter, dice, seed = port.chance.counter, port.dice, ints[SEED]
    discount, horizon, limit = reals[slots.DISCOUNT], reals[slots.HORIZON], ints[slots.STEP_LIMIT]
    episode, steps, budget = ints[EPISODE], ints[slots.STEPS], ints[BUDGET]
    faded = FADED if horizon == np.inf else -1.0
    while episode < ints[LAST] and budget > 0:
        port.release()
        for stream in range(streams):
            reals[RUNNING + stream] = 0.0 if steps < 0 else reals[slots.RETURN + stream]
        if steps < 0:
            seek(counter, seed, episode, -1)
            state, steps, time, weight = port.first(), 0, 0.0, 1.0
        else:
            state, time, weight = (
                port.get_state(ints, slots.STATE),
                reals[slots.TIME],
                reals[WEIGHT],
            )
        before, pause = steps, min(limit, steps + budget)
        while True:
            actions = port.actions(state)
            ended = len(actions) == 0 or time >= horizon
            if ended or steps >= pause or weight < faded:
                break
            # Each step has its own numbers, so policies stay in step whatever each has drawn.
            seek(dice.counter, seed, episode, -2 - steps)
            action = port.choose(state, time, actions)
            seek(counter, seed, episode, steps)
            state, reward, duration = port.step(state, action)
            add(reals, RUNNING, reward, weight)
            weight *= discount if duration == 1 else discount**duration
            time += duration
            steps += 1
        budget -= steps - before + 1
        if not (ended or steps >= limit or weight < faded):
            port.put_state(ints, slots.STATE, state)
            reals[slots.TIME], reals[WEIGHT] = time, weight
            for stream in range(streams):
                reals[slots.RETURN + stream] = reals[RUNNING + stream]
            break
        if ended:
            add(reals, RUNNING, port.final_reward(state), weight)
        for stream in range(streams):
            log.totals[episode * streams + stream] = reals[RUNNING + stream]
        log.steps[episode], log.times[episode] = steps, time
        log.endings[episode] = ENDED if ended else FADE if weight < faded else LIMIT
        episode, steps = episode + 1, -1
    ints[EPISODE], ints[slots.STEPS] = episode, steps


class Plan(NamedTuple):
    """What all the policies of one simulation share."""

    seed: int
    discount: float
    horizon: float
    max_steps: int
    start: Ints | None  # packed


class Lookup(NamedTuple):
    """A listed policy as a hash table. Bucket b holds the entries ptr[b]:ptr[b + 1]."""

    ptr: Ints
    keys: Ints  # (entries, words)
    actions: Any  # (times * entries,) packed
    times: int

    @staticmethod
    def of(keys: Ints, actions: Ints) -> "Lookup":
        buckets, mixed = 2 << len(keys).bit_length(), np.zeros(len(keys), np.int64)
        for words in keys.T:
            mixed = mix(mixed, words)
        mixed &= buckets - 1
        order = np.argsort(mixed)
        ptr = offsets(np.bincount(mixed, minlength=buckets))
        return Lookup(ptr, keys[order], view(actions[:, order].ravel()), len(actions))


def mix(mixed: Any, word: Any) -> Any:
    return (mixed + word % PRIME) * 1_103_515_245 % PRIME


def view(array: Ints | Floats) -> Any:
    return array.data.cast("B").cast("d" if array.dtype.kind == "f" else "q")


class Episodes(Port):
    drivers: ClassVar[dict[int, Callable[[Any], None]]] = {slots.PLAY: play}
    _compiled: ClassVar[tuple[str, ...]] = (
        *("model", "policy", "chance", "dice", "ints", "reals", "log", "streams", "origin"),
    )

    def __init__(
        self,
        engine: Any,
        policy: Policy,
        plan: Plan,
        episodes: int | Log,
        lookup: Lookup | None = None,
    ) -> None:
        super().__init__(engine, 0, policy)
        self.plan, self.lookup, self.width = plan, lookup, engine.width
        self.dice = Sampler(self.counter(slots.POLICY_RNG), self.chance.counts)
        if not isinstance(episodes, Log):
            sizes = (
                (episodes * self.streams, float),
                (episodes, int),
                (episodes, float),
                (episodes, int),
            )
            episodes = Log(*(view(np.zeros(*size)) for size in sizes))
        self.log, self.budget = episodes, LEAST_BUDGET
        self.origin = None if plan.start is None else FIRST
        self.words[FIRST : FIRST + self.width] = 0 if plan.start is None else plan.start
        self.ints[SEED], self.ints[slots.STEP_LIMIT] = plan.seed, plan.max_steps
        self.reals[slots.DISCOUNT], self.reals[slots.HORIZON] = plan.discount, plan.horizon

    def another(self, episodes: int | Log) -> "Episodes":
        return type(self)(self.engine, self.policy, self.plan, episodes, self.lookup)

    def assign(self, first: int, last: int) -> None:
        self.ints[EPISODE], self.ints[LAST], self.ints[slots.STEPS] = first, last, -1

    def left(self) -> int:
        return int(self.ints[LAST] - self.ints[EPISODE])

    def proceed(self, seconds: float) -> None:
        """Play on for about that long. Where compiled code gives up, it closes in on the step at
        fault, so that the interpreter takes over only there."""
        deadline = clock.perf_counter() + seconds
        while self.left() and (began := clock.perf_counter()) < deadline:
            self.ints[BUDGET] = self.budget
            if self.run_compiled(slots.PLAY):
                factor = min(CALL_SECONDS / (clock.perf_counter() - began + 1e-9), 8)
                self.budget = max(int(self.budget * factor), LEAST_BUDGET)
            elif self.budget > LEAST_BUDGET:
                self.budget = max(self.budget // 64, LEAST_BUDGET)
            else:
                self.interpret(slots.PLAY)

    def share(self, parts: int) -> "list[Episodes]":
        """This port and more like it, which split its remaining episodes and fill one log."""
        first, left = self.ints[EPISODE], self.left()
        bounds = [first + left * part // parts for part in range(parts + 1)]
        self.ints[LAST], ports = bounds[1], [self]
        for span in pairwise(bounds[1:]):
            ports.append(self.another(self.log))
            ports[-1].assign(*span)
            ports[-1].prepare(slots.PLAY, steps=np.inf)
        return ports

    def twin(self) -> Port:
        return self.another(1)

    def trial(self, call: int, state: Any, action: Any, run: Callable[[int], Any]) -> Any:
        self.assign(0, 1)
        self.ints[SEED], self.ints[BUDGET], self.ints[slots.STEP_LIMIT] = hash(state), 16, 8
        run(call)
        return [column.tolist() for column in self.log]

    def first(self) -> Any:
        return self.start() if self.origin is None else self.get_state(self.ints, self.origin)

    def choose(self, state: Any, time: float, legal: Any) -> Any:
        return self.policy.choose(state, time, legal, self.dice)


class ListedEpisodes(Episodes):
    """For a solution or a mapping, which compiled code reads from a `Lookup`."""

    _compiled = (*(name for name in Episodes._compiled if name != "policy"), "lookup", "width")

    def choose(self, state: Any, time: float, legal: Any) -> Any:
        ints, lookup, mixed = self.ints, self.lookup, 0
        assert lookup is not None
        self.put_state(ints, slots.ACTIONS, state)
        for word in range(self.width):
            mixed = mix(mixed, ints[slots.ACTIONS + word])
        bucket = mixed & (len(lookup.ptr) - 2)
        for entry in range(lookup.ptr[bucket], lookup.ptr[bucket + 1]):
            if all(lookup.keys[entry, k] == ints[slots.ACTIONS + k] for k in range(self.width)):
                moment = int(time) if lookup.times > 1 else 0
                if moment < lookup.times:
                    action = self.get_action(lookup.actions, moment * len(lookup.keys) + entry)
                    if action not in legal:
                        raise illegal_action(state, action, legal)
                    return action
        return self.ask(state, time, legal, self.dice)


class Recorder(Episodes):
    """Plays episodes again in the interpreter, keeping each step."""

    rows: list[tuple[Any, ...]]

    def step(self, state: Any, action: Any) -> tuple[Any, tuple[float, ...], float]:
        successor, reward, duration = super().step(state, action)
        self.rows.append((state, action, successor, reward, duration))
        return successor, reward, duration
