"""`search`, and the options that it shares with `play`."""

import re
from dataclasses import dataclass, replace
from typing import Annotated, Any

from cyclopts import Group, Parameter

import prudent
from prudent.cli.options import Goal, Output, Source, SourceName

SEARCH, POSITION = map(Group.create_ordered, ("Search", "Position"))


@Parameter(name="*", group=SEARCH)
@dataclass(frozen=True, kw_only=True)
class Effort:
    """How to search.

    Parameters
    ----------
    simulations
        How many simulations to run.
    seconds
        How long to search.
    megabytes
        Stop when the tree is this large.
    seed
        Makes a search by simulations on one thread repeatable.
    threads
        How many cores to use.
    rollout
        The policy that rollouts follow, written as for evaluate. [default: uniform]
    heuristic
        In place of rollouts, file.py:function from a state to its value.
    evaluator
        In place of rollouts, file.py:function from observations to priors and values.
    agent
        In place of rollouts, a file that prudent train wrote.
    gumbel
        Choose at the root by sequential halving, for small budgets.
    temperature
        Above 0, sample the move from the visits.
    """

    simulations: int | None = None
    seconds: float | None = None
    megabytes: int | None = None
    seed: int | None = None
    threads: int | None = None
    rollout: str | None = None
    heuristic: str | None = None
    evaluator: str | None = None
    agent: str | None = None
    gumbel: bool | None = None
    temperature: float | None = None

    def searcher(self, model: Any, goal: Goal, **budget: Any) -> Any:
        """`budget` applies if the user gave none."""
        from prudent.cli.parsing import parse_policy
        from prudent.cli.sources import python_object

        given = {name: value for name, value in vars(self).items() if value is not None}
        criterion = goal.keywords(model)
        if self.megabytes is not None:
            given["memory"] = given.pop("megabytes") << 20
        if self.rollout is not None:
            given["rollout"] = parse_policy(
                model, self.rollout, lambda: prudent.solve(model, **criterion)
            )
        for name in given.keys() & {"heuristic", "evaluator"}:
            given[name] = python_object(given[name])
        if self.agent is not None:
            if self.evaluator is not None:
                raise ValueError("Give only one of --agent and --evaluator.")
            given["evaluator"] = prudent.Agent.load(given.pop("agent"), model)
        if self.simulations is None and self.seconds is None and not self.gumbel:
            given |= budget
        return prudent.Searcher(model, **criterion, **given)


@Parameter(name="*", group=POSITION)
@dataclass(frozen=True, kw_only=True)
class Position:
    """Where to begin.

    Parameters
    ----------
    state
        The state. [default: the model's start]
    moves
        Moves to make from there first, with commas or spaces between: 3,3,4.
    """

    state: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    moves: Annotated[str, Parameter(allow_leading_hyphen=True, show_default=False)] = ""

    def open(self, model: Any, goal: Goal, seed: int | None) -> Any:
        from prudent.cli.episode import Episode
        from prudent.cli.parsing import parse_state

        state = [] if self.state is None else [parse_state(model, self.state)]
        episode = Episode(model, goal.keywords(model), seed, *state)
        for typed in re.findall(r"(?:\([^)]*\)|[^\s,])+", self.moves):  # a move may be (1, 2)
            episode.move(episode.parse(typed))
        return episode


def search(
    source: SourceName,
    /,
    *,
    options: Source = Source(),
    position: Position = Position(),
    effort: Effort = Effort(),
    goal: Goal = Goal(),
    output: Output = Output(),
) -> None:
    """Pick a move by tree search, and show why. The default is 10,000 simulations."""
    from prudent.formats.exports import records

    output.check(source)
    model = options.open(source)
    episode = position.open(model, goal, effort.seed)
    result = effort.searcher(model, goal).search(episode.state, episode.time)
    document = result.document(episode.name)
    facts = ("action", "value", "proven", "bounds", "line", "simulations", "notes")
    output.deliver(
        source,
        replace(document, facts={"state": episode.state, **document.facts}),
        data={
            "source": source,
            "state": episode.state,
            **{name: getattr(result, name) for name in facts},
            "moves": records(result.columns()),
        },
        columns=result.columns(),
        pictures=lambda: [result.plot()],
        model=model,
    )
