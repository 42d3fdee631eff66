import json
import random
from fractions import Fraction

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

import prudent
from prudent import MDP, ModelError
from prudent.formats import archive

CLEAN = """state,action,next_state,probability,reward
Bâle,wait,Bâle,0.75,1250.5
Bâle,wait,007,0.25,-3
Bâle,go,NA,1,2.5
007,wait,007,0.5,0
007,wait,NA,0.5,10000
NA,go,Bâle,0.125,8
NA,go,NA,0.875,0
"""
MEANT = {
    ("Bâle", "wait"): ({"Bâle": 0.75, "007": 0.25}, [937.125]),
    ("Bâle", "go"): ({"NA": 1}, [2.5]),
    ("007", "wait"): ({"007": 0.5, "NA": 0.5}, [5000]),
    ("NA", "go"): ({"Bâle": 0.125, "NA": 0.875}, [1]),
}
HEAD = "state,action,next_state,probability,reward\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
ROWS = [line.split(",") for line in CLEAN.splitlines()]


def pairs(mdp):
    """Each pair's successors with their probabilities, and its expected rewards."""
    table, found = mdp.table, {}
    for position, state in enumerate(mdp.states):
        for pair in mdp.pairs_of(position):
            row = {}
            for entry in range(*table.row_ptr[table.pair_row[pair] :][:2]):
                target = mdp.states[table.successor[entry]]
                row[target] = row.get(target, 0) + table.probability[entry]
            action = mdp.action_names[mdp.pair_action[pair]]
            found[state, action] = pytest.approx(row), pytest.approx(mdp.rewards[:, pair].tolist())
    return found


@pytest.fixture
def load(tmp_path):
    def load(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return prudent.load(path, **options)

    return load


SAVED = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "thousands points": SEMICOLONS.replace("1250,5", "1.250,5").replace("10000", "10.000"),
    "thousands commas": CLEAN.replace("1250.5", '"1,250.50"').replace("10000", '"10,000"'),
    "money": CLEAN.replace("1250.5", "$1 250.5").replace("-3", "(3.00)").replace(",8", ",8 €"),
    "tabs": CLEAN.replace(",", "\t"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "windows": SEMICOLONS.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "accent apart": CLEAN.replace("Bâle", "Ba\u0302le", 1),
    "headers": CLEAN.replace(HEAD, " STATE ,Action,Next State,Probability,Reward (USD)\n"),
    "craam": CLEAN.replace(HEAD, '"idstatefrom","idaction","idstateto","probability","reward"\n'),
    "spaces": CLEAN.replace(",", " , "),
    "quoted after spaces": "\n".join(", ".join(f'"{cell}"' for cell in row) for row in ROWS),
    "empty rows": CLEAN.replace("\n007", "\n\n,,,,\n   \n007") + "\n\n",
    "title": "Transitions, 2024; draft\n\n" + CLEAN,
    "sep line": "sep=;\n" + SEMICOLONS,
    "trailing separator": CLEAN.replace("\n", ",\n").replace("reward,", "reward"),
    "percent and fraction": CLEAN.replace("0.25", "25%").replace("0.125", "1/8"),
    "comma percent": SEMICOLONS.replace("0,125", "12,5 %").replace("-3", "\u22123"),
    "row numbers": "\n".join(f"{n or ''},{line}" for n, line in enumerate(CLEAN.splitlines())),
    "remarks": CLEAN.replace("\n", ",see memo\n"),
    "any order": HEAD + "\n".join(random.Random(0).sample(CLEAN.splitlines()[1:], 7)),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(name, load):
    assert pairs(load(SAVED[name])) == MEANT


def test_workbooks_parquet_and_frames(tmp_path):
    records = [[*row[:3], *map(float, row[3:])] for row in ROWS[1:]]
    frame = pd.DataFrame(records, columns=ROWS[0])
    frame.to_parquet(tmp_path / "t.parquet")
    book = openpyxl.Workbook()
    book.active.append(["About this study", "2024"])
    sheet = book.create_sheet("Data")
    for row in [["A title"], [], [None, *ROWS[0]], *([None, *record] for record in records)]:
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    polars = pl.DataFrame(records, schema=ROWS[0], orient="row")
    for mdp in (
        prudent.load(tmp_path / "t.parquet"),
        prudent.load(tmp_path / "t.xlsx"),
        MDP.from_frame(frame),
        MDP.from_frame(frame.astype({"state": "category"}).set_index(["state", "action"])),
        MDP.from_frame(polars),
        MDP.from_frame(polars.with_columns(pl.col("action").cast(pl.Categorical))),
    ):
        assert pairs(mdp) == MEANT
    book.copy_worksheet(sheet)
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(ModelError, match=r"Several sheets.*sheet=.*Data, Data Copy"):
        prudent.load(tmp_path / "t.xlsx")
    assert pairs(prudent.load(tmp_path / "t.xlsx", sheet="Data")) == MEANT


def test_a_frame_keeps_its_own_objects():
    frame = pd.DataFrame(
        {
            "state": [(0, 1), (0, 1)],
            "next_state": [(0, 1), "1"],
            "probability": [Fraction(1, 4), 0.75],
        }
    )
    assert pairs(MDP.from_frame(frame, terminal="1", start=(0, 1))) == {
        ((0, 1), None): ({(0, 1): 0.25, "1": 0.75}, [1])
    }


@pytest.mark.parametrize(
    ("typed", "names"),
    [
        (["10", "-2", "3"], [-2, 3, 10]),
        (["5", "9000000000"], [5, 9_000_000_000]),
        (["7", "007"], ["7", "007"]),
        (["1.10", "1.1"], ["1.10", "1.1"]),
        (["1.5", "1"], [1, 1.5]),
        (["null", "nan", "True", "1e3", "0x1F"], ["null", "nan", "True", "1e3", "0x1F"]),
    ],
)
def test_names_are_numbers_only_if_that_loses_nothing(typed, names, load):
    mdp = load("from,to,prob\n" + "\n".join(f"{name},{name},1" for name in typed))
    assert list(map(repr, mdp.states)) == list(map(repr, names))


def test_repeated_rows_add(load):
    mdp = load(HEAD + "a,x,a,0.25,4\nb,x,b,1,0\na,x,a,0.5,8\na,x,b,0.25,0")
    assert pairs(mdp)["a", "x"] == ({"a": 0.75, "b": 0.25}, [5])


def test_a_state_that_is_only_a_target(load):
    table = HEAD + "healthy,x,helthy,1,1"
    with pytest.raises(ModelError, match=r"'helthy'.*row 2.*mean 'healthy'.*terminal=\['helthy'\]"):
        load(table)
    assert list(load(table, terminal=["helthy"]).table.state_ptr) == [0, 1, 1]


def test_printed_rounding_is_closed_and_said_once(load):
    table = "from,to,prob\n" + "".join(f"{a},{b},0.3333\n" for a in "abc" for b in "abc")
    mdp = load(table)
    assert pairs(mdp)["a", None] == (dict.fromkeys("abc", 1 / 3), [1])
    assert sum("rescaled" in note for note in mdp.notes) == 1
    with pytest.raises(ModelError, match=r"0\.99, not 1.*normalize"):
        load(table.replace("0.3333", "0.33"))
    assert pairs(load(table.replace("0.3333", "12"), normalize=True))["a", None][
        0
    ] == dict.fromkeys("abc", 1 / 3)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (HEAD + "a,x,a,0.8,0\na,x,a,0.8,0", r"state 'a', action 'x' \(row 2\) sum to 1\.6"),
        (HEAD + "a,x,a,1.2,0\n\na,x,a,-0.2,0", r"state 'a', action 'x' \(row 4\) is -0\.2"),
        (HEAD + "a,x,a,1,NaN", r"reward of state 'a', action 'x' \(row 2\) is nan"),
        ("Title\n" + HEAD + "a,x,a,1,", "Row 3, column 'reward': the cell is empty"),
        (HEAD + "a,x,a,1,0\n,y,a,1,0", "Row 3, column 'state': the cell is empty"),
        (HEAD + "a,x,a,half,0", "Row 2, column 'probability': 'half' is not a number"),
        (HEAD + "a,x,a,1,1 1/2", "'1 1/2' is not a number"),
        (HEAD + "a,x,a,1/0,1", "'1/0' is not a number"),
        (HEAD + 'a,x,a,1,"1,250"', "Row 2.*'1,250' may hold a decimal mark.*decimal="),
        (HEAD.replace(",", ";") + "a;x;a;1;1.250", "'1.250' may hold a decimal mark"),
        (HEAD + "a,x,a,1,2,5", "Row 2 has a cell under no header"),
        (HEAD + "a,Go,a,0.5,0\na,go,a,0.5,0", "'Go' and 'go' meant to be one name"),
        ("state,next_state,chanse\na,a,1", "No column gives the probability.*chanse.*columns="),
        ("state,from,to,prob\na,a,a,1", "'state' and 'from' both give the state"),
        ("state,to,prob,done\na,a,1,0", "'done' would be read as a reward"),
        ("id,date,rating\n1,2001,A\n1,2002,B\n2,2001,A\n2,2002,A", "needs state, next_state"),
        (",a,b\na,1,0\nc,0,1", "must name the same states"),
        (",a,b\na,1,0\nb,0,1\nTotal,1,1", "Row 4: no column is headed 'Total'.*remove the row"),
        (",a,b,Sum\na,1,0,1\nb,0,1,1", "No row is named 'Sum'.*remove the column"),
        (",a,b\n,%,%\na,1,0\nb,0,1", "Row 2 names no state"),
        (HEAD, "no rows"),
        ("", "empty"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(table, message, load):
    with pytest.raises(ModelError, match=message):
        load(table)


def test_the_decimal_mark_can_be_named(load):
    table = HEAD + 'a,x,a,1,"1,250"'
    assert [load(table, decimal=mark).rewards.item() for mark in ",."] == [1.25, 1250]


@pytest.mark.parametrize("decimal", [None, ","])
def test_a_stored_number_keeps_its_value_beside_typed_decimal_commas(decimal, tmp_path):
    frame = pd.DataFrame({"state": "a", "to": "a", "prob": ["12,5 %", "0,875"], "reward": 1.234})
    frame.to_excel(path := tmp_path / "t.xlsx", index=False)
    for mdp in (MDP.from_frame(frame, decimal=decimal), prudent.load(path, decimal=decimal)):
        assert mdp.rewards.item() == 1.234


def test_alternative_models_are_picked_from(load):
    table = "idstatefrom,idaction,idoutcome,idstateto,probability,reward\n1,1,1,1,1,5\n1,1,2,1,1,7"
    with pytest.raises(ModelError, match=r"alternative models.*variant="):
        load(table, normalize=True)
    assert load(table, variant=2).rewards.tolist() == [[7]]


def test_costs_streams_durations_and_named_columns(load):
    for header in ("Cost", "cost (USD)"):
        assert load(f"state,to,prob,{header}\na,a,1,5").minimize
    mdp = load("state,to,prob,cost,QALY,duration\na,a,1,5,0.5,2")
    assert (mdp.streams, mdp.minimize, list(mdp.duration)) == (("cost", "QALY"), False, [2])
    columns = {"state": "here", "next_state": "There", "probability": "p", "reward": "gain"}
    mdp = load("Here,There,p,gain,year\n1,2,1,5,2024", columns=columns, terminal="2", start={1: 1})
    assert (pairs(mdp), list(mdp.start)) == ({(1, None): ({2: 1}, [5])}, [1, 0])


@pytest.mark.parametrize(
    ("table", "a", "b"),
    [
        (",good,bad\ngood,0.9,0.1\nbad,,1", "good", "bad"),
        ("A chain\nfrom;BAD;GOOD\ngood;10%;0,9\nbad;1;0", "good", "bad"),
        ("good,bad\n0.9,0.1\n0,1", "good", "bad"),
        ("bad,good,from\n0.1,0.9,good\n1,0,bad", "good", "bad"),
        (",good,bad,Remarks\ngood,0.9,0.1,checked\nbad,0,1,", "good", "bad"),
        ("Source,Target,,\nnow,good,bad,Remarks\ngood,0.9,0.1,ok\nbad,0,1,ok", "good", "bad"),
        (",Bâle,bad\nBa\u0302le,0.9,0.1\nbad,0,1", "Bâle", "bad"),
        ("0,1\n0.9,0.1\n0,1", 0, 1),
        ("0.9,0.1\n0,1", 0, 1),
        ("0,9;0,1\n0;1", 0, 1),
        ("0.9 0.1\n0 1", 0, 1),
        ("good,0.9,0.1\nbad,0,1", "good", "bad"),
        (",5,7\n5,0.9,0.1\n7,0,1", 5, 7),
        (pd.DataFrame([[0, 1], [0.9, 0.1]], index=["y", "x"], columns=["x", "y"]), "x", "y"),
        (pd.DataFrame([[0.9, 0.1], [0, 1]]), 0, 1),
    ],
)
def test_a_chain_as_a_matrix(table, a, b, load):
    mdp = load(table) if isinstance(table, str) else MDP.from_frame(table)
    assert pairs(mdp) == {(a, None): ({a: 0.9, b: 0.1}, [1]), (b, None): ({b: 1}, [1])}


def test_a_table_of_many_blocks_matches_a_plain_reading(load):
    chance = np.random.default_rng(0)
    rows = [
        (f"s{state}", f"a{action}", f"s{chance.integers(3000)}", share, chance.normal())
        for state in chance.permutation(3000)
        for action in range(5)
        for share in (0.25, 0.75)
    ]
    meant = {}
    for state, action, target, share, reward in rows:
        row, paid = meant.setdefault((state, action), ({}, [0]))
        row[target], paid[0] = row.get(target, 0) + share, paid[0] + share * reward
    table = HEAD + "\n".join(",".join(map(str, row)) for row in rows)
    assert pairs(load(table)) == meant
    assert pairs(load(table.replace(",", " ; ").replace(".", ","))) == meant


def test_headers_of_ones_own_are_found_under_a_title(load):
    columns = {"state": "here", "next_state": "there", "probability": "p"}
    mdp = load("Draft,second,of March\nhere,there,p\na,a,1", columns=columns)
    assert pairs(mdp) == {("a", None): ({"a": 1}, [1])}


@pytest.mark.parametrize("kind", ["ragged", "json", "parquet"])
def test_a_small_file_that_unpacks_past_the_limit_is_refused(kind, tmp_path, monkeypatch):
    path = tmp_path / f"t.{kind}"
    if kind == "parquet":
        pd.DataFrame({"state": ["x" * 10**6]}).to_parquet(path, compression="gzip")
    elif kind == "json":
        path.write_text(json.dumps([{str(n): 1} for n in range(500)]))
    else:
        path.write_text(HEAD + "a,x,a,1,0\n" * 500 + "a" + "," * 500)
    monkeypatch.setattr(archive, "MAX_BYTES", 100_000)
    assert path.stat().st_size < 50_000
    with pytest.raises(ModelError, match="limit is 100,000"):
        prudent.load(path)


def test_a_file_past_the_limit_is_refused(load, monkeypatch):
    monkeypatch.setattr(archive, "MAX_BYTES", 100)
    with pytest.raises(ModelError, match="limit is 100"):
        load(CLEAN)


@pytest.mark.parametrize("kind", ["csv", "matrix", "xlsx", "parquet"])
def test_a_damaged_file_is_read_or_refused_but_never_crashes(kind, load, tmp_path):
    whole = {"csv": SAVED["money"], "matrix": ",a,b\na,0.5,0.5\nb,0,1\n"}.get(kind, "").encode()
    if not whole:
        frame, path = pd.DataFrame(ROWS[1:], columns=ROWS[0]), tmp_path / f"t.{kind}"
        frame.to_excel(path) if kind == "xlsx" else frame.to_parquet(path)
        whole = path.read_bytes()
    chance, refused = random.Random(0), 0
    for _ in range(150):
        content = bytearray(
            whole[: chance.choice([len(whole)] * 4 + [chance.randrange(len(whole))])]
        )
        for _ in range(chance.randint(1, 3) * bool(content)):
            content[chance.randrange(len(content))] = chance.choice(b'\n\r,;."e-/% 01\xff')
        try:
            load(bytes(content))
        except ModelError:
            refused += 1
    assert refused > 30
