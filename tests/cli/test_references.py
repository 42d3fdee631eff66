"""Published figures, through the command line."""

from pathlib import Path

import pandas as pd
import pytest
from pytest import approx

import prudent

TEXTBOOK = Path(__file__).with_name("textbook.py")
TIGHT = ("--tolerance", 1e-9)


def column(answer, name="value"):
    return [row[name] for row in answer["policy"]]


def near(figures):
    return approx(figures, abs=1e-6)


def test_gridworld(cli):
    best = cli.json("solve", "example:gridworld", *TIGHT)
    assert column(best)[:5] == near([21.977485, 24.419428, 21.977485, 19.419428, 17.477485])
    random = cli.json("evaluate", "example:gridworld", "uniform", *TIGHT)
    top = {row["column"]: row["value"] for row in random["policy"] if row["row"] == 0}
    assert list(top.values()) == near([3.308996, 8.789292, 4.427619, 5.322368, 1.492179])


def test_car_rental(cli):
    answer = cli.json("solve", "example:car-rental-stages", *TIGHT)
    nights = {(r["first"], r["second"]): r for r in answer["policy"] if r["phase"] == "night"}
    assert [nights[n, n]["value"] for n in (0, 10, 20)] == near(
        [421.414063, 574.948324, 636.989607]
    )
    assert "".join(str(nights[20, n]["action"]) for n in range(21)) == "555544333322222111000"


def test_forest(cli):
    forest = ("solve", f"{TEXTBOOK}:Forest", *TIGHT)
    answer = cli.json(*forest, "--discount", 0.9)
    assert (column(answer), column(answer, "action")) == (
        near([26.244, 29.484, 33.484]),
        ["wait"] * 3,
    )
    three = (*forest, "--discount", 0.9, "--horizon", 3)
    assert column(cli.json(*three)) == near([2.6973, 5.9373, 9.9373])
    assert column(cli.json(*three, "--time", 2, "--state", 1), "action") == ["cut"]
    assert cli.json(*forest, "--average")["start_value"] == near(3.24)
    assert cli.json(*forest, "--average", "--set", "fire=0")["start_value"] == near(4)


def test_inventory(cli):
    source = f"{TEXTBOOK}:Inventory"
    values = near([17.531810, 21.721254, 25.444156, 27.531810])
    assert column(cli.json("solve", source, "--discount", 0.9, *TIGHT)) == values
    for policy in (
        f"{TEXTBOOK}:fill_when_empty",
        "3 * (stock == 0)",
        "lambda s: 3 * (s < 1)",
        "optimal",
    ):
        assert column(cli.json("evaluate", source, policy, "--discount", 0.9, *TIGHT)) == values
    assert column(cli.json("solve", source, "--horizon", 3)) == near(
        [4.1875, 8.0625, 12.125, 14.1875]
    )
    assert cli.json("solve", source, "--average", *TIGHT)["start_value"] == near(97 / 44)


@pytest.mark.parametrize("target", ["100", "capital >= 100"])
def test_gambler(cli, target):
    answer = cli.json("solve", f"{TEXTBOOK}:Gambler", "--reach", target, "--state", 51, *TIGHT)
    (row,) = answer["policy"]
    assert (row["value"], {row["action"], int(row["ties"])}) == (near(0.403098437), {1, 49})


@pytest.mark.parametrize(
    ("name", "options", "value"),
    [
        ("FrozenLake-v1", ["--discount", 0.99], 0.542026),
        ("FrozenLake-v1", ["--horizon", 100], 0.744190),
        ("FrozenLake-v1", ["--discount", 0.99, "--set", "map_name=8x8"], 0.414640),
        ("CliffWalking-v1", ["--discount", 0.99], -12.247898),
        ("Taxi-v4", ["--discount", 0.99], 6.327464),
        ("Taxi-v4", [], 7.93),
    ],
)
def test_gymnasium(cli, name, options, value):
    assert cli.json("solve", f"gym:{name}", *options, *TIGHT)["start_value"] == near(value)


def test_best_response(cli):
    answer = cli.json("solve", "example:tic-tac-toe", "--against", "1=uniform", *TIGHT)
    assert answer["start_value"] == near(191 / 192)  # that policy never loses


def figures(typed):
    return list(map(float, typed.split()))


# The values at discount 0.95, the actions, and the gains.
TABLES = {
    "riverswim_mdp.csv": (
        "6137.931464 7214.761546 8839.452546 10931.797361 13547.104819 16795.559027",
        "1 1 1 1 1 1",
        "668.807339 " * 6,
    ),
    "machine_replacement_mdp.csv": (
        "-12.455330 -13.274759 -14.148099 -15.078895 -16.070927 -17.780927 -23.780927 "
        "-23.780927 -19.585123 -12.180310",
        "0 0 0 0 1 1 1 1 1 0",
        "-0.713985 " * 10,
    ),
    "ruin.csv": (
        "0 6.326848 9.514057 11.595346 13.359158 14.681068 16.011506 17.107360 17.863279 "
        "18.391035 20",
        "1 2 2 2 3 3 5 4 3 2",
        "0 0.571548 0.816497 0.921475 0.966466 0.985748 0.994011 0.997553 0.999071 0.999721 1",
    ),
    "mg0.8.csv": (
        "-1 3.929851 5.420857 6.150243 6.604445 7.109963 7.334844 7.473620 8 0",
        "1 2 2 3 3 4 3 2",
        "0 " * 10,
    ),
}


@pytest.mark.parametrize("name", TABLES)
def test_published_tables(cli, shared, name):
    values, actions, gains = map(figures, TABLES[name])
    path = shared / "tables" / name
    answer = cli.json("solve", path, "--discount", 0.95, "--tolerance", 1e-11)
    assert (column(answer), column(answer, "action")[: len(actions)]) == (near(values), actions)
    mdp = prudent.load(path)
    assert prudent.solve(mdp, discount=0.95, tolerance=1e-11).values == near(values)
    assert prudent.solve(mdp, average=True, tolerance=1e-10).values == near(gains)


def test_totals_of_published_tables(cli, shared):
    answer = cli.json("solve", shared / "tables" / "mg0.8.csv", *TIGHT)
    totals = "-1 5.750103 7.437629 7.859510 7.964981 7.991348 7.997940 7.999588 8 0"
    assert (column(answer), column(answer, "action")[1:8]) == (near(figures(totals)), [2] * 7)
    assert column(cli.json("solve", shared / "tables" / "ruin.csv")) == [0] + ["inf"] * 10


def test_credit_ratings(cli, shared):
    jlt = ("evaluate", shared / "tables" / "JLT.csv", *TIGHT)
    discounted = "18.233027 17.634896 16.759178 15.175669 12.201844 9.322904 5.884008 0"
    years = "80.095020 72.852853 64.535467 53.225343 36.707552 23.942449 14.015249 0"
    assert column(cli.json(*jlt, "--terminal", 7, "--discount", 0.95)) == near(figures(discounted))
    assert column(cli.json(*jlt, "--until", 7)) == near(figures(years))
    within_ten = cli.json(*jlt, "--reach", 7, "--horizon", 10, "--start", 3)
    assert within_ten["start_value"] == near(0.125527)
    assert cli(*jlt, "--terminal", 7).count("divided by their sum") == 1


def test_a_log_is_refused_but_its_counts_are_a_chain(cli, shared):
    path = shared / "tables" / "rating_data_raw.csv"
    assert "needs state, next_state and probability" in cli.error("evaluate", path)
    log = pd.read_csv(path)
    log["next"] = log.groupby("CustomerId").RatingNum.shift(-1)
    moves = log.dropna().value_counts(["RatingNum", "next"]).rename("probability").reset_index()
    chain = prudent.MDP.from_frame(
        moves, columns={"state": "RatingNum"}, normalize=True, terminal=8
    )
    values = "10.658252 11.645861 12.490050 12.473829 12.205153 11.481370 10.362838 8.756506 0"
    assert prudent.evaluate(chain, discount=0.95, tolerance=1e-9).values == near(figures(values))


def test_a_umb_file(cli, shared):
    path = shared / "qvbs" / "haddad-monmege-20.umb"
    assert cli.json("solve", path, "--reach", "Target")["start_value"] == near(0.7)
    assert "Did you mean 'Target'" in cli.error("solve", path, "--reach", "Targt")


def test_thresholds_of_the_four_by_three_world(cli):
    rows = cli.json("threshold", f"{TEXTBOOK}:World", "--over", "r=-2:-0.01")["rows"]
    published = "-1.649707 -1.564259 -0.731138 -0.452624 -0.084989 -0.044833 -0.027357 -0.022145"
    assert [row["r"] for row in rows] == near(figures(published))
