import dataclasses
import datetime
import enum
import gzip
import io
import json
import random
import subprocess
import sys
import tarfile
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pytest

import prudent
from prudent import ModelError
from prudent.formats import archive, umb, values
from prudent.table.arrays import from_outcomes
from prudent.table.names import Names
from prudent.table.table import Outcomes


class Light(enum.Enum):
    RED = "r"
    GREEN = (1, 2)


class Level(enum.IntEnum):
    LOW = 1


class Cell(NamedTuple):
    x: int
    light: Light


@dataclasses.dataclass(frozen=True)
class Hand:
    cards: frozenset
    note: str = ""


NAMES = [
    *(0, -3, 2**80, 0.5, float("inf"), True, None, "", "007", "Bâle", "=1+1", b"\0\xff", 2j),
    *((), (1,), (1, ("a", None)), Cell(1, Light.RED), Cell(2, Light.GREEN), Light.RED, Level.LOW),
    *(frozenset({1, "a"}), Hand(frozenset()), Fraction(1, 3), Decimal("0.10")),
    datetime.date(2020, 2, 29),
]


def small(**fields):
    """At the start, `go` ends with 0.25 (paying 4) or moves on, and the other action loops."""
    outcomes = Outcomes(
        np.array([0, 3, 4, 5]),
        np.array([2, 1, 1, 0, 2]),
        np.array([0.25, 0.5, 0.25, 1, 1]),
        np.array([[4, 0, 0, 1, 7], [1, 1, 1, 2, 3.0]]),
        fields.pop("duration", None),
    )
    return from_outcomes(
        states=Names([Cell(0, Light.RED), "Bâle", 3.5]),
        action_names=Names(["go", Level.LOW]),
        state_ptr=np.array([0, 2, 3, 3]),
        pair_action=np.array([0, 1, 0]),
        outcomes=outcomes,
        streams=("Pay €", "time"),
        labels={"Done": np.array([False, False, True]), "done": np.array([True, False, False])},
        **{"start": np.array([1.0, 0, 0])} | fields,
    )


def everything():
    return small(
        start=np.array([0.125, 0.875, 0]),
        duration=np.array([1, 0, 2.5, 1, 1]),
        player=np.array([0, 1, 0], np.int32),
        final_rewards=np.array([[0, 1, 2], [3, 4, 5.0]]),
        frontier=np.array([False, False, True]),
        notes=("a note",),
        discount=0.9,
        horizon=7,
        minimize=True,
        objective={"time": 2.0},
    )


def contents(mdp):
    def listed(value):
        if isinstance(value, dict):
            return {name: listed(part) for name, part in value.items()}
        if isinstance(value, tuple):
            return [listed(part) for part in value]
        return value.tolist() if isinstance(value, np.ndarray) else value

    return {field.name: listed(getattr(mdp, field.name)) for field in dataclasses.fields(mdp)}


def members_of(path):
    return archive.read(path, lambda name: True)


def test_names_come_back_equal_and_of_their_own_class():
    back = values.decode(json.loads(json.dumps(values.encode(NAMES))), len(NAMES))
    assert back == NAMES
    assert list(map(type, back)) == list(map(type, NAMES))


def test_classes_that_are_not_defined_get_stand_ins_and_nothing_is_imported():
    data = json.dumps(values.encode([Cell(1, Light.GREEN), Hand(frozenset({2})), Level.LOW]))
    cell, hand, level = values.decode(json.loads(data.replace(__name__, "tabnanny")), 3)
    assert (cell.x, cell.light.name, hand.cards, level) == (1, "GREEN", {2}, 1)
    assert "tabnanny" not in sys.modules


def test_a_name_that_is_not_data_is_refused_and_the_old_file_stays(tmp_path):
    path = tmp_path / "m.umb"
    path.write_text("old")
    with pytest.raises(ModelError, match="cannot be saved as data"):
        dataclasses.replace(small(), states=Names([object(), 1, 2])).save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    "make",
    [
        small,
        everything,
        lambda: prudent.MDP.from_pairs([0, 2, 2], [3, 17], [0.1, 0.2], [[0.3, 0.7], [0.3, 0.7]]),
        lambda: prudent.MDP.from_frame({"state": [1], "next_state": [1], "probability": [1]}),
    ],
)
def test_everything_survives_a_round_trip(make, tmp_path):
    make().save(tmp_path / "m.umb")
    assert contents(prudent.load(tmp_path / "m.umb")) == contents(make())


def test_published_models_load_with_their_sizes_labels_and_rewards(shared):
    for entry in json.loads((shared / "qvbs" / "index.json").read_text())["models"]:
        if not entry["timing"]:
            mdp = prudent.load(shared / "qvbs" / entry["file"])
            assert (len(mdp.states), len(mdp.pair_action)) == (entry["states"], entry["choices"])
            assert mdp.start[entry["initial_state"]] == 1
            for wanted in entry["properties"]:
                assert wanted["target"] in mdp.labels
                assert wanted["reward"] in (None, *mdp.streams)


def standard(tmp_path, **changes):
    model = umb.Umb(
        players=1,
        state_ptr=np.array([0, 2, 3]),
        choice_ptr=np.array([0, 2, 3, 4]),
        target=np.array([1, 0, 0, 1]),
        probability=np.array([0.25, 0.75, 1, 1]),
        initial=np.array([True, True]),
        labels={},
        rewards={"r": {"states": [100, 200], "choices": [10, 20, 30], "branches": [4, 8, 1, 2]}},
    )
    umb.write(tmp_path / "s.umb", dataclasses.replace(model, **changes))
    return tmp_path / "s.umb"


def test_state_choice_and_branch_rewards_add(tmp_path):
    mdp = prudent.load(standard(tmp_path), discount=0.5)
    assert mdp.rewards.tolist() == [[117, 121, 232]]
    assert (mdp.start.tolist(), mdp.discount) == ([0.5, 0.5], 0.5)


def test_choices_that_share_a_name_stay_apart(tmp_path):
    mdp = prudent.load(standard(tmp_path, choice_action=[0, 0, 1], action_names=["a", "b"]))
    assert [mdp.action_names[n] for n in mdp.pair_action] == ["a#0", "a#1", "b#0"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"probability": [0.25, 0.65, 1, 1]}, "0.9"),
        ({"target": [1, 0, 0, 2]}, "outside its 2 states"),
        ({"choice_ptr": [0, 3, 2, 4]}, "do not rise"),
        ({"players": 2, "player": [0, 1]}, "2 players"),
    ],
)
def test_faulty_models_are_refused(changes, message, tmp_path):
    with pytest.raises(ModelError, match=message):
        prudent.load(standard(tmp_path, **changes))


@pytest.mark.parametrize(
    ("member", "old", "new", "message"),
    [
        ("index.json", '"discrete"', '"stochastic"', "time is 'stochastic'"),
        ("index.json", '"double"', '"rational"', "rational"),
        ("index.json", '"#states": 3', '"#states": 2000000000', "are due"),
        ("prudent/index.json", '"version": 1', '"version": 2', "Upgrade"),
    ],
)
def test_what_is_not_understood_is_refused(member, old, new, message, tmp_path):
    small().save(path := tmp_path / "m.umb")
    members = members_of(path)
    archive.write(path, members | {member: members[member].replace(old.encode(), new.encode())})
    with pytest.raises(ModelError, match=message):
        prudent.load(path)


def test_a_huge_member_is_refused_before_it_is_unpacked(tmp_path):
    member = tarfile.TarInfo("branch-to-target.bin")
    member.size = archive.MAX_BYTES + 1
    (tmp_path / "m.umb").write_bytes(gzip.compress(member.tobuf()))
    with pytest.raises(ModelError, match="limit"):
        prudent.load(tmp_path / "m.umb")


@pytest.mark.parametrize("kind", [tarfile.GNUTYPE_LONGNAME, tarfile.XHDTYPE, tarfile.XGLTYPE])
@pytest.mark.parametrize("size", [-512, 2**40])
def test_a_huge_header_is_refused_before_it_is_read(kind, size, tmp_path):
    member = tarfile.TarInfo("long")
    member.type, member.size = kind, size
    first = tarfile.TarInfo("empty").tobuf()
    (tmp_path / "m.umb").write_bytes(gzip.compress(first + member.tobuf(tarfile.GNU_FORMAT)))
    with pytest.raises(ModelError, match="header"):
        prudent.load(tmp_path / "m.umb")


def test_damage_to_the_file_gives_an_error_or_the_same_model(tmp_path):
    everything().save(path := tmp_path / "m.umb")
    whole, chance, expected = path.read_bytes(), random.Random(0), contents(everything())
    plain = gzip.decompress(whole)
    damaged = [whole[:cut] for cut in range(0, len(whole), 13)]
    damaged += [plain[:cut] for cut in range(0, len(plain), 256)]
    for _ in range(300):
        flipped = bytearray(whole)
        flipped[chance.randrange(len(whole))] ^= 1 << chance.randrange(8)
        damaged.append(flipped)
    for content in damaged:
        path.write_bytes(content)
        try:
            assert contents(prudent.load(path)) == expected
        except ModelError as error:
            assert str(path) in str(error)


@pytest.mark.parametrize("ours", [True, False])
def test_damage_inside_members_gives_an_error_or_a_sound_model(ours, tmp_path):
    (everything() if ours else small()).save(path := tmp_path / "m.umb")
    members = {n: c for n, c in members_of(path).items() if ours or not n.startswith("prudent")}
    chance, refused = random.Random(1), 0

    def mutated(node):
        if isinstance(node, dict | list) and node and chance.random() < 0.85:
            key = chance.choice(list(node) if isinstance(node, dict) else range(len(node)))
            node[key] = mutated(node[key])
            return node
        return chance.choice([None, -1, 0, 2, 2**31 - 1, 2**70, 0.5, "", "x", [], [[]], {}, True])

    for _ in range(800):
        name = chance.choice([*members, *[n for n in members if n.endswith("json")] * 8])
        content = bytearray(members[name])
        if name.endswith("json"):
            content = json.dumps(mutated(json.loads(content))).encode()
        else:
            content[chance.randrange(len(content))] = chance.choice([0, 1, 3, 127, 255])
        kept = members | {name: content}
        if chance.random() < 0.1:
            del kept[name]
        archive.write(path, kept)
        try:
            mdp = prudent.load(path)
        except ModelError:
            refused += 1
            continue
        table = mdp.table
        assert 0 <= table.successor.min() <= table.successor.max() < len(mdp.states)
        assert np.add.reduceat(table.probability, table.row_ptr[:-1]) == pytest.approx(1)
        assert table.state_ptr[-1] == len(table.pair_row) == mdp.rewards.shape[1]
        assert 0 <= mdp.pair_action.min() <= mdp.pair_action.max() < len(mdp.action_names)
    assert 200 < refused < 800


def test_a_plain_tar_with_dot_prefixes_and_strangers_is_read(tmp_path):
    small().save(path := tmp_path / "m.umb")
    members = members_of(path) | {"../stranger": b"?"}
    with tarfile.open(path, "w") as tar:
        for name, content in members.items():
            member = tarfile.TarInfo(f"./{name}")
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    assert contents(prudent.load(path)) == contents(small())


STORM = """
import sys, stormpy
model = stormpy.build_model_from_umb(sys.argv[1])
for formula in sys.argv[2:]:
    print(stormpy.model_checking(model, stormpy.parse_properties(formula)[0]).get_value(0))
"""


def test_storm_reads_ours(tmp_path):
    pytest.importorskip("stormpy")
    small().save(path := tmp_path / "m.umb")
    formulas = ['R{"time"}min=? [F "Done"]', 'Pmax=? [F<=1 "Done"]', 'Pmin=? [F "Done"]']
    command = [sys.executable, "-c", STORM, path, *formulas]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert list(map(float, run.stdout.split()[-3:])) == pytest.approx([1 + 0.75 * 3, 0.25, 0])


def test_umbi_reads_ours(tmp_path):
    ats = pytest.importorskip("umbi.ats")
    small().save(path := tmp_path / "m.umb")
    model = ats.read(path)
    assert (model.num_states, model.num_choices, model.num_branches) == (3, 4, 6)
