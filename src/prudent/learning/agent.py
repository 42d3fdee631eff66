"""`Agent`: a trained network, as a policy and as an evaluator."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from prudent.display.document import Document, Shown, Table, figure
from prudent.errors import ModelError
from prudent.formats.atomic import FilePath
from prudent.learning import storage
from prudent.learning.survey import observed
from prudent.learning.task import Task
from prudent.model.engine import simulator_of
from prudent.model.results import listed

REMEMBERED = 1 << 18  # choices
ROWS_SHOWN = 12


class Progress(NamedTuple):
    """A point on the learning curve. `low` and `high` bound the `strength`."""

    seconds: float
    positions: int
    loss: float
    strength: float
    low: float
    high: float


class Agent(Shown):
    """What `train` returns. Pass it as a policy, or to `search` as `evaluator=`.

    `history` is the learning curve, and `measure` says what its strength is.
    """

    def __init__(
        self, model: Any, task: Task, network: Any, measure: str, history: Sequence[Progress]
    ) -> None:
        self.model, self.task, self.network = simulator_of(model), task, network
        self.measure, self.history = measure, tuple(history)
        self.criterion, self.all_actions = task.criterion, task.actions
        self._choices: dict[Any, Any] = {}
        self._fitting = self.model

    def action(self, state: Any, time: float = 0) -> Any:
        """The legal action that the bare network likes best."""
        key = state, time * self.task.timed
        if key not in self._choices:
            if len(self._choices) > REMEMBERED:
                self._choices.clear()
            legal = listed(self.model.actions(state), state)
            if not legal:
                raise ModelError(f"The process has ended in state {state!r}, so it has no action.")
            logits = self._predict(state, time)[0][0]
            self._choices[key] = best = legal[logits[self.columns(legal)].argmax()]
            return best
        return self._choices[key]

    def value(self, state: Any, time: float = 0) -> Any:
        """The network's estimate, in the terms of `search`'s value. It carries no bound."""
        values = self._predict(state, time)[1][0].tolist()
        if len(values) > 1:
            return tuple(values)
        return -values[0] if self.model.player(state) else values[0]

    def __call__(self, observations: Any, time: Any = 0) -> tuple[Any, Any]:
        """Priors and the mover's values for a batch."""
        observations = np.asarray(observations, np.float32)
        if observations.shape[1:] != self.task.shape:
            shapes = f"{self.task.shape}, not {observations.shape[1:]}"
            raise self.task.misfit(f"it takes observations of shape {shapes}")
        logits, values = self._quick.predict(self.task.inputs(observations, time))
        # The logits of illegal actions are never trained, and must not drown the legal ones.
        odds = np.exp((logits - logits.max(1, keepdims=True)).clip(-80, None))
        return odds / odds.sum(1, keepdims=True), values

    def columns(self, actions: Sequence[Any]) -> list[int]:
        """Where each action stands among the priors."""
        column_of, spare = self.task.column_of, len(self.task.actions)
        columns = [column_of.get(action, spare) for action in actions]
        if self.task.columns in columns:
            unknown = actions[columns.index(spare)]
            raise self.task.misfit(f"it does not know the action {unknown!r}")
        return columns

    def check(self, model: Any) -> None:
        """Raise a `ModelError` if this agent does not fit `model`."""
        if model is not self._fitting:
            self.task.check(model)
            self._fitting = model

    def save(self, path: FilePath) -> None:
        """Write a safetensors file that `Agent.load` reads."""
        storage.write(path, "agent", self.description(), self.network.arrays())

    @classmethod
    def load(cls, path: FilePath, model: Any, network: Any = None) -> "Agent":
        """Read an agent for `model`. One trained with your own `network` needs that again."""
        with storage.reading(path, "agent") as (description, arrays):
            agent = cls.restore(description, arrays, model, network)
        agent.task.check(model)
        return agent

    def description(self) -> dict[str, Any]:
        from prudent.learning.network import Perceptron

        body = self.network.body
        return {
            "task": self.task.to_data(),
            "sizes": body.sizes if isinstance(body, Perceptron) else None,
            "measure": self.measure,
            "history": self.history,
        }

    @classmethod
    def restore(cls, description: Any, arrays: Any, model: Any, body: Any) -> "Agent":
        from prudent.learning.network import Network

        task, sizes = Task.from_data(description["task"]), description["sizes"]
        if sizes is None and body is None:
            raise ModelError("This agent was trained with your own module. Pass it as network=.")
        history = [Progress(*point) for point in description["history"]]
        network = Network.from_arrays(arrays, task, sizes, body)
        return cls(model, task, network, description["measure"], history)

    def curve(self) -> dict[str, list[Any]]:
        return {name: [getattr(p, name) for p in self.history] for name in Progress._fields}

    def plot(self) -> Any:
        """The learning curve, as a Matplotlib figure."""
        from prudent.display.plots import learning_curve

        return learning_curve(self.curve(), self.measure)

    def document(self) -> Document:
        facts = {"parameters": f"{self.network.size():,}"}
        for last in self.history[-1:]:
            facts["trained"] = f"{last.seconds:.0f} s, on {last.positions:,} positions"
            facts[self.measure] = summary(last)
        shown = self.history[:: -(len(self.history) // ROWS_SHOWN + 1)][::-1]
        columns = {
            "seconds": [round(point.seconds) for point in shown],
            "positions": [point.positions for point in shown],
            "loss": [round(point.loss, 3) for point in shown],
            self.measure: list(map(summary, shown)),
        }
        return Document(f"An agent for {self.task.model}", facts, [Table(columns)] * bool(shown))

    def _predict(self, state: Any, time: float) -> tuple[Any, Any]:
        observations = observed(self.model, [state], self.task.shape)
        return self.network.predict(self.task.inputs(observations, time))

    @cached_property
    def _quick(self) -> Any:
        return self.network.quickest()

    def __reduce__(self) -> Any:
        return Agent, (self.model, self.task, self.network, self.measure, self.history)


def summary(point: Progress) -> str:
    low, strength, high = (figure(x, 3) for x in (point.low, point.strength, point.high))
    return strength if point.low == point.high else f"{strength} ({low} to {high})"
