"""`simulate` and `check`: the commands that need no table of the model."""

import sys
from dataclasses import replace
from typing import Annotated, Any

from cyclopts import Group, Parameter

import prudent
from prudent.cli.options import (
    CRITERION,
    OUTPUT,
    Goal,
    Output,
    Policies,
    Source,
    SourceName,
    print_json,
    show,
)

EPISODES = Group.create_ordered("Episodes")


def simulate(
    source: SourceName,
    /,
    *,
    policy: Annotated[Policies, Parameter(show_default=False)] = (),
    episodes: Annotated[int, Parameter(group=EPISODES)] = 1000,
    seed: Annotated[int | None, Parameter(group=EPISODES)] = None,
    state: Annotated[str | None, Parameter(group=EPISODES, allow_leading_hyphen=True)] = None,
    max_steps: Annotated[int | None, Parameter(group=EPISODES)] = None,
    threads: Annotated[int | None, Parameter(group=EPISODES)] = None,
    average: Annotated[bool, Parameter(group=CRITERION, show_default=False)] = False,
    trajectories: Annotated[int | None, Parameter(group=OUTPUT)] = None,
    options: Source = Source(),
    goal: Goal = Goal(),
    output: Output = Output(),
) -> None:
    """Sample episodes. Several policies meet the same random events, and get paired differences.

    Parameters
    ----------
    episodes
        How many to play under each policy.
    seed
        Makes the result repeatable.
    state
        Where every episode begins, in place of the start.
    max_steps
        Cut an episode off after this many steps.
    threads
        How many cores to use. [default: all]
    average
        Report reward per period, over --horizon periods.
    trajectories
        Make --out the steps of this many episodes, in place of the summary.
    """
    from prudent.cli.parsing import parse_policies, parse_state, require_chain, split_name
    from prudent.formats.exports import write

    output.check(source, *(split_name(typed)[1] for typed in policy))
    if trajectories is not None and not (output.out and trajectories > 0):
        raise ValueError(
            "--trajectories needs a number from 1 up, and --out FILE to write them to."
        )
    model = options.open(source)
    criterion = goal.keywords(model)
    solved = criterion | {"average": True, "horizon": None} if average else criterion
    policies = parse_policies(
        model, policy or [require_chain(model)], lambda: prudent.solve(model, **solved)
    )
    given = {name: value for name, value in criterion.items() if name != "minimize"}
    if state is not None:
        given["start"] = parse_state(model, state)
    runs = prudent.simulate(
        model,
        policies=policies,
        episodes=episodes,
        seed=seed,
        max_steps=max_steps,
        threads=threads,
        average=average,
        **given,
    )
    if trajectories and output.out:
        write(_steps(runs, trajectories), output.out)
        output = replace(output, out=None)
    output.deliver(source, runs.document(), runs.columns(), lambda: [runs.plot()], model)


def _steps(runs: Any, episodes: int) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {"policy": []}
    for name, run in runs.items():
        frame = run.trajectories(episodes)
        columns["policy"] += [name] * len(frame)
        for header in frame:
            columns.setdefault(header, []).extend(frame[header])
    return columns


def check(
    source: SourceName,
    /,
    *,
    max_states: int = 200_000,
    json: Annotated[bool, Parameter(show_default=False)] = False,
    options: Source = Source(),
) -> None:
    """Test a model before a long run. The status is 1 if it has a fault.

    Parameters
    ----------
    max_states
        Try every step up to this many states; a larger model is tried on random episodes.
    json
        Print JSON in place of tables.
    """
    found = prudent.check(options.open(source), max_states)
    if json:
        print_json({name: getattr(found, name) for name in ("ok", "facts", "problems", "warnings")})
    else:
        show(found.document())
    if not found.ok:
        sys.exit(1)
