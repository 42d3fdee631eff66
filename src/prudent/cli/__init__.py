"""The command line. Its modules import the library only once a command runs."""

import io
import os
import re
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from prudent.cli.interruption import Interruption

COMMANDS = {
    "solve": ("exact", "Find the best policy, with a proven bound."),
    "evaluate": ("exact", "Find the value of a policy, with a proven bound."),
    "compare": ("studies", "Set policies beside the optimum, or rank them by cost and effect."),
    "simulate": ("trials", "Sample episodes under policies, with paired differences."),
    "sweep": ("studies", "Solve over a grid of parameters."),
    "threshold": ("studies", "Find the values of a parameter at which the decision flips."),
    "check": ("trials", "Test a model before a long run."),
    "export": ("exact", "Enumerate a source into a UMB file."),
    "search": ("search", "Pick a move by tree search."),
    "play": ("play", "Play a game against the search."),
    "train": ("train", "Learn a network by self-play."),
}


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. A failure is one message and status 1 (2 for bad usage)."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the terminal lacks is no error
        sys.stdout.reconfigure(errors="backslashreplace")
    interruption = Interruption()
    try:
        if arguments is None:  # the process is ours
            interruption.watch()
        _app()(sys.argv[1:] if arguments is None else arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        interruption.exit()
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except Exception as error:
        if interruption.asked:  # some libraries turn Ctrl-C into an error of their own
            interruption.exit()
        if os.environ.get("PRUDENT_TRACEBACK"):
            raise
        print(_explain(error), file=sys.stderr)
        sys.exit(1)


def _app() -> Any:
    from cyclopts import App, Parameter

    app = App(
        "prudent",
        "Sequential decisions: certified exact answers, simulation and tree search.\n\n"
        "Try: prudent solve example:shop",
        help_format="plaintext",
        default_parameter=Parameter(negative=(), json_list=False, json_dict=False),
        suppress_keyboard_interrupt=False,
        result_action="return_value",
        version=_version,
    )
    for number, (name, (module, summary)) in enumerate(COMMANDS.items()):
        app.command(f"prudent.cli.{module}:{name}", name=name, help=summary, sort_key=number)
    return app


def _version() -> str:
    from importlib.metadata import version

    return version("prudent")


def as_flags(message: str) -> str:
    """The library's advice, with its keywords as the options that stand for them."""
    message = re.sub(r"\b(average|minimize)=True(?! \(--)", r"--\1", message)
    names = "discount|horizon|objective|tolerance|reach|avoid|until|theta|max_steps|max_states"
    # In brackets, it is a field of a state.
    keyword = rf"(?<!-)\b({names}|start(?== ))=(?![^()]*\))(?=(\d)?)"
    return re.sub(keyword, lambda m: f"--{m[1].replace('_', '-')}" + " " * bool(m[2]), message)


def _explain(error: Exception) -> str:
    """The message, and the last line of the user's own code on the way to it."""
    from prudent.display.document import printable

    ours = Path(__file__).parents[1]
    frames = traceback.extract_tb((error.__cause__ or error).__traceback__)
    theirs = [
        frame
        for frame in frames
        if (path := Path(frame.filename)).is_file()
        and not any(path.is_relative_to(str(home)) for home in (ours, sys.prefix, sys.base_prefix))
    ]
    message = as_flags(str(error))
    if isinstance(error, OSError) and error.filename:
        message = f"{error.filename}: {error.strerror}."
    elif isinstance(error, MemoryError):
        message = "Out of memory. Try a smaller model, or `prudent search`."
    elif theirs or not isinstance(error, ValueError | ArithmeticError | ImportError | OSError):
        message = f"{type(error).__name__}: {message}".removeprefix("ModelError: ")
    lines = [*message.splitlines(), *getattr(error, "__notes__", ())]
    lines += [f"  at {frame.filename}:{frame.lineno}: {frame.line}" for frame in theirs[-1:]]
    return "Error: " + "\n".join(map(printable, lines))
