"""Runs of states that share a rule, each as one line: "stock 0-3: order up to 12"."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any

from prudent.formats.text import text
from prudent.model.vocabulary import Words, field_columns

SHORTEST_SLOPE = 3  # two states that lie on a line are a coincidence, not a rule
Line = tuple[tuple[tuple[Any, ...], ...], str]  # the values of each other field, and the rest


def fold(states: Sequence[Any], actions: Sequence[Any], words: Words) -> list[str]:
    """Lines that give exactly these actions, along whichever field takes the fewest."""
    fields = field_columns(states) or {words.state: list(states)}
    whole = [name for name, column in fields.items() if set(map(type, column)) == {int}]
    if whole and len(set(zip(*fields.values(), strict=True))) == len(states):
        return min((list(_along(name, fields, actions, words)) for name in whole[::-1]), key=len)
    sharing: dict[Any, list[str]] = {}
    for state, action in zip(states, actions, strict=True):
        sharing.setdefault(action, []).append(text(state))
    return [f"{words.state} {', '.join(names)}: {_do(a, words)}" for a, names in sharing.items()]


def _do(action: Any, words: Words) -> str:
    return f"{words.action} {text(action)}"


def _along(
    name: str, fields: dict[str, Any], actions: Sequence[Any], words: Words
) -> Iterator[str]:
    others = {other: column for other, column in fields.items() if other != name}
    lanes: dict[tuple[Any, ...], list[tuple[int, Any]]] = {}
    for x, action, *rest in zip(fields[name], actions, *others.values(), strict=True):
        lanes.setdefault(tuple(rest), []).append((x, action))
    lines: list[Line] = []
    for lane, points in lanes.items():
        points.sort(key=lambda point: point[0])
        # A range may not span a gap, where there is no state to follow the rule.
        for stretch in _consecutive(points, lambda point: point[0]):
            for first, last, rule in _runs(stretch, name, words, bool(others)):
                lines.append(
                    (tuple((part,) for part in lane), f"{name} {_span(first, last)}: {rule}")
                )
    for field in reversed(range(len(others))):
        lines = list(_merged(lines, field))
    for where, rule in lines:
        parts = (f"{other} {_values(held)}, " for other, held in zip(others, where, strict=True))
        yield "".join(parts) + rule


def _merged(lines: list[Line], field: int) -> Iterator[Line]:
    """Lines that differ in one field only, as one."""
    alike: dict[Any, list[Any]] = {}
    for where, rest in lines:
        alike.setdefault((where[:field], where[field + 1 :], rest), []).extend(where[field])
    for (before, after, rest), values in alike.items():
        yield (*before, tuple(values), *after), rest


def _values(values: tuple[Any, ...]) -> str:
    if set(map(type, values)) != {int}:
        return " or ".join(map(text, values))
    return " or ".join(_span(run[0], run[-1]) for run in _consecutive(sorted(values), int))


def _consecutive(items: list[Any], number: Callable[[Any], int]) -> Iterator[list[Any]]:
    for _, run in groupby(enumerate(items), lambda item: number(item[1]) - item[0]):
        yield [item for _, item in run]


def _span(first: int, last: int) -> str:
    dash = " to " if first < 0 else "\N{EN DASH}"
    return f"{first}{dash}{last}" if last > first else str(first)


def _runs(
    points: list[tuple[int, Any]], name: str, words: Words, among_others: bool
) -> Iterator[tuple[int, int, str]]:
    def length(constant: Callable[[int, Any], Any]) -> int:
        stop, first = start + 1, constant(*points[start])
        while stop < len(points) and constant(*points[stop]) == first:
            stop += 1
        return stop - start

    start, counted = 0, all(type(action) is int for _, action in points)
    while start < len(points):
        x, action = points[start]
        size, rule = length(lambda x, action: action), _do(action, words)
        if counted and size == 1:
            if (filling := length(lambda x, action: x + action)) >= SHORTEST_SLOPE:
                size, rule = filling, f"{words.action} up to {x + action}"
                # "Up to" would be unclear for a negative or nameless action, or among fields.
                if points[start + size - 1][1] < 0 or words.action == "action" or among_others:
                    rule = f"{words.action} {x + action} - {name}"
            elif (rising := length(lambda x, action: action - x)) >= SHORTEST_SLOPE:
                shift = f" {'-+'[action > x]} {abs(action - x)}" * (action != x)
                size, rule = rising, f"{words.action} {name}{shift}"
        yield x, x + size - 1, rule
        start += size
