"""What a caller may ask of a search, checked."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

from prudent.runtime.threads import thread_count

DEFAULT_SIMULATIONS = 10_000
GUMBEL_MOVES = 16
MOST_SIMULATIONS = 2_000_000_000  # visits are counted in 32 bits


@dataclass(kw_only=True)
class Options:
    simulations: int | None = None
    seconds: float | None = None
    memory: int = 2 << 30
    seed: int | None = None
    threads: int = 1
    evaluator: Any = None
    heuristic: Any = None
    rollout: Any = None
    batch: int | None = None
    exploration: float = 2.5
    noise: float = 0.0
    temperature: float = 0.0
    gumbel: int = False

    def __post_init__(self) -> None:
        if self.simulations is None and self.seconds is None:
            self.simulations = DEFAULT_SIMULATIONS
        self._check("simulations", 1, MOST_SIMULATIONS, whole=True)
        self._check("seconds", 0, 1e9)
        self._check("memory", 1 << 20, 1 << 60, whole=True, unit="bytes")
        self._check("batch", 1, 1 << 16, whole=True)
        self._check("exploration", 1e-9, 1e9)
        self._check("noise", 0, 1)
        self._check("temperature", 0, 1e9)
        self.gumbel = GUMBEL_MOVES if self.gumbel is True else self.gumbel or 0
        self._check("gumbel", 0, 1 << 16, whole=True)
        if self.threads != 1:
            self.threads = thread_count(self.threads)
            self._check("threads", 1, 256, whole=True)
        if sum(way is not None for way in (self.evaluator, self.heuristic, self.rollout)) > 1:
            raise ValueError("Give only one of evaluator=, heuristic= and rollout=.")
        if self.heuristic is not None and not callable(self.heuristic):
            raise TypeError(f"heuristic must be a function of a state, not {self.heuristic!r}.")
        if self.evaluator is not None and self.threads > 1:
            raise ValueError("An evaluator is called from one thread. Use batch=, not threads=.")
        if self.evaluator is None and self.batch is not None:
            raise ValueError("batch= is the size of an evaluator's batches. Give evaluator= too.")
        if self.gumbel and (self.simulations is None or self.noise):
            raise ValueError("gumbel=True needs simulations=, and draws its own noise.")

    def _check(
        self, name: str, least: float, most: float, whole: bool = False, unit: str = ""
    ) -> None:
        value = getattr(self, name)
        if value is None and getattr(Options, name) is None:
            return
        number = isinstance(value, int | float | Real) and least <= value <= most  # type: ignore[operator]
        if not number or (whole and value != math.floor(value)):
            kind = f"{'a whole' if whole else 'a'} number{unit and ' of ' + unit}"
            raise ValueError(f"{name} must be {kind} from {least:,} to {most:,.0f}, not {value!r}.")
        setattr(self, name, int(value) if whole else float(value))
