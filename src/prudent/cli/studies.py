"""`compare`, `sweep` and `threshold`."""

from contextlib import nullcontext
from typing import Annotated, Any

from cyclopts import Parameter

import prudent
from prudent.cli.options import POLICY_HELP, ExactGoal, Output, Policies, Source, SourceName

State = Annotated[str | None, Parameter(help="The state to look at, in place of the start.")]


def compare(
    source: SourceName,
    /,
    *,
    policy: Policies,
    cost: str | None = None,
    effect: str | None = None,
    effect_discount: float | None = None,
    state: State = None,
    options: Source = Source(),
    goal: ExactGoal = ExactGoal(),
    output: Output = Output(),
) -> None:
    """Set policies beside the optimum, or rank them by cost per unit of effect. All is exact.

    Parameters
    ----------
    cost
        The reward stream that is a cost.
    effect
        The reward stream that it buys.
    effect_discount
        The effect's own discount.
    """
    from prudent.cli.parsing import parse_policies, parse_state, split_name

    output.check(source, *(split_name(typed)[1] for typed in policy))
    model = options.open(source)
    keywords = goal.keywords(model)
    found = prudent.compare(
        model,
        parse_policies(model, policy, lambda: prudent.solve(model, **keywords)),
        cost=cost,
        effect=effect,
        effect_discount=effect_discount,
        state=None if state is None else parse_state(model, state),
        **keywords,
    )
    output.deliver(source, found.document(), found.columns, lambda: [found.plot()], model)


def sweep(
    source: SourceName,
    /,
    *,
    over: tuple[str, ...],
    policy: Annotated[str | None, Parameter(help=f"Evaluate this instead: {POLICY_HELP}")] = None,
    state: State = None,
    workers: int | None = None,
    cluster: str | None = None,
    options: Source = Source(),
    goal: ExactGoal = ExactGoal(),
    output: Output = Output(),
) -> None:
    """Solve over a grid of parameters. The status is 1 if any point failed; the rest are kept.

    Parameters
    ----------
    over
        NAME=1,2,5 or NAME=FIRST:LAST or NAME=FIRST:LAST:STEP, ends included. May be repeated.
    workers
        Use this many local processes.
    cluster
        The address of a Dask scheduler to run on.
    """
    from prudent.analysis.sweeping import Study, plot_sweep, sweep_columns
    from prudent.cli.parsing import parse_grid, parse_policy, parse_state
    from prudent.display.document import Document, Table, bound

    output.check(source, policy)
    maker, model = options.open_maker(source)
    study = Study(
        maker,
        goal.keywords(model),
        None if state is None else parse_state(model, state),
        None if policy is None else parse_policy(model, policy, lambda: None),
    )
    grid = parse_grid(over, maker, model)
    with open_executor(workers, cluster) as executor:
        columns = sweep_columns(study, grid, executor)
    table = Table(columns | {"error": list(map(bound, columns["error"]))})
    document = Document(f"Sweep over {', '.join(grid)}", tables=[table])
    output.deliver(source, document, columns, lambda: [plot_sweep(columns)], model)
    if failures := list(filter(None, columns.get("failure", ()))):
        raise ValueError(f"{len(failures):,} of the points failed. The first: {failures[0]}")


def open_executor(workers: int | None, cluster: str | None) -> Any:
    from prudent.analysis.parallel import LocalWorkers
    from prudent.runtime.extras import require

    if workers is not None and (cluster is not None or workers < 1):
        raise ValueError("Give --workers a number from 1 up, or give --cluster.")
    if cluster is not None:
        return require("distributed", "cluster").Client(cluster, timeout=10)
    return nullcontext() if workers is None else LocalWorkers(workers)


def threshold(
    source: SourceName,
    /,
    *,
    over: str,
    state: Annotated[str | None, Parameter(help="Watch only this state.")] = None,
    options: Source = Source(),
    goal: ExactGoal = ExactGoal(),
    output: Output = Output(),
) -> None:
    """Find the values of a parameter at which the best action changes.

    Parameters
    ----------
    over
        NAME=LOW:HIGH.
    """
    from prudent.analysis.sweeping import Study, threshold_columns
    from prudent.cli.parsing import assignments, parse_state, parse_value
    from prudent.display.document import Document, Table

    output.check(source)
    ((name, ends),) = assignments([over], "--over")
    if ends.count(":") != 1:
        raise ValueError(f"--over takes NAME=LOW:HIGH, not {over!r}.")
    maker, model = options.open_maker(source)
    study = Study(maker, goal.keywords(model), None if state is None else parse_state(model, state))
    columns = threshold_columns(study, name, *map(parse_value, ends.split(":")))
    document = Document(f"No change of the best action was found for {name} in {ends}.")
    if columns["state"]:
        document = Document(f"Where the best action changes with {name}", tables=[Table(columns)])
    output.deliver(source, document, columns, model=model)
