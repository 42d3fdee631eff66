"""What is typed on the command line, as values, states, conditions and policies.

Expressions are Python, and are evaluated: they come from the user, never from a file.
"""

import ast
import builtins
import math
import os
import re
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from enum import Enum
from fractions import Fraction
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

import prudent
from prudent.cli.options import POLICY_HELP
from prudent.formats.text import field_names, listing, suggestion, text
from prudent.model.parameters import defaults_of, parameters_of
from prudent.model.vocabulary import fields_of, words_of
from prudent.table.policies import first_state, has_choices, load_policy, named

_WORDS = {"true": True, "false": False, "none": None, "inf": math.inf}
_TABLES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet", ".json")


def assignments(typed: Iterable[str], option: str) -> list[tuple[str, str]]:
    pairs = [item.partition("=") for item in typed]
    for name, equals, _ in pairs:
        if not equals:
            raise ValueError(f"{option} takes NAME=VALUE, not {name!r}.")
    return [(name.strip().replace("-", "_"), value.strip()) for name, _, value in pairs]


def _namespace(model: Any) -> dict[str, Any]:
    """The names of the model's own file, with its enums' members bare."""
    model = getattr(model, "source", model)
    own = vars(sys.modules.get(getattr(model, "__module__", ""), math))
    enums = [value for value in own.values() if isinstance(value, type) and issubclass(value, Enum)]
    members = {name: member for kind in enums for name, member in kind.__members__.items()}
    return _WORDS | {"Dist": prudent.Dist, "Fraction": Fraction, "math": math} | members | own


def parse_value(typed: str, model: Any = None) -> Any:
    """A Python value; or the text itself, where it is not one."""
    with suppress(SyntaxError, NameError):
        value = eval(typed, _namespace(model) if model else dict(_WORDS))
        return typed if callable(value) and not isinstance(value, Enum) else value
    return typed


def parse_setting(name: str, typed: str, default: Any, model: Any) -> Any:
    """A value of the same kind as the default, so that compiled code is reused."""
    if type(default) is str:
        return typed
    value = parse_value(typed, model)
    if isinstance(default, prudent.Dist) and isinstance(value, dict):
        return prudent.Dist(value)
    if isinstance(default, np.ndarray) and isinstance(value, list | tuple):
        return np.array(value)
    if type(default) is tuple and isinstance(value, list):
        return tuple(value)
    if type(default) is float and type(value) is int:
        return float(value)
    if type(default) is int and type(value) is float and value.is_integer():
        return int(value)
    numeric = isinstance(default, int | float)
    if default is not None and isinstance(value, (str, tuple) if numeric else str):
        raise ValueError(f"{name} takes a value like {text(default)}, not {typed!r}.")
    return value


def parse_grid(typed: Iterable[str], maker: Any, model: Any) -> dict[str, list[Any]]:
    """Each item is `NAME=1,2,5`, `NAME=FIRST:LAST` or `NAME=FIRST:LAST:STEP`."""
    grid, defaults = {}, defaults_of(maker)
    for name, values in assignments(typed, "--over"):
        if name in grid:
            raise ValueError(f"--over names {name} twice. List all its values in one.")
        if re.fullmatch(r"[-+\d.eE]+(:[-+\d.eE]+){1,2}", values):
            first, last, step = map(Fraction, [*values.split(":"), "1"][:3])  # 0.1 steps stay exact
            count = (last - first) // step + 1 if step else 0
            if not 1 < count <= 1_000_000:
                raise ValueError(
                    f"{values} must step from FIRST to LAST, in 2 to 1,000,000 points."
                )
            kind = int if first.denominator == step.denominator == 1 else float
            grid[name] = [kind(first + number * step) for number in range(count)]
            continue
        parts = values.split(",")
        with suppress(SyntaxError):  # a comma inside brackets does not part two values
            listed: Any = ast.parse(f"[{values}]", mode="eval").body
            parts = [ast.get_source_segment(f"[{values}]", part) or "" for part in listed.elts]
        grid[name] = [parse_setting(name, p.strip(), defaults.get(name), model) for p in parts]
    return grid


def parse_objective(typed: str) -> Any:
    """`cost`, `qaly=50000,cost=-1`, or a weight for each stream in order."""
    parts = typed.split(",")
    with suppress(ValueError):
        if "=" in typed:
            pairs = (part.rpartition("=") for part in parts)
            return {name.strip(): float(weight) for name, _, weight in pairs}
        return list(map(float, parts)) if len(parts) > 1 else int(typed)
    return typed


def parse_state(model: Any, typed: str) -> Any:
    """A state as it is printed, or its fields: `3`, `(1, 2)`, `1,2`, `x=1,y=2`, `Cell(1, 2)`."""
    if isinstance(model, prudent.MDP):
        if (value := _literal(typed)) in model.states and typed not in model.states:
            return model.states[model.states.find(value)]
        if len(found := named(typed, model.states)) == 1:
            return found[0]
        hint = suggestion(typed, map(text, model.states)) or f" There are {listing(model.states)}."
        raise ValueError(f"There is no state {typed!r}.{hint}")
    like = first_state(model)
    if type(like) is str:
        return typed
    names, value = field_names(like), parse_value(typed, model)
    if names and type(value) is str and "=" in typed:  # the fields left out are the start's
        changes = parse_value(f"dict({typed})", model)
        if isinstance(changes, dict) and changes.keys() <= set(names):
            return type(like)(**fields_of(like) | changes)
    value = tuple(value) if type(value) is list else value
    if names and type(value) is tuple and len(value) == len(names):
        return type(like)(*value)
    # A state of another kind, such as "end" among numbers, must be spelled out as in Python.
    spelled = _literal(typed) is not typed and isinstance(value, str | None)
    if (
        spelled
        or field_names(value)
        or isinstance(value, Real if isinstance(like, Real) else type(like))
    ):
        return value
    raise ValueError(f"{typed!r} is not a state. The states look like {text(like)}.")


def _literal(typed: str) -> Any:
    with suppress(SyntaxError, ValueError):
        return ast.literal_eval(typed)
    return typed


def _function(model: Any, typed: str, timed: bool) -> Callable[..., Any]:
    """An expression as a function of the state, which it may call by name or by its fields."""
    namespace, word = _namespace(model), words_of(model).state
    try:
        tree = ast.parse(typed.strip(), mode="eval")
    except SyntaxError as error:
        raise ValueError(f"{typed!r} is not a Python expression: {error.msg}.") from None
    if isinstance(tree.body, ast.Lambda):
        return eval(typed, namespace)
    like = first_state(model)
    ways = {
        name: f"{word}.{name}" if field_names(like) else f"{word}[{n}]"
        for n, name in enumerate(fields_of(like))
    }
    ways = {"state": word, word: word} | ways
    found = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    used = {node.id for node in found} - {n.id for n in found if isinstance(n.ctx, ast.Store)}
    namespace |= parameters_of(model)
    for name in sorted(used - {*ways, *namespace, *dir(builtins), *["time"] * timed}):
        raise ValueError(f"In {typed!r}, {name!r} is unknown. The state offers {listing(ways)}.")
    clock = ", time" * (timed and "time" in used - ways.keys())
    parts = sorted(used & ways.keys())
    lines = [f"def rule({word}{clock}):"]
    lines += [f"    {', '.join(parts)}, = {', '.join(map(ways.__getitem__, parts))},"] * bool(parts)
    exec("\n".join([*lines, f"    return ({typed.strip()})"]), namespace)
    return namespace["rule"]


def parse_condition(model: Any, typed: str) -> Any:
    """A label, a state, or an expression in the state."""
    labels = getattr(model, "labels", {})
    if typed in labels:
        return typed
    if isinstance(model, prudent.MDP) and (found := named(typed, model.states)):
        return set(found)
    if typed.isidentifier() and callable(getattr(model, typed, None)):
        return getattr(model, typed)
    names: set[str] = set()
    with suppress(SyntaxError):
        names = {getattr(node, "id", type(node).__name__) for node in ast.walk(ast.parse(typed))}
    offered = {"Lambda", "state", words_of(model).state, *fields_of(first_state(model))}
    if names & offered and "Assign" not in names:  # x=1 is a state, and x==1 a condition
        return _function(model, typed, timed=False)
    if labels and typed.isidentifier():
        raise ValueError(
            f"{typed!r} is neither a state nor a label.{suggestion(typed, labels)} "
            f"The labels are {listing(labels)}."
        )
    return {parse_state(model, typed)}


def parse_policy(model: Any, typed: str, optimum: Callable[[], Any]) -> Any:
    """See `POLICY_HELP`. `optimum` is called if the optimal policy is asked for."""
    from prudent.cli.sources import is_python, python_object

    if typed in ("uniform", "optimal"):
        return typed if typed == "uniform" else optimum()
    if is_python(typed):
        return python_object(typed)
    if typed.lower().endswith(".safetensors"):
        return prudent.Agent.load(typed, model)
    if os.path.isfile(typed) or Path(typed).suffix.lower() in _TABLES:
        return load_policy(typed, model)
    like = first_state(model)
    actions = model.action_names if isinstance(model, prudent.MDP) else model.actions(like)
    if len(found := named(typed, actions)) == 1:
        action = found[0]
        return lambda state: action
    return _function(model, typed, timed=True)


def parse_policies(model: Any, typed: Iterable[str], optimum: Callable[[], Any]) -> dict[str, Any]:
    """Policies by name: each is `NAME=POLICY`, or is named as it was typed."""
    policies = {}
    for item in typed:
        name, policy = split_name(item)
        if name in policies:
            raise ValueError(f"Two policies are named {name!r}. Name them, as in NAME=POLICY.")
        policies[name] = parse_policy(model, policy, optimum)
    return policies


def split_name(typed: str) -> tuple[str, str]:
    found = re.fullmatch(r"([\w .+-]+)=(?!=)(.+)", typed, re.DOTALL)
    return (found[1].strip(), found[2].strip()) if found else (typed, typed)


def require_chain(model: Any) -> str:
    """The policy where none was given: only a model without choices can do without."""
    if has_choices(model):
        raise ValueError(f"Give a policy with --policy: {POLICY_HELP}")
    return "uniform"
