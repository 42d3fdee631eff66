"""A model's parameters: reading them, and making the same model with others."""

import copy
import inspect
from collections.abc import Collection, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

from prudent.formats.text import listing, suggestion
from prudent.model.model import Model


def parameters_of(model: Any) -> dict[str, Any]:
    """A model's fields, or the public data of a plain subclass. A table has none."""
    if not isinstance(model, Model):
        return {}
    if is_dataclass(model):
        return {f.name: getattr(model, f.name) for f in fields(model) if f.init}
    names = (name for name in dir(model) if not name.startswith("_"))
    found = {name: inspect.getattr_static(model, name) for name in names}
    return {n: v for n, v in found.items() if not callable(v) and not hasattr(v, "__get__")}


def takes_parameters(maker: Any) -> bool:
    """Whether it is a class or function that is called with the parameters."""
    return callable(maker) and not isinstance(maker, Model) and not _is_bare(maker)


def _is_bare(maker: Any) -> bool:
    """A plain subclass, whose parameters are its class attributes."""
    return inspect.isclass(maker) and inspect.getattr_static(maker, "__init__") is object.__init__


def defaults_of(maker: Any) -> dict[str, Any]:
    """What can be set on a model, or passed to a class or function that makes one."""
    if not takes_parameters(maker):
        return parameters_of(maker() if _is_bare(maker) else maker)
    listed = [p for p in inspect.signature(maker).parameters.values() if p.kind != p.VAR_KEYWORD]
    return {p.name: None if p.default is p.empty else p.default for p in listed}


def is_whole(maker: Any, name: str) -> bool:
    """Whether a parameter takes only ints. Its annotation decides, as in `price: float = 4`."""
    if takes_parameters(maker):
        declared = getattr(inspect.signature(maker).parameters.get(name), "annotation", None)
    else:
        classes = reversed((maker if inspect.isclass(maker) else type(maker)).__mro__)
        declared = {n: t for cls in classes for n, t in inspect.get_annotations(cls).items()}.get(
            name
        )
    kind = getattr(declared, "__name__", str(declared))
    return "float" not in kind and (kind == "int" or type(defaults_of(maker).get(name)) is int)


def check_names(maker: Any, names: Collection[str]) -> None:
    if takes_parameters(maker) and inspect.getfullargspec(maker).varkw:
        return
    known, named = defaults_of(maker), getattr(maker, "func", maker)
    title = getattr(named, "__name__", type(named).__name__)
    if names and isinstance(maker, Model) and not (is_dataclass(maker) or _is_bare(type(maker))):
        raise ValueError(
            f"{title} has its own __init__, which may derive other values from {listing(names)}. "
            "Pass the class itself, or a function that makes the model."
        )
    for name in names:
        if name not in known:
            raise ValueError(
                f"{title} has no parameter {name!r}.{suggestion(name, known)} "
                f"It has {listing(known, 30) or 'none'}."
            )


def with_parameters(maker: Any, settings: Mapping[str, Any]) -> Any:
    """A model like `maker`, or made by it, with these parameters."""
    check_names(maker, settings)
    if takes_parameters(maker):
        return maker(**settings)
    model: Any = maker() if _is_bare(maker) else maker
    if settings and is_dataclass(type(model)):
        return replace(model, **settings)
    if settings:
        model = copy.copy(model)
        vars(model).update(settings)
    return model
