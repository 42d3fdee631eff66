"""A source's name to a `Model` or an `MDP`."""

import importlib.util
import inspect
import pkgutil
import sys
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import prudent
from prudent.cli.options import Source
from prudent.cli.parsing import assignments, parse_setting
from prudent.examples import EXAMPLES
from prudent.formats.text import fold, listing, suggestion
from prudent.model.parameters import defaults_of, takes_parameters, with_parameters
from prudent.runtime.extras import require


def open_source(name: str, options: Source) -> tuple[Any, Any]:
    """What makes the model from parameters, and the model."""
    kind, _, rest = name.partition(":")
    settings = assignments(options.set, "--set")
    table = {option: value for option, value in vars(options).items() if value and option != "set"}
    if kind not in ("example", "gym", "spiel") and not is_python(name):
        if settings:
            raise ValueError(f"--set is for a model's parameters, and {name} is a data file.")
        mdp = _data_file(name, table)
        return mdp, mdp
    if table:
        raise ValueError(f"--{next(iter(table))} is for tables, and {name} is not one.")
    if kind in ("gym", "spiel"):
        found = partial(_gym if kind == "gym" else _spiel, rest)
    else:
        found = _example(rest) if kind == "example" else python_object(name)
    defaults = defaults_of(found)
    values = {key: parse_setting(key, typed, defaults.get(key), found) for key, typed in settings}
    model = with_parameters(found, values)
    if not isinstance(model, prudent.Model | prudent.MDP):
        raise ValueError(f"{name} is not a model. Subclass prudent.Model.")
    return partial(found, **values) if takes_parameters(found) else model, model


def _data_file(name: str, options: dict[str, Any]) -> Any:
    if not Path(name).expanduser().exists():
        raise ValueError(
            f"There is no file {name!r}. A source is file.py:Class, example:NAME, gym:NAME, "
            "spiel:NAME or a data file." + f" Did you mean example:{name}?" * (name in EXAMPLES)
        )
    for role, header in assignments(options.pop("column", ()), "--column"):
        options.setdefault("columns", {}).setdefault(role, []).append(header)
    if "terminal" in options:
        options["terminal"] = list(options["terminal"])
    return prudent.load(name, **options)


def _example(name: str) -> Any:
    known = {fold(example): place for example, place in EXAMPLES.items()}
    if fold(name) not in known:
        hint = suggestion(name, EXAMPLES)
        raise ValueError(f"There is no example {name!r}.{hint} There are {listing(EXAMPLES, 50)}.")
    return pkgutil.resolve_name(known[fold(name)])


def _gym(name: str, /, **settings: Any) -> Any:
    gymnasium = require("gymnasium", "gym")
    try:
        return prudent.MDP.from_gymnasium(gymnasium.make(name, **settings))
    except gymnasium.error.Error as error:
        raise ValueError(f"Gymnasium could not make {name!r}: {error}") from error


def _spiel(name: str, /, **settings: Any) -> Any:
    from prudent.model.spiel import SpielGame

    return SpielGame(name, **settings)


def is_python(name: str) -> bool:
    return name.endswith(".py") or name.rpartition(":")[0].endswith(".py")


def python_object(name: str) -> Any:
    """What `file.py:name` names, or the only model of `file.py`."""
    file, _, member = (name, "", "") if name.endswith(".py") else name.rpartition(":")
    return _member(_import(Path(file).expanduser().resolve(strict=True)), member, file)


def _import(path: Path) -> ModuleType:
    """Import as Python would from that folder, but never in place of a module already in use."""
    name = path.stem
    while name in sys.modules:
        if getattr(sys.modules[name], "__file__", None) == str(path):
            return sys.modules[name]
        name += "_"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _member(module: ModuleType, member: str, origin: str) -> Any:
    own = {
        name: value
        for name, value in vars(module).items()
        if getattr(value, "__module__", None) == module.__name__
    }
    if member:
        if not hasattr(module, member):
            hint = suggestion(member, own) or f" It defines {listing(own)}."
            raise ValueError(f"{origin} has no {member!r}.{hint}")
        return getattr(module, member)
    models = [n for n, v in own.items() if inspect.isclass(v) and issubclass(v, prudent.Model)]
    if len(models) != 1:
        found = f"several models ({listing(models)})" if models else "no subclass of prudent.Model"
        raise ValueError(f"{origin} defines {found}. Name one, as in {origin}:Class.")
    return own[models[0]]
