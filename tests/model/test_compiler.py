"""Compiled code against Python itself, one idiom at a time."""

import itertools
import math
import random
import sys
from dataclasses import dataclass, replace
from enum import Enum, IntEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pytest

from prudent import Model, ModelError
from prudent.model import slots
from prudent.model.backend import force
from prudent.model.engine import Engine


@dataclass(frozen=True)
class Calculator(Model):
    function: Any

    def start(self, chance):
        return 1, 2

    def actions(self, state):
        return [0] if state == (1, 2) else []

    def step(self, state, action, chance):
        return (1 << 40, 1 << 40), 1  # so that states are packed in whole words

    def observe(self, state):
        return self.function(state[0], state[1])


def outcome(call):
    try:
        return np.asarray(call(), float).ravel().tolist()
    except Exception as error:
        return type(error)


def compare(function, inputs):
    """Returns how many answers came from the interpreter though Python raised no error."""
    engine = Engine(Calculator(function))
    port = engine.port(0)
    with force("compiled"):
        port.prepare(slots.OBSERVE)

    def run():
        port.run(slots.OBSERVE)
        return port.floats[slots.OBSERVATION :][: port.words[slots.COUNT]]

    for state in inputs:
        port.words[slots.STATE :][:2] = engine.pack(state)
        assert outcome(run) == outcome(lambda: function(*state)), state  # noqa: B023
    return port.interpreted


SMALL = list(itertools.product(range(-4, 8), repeat=2))
EDGES = [0, 1, -1, 2, -3, 7, 62, 63, 64, 2**31, 2**40, 2**53 + 1, -(2**53) - 1, 2**62, 2**63 - 1]
EDGES += [-(2**63) + 2**41, -(2**63), 2**64]


def split(number):
    return number >> 32 & 0xFFFFFFFF, number & 0xFFFFFFFF, number > 0


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: split(a + b),
        lambda a, b: split(a - b),
        lambda a, b: split(a * b % 1000003),
        lambda a, b: split(a // b) + split(a % b) + split(a // 4) + split(a % 8) + split(a % -3),
        lambda a, b: split(a << b % 70) + split(a >> b),
        lambda a, b: split(a ** (b % 70)),
        lambda a, b: split(-a) + split(~b) + split(abs(a)) + split(a ^ b | 5),
        lambda a, b: a / b,
        lambda a, b: (a == b * 1.0, a < float(b), a + 0.5, min(a, b + 0.5) == a),
        lambda a, b: split(int(a * 1.5)) + split(round(b / 2)) + split(math.floor(a * 0.3)),
        lambda a, b: ((a if b else 0.5) * 3 % 7, (a if b else 0.5) // 2),
        lambda a, b: (len(range(a, b)), len(range(a, b, 7)), 5 in range(a, b, -2)),
        lambda a, b: (a.bit_length(), b.bit_count(), math.gcd(a, b) % 1009),
        lambda a, b: sum((a, b, a)) % 1009,
    ],
)
def test_large_integers_give_pythons_answer_or_error(function):
    pairs = list(itertools.product(EDGES, repeat=2))
    assert compare(function, pairs) < len(pairs) * 0.9


class Point(NamedTuple):
    x: int
    y: float = 0.5

    def moved(self, by=1):
        return self._replace(x=self.x + by)

    @property
    def size(self):
        return abs(self.x) + self.y


class Move(Enum):
    UP = (0, 1)
    LEFT = (-1, 0)


class Level(IntEnum):
    LOW = 1
    HIGH = 5


class Rules:
    limit = None
    bonus = 3

    def __init__(self):
        self.table = np.arange(12).reshape(3, 4).T
        self.names = ["a", "b"]

    @cached_property
    def doubled(self):
        return self.table * 2.0

    @staticmethod
    def half(number):
        return number / 2

    @classmethod
    def more(cls, number):
        return number + cls.bonus


@dataclass(frozen=True)
class Box:
    x: int
    y: float = 2

    def area(self):
        return self.x * self.y


BOX, TENTH, TENTHS = Box(1), np.float64(0.1), np.arange(10) / 10
RULES, BOARD, JUMPS = Rules(), tuple(range(10, 22)), {1: 38, 4: 14, -2: 0}
PAIRS = [(1, 0.25), (3, 0.75)]


def edits_a_list(a, b):
    cells = list(BOARD[:5])
    same = cells
    same[a] = b
    cells.insert(b, a)
    cells += [a] * b
    cells.remove(cells.pop(a) * 0 + cells[1])
    cells.reverse()
    del cells[0]
    cells[1:a] = (7, 8)
    cells[0], cells[-1] = cells[-1], cells[0]
    return tuple(same)


def widens_a_list(a, b):
    shares = [0] * 3
    before = shares[0]
    shares[a % 3] = b / 4
    return [before, *shares]


def nested_lists(a, b):
    grid = [[0] * 2 for _ in range(3)]
    grid[a][b] += 5
    row = grid[0] if a > b else []
    row.append(1)
    return [len(line) + sum(line) for line in grid]


def grows_past_its_room(a, b):
    found = []
    while len(found) < 20 * a:
        found.append((len(found), b))
    return [x * y for x, y in found]


def best_so_far(a, b):
    best = None
    for value in range(a, b):
        if best is None or value % 3 > best % 3:
            best = value
    return -9 if best is None else best


def maybe_unset(a, b):
    if a > 0:
        x = 1
    for last in range(b):  # noqa: B007
        pass
    return x + last


def inner_functions(a, b):
    def scaled(x, by=2):
        return x * by + a

    return scaled(b), scaled(b, by=3), max(range(5), key=lambda x: -abs(x - b))


def loop_that_widens(a, b):
    total, path = 0, ()
    while a > 0:
        total, path, a = total + b / a, (*path, a), a - 1
    return (total, *path)


def counted(n):
    for value in range(n):
        if value == 4:
            return
        yield value


def catches(a, b):
    try:
        return BOARD[a + 4] // (b + 5)
    except ZeroDivisionError:
        return -1


def raises(a, b):
    assert a != 3, f"{a!r} is {b:,.2f}"
    if b == 2:
        raise KeyError(f"{a:>3}" + ("x" if a else "y"))
    return a


IDIOMS = [
    lambda a, b: (a > 0) + (b > 0) - (a > b) * 2 + ((a > 0) & (b > 0)) + -(a > 1),
    lambda a, b: (a and b, a or b / 2, not a, a < b < 4),
    lambda a, b: (a / 3 % (b / 2), a / 3 // (b / 2), *divmod(a, b)),
    lambda a, b: (0.9**a, (a / 2) ** 2, abs(a) ** 0.5, 2**-3, a ** abs(b), (a / 7) ** b),
    lambda a, b: (round(a / 2), round(a * 0.335 + b / 200, 2), round(a * 0.05, 1), round(a, 1)),
    lambda a, b: (math.sqrt(a), math.log(b), math.exp(a * 150), math.log(8, b), math.ceil(a / 3)),
    lambda a, b: (math.comb(a, b), math.factorial(a), math.prod((a, b, 2)), math.isinf(a)),
    lambda a, b: min(a, float("inf")) + max(b, -math.inf, 1.5),
    lambda a, b: BOARD[a * 3] + (a, b, 7)[b],
    lambda a, b: BOARD[:a] + (b,) + BOARD[a + 1 :],  # noqa: RUF005
    lambda a, b: BOARD[a:b] + BOARD[::b] + BOARD[a::-1] + BOARD[b:a:-2] + (a, b)[::-1],
    lambda a, b: (a,) * b + 2 * (b, 0.5),
    lambda a, b: (*BOARD[1:3], a, *[b, b]),
    lambda a, b: ((a, b) == (1, 2), (a, b) < (b, 1), BOARD[:a] <= BOARD[:b], (a,) == [a]),
    lambda a, b: (a in (1, 3), b not in BOARD, a in {1, 2, 5}, (a, b) in [(1, 2), (3, 4)]),
    lambda a, b: (BOARD.index(a + 12), (a, b, a).count(b)),
    lambda a, b: sorted((a, b, 3, -a)) + sorted([a, b, 2], key=abs, reverse=True),
    lambda a, b: [x * i for i, x in enumerate(reversed(range(a, b)), 1) if x % 2],
    lambda a, b: [x - y for x, y in zip(BOARD, range(a), strict=False)],
    lambda a, b: tuple(x + y for x in range(a) for y in range(b) if x != y),
    lambda a, b: (any(1 // (x - 3) < 0 for x in range(a)), all(x < b for x in range(a)), any([a])),
    lambda a, b: (sum(x / 10 for x in range(a)), min(range(a, b)), max(range(a), default=-1)),
    lambda a, b: (next((x for x in BOARD if x % 7 == a), -1), next(x for x in range(b) if x > 1)),
    lambda a, b: list(counted(a)) + [x * 2 for x in counted(b)],
    lambda a, b: (*Point(a).moved(), *Point(y=b, x=1).moved(by=a), Point(a, b).size),
    lambda a, b: (Point(a, b) if a else Point(1))._replace(y=a) == (a, a),
    lambda a, b: ("up" if a > 0 else "down") in ("up", "left") and RULES.names[b] == "b",
    lambda a, b: (Move.UP if a > b else Move.LEFT).value,
    lambda a, b: [move.value[0] + (move is Move.UP) + (move.name == "UP") for move in Move],
    lambda a, b: (Level(a) + 1, Level(a).value, Level(a) is Level.LOW, b == Level.HIGH),
    lambda a, b: (JUMPS.get(a, a), b in JUMPS, JUMPS.get(b) is None, len(JUMPS)),
    lambda a, b: JUMPS[a] + {"x": 1, "y": 2.5}["x" if b else "y"] + sum(JUMPS.values()),
    lambda a, b: [key * value for key, value in JUMPS.items() if key < a],
    lambda a, b: [BOARD[size] * share for size, share in PAIRS],
    lambda a, b: (RULES.table[a, b], RULES.doubled[b][a], RULES.table.shape[0], len(RULES.table)),
    lambda a, b: (RULES.half(a), RULES.more(b), RULES.limit is None, Rules.bonus),
    lambda a, b: [*RULES.table[a:b, 1], *RULES.table[::-1][a], RULES.table[1:, b].sum()],
    lambda a, b: (RULES.table[a].max(), RULES.table[:, b].min(), RULES.table[:a].size),
    lambda a, b: (np.clip(a, -1, b), np.minimum(a, 0.5), np.maximum(a, b) // 2),
    lambda a, b: (RULES.table[0, 1] > a) + (RULES.table[0, 1] > b),
    lambda a, b: (TENTHS[1] > a) * (TENTHS[2] > b) + (a > TENTH) * (b > TENTH) - (a > b) * 2,
    lambda a, b: (round(TENTHS[a] * 0.35 * b, 2), round(TENTH * a / 4, 2), round(a * 0.335, 2)),
    lambda a, b: (sum(TENTHS[:a]), sum([TENTH] * b), sum([float(it) for it in TENTHS[a:]])),
    lambda a, b: RULES.table[1, 1] ** a,
    lambda a, b: (*BOARD[:2], a if a > b else 0, *((a,) if b else (b, b)), *[1, 2, 3]),
    lambda a, b: [*map(abs, range(a, b)), *filter(None, (a, b)), *filter(lambda x: x > a, BOARD)],
    lambda a, b: [x * 10 + y for x, y in itertools.product(range(a), [b, 1])],
    lambda a, b: list(itertools.combinations(BOARD[:a], 3)),
    lambda a, b: list(itertools.permutations([a, b, 0], 2)),
    lambda a, b: list(itertools.combinations_with_replacement(range(a), 2)),
    lambda a, b: (Box(a) == Box(1, b), replace(BOX, y=a) != Box(1, b), Box(a, b) == (a, b)),
    lambda a, b: (Box(a, y=b) if a else BOX).area(),
    edits_a_list,
    widens_a_list,
    nested_lists,
    grows_past_its_room,
    best_so_far,
    maybe_unset,
    inner_functions,
    loop_that_widens,
    catches,
    raises,
]


@pytest.mark.parametrize("function", IDIOMS)
def test_an_idiom_runs_compiled_and_agrees_with_python(function):
    assert any(isinstance(outcome(lambda: function(*pair)), list) for pair in SMALL)  # noqa: B023
    assert compare(function, SMALL) == 0


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: (a < TENTH if b else a > 0) + (b < TENTH),
        lambda a, b: round((TENTH if a > b else 0.1) * 3.35 * a, 2),
        lambda a, b: sum([1, 0.1 * a, 0.2, b, 0.7]),
        lambda a, b: sum([0.1] * b + [TENTH] * a),
        lambda a, b: sum([a / 7, b / 10, 0.3, 1e16, -1e16], 1),
        lambda a, b: (math.copysign(1, a * 1.0 % -2), math.atan2(-(a if b else 0.5), -1)),
    ],
)
def test_where_a_numbers_class_matters_the_answer_is_pythons(function):
    assert compare(function, SMALL) < len(SMALL)


def test_an_unknown_python_or_a_failing_compiler_means_the_interpreter(monkeypatch):
    def reason():
        port = Engine(Calculator(max)).port(0)
        assert not port.prepare(slots.ADVANCE, steps=math.inf)
        return port.excuses[slots.ADVANCE]

    monkeypatch.setitem(sys.modules, "prudent.model.compiler", None)
    assert "compiler failed" in reason()
    monkeypatch.setattr("prudent.model.backend.NEWEST_PYTHON", (3, 0))
    assert "only up to 3.0" in reason()


def test_running_out_of_scratch_memory_is_left_to_python():
    assert compare(lambda a, b: len([0] * (a * 100_000)), [(1, 0), (30, 0)]) > 0


def expression(rng, depth):
    if not depth:
        return rng.choice(["a", "b", "3", "-2", "0.5", "True", "(a > b)", "2**31"])
    x, y, z = (expression(rng, depth - 1) for _ in range(3))
    forms = [f"({x} {operator} {y})" for operator in ("+", "-", "*", "//", "%", "/", "<", "==")]
    forms += [f"({x} if {y} else {z})", f"min({x}, {y})", f"abs({x})", f"({x}, {y})[{z} > 0]"]
    return rng.choice([*forms, f"({x} or {y})", f"int({x})", f"round({x})"])


def test_random_arithmetic_agrees_with_python():
    rng = random.Random(0)
    inputs = [(rng.choice(EDGES), rng.choice(EDGES)) for _ in range(30)] + SMALL[::5]
    compiled = 0
    for _ in range(40):
        try:
            compare(eval(f"lambda a, b: {expression(rng, 3)}"), inputs)
            compiled += 1
        except ModelError as refusal:  # one that divides by zero whatever it is given
            assert "every call" in str(refusal)
    assert compiled > 30


def statements(rng, depth, looping=False):
    """Lines that use x, y, z and the list xs."""

    def name():
        return rng.choice("xyz")

    def value(depth=2):
        if not depth:
            return rng.choice(["x", "y", "z", "1", "3", "len(xs)", "xs[-1]"])
        p, q, r = (value(depth - 1) for _ in range(3))
        forms = [f"({p} + {q})", f"({p} - {q})", f"({p} if {q} else {r})", f"({p} or {q})"]
        forms += [f"int({p} < {q} <= {r})", f"({name()} := {p})", f"({p}, *xs, {q})[{r} % 3]"]
        forms += [f"sum([x * 2 for x in xs if x != {rng.choice('yz')}])", f"max({p}, {q}, {r})"]
        return rng.choice([*forms, p, f"len((*xs, xs.append({p}) or 0, *xs))"])

    def block(head, looping=looping):
        return [head, *("    " + line for line in statements(rng, depth - 1, looping))]

    forms = [
        lambda: [f"{name()} = {value()}"],
        lambda: [f"{name()} = {name()} = {value()}"],
        lambda: [f"{name()} += {value()}"],
        lambda: [f"{name()}, {name()}, {name()} = {value(1)}, {value(0)}, {value(1)}"],
        lambda: [f"{name()}, xs[0] = xs[-1], {name()} = {value(1)}, {value(0)}"],
        lambda: [f"xs[{value(1)} % len(xs)] += {value(1)}"],
        lambda: [f"xs = [*xs[-2:], {value(1)}]"],
        lambda: [
            f"if {value(1)} > 4: "
            + rng.choice(["break", "continue"] if looping else ["return [x]"])
        ],
    ]
    if depth:
        forms += [
            lambda: block(f"if {value()}:") + block("else:"),
            lambda: block(f"for {name()} in xs[:3]:", True) + block("else:"),
            lambda: block(f"while (n := n + 1) < 6 and {value(1)}:", True),
            lambda: ["while True:", "    n += 1", *block("    if n > 4: break", True)],
        ]
    return [line for _ in range(rng.randint(1, 3)) for line in rng.choice(forms)()]


@pytest.mark.parametrize("seed", [*range(30), 62, 65, 209])
def test_random_statements_agree_with_python(seed):
    rng, scope = random.Random(seed), {}
    lines = ["z, n, xs = 2, 0, [x, 5]", *statements(rng, 2), "return [x, y, z, *xs]"]
    source = "\n    ".join(["def function(x, y):", *lines])
    print(source)
    exec(source, scope)
    assert compare(scope["function"], SMALL[::7]) == 0


def late_binding(a, b):
    read = lambda: a  # noqa: E731
    a = b
    return read()


def used_twice(a, b):
    items = (x for x in range(a))
    return sum(items) + sum(items)


def changes_a_global(a, b):
    PAIRS.append(a)


def extends_from_itself(a, b):
    items = [a]
    items.extend(items[-1] + b for _ in range(3))
    return items


def recursive(a, b):
    return recursive(a - 1, b) if a > 0 else b


@pytest.mark.parametrize(
    "function",
    [
        late_binding,
        used_twice,
        changes_a_global,
        extends_from_itself,
        recursive,
        lambda a, b: len(str(a)),
        lambda a, b: f"{a!r}" == "1",
        lambda a, b: f"{a:03}" == "001",
        lambda a, b: (a if b else True) is True,
        lambda a, b: RULES.missing is None,
    ],
)
def test_what_could_differ_from_python_is_refused_with_its_line(function):
    with pytest.raises(ModelError, match=r"line \d+ of test_compiler.py"):
        compare(function, [])
