"""The Unified Markov Binary format, version 1 (github.com/pmc-tools/umb), as arrays."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from prudent.errors import ModelError
from prudent.formats import archive
from prudent.formats.atomic import FilePath
from prudent.runtime.arrays import Floats, Ints, Mask

ADDITIONS = "prudent/"  # our own members, which other readers skip
_DOUBLE = {"type": "double", "size": 64}
_BOOL = {"type": "bool", "size": 1}


@dataclass(frozen=True, kw_only=True)
class Umb:
    """States own choices, and choices own branches of (target, probability)."""

    players: int  # 0 for a Markov chain
    state_ptr: Ints
    choice_ptr: Ints
    target: Ints
    probability: Floats
    initial: Mask
    labels: Mapping[str, Mask]
    rewards: Mapping[str, Mapping[str, Floats]]  # by name, then "states", "choices" or "branches"
    player: Ints | None = None
    choice_action: Ints | None = None
    action_names: list[str] | None = None
    additions: Mapping[str, bytes] = field(default_factory=dict)


def read(path: FilePath) -> Umb:
    """Read a file, checking every length, offset and target."""
    members = archive.read(path, lambda name: not name.startswith("valuations/"))
    try:
        return _parse(json.loads(members["index.json"]), members)
    except ModelError:
        raise
    except KeyError as error:
        raise ModelError(f"It is not a complete UMB file: {error} is missing.") from error
    except (TypeError, ValueError, AttributeError, RecursionError) as error:
        raise ModelError(f"Its index.json is malformed ({error}).") from error


def _parse(index: Any, members: Mapping[str, bytes]) -> Umb:
    system = index["transition-system"]
    for what, found, known in [
        ("format-version", index["format-version"], 1),
        ("time", system["time"], "discrete"),
        ("#observations", system.get("#observations", 0), 0),
    ]:
        if found != known:
            raise ModelError(f"Its {what} is {found!r}, and prudent reads only {known!r}.")
    _check_double(system["branch-probability-type"], "probabilities")
    count = {name: _count(system, name) for name in ("states", "choices", "branches")}
    states, choices, branches = count.values()
    target = array(members, "branch-to-target.bin", "<i8", branches)
    if branches and not 0 <= target.min() <= target.max() < states:
        raise ModelError(f"A branch leads outside its {states:,} states.")
    choice_ptr = _offsets(members, "choice-to-branches.bin", choices, branches)
    state_ptr = _offsets(members, "state-to-choices.bin", states, choices)

    annotations = index.get("annotations") or {}
    named_labels, named_rewards = (_by_name(annotations.get(k) or {}) for k in ("aps", "rewards"))
    archive.check_size(len(named_labels) * states + 8 * len(named_rewards) * branches)
    rewards: dict[str, dict[str, Floats]] = {}
    for name, (key, entry) in named_rewards.items():
        _check_double(entry["type"], f"rewards {name!r}")
        paths = {on: f"annotations/rewards/{key}/{on}/values.bin" for on in entry["applies-to"]}
        rewards[name] = {
            on: array(members, path, "<f8", count[on])
            for on, path in paths.items()
            if path in members
        }
    players = _count(system, "players")
    return Umb(
        players=players,
        state_ptr=state_ptr,
        choice_ptr=choice_ptr,
        target=target,
        probability=array(members, "branch-to-probability.bin", "<f8", branches),
        initial=bits(members, "state-is-initial.bin", states),
        labels={
            name: bits(members, f"annotations/aps/{key}/states/values.bin", states)
            for name, (key, entry) in named_labels.items()
            if "states" in entry["applies-to"]
        },
        rewards=rewards,
        player=array(members, "state-to-player.bin", "<i4", states) if players > 1 else None,
        additions={
            name.removeprefix(ADDITIONS): content
            for name, content in members.items()
            if name.startswith(ADDITIONS)
        },
        **_actions(members, system.get("#choice-actions", 0), choices),
    )


def _count(system: Any, name: str) -> int:
    count = system[f"#{name}"]
    if type(count) is not int or not 0 <= count < 2**31:
        raise ModelError(f"Its #{name} is {count!r}, not a count below 2**31.")
    return count


def _check_double(kind: Any, what: str) -> None:
    if kind["type"] != "double" or kind.get("size") not in (None, 64):
        raise ModelError(f"Its {what} have the type {kind}. Export the model with 64-bit doubles.")


def _by_name(entries: Any) -> dict[str, tuple[str, Any]]:
    named = {str(entry.get("alias") or key): (key, entry) for key, entry in entries.items()}
    if len(named) < len(entries):
        raise ModelError("Two of its annotations have the same name.")
    return named


def _actions(members: Mapping[str, bytes], actions: int, choices: int) -> dict[str, Any]:
    if not actions or "actions/choices/values.bin" not in members:
        return {}
    numbers = array(members, "actions/choices/values.bin", "<i4", choices)
    if choices and not 0 <= numbers.min() <= numbers.max() < actions:
        raise ModelError(f"A choice names an action outside its {actions:,} actions.")
    if (text := members.get("actions/choices/strings.bin")) is None:
        return {"choice_action": numbers}
    cuts = _offsets(members, "actions/choices/string-mapping.bin", actions, len(text))
    names = [text[start:stop].decode(errors="replace") for start, stop in pairwise(cuts.tolist())]
    return {"choice_action": numbers, "action_names": names}


def array(members: Mapping[str, bytes], name: str, dtype: str, length: int) -> Any:
    """A member as an array of exactly that length."""
    content, size = members[name], length * np.dtype(dtype).itemsize
    if len(content) != size:
        raise ModelError(f"Its {name} has {len(content):,} bytes where {size:,} are due.")
    return np.frombuffer(content, dtype).copy()  # kernels are compiled for writable arrays


def bits(members: Mapping[str, bytes], name: str, length: int) -> Mask:
    """A member as a mask; an absent one is all false."""
    if name not in members:
        return np.zeros(length, bool)
    if not length <= 8 * len(members[name]) < length + 128:
        raise ModelError(f"Its {name} has {len(members[name]):,} bytes for {length:,} states.")
    packed = np.frombuffer(members[name], np.uint8)
    return np.unpackbits(packed, count=length, bitorder="little").view(bool)


def _offsets(members: Mapping[str, bytes], name: str, owners: int, owned: int) -> Ints:
    if name not in members and owners == owned:
        return np.arange(owners + 1)
    offsets = array(members, name, "<i8", owners + 1)
    if offsets[0] != 0 or offsets[-1] != owned or (offsets[1:] < offsets[:-1]).any():
        raise ModelError(f"The offsets in its {name} do not rise from 0 to {owned:,}.")
    return offsets


def write(path: FilePath, umb: Umb) -> None:
    """Write a file that Storm and umbi read too."""
    members = {
        "state-to-choices.bin": pack(umb.state_ptr, "<u8"),
        "state-is-initial.bin": pack_bits(umb.initial),
        "choice-to-branches.bin": pack(umb.choice_ptr, "<u8"),
        "branch-to-target.bin": pack(umb.target, "<u8"),
        "branch-to-probability.bin": pack(umb.probability, "<f8"),
    }
    if umb.player is not None:
        members["state-to-player.bin"] = pack(umb.player, "<u4")
    names = [name.encode(errors="replace") for name in umb.action_names or []]
    if names:
        members["actions/choices/values.bin"] = pack(umb.choice_action, "<u4")
        members["actions/choices/string-mapping.bin"] = pack(
            np.cumsum([0, *map(len, names)]), "<u8"
        )
        members["actions/choices/strings.bin"] = b"".join(names)
    annotations: dict[str, Any] = {}
    for key, name in _identifiers(umb.labels).items():
        entry = {"alias": name, "applies-to": ["states"], "type": _BOOL}
        annotations.setdefault("aps", {})[key] = entry
        members[f"annotations/aps/{key}/states/values.bin"] = pack_bits(umb.labels[name])
    for key, name in _identifiers(umb.rewards).items():
        entry = {"alias": name, "applies-to": list(umb.rewards[name]), "type": _DOUBLE}
        annotations.setdefault("rewards", {})[key] = entry
        for on, values in umb.rewards[name].items():
            members[f"annotations/rewards/{key}/{on}/values.bin"] = pack(values, "<f8")
    members |= {ADDITIONS + name: content for name, content in umb.additions.items()}
    index = {
        "format-version": 1,
        "format-revision": 0,
        "file-data": {"tool": "prudent"},
        "transition-system": {
            "time": "discrete",
            "#players": umb.players,
            "#states": len(umb.state_ptr) - 1,
            "#initial-states": int(umb.initial.sum()),
            "#choices": len(umb.choice_ptr) - 1,
            "#choice-actions": len(names),
            "#branches": len(umb.target),
            "#branch-actions": 0,
            "#observations": 0,
            "branch-probability-type": _DOUBLE,
        },
        "annotations": annotations,
    }
    archive.write(path, {"index.json": json.dumps(index, indent=1).encode(), **members})


def pack(values: Any, dtype: str) -> bytes:
    return np.asarray(values, dtype).tobytes()


def pack_bits(mask: Mask) -> bytes:
    packed = np.packbits(mask, bitorder="little").tobytes()
    return packed + bytes(-len(packed) % 8)


def _identifiers(names: Iterable[str]) -> dict[str, str]:
    """For each name, an identifier in the format's small alphabet. Numbers keep them distinct."""
    return {
        f"{number:03}-{re.sub('[^0-9a-z_]+', '_', name.lower())[:40]}": name
        for number, name in enumerate(names)
    }
