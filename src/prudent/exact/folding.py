"""Runs of states that share a rule, each as one line: "stock 0-3: order up to 12"."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any

from prudent.formats.text import text
from prudent.model.vocabulary import Words, field_columns

SHORTEST_SLOPE = 3  # two states that lie on a line are a coincidence, not a rule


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
    for lane, points in lanes.items():
        where = "".join(f"{o} {text(part)}, " for o, part in zip(others, lane, strict=True))
        points.sort(key=lambda point: point[0])
        # A range may not span a gap, where there is no state to follow the rule.
        for _, stretch in groupby(enumerate(points), lambda item: item[1][0] - item[0]):
            for first, last, rule in _runs(
                [point for _, point in stretch], name, words, bool(others)
            ):
                dash = " to " if first < 0 else "\N{EN DASH}"
                yield f"{where}{name} {first}{f'{dash}{last}' * (last > first)}: {rule}"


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
