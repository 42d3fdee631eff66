"""What `simulate` returns."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from prudent.analysis.episodes import FADE, FADED, LIMIT, Episodes, Recorder
from prudent.display.document import Document, Shown, Table, figure
from prudent.formats.exports import to_frame
from prudent.runtime.arrays import Floats

CONFIDENCE = 0.95
MOST_RECORDED = 2_000_000  # steps


class Estimate:
    """A quantity as each episode measured it."""

    def __init__(self, totals: Floats) -> None:
        self.totals = totals

    @cached_property
    def mean(self) -> float:
        return float(self.totals.mean())

    @cached_property
    def standard_error(self) -> float:
        count = len(self.totals)
        return float(self.totals.std(ddof=1)) / math.sqrt(count) if count > 1 else math.inf

    @cached_property
    def interval(self) -> tuple[float, float]:
        """A 95% confidence interval for the mean, from Student's t."""
        from scipy.special import stdtrit

        reach = (
            float(stdtrit(max(len(self.totals) - 1, 1), (1 + CONFIDENCE) / 2)) * self.standard_error
        )
        return self.mean - reach, self.mean + reach

    def quantile(self, share: Any) -> Any:
        """The least result that this share of the episodes did not exceed; or a list of them."""
        return np.quantile(self.totals, share, method="inverted_cdf").tolist()

    def __repr__(self) -> str:
        low, high = self.interval
        return f"{figure(self.mean, 6)} (95% interval {figure(low, 6)} to {figure(high, 6)})"


class _Summary(Shown):
    """The display and frames that one simulation and several have in common."""

    def _runs(self) -> "list[Simulation]":
        raise NotImplementedError

    def columns(self) -> dict[str, list[Any]]:
        """A row for each policy and measure. Each difference is from the first policy."""
        runs, rows = self._runs(), []
        for run in runs:
            for measure, estimate in run.measures().items():
                row: dict[str, Any] = {"policy": run.name} if len(runs) > 1 else {}
                row |= {"measure": measure, "mean": estimate.mean}
                row |= zip(("low", "high"), estimate.interval, strict=True)
                row |= zip(
                    ("5%", "median", "95%"), estimate.quantile([0.05, 0.5, 0.95]), strict=True
                )
                if len(runs) > 1:
                    gap = Estimate(estimate.totals - runs[0].measures()[measure].totals)
                    names = "difference", "difference_low", "difference_high"
                    row |= zip(
                        names,
                        [None] * 3 if run is runs[0] else (gap.mean, *gap.interval),
                        strict=True,
                    )
                rows.append(row)
        return {name: [row[name] for row in rows] for name in rows[0]}

    def to_frame(self) -> Any:
        """The summary, as a pandas frame."""
        return to_frame(self.columns())

    def episodes(self) -> Any:
        """A pandas frame with a row for each episode."""
        runs, count = self._runs(), len(self._runs()[0].steps.totals)
        columns: dict[str, Any] = (
            {"policy": [run.name for run in runs for _ in range(count)]} if runs[1:] else {}
        )
        columns["episode"] = np.tile(np.arange(count), len(runs))
        for measure in runs[0].measures():
            columns[measure] = np.concatenate([run.measures()[measure].totals for run in runs])
        return to_frame(columns | {"cut": np.concatenate([run.endings == LIMIT for run in runs])})

    def plot(self, stream: str | None = None) -> Any:
        """The distribution of the episodes' results, as a Matplotlib figure."""
        from prudent.display.plots import histograms

        runs = self._runs()
        measure = stream or next(iter(runs[0].measures()))
        return histograms({run.name: run.measure(measure).totals.tolist() for run in runs}, measure)

    def document(self) -> Document:
        runs, columns = self._runs(), self.columns()
        rounded = {
            name: [
                float(figure(it, 5)) if isinstance(it, float) and it == it else it for it in column
            ]
            for name, column in columns.items()
        }
        gaps = {
            name.removeprefix("difference_"): rounded.pop(name)
            for name in list(rounded)
            if "difference" in name
        }
        tables = [Table(rounded, footer="low and high bound the mean with 95% confidence.")]
        if gaps:
            skipped = len(runs[0].measures())
            gaps = {"policy": rounded["policy"], "measure": rounded["measure"]} | gaps
            title = f"Paired differences from {runs[0].name}"
            tables.append(Table({name: column[skipped:] for name, column in gaps.items()}, title))
        notes = [
            f"{run.name}: {note}"
            if note not in runs[0].notes or any(note not in it.notes for it in runs)
            else note
            for run in runs
            for note in run.notes
        ]
        title = f"{len(runs[0].endings):,} episodes: {runs[0].description}"
        return Document(title, {}, tables, list(dict.fromkeys(notes)))


class Simulation(_Summary):
    """One policy's episodes. `mean`, `interval`, `standard_error`, `quantile` and `totals` are
    the objective's; `streams[name]` and `steps` are estimates with the same members."""

    def __init__(self, name: Any, port: Episodes, weights: Floats | None, average: bool) -> None:
        self.name, self._replay = name, (port.engine, port.policy, port.plan)
        totals, steps, times, self.endings = map(np.asarray, port.log)
        totals, plan = totals.reshape(len(steps), -1), port.plan
        if average and not times.all():
            raise ValueError("An episode took no time, so it has no average. Drop average=True.")
        totals = totals / times[:, None] if average else totals
        self.streams = dict(zip(port.engine.streams, map(Estimate, totals.T), strict=True))
        self.steps = Estimate(steps)
        self._objective = None if weights is None else Estimate(totals @ weights)
        self.cut = int((self.endings == LIMIT).sum())  # episodes stopped by max_steps
        self.description = (
            ("reward per period" if average else "total reward")
            + f", discount {plan.discount:g}" * (plan.discount < 1)
            + (f", horizon {plan.horizon:,}" if plan.horizon < math.inf else "")
        )
        self.notes: tuple[str, ...] = ()
        if self.cut:
            self.notes += (
                f"{self.cut:,} of {len(steps):,} episodes had not ended after {plan.max_steps:,} "
                "steps and were cut off, so the figures leave out what came later. Raise "
                "max_steps, or set a horizon or a discount.",
            )
        if (self.endings == FADE).any():
            self.notes += (f"Episodes stop once the discount has fallen below {FADED:g}.",)
        if port.engine.names and port.engine.names.expected:
            self.notes += (
                "The table keeps only the expected reward of each action. If rewards vary with "
                "the outcome, means are right but the spread is not.",
            )

    def measures(self) -> dict[str, Estimate]:
        combined = (
            {"objective": self._objective} if self._objective and len(self.streams) > 1 else {}
        )
        return combined | self.streams | {"steps" + "_" * ("steps" in self.streams): self.steps}

    def measure(self, name: str | None = None) -> Estimate:
        """A stream or "steps" by name; by default the objective."""
        found = self._objective if name is None else self.measures().get(name)
        if found is None:
            streams = ", ".join(map(repr, self.streams))
            raise ValueError(f"Name one of the reward streams {streams}, or pass objective=.")
        return found

    @property
    def totals(self) -> Floats:
        return self.measure().totals

    @property
    def mean(self) -> float:
        return self.measure().mean

    @property
    def standard_error(self) -> float:
        return self.measure().standard_error

    @property
    def interval(self) -> tuple[float, float]:
        return self.measure().interval

    def quantile(self, share: Any) -> Any:
        return self.measure().quantile(share)

    def trajectories(self, episodes: int = 10) -> Any:
        """A pandas frame with a row for each step of the first `episodes`, played again."""
        lengths = self.steps.totals[: max(episodes, 0)]
        if lengths.sum() > MOST_RECORDED:
            raise ValueError(f"Those episodes have over {MOST_RECORDED:,} steps. Ask for fewer.")
        engine, policy, plan = self._replay
        port, rows = Recorder(engine, policy, plan, max(len(lengths), 1)), []
        for episode in range(len(lengths)):
            port.rows, time = [], 0.0
            port.assign(episode, episode + 1)
            port.proceed(math.inf)
            for step, (state, action, successor, reward, duration) in enumerate(port.rows):
                named = engine.outer(0, state), engine.outer(1, action), engine.outer(0, successor)
                rows.append((episode, step, time, *named, *reward))
                time += duration
        names = ["episode", "step", "time", "state", "action", "next_state"]
        names += [stream + "_reward" * (stream in names) for stream in self.streams]
        return to_frame({name: [row[at] for row in rows] for at, name in enumerate(names)})

    def _runs(self) -> "list[Simulation]":
        return [self]


class Simulations(_Summary, Mapping[Any, Simulation]):
    """Several policies on the same random events, by name."""

    def __init__(self, runs: dict[Any, Simulation]) -> None:
        self._by_name = runs

    def difference(self, a: Any, b: Any, stream: str | None = None) -> Estimate:
        """Policy `a` less policy `b`, episode by episode."""
        return Estimate(self[a].measure(stream).totals - self[b].measure(stream).totals)

    def __getitem__(self, name: Any) -> Simulation:
        return self._by_name[name]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._by_name)

    def __len__(self) -> int:
        return len(self._by_name)

    def _runs(self) -> list[Simulation]:
        return list(self.values())
