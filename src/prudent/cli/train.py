"""`train`."""

from pathlib import Path

import prudent
from prudent.cli.options import Goal, Output, Source, SourceName, protect


def train(
    source: SourceName,
    /,
    *,
    agent: Path = Path("agent.safetensors"),
    seconds: float = 60,
    seed: int | None = None,
    average: bool = False,
    checkpoint: Path | None = None,
    threads: int | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    options: Source = Source(),
    goal: Goal = Goal(),
    output: Output = Output(),
) -> None:
    """Learn a network by self-play. If it is stopped, the same command goes on where it was.

    Parameters
    ----------
    agent
        The file to write. It serves search and play as --agent, and simulate as --policy.
    seconds
        How long to train.
    seed
        Seeds the first weights and the games.
    average
        Seek the best long-run reward per unit of time.
    checkpoint
        A folder to keep, so that more --seconds can extend the run. By default one beside the
        agent is used, and removed at the end.
    threads
        How many cores to use. [default: all]
    workers
        Play on this many local processes.
    cluster
        The address of a Dask scheduler to play on.
    """
    from prudent.cli.studies import open_executor
    from prudent.formats.atomic import check_writable
    from prudent.learning.checkpoint import Checkpoint

    output.check(source)
    if agent.suffix.lower() != ".safetensors":
        raise ValueError(f"An agent is a safetensors file: end the name {agent} in .safetensors.")
    protect(check_writable(agent), [source])
    model, folder = options.open(source), checkpoint or agent.with_suffix(".checkpoint")
    with open_executor(workers, cluster) as executor:
        trained = prudent.train(
            model,
            seconds=seconds,
            seed=seed,
            average=average,
            checkpoint=folder,
            executor=executor,
            threads=threads,
            **goal.keywords(model),
        )
    trained.save(agent)
    if checkpoint is None:
        Checkpoint(folder).remove()
    output.deliver(source, trained.document(), trained.curve(), lambda: [trained.plot()], model)
