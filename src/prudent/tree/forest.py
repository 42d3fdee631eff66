"""A tree together with the model behind it, and the running of one search on it."""

import math
from collections.abc import Callable, Sequence
from time import monotonic
from typing import Any

import numpy as np

from prudent.display.progress import progress
from prudent.errors import ModelError
from prudent.model import slots
from prudent.model.criterion import Criterion
from prudent.model.engine import Engine
from prudent.runtime.arrays import Ints
from prudent.runtime.threads import in_parallel
from prudent.tree import tree as layout
from prudent.tree.evaluators import consult, evaluator_for
from prudent.tree.growth import grown, new_tree
from prudent.tree.options import MOST_SIMULATIONS, Options
from prudent.tree.plan import (
    BATCHED,
    DEEPEST,
    DRAW,
    FRAME,
    HEURISTIC,
    ROLLOUTS,
    ROOT,
    SETTINGS,
    Plan,
)
from prudent.tree.tree import BLOCK, CULPRIT, FAULT
from prudent.tree.walking import plant, walk

SLICE = 0.005  # seconds between looks at the clock and at Ctrl-C
MOST_WORK = 1 << 16  # simulations in one slice
STRIDE = 4
NEGLIGIBLE = 1e-3  # a rollout ends once the discount has shrunk rewards to this
LONGEST_ROLLOUT = 10_000


class Packed(Sequence[Any]):
    """States that are already the words of an engine."""

    def __init__(self, engine: Engine, words: Ints) -> None:
        self.engine, self.words = engine, words

    def __getitem__(self, position: Any) -> Any:
        return self.engine.unpack(self.words[position])

    def __len__(self) -> int:
        return len(self.words)


class Forest:
    """The trees of one or more roots. They share their arrays, and what the evaluator has said."""

    def __init__(
        self, model: Any, criterion: Criterion, options: Options, states: Sequence[Any], seed: Any
    ) -> None:
        self.criterion, self.options = criterion, options
        engine = states.engine if isinstance(states, Packed) else Engine(model, states[0])
        self.engine = engine
        self.ports = [
            engine.port(seed and (*seed, thread), options.rollout, options.heuristic)
            for thread in range(options.threads)
        ]
        for port in self.ports:
            port.floats[slots.DISCOUNT] = criterion.discount
            port.floats[slots.HORIZON] = (
                math.inf if criterion.horizon is None else criterion.horizon
            )
        self.evaluator = None
        self.leaves, leaf_call = ROLLOUTS, [slots.ROLLOUT]
        if options.heuristic is not None:
            self.leaves, leaf_call = HEURISTIC, [slots.ESTIMATE]
        elif options.evaluator is not None:
            self.evaluator = evaluator_for(options.evaluator, engine, states[0])
            self.leaves, leaf_call = BATCHED, [slots.OBSERVE] * (self.evaluator.size > 0)
        self.calls = (slots.DESCRIBE, slots.ADVANCE, *leaf_call)
        expected = options.simulations or int(1e6 * min(options.seconds or 0, 0.25))
        nodes = len(states) * (expected + 1) + BLOCK * options.threads
        self.tree = new_tree(engine, criterion, nodes, 1 + (self.leaves == BATCHED), options.memory)
        self.blocks = np.zeros((options.threads, 16, 2), np.int64)  # cache lines apart
        self.full = False

    def plan(self, states: Sequence[Any], times: Any) -> Plan:
        """A search of `states`, each in a tree of its own."""
        options, count = self.options, len(states)
        expected = options.simulations or int(40_000 * (options.seconds or 0))
        batch = options.batch or min(64, expected // 64)
        each = max(1, batch // count) if self.evaluator else -(-options.threads // count)
        roots = np.zeros(count, ROOT)
        roots["ply"], roots["budget"] = (
            np.arange(count) << 32,
            options.simulations or MOST_SIMULATIONS,
        )
        if self.criterion.horizon is not None:
            roots["time"] = times
            if not (roots["time"] >= 0).all():
                raise ValueError(f"time must be a number of at least 0, not {times!r}.")
        stride = STRIDE + (each - 1).bit_length() * bool(self.evaluator)
        steps = rollout_steps(self.criterion)
        rule, seed = (
            (options.exploration, options.noise, options.gumbel),
            self.ports[0].words[slots.RNG],
        )
        settings = self.leaves, *rule, stride, seed, steps, 0, 0, 0
        return Plan(
            roots,
            states.words if isinstance(states, Packed) else self.engine.pack_many(states),
            np.empty((count, 0), DRAW),
            np.empty((count * each, DEEPEST), FRAME),
            np.zeros(count * each, np.int64),
            np.empty(count * each, np.int64),
            np.empty((count * each, self.evaluator.size if self.evaluator else 0), np.float32),
            np.array([settings], SETTINGS),
        )

    def plant(self, plan: Plan) -> None:
        """Compile the model if the job deserves it, and make the roots."""
        options = self.options
        simulations = min(
            len(plan.roots) * (options.simulations or MOST_SIMULATIONS),
            math.inf if options.seconds is None else 1e6 * options.seconds,
        )
        for port in self.ports:
            port.prepare(*self.calls, steps=simulations * (20 if self.leaves == ROLLOUTS else 4))
        plant(self.tree, plan, self.ports[0].words, self.blocks[0])
        while self.tree.tally[FAULT]:
            self._mend()
            if self.full:
                raise ValueError(f"memory={options.memory:,} bytes can't hold the roots. Raise it.")
            plant(self.tree, plan, self.ports[0].words, self.blocks[0])

    def run(self, plan: Plan) -> None:
        """Simulate until the budget is spent, every root is solved, or memory is full."""
        options, tally = self.options, self.tree.tally
        self.began = monotonic()
        with progress("Searching", 1.0) as update:
            while not all(in_parallel(lambda t: self._work(plan, t, update), options.threads)):
                self._mend()
                plan.settings["stop"] |= self.full
            if tally[FAULT] != layout.FULL:
                self._mend()
            tally[FAULT] = 0

    def _work(self, plan: Plan, thread: int, update: Callable[..., None]) -> bool:
        """One thread's part, in slices of time. False if it broke off on a fault."""
        options, tree, port = self.options, self.tree, self.ports[thread]
        start, end = (len(plan.paths) * part // options.threads for part in (thread, thread + 1))
        blocks, rows = self.blocks[thread], plan.settings["rows"]
        deadline = math.inf if options.seconds is None else self.began + options.seconds
        quick = options.seconds is None and all(port.ints[call] for call in self.calls)
        work, last, looked = (
            1 + 1024 // (end - start or 1) if quick else 16,
            monotonic(),
            self.began,
        )
        try:
            while not walk(tree, plan, port.words, blocks, start, end, work):
                pace = SLICE / max(monotonic() - last, 1e-9)
                if self.evaluator and rows[0]:
                    consult(self.evaluator, tree, plan, self.criterion, int(rows[0]))
                if tree.tally[FAULT]:
                    return False
                last = monotonic()
                if last >= deadline:
                    plan.settings["stop"] = True
                pace *= min(1, (deadline - last) / SLICE)
                work = max(1, min(int(work * min(pace, 64)), MOST_WORK // (end - start)))
                if last - looked > 0.1:
                    looked = last
                    self._look_up(plan, thread, update)
        except BaseException:
            tree.tally[FAULT] = layout.MODEL  # the other threads stop too
            raise
        return True

    def _look_up(self, plan: Plan, thread: int, update: Callable[..., None]) -> None:
        """Show progress, and compile a model that turns out to be slow."""
        options = self.options
        if options.seconds is None:
            self.ports[thread].prepare(*self.calls)
        if thread == 0:
            done = int(np.minimum(plan.roots["taken"], plan.roots["budget"]).sum())
            timed = (monotonic() - self.began) / options.seconds if options.seconds else 0
            update(max(done / plan.roots["budget"].sum(), timed), f"{done:,} simulations")

    def _mend(self) -> None:
        """Make room if the kernels lacked it, and raise any other fault as an error."""
        tree, engine = self.tree, self.engine
        for port in self.ports:
            port.check()
        fault, culprit = tree.tally[FAULT], tree.tally[CULPRIT]
        tree.tally[FAULT] = 0
        if fault == layout.FULL:
            larger = grown(tree, self.options.memory)
            self.tree, self.full = larger or tree, larger is None
        elif fault == layout.NO_SLOT:
            raise ModelError(
                f"The evaluator's priors have no column for action "
                f"{engine.unpack_action(tree.actions[culprit])!r}. Column i belongs to action i, "
                "or to model.all_actions[i] if the model lists all its actions there."
            )
        elif fault:
            raise ModelError(FAULTS[fault].format(repr(engine.unpack(tree.states[culprit]))))


FAULTS = {
    layout.PLAYER_NUMBER: "player() is out of range in state {}. With one reward the players are "
    "0 and 1; for more players, return a tuple with a reward for each.",
    layout.NOT_FINITE: "A reward or value that follows state {} is NaN or infinite. Search needs "
    "finite ones: leave a forbidden action out of actions() instead.",
    layout.OUT_OF_RANGE: "The value of state {} lies outside the model's value_range. Widen the "
    "range, or remove it.",
    layout.OBSERVATION_SIZE: "observe() must always give as many numbers, but differs in state {}.",
}


def rollout_steps(criterion: Criterion) -> int:
    """How far from the root rollouts go, if the process does not end first."""
    # Some steps may take no time, so a horizon may lie many steps away.
    steps = DEEPEST if criterion.horizon is None else DEEPEST + 16 * criterion.horizon
    if criterion.discount < 1:
        fading = math.log(NEGLIGIBLE) / math.log(max(criterion.discount, 0.8))
        steps = min(math.ceil(fading), max(steps, LONGEST_ROLLOUT))
    return steps
