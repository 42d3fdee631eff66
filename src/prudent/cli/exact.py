"""`solve`, `evaluate` and `export`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter, validators

import prudent
from prudent.cli.options import (
    CRITERION,
    OUTPUT,
    POLICY_HELP,
    ExactGoal,
    Output,
    Source,
    SourceName,
    print_json,
    protect,
    show,
)

Count = Annotated[int, Parameter(validator=validators.Number(gte=0))]
Initial = Annotated[
    str | None,
    Parameter(group=CRITERION, help="A table with the columns state and value, to start from."),
]


@Parameter(name="*", group=OUTPUT)
@dataclass(frozen=True, kw_only=True)
class PolicyOutput(Output):
    """What to show of a solution.

    Parameters
    ----------
    state
        Show only this state. May be repeated.
    time
        Under a horizon, the time to show.
    rows
        How many states to show.
    """

    state: Annotated[tuple[str, ...], Parameter(show_default=False)] = ()
    time: Count = 0
    rows: Count = 25

    def present(self, source: str, solution: Any, states: list[Any]) -> None:
        from prudent.formats.exports import records
        from prudent.model.parameters import parameters_of

        document = solution.document(self.rows, self.time, states)
        if self.out:
            solution.save(self.out)
        if self.report:
            solution.report(self.report, source)
        if not self.json:
            return show(document)
        print_json(
            {
                "source": source,
                "parameters": parameters_of(solution.mdp.source),
                "description": solution.description,
                "states": len(solution.states),
                "start_value": None if solution.mdp.start is None else solution.start_value,
                "error": solution.error,
                "notes": list(solution.notes),
                "policy": records(solution.columns(self.time, states)),
            }
        )


def solve(
    source: SourceName,
    /,
    *,
    options: Source = Source(),
    goal: ExactGoal = ExactGoal(),
    against: Annotated[tuple[str, ...], Parameter(group=CRITERION, show_default=False)] = (),
    initial: Initial = None,
    output: PolicyOutput = PolicyOutput(),
) -> None:
    """Find the best policy, with a proven bound. With no criterion, the model's own applies.

    Parameters
    ----------
    against
        Fix a player's policy in a game, as PLAYER=POLICY: 1=uniform.
    """
    from prudent.cli.parsing import assignments, parse_policy, parse_state, parse_value

    output.check(source)
    model = options.open(source)
    states = [parse_state(model, typed) for typed in output.state]
    keywords = goal.keywords(model)
    fixed = {
        parse_value(player): parse_policy(model, typed, lambda: prudent.solve(model, **keywords))
        for player, typed in assignments(against, "--against")
    }
    solution = prudent.solve(model, against=fixed or None, **keywords, **_initial(model, initial))
    output.present(source, solution, states)


def evaluate(
    source: SourceName,
    policy: Annotated[str | None, Parameter(help=f"{POLICY_HELP} A chain needs none.")] = None,
    *,
    options: Source = Source(),
    goal: ExactGoal = ExactGoal(),
    initial: Initial = None,
    theta: Annotated[float | None, Parameter(group=CRITERION)] = None,
    output: PolicyOutput = PolicyOutput(),
) -> None:
    """Find the value of a policy, with a proven bound.

    Parameters
    ----------
    theta
        Run the textbook's in-place sweeps until no value changes by this much.
    """
    from prudent.cli.parsing import parse_policy, parse_state, require_chain

    output.check(source, policy)
    model = options.open(source)
    keywords = goal.keywords(model)
    states = [parse_state(model, typed) for typed in output.state]
    rule = parse_policy(
        model, policy or require_chain(model), lambda: prudent.solve(model, **keywords)
    )
    solution = prudent.evaluate(model, rule, theta=theta, **keywords, **_initial(model, initial))
    output.present(source, solution, states)


def _initial(model: Any, path: str | None) -> dict[str, Any]:
    from prudent.table.policies import load_values

    return {} if path is None else {"initial": load_values(path, prudent.explore(model))}


def export(source: SourceName, out: Path, *, options: Source = Source()) -> None:
    """Enumerate a source into a UMB file, which prudent and Storm read.

    Parameters
    ----------
    out
        The file to write, ending in .umb.
    """
    from prudent.formats.atomic import check_writable

    check_writable(out)
    protect(out, [source])
    mdp = prudent.explore(options.open(source))
    mdp.save(out)
    print(f"Wrote {len(mdp.states):,} states to {out}.")
