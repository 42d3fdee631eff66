"""`train`: workers play with the latest network while this thread learns from what they found."""

import math
from dataclasses import asdict, dataclass
from numbers import Real
from time import monotonic
from typing import Any

import numpy as np

from prudent.analysis.parallel import worker_count
from prudent.display.progress import progress
from prudent.errors import ModelError
from prudent.formats.atomic import FilePath
from prudent.learning.agent import Agent, Progress, summary
from prudent.learning.checkpoint import Checkpoint, Saved
from prudent.learning.replay import Replay, Samples
from prudent.learning.selfplay import Job, Round, Unfinished
from prudent.learning.strength import yardstick
from prudent.learning.survey import Survey, survey
from prudent.learning.task import observation_shape
from prudent.learning.workers import Workers
from prudent.model.criterion import Criterion, Objective
from prudent.model.engine import Engine, simulator_of
from prudent.model.model import defines
from prudent.model.port import seed_word
from prudent.runtime.threads import thread_count

MOST_REUSE = 16  # how often a position is learnt from, on average
MOVES, MOST_GAMES = 12, 512  # a round should follow each of its games for some moves
POINTS, MEASURING = 25, 0.03  # on the learning curve, and the share of time that they may take


def train(
    model: Any,
    *,
    seconds: float = 60,
    seed: int | None = None,
    network: Any = None,
    checkpoint: FilePath | None = None,
    executor: Any = None,
    threads: int | None = None,
    discount: float | None = None,
    horizon: int | None = None,
    average: bool = False,
    minimize: bool | None = None,
    objective: Objective | None = None,
) -> Agent:
    """Learn priors and values for a model that has `observe`, by `seconds` of self-play.

    `network` is your own PyTorch module, from a batch of observations to (logits, values); a copy
    is trained. With `checkpoint`, a folder, the same call resumes a run that was stopped, and a
    larger `seconds` extends it. Self-play runs on `threads`, or on an `executor` or Dask client.
    The rest override the model's criterion, as in `solve`.
    """
    if not isinstance(seconds, Real) or not 0 < float(seconds) < math.inf:
        raise ValueError(f"seconds must be a positive number, not {seconds!r}.")
    if average and (discount, horizon) != (None, None):
        raise ValueError("average=True does not go with a discount or a horizon. Leave one out.")
    criterion = Criterion.of(
        model, discount=discount, horizon=horizon, minimize=minimize, objective=objective
    )
    model, cores = simulator_of(model), thread_count(threads)
    example = np.zeros((2, *observation_shape(Engine(model))), np.float32)

    from prudent.learning.network import count_logits, using_threads

    if criterion.horizon is not None and not average:
        example = np.zeros((2, example[0].size + 1), np.float32)
    columns = None if network is None else count_logits(network, example)
    learning = cores if executor else max(1, cores // 4)
    workers = worker_count(executor) if executor else max(1, cores - learning)
    run = Run(model, survey(model, criterion, average, columns), float(seconds), seed)
    with using_threads(learning):
        run.open(network, learning + workers, checkpoint)
        return run.finish(executor, workers)


@dataclass
class Counters:
    seconds: float = 0.0
    positions: int = 0
    episodes: int = 0  # that came to their end
    steps: int = 0
    loss: float = 0.0
    offset: float = 0.0  # left out of the values that the replay holds


class Run:
    def __init__(self, model: Any, found: Survey, seconds: float, seed: int | None) -> None:
        self.model, self.survey, self.task, self.seconds = model, found, found.task, seconds
        self.random = np.random.default_rng(seed_word(seed))
        self.replay, self.counters = Replay(self.random), Counters()
        self.history: list[Progress] = []
        self.round_seconds = min(math.sqrt(seconds) / 14, 3.0)
        self.games, self.measuring = 32, 0.0
        self.began: float | None = None  # the clock starts with the first round, after compilation
        self.alone = not defines(model, "player")

    def open(self, body: Any, cores: int, folder: FilePath | None) -> None:
        """Make a network, or take up that of a checkpoint."""
        from prudent.learning.learner import Learner
        from prudent.learning.network import Network, Perceptron, torch

        self.checkpoint = None if folder is None else Checkpoint(folder)
        saved = self.checkpoint.load(self.model, body, self.replay) if self.checkpoint else None
        if saved:
            for name in ("model", "parameters", "criterion", "average", "shape"):
                if (then := getattr(saved.agent.task, name)) != (now := getattr(self.task, name)):
                    raise ModelError(
                        f"The checkpoint in {folder} is of another run: its {name} was {then}, "
                        f"and is now {now}. Name another folder, or delete that one."
                    )
            self.task, self.counters = saved.agent.task, Counters(**saved.counters)
            self.learner = Learner(saved.agent.network, self.counters.steps)
            self.learner.restore(saved.optimizers)
        else:
            with torch.random.fork_rng([]):
                torch.manual_seed(int(self.random.integers(1 << 62)))
                if body is None:
                    body = Perceptron.sized_for(self.task, self.survey.inputs, self.seconds * cores)
            self.learner = Learner(Network(body, self.task))
        self.yardstick = yardstick(self.model, self.task, self.survey.length, self.seconds / 100)
        if saved and saved.agent.measure == self.yardstick.name:
            self.history = list(saved.agent.history)

    def finish(self, executor: Any, count: int) -> Agent:
        counters, learner, replay = self.counters, self.learner, self.replay
        with Workers(executor, count, self.job) as workers, progress("Training", 1.0) as update:
            while (left := 1 - self.elapsed() / self.seconds) > 0 or not learner.steps:
                batch = min(learner.batch, max(32, len(replay) // 4))
                hungry = counters.steps * batch < MOST_REUSE * replay.total
                if hungry:
                    loss = learner.step(replay.draw(batch), max(left, 0))
                    counters.steps += 1
                    counters.loss += (loss - counters.loss) / min(counters.steps, 20)
                for found in workers.finished(0 if hungry else 0.1):
                    self.absorb(found)
                note = "".join(f"{self.yardstick.name} {summary(p)}" for p in self.history[-1:])
                update(1 - left, f"{counters.positions:,} positions  {note}")
        self.measure()
        return self.agent()

    def elapsed(self) -> float:
        return self.counters.seconds if self.began is None else monotonic() - self.began

    def agent(self) -> Agent:
        agent = self.snapshot()
        agent.network.level.add_(self.counters.offset)
        return agent

    def snapshot(self) -> Agent:
        """As it is learnt, without the offset."""
        network = self.learner.network.frozen()
        return Agent(self.model, self.task, network, self.yardstick.name, self.history)

    def job(self, unfinished: Unfinished) -> Job:
        opening, seed = min(self.survey.length / 3, 30), int(self.random.integers(1 << 62))
        return Job(self.agent(), unfinished, self.games, self.round_seconds, opening, seed)

    def absorb(self, found: Round) -> None:
        """Take in a round, and save the run."""
        counters, samples = self.counters, self.centred(found)
        self.began = self.began or monotonic() - counters.seconds - self.round_seconds
        counters.positions += found.positions
        self.games = min(max(found.positions // MOVES, 8), MOST_GAMES)
        last = self.history[-1].seconds if self.history else 0.0
        affordable = self.measuring <= MEASURING * self.elapsed()
        if affordable and self.elapsed() > last + self.seconds / POINTS:
            self.measure()
        self.replay.add(samples)
        self.learner.rescale(self.replay.draw_values(20_000))
        if self.checkpoint:
            counters.seconds = self.elapsed()
            saved = Saved(self.snapshot(), self.learner.arrays(), asdict(counters))
            self.checkpoint.save(saved, self.replay, samples)

    def centred(self, found: Round) -> Samples:
        """While no episode ends, all values share a large level that would take very long to
        learn. So the network learns the differences, and the level comes from the rewards."""
        counters, values = self.counters, found.samples.values
        counters.episodes += found.episodes
        centre = counters.offset
        if self.alone and not counters.episodes and self.task.criterion.discount < 1:
            centre = values.mean()
            counters.offset += (found.level - counters.offset) * (0.3 if counters.steps else 1)
        return found.samples._replace(values=values - centre)

    def measure(self) -> None:
        began, counters = self.elapsed(), self.counters
        strength = self.yardstick(self.agent())
        self.history.append(Progress(began, counters.positions, counters.loss, *strength))
        self.measuring += self.elapsed() - began
