"""The default network, and the scaling of any network's values."""

import copy
import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from prudent.errors import ModelError
from prudent.learning.task import Task
from prudent.runtime.extras import require

if TYPE_CHECKING:
    import torch
else:
    torch = require("torch", "learn")

BLOCKS = 3
MOST_RAMPS = 512  # in all
WORTH_HALVING = 120_000  # parameters, from which 16-bit arithmetic pays


class Perceptron(torch.nn.Module):
    """Residual layers on the observed numbers. Beside each number go ramps that rise between its
    usual values, so that a sharp change of policy is easy to express."""

    def __init__(self, inputs: int, ramps: int, width: int, blocks: int, task: Task) -> None:
        super().__init__()
        self.sizes = {"inputs": inputs, "ramps": ramps, "width": width, "blocks": blocks}
        self.outputs = [task.columns, task.sides]
        self.centre, self.scale = (torch.nn.Buffer(torch.zeros(inputs)) for _ in range(2))
        self.foot, self.slope = (torch.nn.Buffer(torch.zeros(ramps)) for _ in range(2))
        self.source = torch.nn.Buffer(torch.zeros(ramps, dtype=torch.int64))
        self.first = torch.nn.Linear(inputs + ramps, width)
        self.hidden = torch.nn.ModuleList(torch.nn.Linear(width, width) for _ in range(2 * blocks))
        self.last = torch.nn.Linear(width, task.columns + task.sides)
        for layer in (*list(self.hidden)[1::2], self.last):
            for parameter in layer.parameters():
                torch.nn.init.zeros_(parameter)

    @classmethod
    def sized_for(cls, task: Task, sample: Any, work: float) -> "Perceptron":
        """For inputs like `sample`, and `work` seconds of all cores together."""
        sample = sample.reshape(len(sample), -1)
        inputs = sample.shape[1]
        levels = np.linspace(0, 1, 1 + min(24, MOST_RAMPS // inputs))
        source, foot, slope = list[int](), list[float](), list[float]()
        for column, values in enumerate(sample.T):
            knots = np.unique(values)
            if len(knots) > len(levels):
                knots = np.unique(np.quantile(values, levels, method="nearest"))
            if len(knots) > 2:
                source += [column] * (len(knots) - 1)
                foot += knots[:-1].tolist()
                slope += (1 / np.diff(knots)).tolist()
        parameters = 1600 * math.sqrt(work * inputs)
        width = 32 * round(math.sqrt(parameters / (2 * BLOCKS)) / 32)
        network = cls(inputs, len(source), min(max(width, 64), 1024), BLOCKS, task)
        span = np.ptp(sample, axis=0)
        found = {"source": source, "foot": foot, "slope": slope, "centre": sample.mean(0)}
        for name, values in (found | {"scale": 2 / np.where(span > 0, span, 2)}).items():
            getattr(network, name).copy_(torch.tensor(values))
        return network

    def forward(self, inputs: Any) -> Any:
        flat = inputs.flatten(1)
        x = (flat - self.centre) * self.scale
        x = x.abs().log1p_().copysign_(x)  # good play may reach far beyond what random play did
        if len(self.source):
            x = torch.cat([x, ((flat[:, self.source] - self.foot) * self.slope).clamp_(0, 1)], 1)
        x = self.first(x.to(self.first.weight.dtype))
        layers = iter(self.hidden)
        for inner, outer in zip(layers, layers, strict=True):
            x = outer(inner(x).relu_()).add_(x)
        return self.last(x).split(self.outputs, 1)


class Network(torch.nn.Module):
    """Any module from inputs to logits and values, with its values put into the model's units."""

    def __init__(self, body: Any, task: Task) -> None:
        super().__init__()
        self.body, self.bound, self.sides = body, task.bound, task.sides
        self.level = torch.nn.Buffer(torch.zeros(task.sides, dtype=torch.float64))
        self.spread = torch.nn.Buffer(torch.zeros(task.sides, dtype=torch.float64))

    def forward(self, inputs: Any) -> tuple[Any, Any]:
        """Logits, and values before scaling."""
        logits, values = self.body(inputs)
        return logits.float(), values.float().reshape(len(inputs), self.sides)

    def predict(self, inputs: Any) -> tuple[Any, Any]:
        """Logits and values as arrays, from an array."""
        with torch.inference_mode():
            logits, raw = self(torch.from_numpy(inputs).to(self.level.device))
            values = self.bound * raw.tanh() if self.bound else self.level + self.spread * raw
            return logits.cpu().numpy(), values.cpu().numpy()

    def frozen(self) -> "Network":
        """A copy on the CPU that further training leaves alone."""
        return copy.deepcopy(self).cpu().eval().requires_grad_(False)

    def quickest(self) -> "Network":
        """A copy for batches: on the GPU if there is one, and in 16 bits where that is faster."""
        quick = copy.deepcopy(self).to(device())
        for parameter in quick.parameters() if self.halves() else ():
            parameter.data = parameter.data.bfloat16()
        return quick

    def size(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())

    def halves(self) -> bool:
        return self.size() > WORTH_HALVING and isinstance(self.body, Perceptron) and has_bfloat16()

    def arrays(self) -> dict[str, Any]:
        return {name: tensor.cpu().numpy() for name, tensor in self.state_dict().items()}

    @classmethod
    def from_arrays(cls, arrays: Any, task: Task, sizes: Any, body: Any) -> "Network":
        """The inverse of `arrays`. `sizes` are a `Perceptron`'s; without them `body` is needed."""
        if sizes:
            if 2 * sizes["blocks"] > len(arrays):
                raise ValueError("it lacks layers")
            with torch.device("meta"):  # allocates nothing, whatever sizes a file may claim
                body = Perceptron(**sizes, task=task)
        network = cls(copy.deepcopy(body), task)
        tensors = {name: torch.tensor(array) for name, array in arrays.items()}
        network.load_state_dict(tensors, assign=True)
        return network.frozen()


def count_logits(body: Any, example: Any) -> int:
    """How many logits the user's module gives for a batch of inputs."""
    if not isinstance(body, torch.nn.Module):
        raise TypeError(f"network must be a torch.nn.Module, not a {type(body).__name__}.")
    answer = copy.deepcopy(body).cpu().eval()(torch.from_numpy(example))
    if not isinstance(answer, tuple | list) or len(answer) != 2 or answer[0].ndim != 2:
        raise ModelError(
            "The network must return (logits, values), each with a row for each observation."
        )
    return int(answer[0].shape[1])


@cache
def device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


@cache
def has_bfloat16() -> bool:
    if device() == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@contextmanager
def using_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
