"""A value is a kind and some 64-bit words, whether in registers or in memory."""

from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import Any, NamedTuple

from prudent.model.kinds import NONE, Kind, merge

NUMERIC = ("int", "float", "bool")
NOTHING = Kind("nothing")  # an empty sequence of actions, of whatever class
UNBOUND = Kind("unbound")  # a variable that has no value yet
# A number's `names` say whether it is one of NumPy's scalars, which add, round and negate in their
# own ways. They are empty for Python's.
NUMPY, MAYBE_NUMPY = ("NumPy",), ("maybe NumPy",)


class Unsupported(Exception):
    """The code can't be compiled. `place` is the innermost line of the user's."""

    place = ""


class Dead(Exception):
    """This path always gives up, so nothing after it is compiled."""


class Value(NamedTuple):
    kind: Kind
    words: tuple[Any, ...] = ()

    @property
    def form(self) -> str:
        return self.kind.form

    @property
    def word(self) -> Any:
        return self.words[0]

    @property
    def parts(self) -> list["Value"]:
        """The members of a tuple, or of anything else that is made by `compound`."""
        parts, at = [], self.form == "optional"
        for kind in self.kind.parts:
            parts.append(Value(kind, self.words[at : at + size(kind)]))
            at += size(kind)  # type: ignore[assignment]
        return parts

    def of_origin(self, origin: tuple[str, ...] = ()) -> "Value":
        """A number as NumPy's or as Python's."""
        return Value(self.kind._replace(names=origin), self.words)

    @property
    def known(self) -> int | None:
        """The value of an int or a bool, if it is the same on every run."""
        if self.form in ("int", "bool"):
            return getattr(self.word, "constant", None)
        return None


def compound(form: str, parts: Sequence[Value], cls: Any = None, names: Any = ()) -> Value:
    kind = Kind(form, cls, tuple(part.kind for part in parts), tuple(names))
    return Value(kind, tuple(word for part in parts for word in part.words))


def unknown(what: str) -> Kind:
    """Something that may be passed around, and is an error to use."""
    return Kind("unknown", what)


@lru_cache(4096)
def size(kind: Kind) -> int:
    if kind.form in (*NUMERIC, "text", "enum", "pointer", "record", "list"):
        return 1
    if kind.form == "array":  # address, then the length and stride of each axis
        return 1 + 2 * len(kind.names)
    own = {"run": 2, "range": 3}  # address and length; start, step and length
    return own.get(kind.form) or (kind.form == "optional") + sum(map(size, kind.parts))


def describe(kind: Kind) -> str:
    """For messages."""
    if kind.form == "unknown":
        return str(kind.cls)
    if kind.form == "optional":
        return describe(kind.parts[0])
    words = {"run": "tuple", "text": "str", "none": "None", "unbound": "an unset variable"}
    if kind.cls is int:
        return "float"
    return getattr(kind.cls, "__name__", None) or words.get(kind.form, kind.form)


class Cell:
    """What the lists made at one place hold. Lists that may be the same list share a cell.

    A later store can widen it; code that relied on the narrower kind is then compiled again.
    """

    def __init__(self, unit: Any) -> None:
        self.unit, self.used = unit, False
        self.parent: Cell | None = None
        self.held: Kind | None = None

    def root(self) -> "Cell":
        return self.parent.root() if self.parent else self

    def kind(self) -> Kind | None:
        """None if nothing is ever put in."""
        self.root().used = True
        return self.root().held

    def admit(self, kind: Kind | None) -> None:
        root = self.root()
        wider = unify(root.held, kind) if root.held and kind else root.held or kind
        if wider is None and kind and root.held:
            raise Unsupported(f"a list holds both {describe(root.held)} and {describe(kind)}")
        if wider != root.held:
            root.held, self.unit.stale = wider, self.unit.stale or root.used

    def join(self, other: "Cell") -> None:
        ours, theirs = self.root(), other.root()
        if ours is not theirs:
            ours.admit(theirs.held)
            theirs.admit(ours.held)
            theirs.parent, ours.used = ours, ours.used or theirs.used


def unify(a: Kind | None, b: Kind | None) -> Kind | None:
    """A kind that can stand for either without changing what the program does, if there is one."""
    if a is None or b is None or a == b:
        return a and b
    forms = {a.form, b.form}
    if UNBOUND in (a, b) or UNBOUND in (a.cls, b.cls):
        inner = unify_all([k.parts[0] if k.cls is UNBOUND else k for k in (a, b) if k != UNBOUND])
        return inner and Kind("optional", UNBOUND, (inner,))
    if forms & {"none", "optional"}:
        inner = unify_all([k.parts[0] if k.form == "optional" else k for k in (a, b) if k != NONE])
        return inner and Kind("optional", None, (inner,))
    if forms <= set(NUMERIC):
        return _unify_numbers(a, b)
    if NOTHING in (a, b):
        return a if b == NOTHING else b
    if forms == {"list"}:
        a.cls.join(b.cls)
        return a
    if forms == {"range", "run"} and Sequence in (a.cls, b.cls):
        return unify(*(Kind("run", Sequence, k.parts or (Kind("int"),)) for k in (a, b)))
    if len(forms) == 1 and (a.cls, a.names, len(a.parts)) == (b.cls, b.names, len(b.parts)):
        parts: Any = tuple(map(unify, a.parts, b.parts))
        return (
            None
            if None in parts or a.form in ("record", "array", "pointer")
            else a._replace(parts=parts)
        )
    if forms <= {"tuple", "run"} and a.cls is b.cls is None:
        item = unify_all([*a.parts, *b.parts])
        return item and Kind("run", None, (item,))
    return None


def _unify_numbers(a: Kind, b: Kind) -> Kind | None:
    if a.form != b.form and any(kind.form == "bool" and kind.names for kind in (a, b)):
        return None  # NumPy's bools don't add as numbers do
    origin = a.names if a.names == b.names else MAYBE_NUMPY
    a, b = a._replace(names=()), b._replace(names=())
    kind: Any = merge(a, b) if a == b or "float" in (a.form, b.form) else Kind("int")
    return kind._replace(names=origin)


def unify_all(kinds: Sequence[Kind]) -> Kind | None:
    return reduce(unify, dict.fromkeys(kinds)) if kinds else None  # type: ignore[arg-type]
