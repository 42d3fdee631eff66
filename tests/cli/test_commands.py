import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
from pytest import approx

import prudent
from prudent.cli import COMMANDS, as_flags
from prudent.formats import exports

TEXTBOOK = Path(__file__).with_name("textbook.py")
INVENTORY = (f"{TEXTBOOK}:Inventory", "--discount", 0.9)
TABLE = (
    "state,action,next_state,probability,cost\nnew,run,old,1,1\nold,run,old,1,5\nold,fix,new,1,2"
)


def python(code, *arguments, **options):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    options["env"] = os.environ | {"PYTHONPATH": str(Path(prudent.__file__).parents[1])}
    return subprocess.Popen(
        command, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options
    )


def test_help_loads_no_numerical_library():
    code = f"""
import sys
from prudent.cli import main
for command in [[], *([name] for name in {list(COMMANDS)})]:
    main([*command, "--help"])
sys.exit(" ".join(name for name in ("numpy", "numba", "scipy") if name in sys.modules) or 0)
"""
    out, err = python(code).communicate()
    assert err == "" and "--discount" in out


def test_an_example_needs_no_extra_and_a_missing_one_is_named(tmp_path):
    code = """
import sys
sys.modules.update(dict.fromkeys(["pandas", "pyarrow", "matplotlib", "openpyxl", "bs4"]))
from prudent.cli import main
main(["solve", "example:shop", "--out", "policy.csv"])
main(["solve", "policy.csv"])
"""
    out, err = python(code, cwd=tmp_path).communicate()
    assert "order up to" in out
    assert err.startswith('Error: This needs pyarrow. Install it with: pip install "')
    assert err.endswith('[tables]"\n') and '"prudent[' not in err


def test_a_solution_reads_in_the_models_own_words(cli):
    out = cli("solve", *INVENTORY)
    assert "stock 0: order 3" in out and "stock 1\N{EN DASH}3: order 0" in out
    assert "17.5318" in out


@pytest.mark.parametrize("name", ["p.csv", "p.tsv", "p.xlsx", "p.parquet", "p.json"])
def test_a_policy_written_out_is_worth_the_same(cli, name):
    cli("solve", f"{TEXTBOOK}:Inventory", "--horizon", 3, "--out", name)
    again = cli.json("evaluate", f"{TEXTBOOK}:Inventory", "--policy", name, "--horizon", 3)
    assert again["start_value"] == approx(67 / 16)


def test_a_table_with_options_and_a_policy_typed_by_hand(cli):
    Path("t.csv").write_text(TABLE.replace("next_state", "Then"))
    Path("p.csv").write_text("My rule\nState;Action\nnew;RUN\n old ;run\n")
    table = ("t.csv", "--column", "next_state=then", "--start", "new", "--discount", 0.5)
    assert cli.json("solve", *table)["start_value"] == approx((1 + 2 / 2) / (1 - 1 / 4))
    assert cli.json("solve", *table, "--maximize")["start_value"] == approx(6)
    for policy in ("p.csv", "run"):
        assert cli.json("evaluate", *table, "--policy", policy)["start_value"] == approx(6)
    Path("v.csv").write_text("state,value\nnew,0\nold,2")
    swept = cli.json("evaluate", *table, "run", "--theta", 100, "--initial", "v.csv")
    assert [row["value"] for row in swept["policy"]] == [2, 6]


def test_settings_and_states_are_typed_as_in_python(cli):
    answer = cli.json("solve", *INVENTORY, "--set", "demand={1: 1}", "--set", "capacity=1")
    assert answer["start_value"] == approx((8 - 1 - 6) / 0.1)
    for typed in ("3,1", "(3, 1)", "x=3", "Square(x=3, y=1)"):
        (row,) = cli.json("solve", f"{TEXTBOOK}:World", "--state", typed)["policy"]
        assert (row["x"], row["action"], row["value"]) == (3, "left", approx(0.611416, abs=1e-6))


@pytest.mark.parametrize("target", ["1,2", "Square(1, 2)", "y=2", "y == 2", "lambda s: s.y > 1"])
def test_a_target_is_a_state_or_a_condition(cli, target):
    answer = cli.json("solve", f"{TEXTBOOK}:World", "--reach", target, "--horizon", 1)
    assert answer["start_value"] == approx(0.8)


def test_a_horizon_of_no_steps(cli):
    assert cli.json("solve", *INVENTORY, "--horizon", 0, "--report", "r.html")["start_value"] == 0


def test_export(cli):
    cli("export", INVENTORY[0], "m.umb")
    assert cli.json("solve", "m.umb", "--discount", 0.9)["start_value"] == approx(17.531810)


def test_compare(cli):
    rules = ("--policy", "never=0", "--policy", "3 * (stock == 0)")
    rows = cli.json("compare", *INVENTORY, *rules, "--out", "c.csv", "--report", "c.html")["rows"]
    assert [(row["policy"], row["loss"]) for row in rows] == [
        ("optimal", 0),
        ("never", approx(17.531810)),
        ("3 * (stock == 0)", 0),
    ]
    assert len(pd.read_csv("c.csv")) == 3 and "<img" in Path("c.html").read_text()


def test_simulate(cli):
    # One unit is sold each day for 8; a delivery costs 4, each unit 2, and each unit held 1.
    sure = (INVENTORY[0], "--set", "demand={1: 1}", "--horizon", 2, "--episodes", 5)
    rules = ("--policy", "never=0", "--policy", "daily=1")
    rows = cli.json("simulate", *sure, *rules, "--report", "s.html")["rows"]
    daily = next(row for row in rows if row["policy"] == "daily")
    assert (daily["mean"], daily["difference"]) == (2, 2) and "<img" in Path("s.html").read_text()
    assert cli.json("simulate", *sure, "--policy", 0, "--state", 1)["rows"][0]["mean"] == 7
    cli("simulate", *sure, *rules, "--trajectories", 1, "--out", "t.csv")
    assert pd.read_csv("t.csv")[["policy", "reward"]].values.tolist() == [
        *[["never", 0]] * 2,
        *[["daily", 1]] * 2,
    ]


def test_a_simulated_optimum_is_worth_the_published_value(cli):
    answer = cli.json("simulate", *INVENTORY, "--policy", "optimal", "--seed", 0)
    assert answer["rows"][0]["mean"] == approx(17.531810, abs=1.5)


def test_check(cli):
    assert cli.json("check", INVENTORY[0])["facts"]["states"] == 4
    Path("impure.py").write_text(
        "import prudent, random\nclass Impure(prudent.Model):\n    def start(self, chance):\n"
        "        return 0\n    def step(self, s, a, chance):\n        return 0, random.random()"
    )
    status, out, _ = cli.run("check", "impure.py")
    assert status == 1 and "chance" in out


@pytest.mark.parametrize("where", [[], ["--workers", 1]])
def test_a_sweep_keeps_the_points_that_did_not_fail(cli, where):
    grid = ("--over", "discount=0.9:1.1:0.2", "--over", "capacity=0,3", *where)
    assert "2 of the points failed" in cli.error("sweep", INVENTORY[0], *grid, "--out", "s.csv")
    frame = pd.read_csv("s.csv")
    assert list(frame.value[:2]) == approx([0, 17.531810]) and "discount must" in frame.failure[2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["solve", "example:shoe"], "Did you mean 'shop'?"),
        (["solve", "shop"], "Did you mean example:shop?"),
        (["solve", "absent.py:Model"], "absent.py: No such file"),
        (["solve", TEXTBOOK], "several models (Forest, Inventory"),
        (["solve", f"{TEXTBOOK}:Forrest"], "Did you mean 'Forest'?"),
        (["solve", "gym:Nowhere-v0"], "Gymnasium could not make"),
        (["solve", *INVENTORY, "--set", "capacty=4"], "Did you mean 'capacity'?"),
        (["solve", *INVENTORY, "--set", "capacity=many"], "takes a value like 3"),
        (["solve", *INVENTORY, "--set", "capacity"], "NAME=VALUE"),
        (["solve", *INVENTORY, "--state", "x"], "look like 0"),
        (["solve", *INVENTORY, "--terminal", "3"], "is for tables"),
        (["solve", *INVENTORY, "--out", "p.doc"], ".csv"),
        (["solve", *INVENTORY, "--out", "absent/p.csv"], "no folder"),
        (["solve", "t.csv", "--out", "t.csv"], "is an input"),
        (["solve", INVENTORY[0], "--discount", 2], "from 0 to 1"),
        (["solve", INVENTORY[0], "--discount", "x"], "--discount"),
        (["evaluate", *INVENTORY], "--policy"),
        (["simulate", *INVENTORY], "--policy"),
        (["simulate", "t.csv", "--policy", "run"], "--start"),
        (["simulate", *INVENTORY, "--policy", 0, "--trajectories", 1], "--out FILE"),
        (["evaluate", *INVENTORY, "9"], "action 9 in state 0"),
        (["evaluate", *INVENTORY, "3 - stok"], "'stok' is unknown"),
        (["solve", "faulty.py"], "faulty.py:6: return 1 // state, 0"),
    ],
)
def test_an_error_is_one_message(cli, arguments, message):
    Path("t.csv").write_text(TABLE)
    Path("faulty.py").write_text(
        "import prudent\nclass Faulty(prudent.Model):\n    def start(self, chance):\n"
        "        return 0\n    def step(self, state, action, chance):\n        return 1 // state, 0"
    )
    assert message in cli.error(*arguments)
    assert Path("t.csv").read_text() == TABLE


def test_advice_names_options_but_states_keep_their_fields():
    said = "In Plan(age=3, horizon=4), pass horizon=10, max_steps= or average=True."
    assert (
        as_flags(said) == "In Plan(age=3, horizon=4), pass --horizon 10, --max-steps or --average."
    )


def test_an_interrupted_write_leaves_the_old_file_and_no_other(cli, monkeypatch):
    def interrupted(cells, file):
        file.write(b"half")
        raise KeyboardInterrupt

    monkeypatch.setitem(exports._WRITERS, ".csv", interrupted)
    Path("p.csv").write_text("old")
    assert cli.run("solve", *INVENTORY, "--out", "p.csv")[::2] == (130, "Interrupted.\n")
    assert [path.read_text() for path in Path().iterdir()] == ["old"]


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_stops_a_sweep_and_its_workers(tmp_path):
    (tmp_path / "slow.py").write_text(
        "import time, prudent\ndef model(n=0):\n    if n:\n        print('begun', flush=True)\n"
        "        time.sleep(600)\n    return prudent.Model()"
    )
    arguments = ["sweep", "slow.py:model", "--over", "n=1,2", "--workers", 1, "--out", "s.csv"]
    code = "import signal, prudent.cli as c; signal.signal(2, signal.default_int_handler); c.main()"
    process = python(code, *arguments, cwd=tmp_path, start_new_session=True)
    assert process.stdout.readline() == "begun\n"
    os.killpg(process.pid, signal.SIGINT)
    assert process.communicate(timeout=60) == ("", "Interrupted.\n")
    assert process.returncode == 130 and not list(tmp_path.glob("*.csv"))


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize(
    "work",
    [
        "hashlib.pbkdf2_hmac('sha256', b'', b'', 2**31 - 1)",  # minutes in one native call
        "ctypes.CFUNCTYPE(None)(lambda: time.sleep(600))(); time.sleep(600)",  # drops the error
    ],
)
def test_ctrl_c_stops_work_that_python_cannot_interrupt(work, tmp_path):
    (tmp_path / "slow.py").write_text(
        "import ctypes, hashlib, time\nfrom prudent.formats.atomic import replacing\n"
        f"with replacing('out.csv'):\n    print('begun', flush=True)\n    {work}"
    )
    code = "import signal, prudent.cli as c; signal.signal(2, signal.default_int_handler); c.main()"
    process = python(code, "solve", "slow.py", cwd=tmp_path)
    try:
        assert process.stdout.readline() == "begun\n"
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=5) == ("", "Interrupted.\n")
    finally:
        process.kill()
    assert process.returncode == 130
    assert [path.name for path in tmp_path.iterdir() if path.is_file()] == ["slow.py"]
