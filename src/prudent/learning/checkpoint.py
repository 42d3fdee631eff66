"""A folder from which training resumes: one file of state, and one for each round in use.

A round's file is written before the state that names it, and deleted after the state that no
longer does. So the folder is whole whenever the process dies.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from prudent.formats.atomic import FilePath, check_writable
from prudent.learning import storage
from prudent.learning.agent import Agent
from prudent.learning.replay import Replay, Samples

STATE = "state.safetensors"


class Saved(NamedTuple):
    agent: Agent
    optimizers: dict[str, Any]
    counters: dict[str, Any]


class Checkpoint:
    def __init__(self, folder: FilePath) -> None:
        self.folder = Path(folder).expanduser()
        self.folder.mkdir(parents=True, exist_ok=True)
        check_writable(self.folder / STATE)
        self._rounds: list[int] = []  # the replay's total after each

    def load(self, model: Any, body: Any, replay: Replay) -> Saved | None:
        if not (self.folder / STATE).exists():
            return None
        with storage.reading(self.folder / STATE, "checkpoint") as (description, arrays):
            parts: dict[str, dict[str, Any]] = {"network": {}, "optimizers": {}}
            for key, array in arrays.items():
                part, name = key.split("/", 1)
                parts[part][name] = array
            agent = Agent.restore(description["agent"], parts["network"], model, body)
            self._rounds, counters = list(map(int, description["rounds"])), description["counters"]
        for total in self._rounds:
            with storage.reading(self._file(total), "positions") as (_, arrays):
                samples = Samples(**arrays)
            replay.total = total - len(samples.values)
            replay.add(samples)
        return Saved(agent, parts["optimizers"], counters)

    def save(self, saved: Saved, replay: Replay, latest: Samples) -> None:
        """`latest` are the samples that `replay` has gained since the last call."""
        storage.write(self._file(replay.total), "positions", None, latest._asdict())
        oldest = replay.total - len(replay)
        self._rounds = [total for total in (*self._rounds, replay.total) if total > oldest]
        parts = {"network": saved.agent.network.arrays(), "optimizers": saved.optimizers}
        arrays = {f"{part}/{name}": x for part in parts for name, x in parts[part].items()}
        description = {"agent": saved.agent.description(), "counters": saved.counters}
        description["rounds"] = self._rounds  # type: ignore[assignment]
        storage.write(self.folder / STATE, "checkpoint", description, arrays)
        self._tidy()

    def remove(self) -> None:
        """Delete what was written here, and the folder unless it holds something else."""
        (self.folder / STATE).unlink(missing_ok=True)
        self._rounds = []
        self._tidy()
        with suppress(OSError):
            self.folder.rmdir()

    def _file(self, total: int) -> Path:
        return self.folder / f"positions-{total:012}.safetensors"

    def _tidy(self) -> None:
        written = self.folder.glob("positions-" + "[0-9]" * 12 + ".safetensors")
        for path in set(written) - set(map(self._file, self._rounds)):
            path.unlink()
