"""`play`."""

from typing import Annotated, Any

from cyclopts import Parameter

from prudent.cli.options import Goal, Source, SourceName, show
from prudent.cli.search import Effort, Position


def play(
    source: SourceName,
    /,
    *,
    side: Annotated[int, Parameter(help="Your player number; 0 moves first in most games.")] = 0,
    options: Source = Source(),
    position: Position = Position(),
    effort: Effort = Effort(),
    goal: Goal = Goal(),
) -> None:
    """Play against the search, which takes a second a move. Type a move, hint or quit."""
    from prudent.display.document import figure, printable
    from prudent.formats.text import text

    model = options.open(source)
    searcher = effort.searcher(model, goal, seconds=1.0)
    episode = position.open(model, goal, effort.seed)
    players = max(2, len(episode.paid)) if episode.engine.is_game else 1
    if not 0 <= side < players:
        raise ValueError(f"--side must be from 0 to {players - 1}, not {side}.")
    while True:
        board = getattr(model, "render", text)(episode.state)
        print("", *map(printable, board.splitlines()), sep="\n")
        if not episode.actions:
            break
        if episode.player != side:
            action = searcher.action(episode.state, episode.time)
            print(printable(f"Player {episode.player} plays {episode.name(action)}."))
        elif answer := _ask(episode, searcher):
            (action,) = answer
        else:
            return
        episode.move(action)
    if players == 2 and len(episode.paid) == 1:
        lead = float(episode.paid[0]) * (-1) ** (side + episode.criterion.minimize)
        verdict = "You win" if lead > 0 else "You lose" if lead < 0 else "A draw"
        print(f"{verdict}. Your payoff is {figure(lead)}.")
    else:
        totals = zip(episode.engine.streams, map(figure, episode.paid), strict=True)
        print(printable(f"The end. Totals: {', '.join(map(' '.join, totals))}."))


def _ask(episode: Any, searcher: Any) -> list[Any]:
    """The user's move in a list, which is empty if they leave."""
    from prudent.display.document import printable

    while True:
        try:
            typed = input(printable(f"Your move ({episode.choices()}; hint; quit): ")).strip()
            return [episode.parse(typed)]
        except EOFError:
            print()
            return []
        except UnicodeError:
            print("That is not text.")
        except ValueError as error:
            if typed.casefold() == "quit":
                return []
            if typed.casefold() == "hint":
                show(searcher.search(episode.state, episode.time).document(episode.name))
            else:
                print(printable(str(error)))
