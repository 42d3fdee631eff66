import enum
import random
import re
from dataclasses import dataclass
from html.parser import HTMLParser
from typing import NamedTuple

import openpyxl
import pandas as pd
import pytest
from pytest import approx

import prudent
from prudent import MDP, Dist, ModelError
from prudent.display.plots import image, tree
from prudent.exact.folding import fold
from prudent.model.vocabulary import Words
from prudent.table.policies import load_policy

HOSTILE = [
    "<script>alert(1)</script>",
    '"><img src=x onerror=alert(1)>',
    "=1+1",
    "'=1",
    "-1",
    "@a",
    "$\\frac{$",
    "[bold]x[/nope]",
    "_hidden",
    "007",
    "7",
    "NA",
    " padded ",
    'two\nlines, "quoted"; Bâle',
]


def ring(names):
    """Each state may move on for 1, or stay for nothing. Actions have hostile names too."""
    rows = [(a, "=go", b, 1, 1) for a, b in zip(names, [*names[1:], names[0]], strict=True)]
    rows += [(a, "<b>stay", a, 1, 0) for a in names]
    frame = pd.DataFrame(rows, columns=["state", "action", "next_state", "probability", "reward"])
    return MDP.from_frame(frame, discount=0.5, start=names[0])


class Pace(enum.Enum):
    SLOW = 1
    FAST = 2
    ALSO_FAST = 3


class Trip(NamedTuple):
    left: int
    value: str  # the name of a column of ours


@dataclass(frozen=True)
class Journey(prudent.Model):
    def start(self, chance):
        return Trip(2, "a")

    def actions(self, trip):
        return list(Pace) if trip.left else []

    def step(self, trip, pace, chance):
        return trip._replace(left=trip.left - 1), -3 if pace is Pace.SLOW else -1


def test_a_frame_has_fields_ties_and_the_gap():
    frame = prudent.solve(Journey()).to_frame()
    first, last = frame.iloc[0], frame.iloc[-1]
    assert (first.state, first.left, first.state_value) == (Trip(2, "a"), 2, "a")
    assert {first.action, *first.ties} == {Pace.FAST, Pace.ALSO_FAST}
    assert (first.value, first.runner_up, first.gap) == (approx(-2), Pace.SLOW, approx(2))
    assert first.lower <= -2 <= first.upper
    assert (last.action, last.value, last.ties) == (None, 0, ())


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "parquet", "json"])
def test_an_exported_policy_reads_back(suffix, tmp_path):
    path, draws = tmp_path / f"p.{suffix}", Dist({Pace.SLOW: 1 / 3, Pace.FAST: 2 / 3})
    for model, policy, value in [
        (ring(HOSTILE), lambda state: "=go", 2),
        (ring([(0, 1), 0.1 + 0.2, "x", 2**70, frozenset("ab")]), lambda state: "=go", 2),
        (Journey(), lambda trip: draws, -10 / 3),
    ]:
        prudent.evaluate(model, policy).save(path)
        assert prudent.evaluate(model, load_policy(path, model)).start_value == approx(value)


def test_a_policy_over_time_reads_back_where_the_states_never_run_out(tmp_path):
    class Counter(prudent.Model):
        horizon = 3

        def start(self, chance):
            return 0

        def actions(self, count):
            return 1, 2

        def step(self, count, more, chance):
            return count + more, count - 1.5 * more

    prudent.solve(Counter()).save(tmp_path / "p.csv")
    policy = load_policy(tmp_path / "p.csv", Counter())
    assert prudent.evaluate(Counter(), policy).start_value == approx(-3 + 0.5 + 1.5)


def test_a_state_that_the_policy_never_reaches_can_be_shown():
    columns = prudent.evaluate(Journey(), lambda trip: Pace.SLOW).columns(states=[Trip(5, "b")])
    assert list(columns["value"]) == approx([-15])


def test_a_policy_reads_from_a_frame_or_from_fields_alone(tmp_path):
    frame = prudent.solve(Journey()).to_frame()
    assert prudent.evaluate(Journey(), load_policy(frame, Journey())).start_value == approx(-2)
    (path := tmp_path / "p.csv").write_text("Left,Value,Pace\n2,a,slow\n1.0,a,FAST\n")
    assert prudent.evaluate(Journey(), load_policy(path, Journey())).start_value == approx(-4)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("2,a,SLOW", r"no row for state Trip\(left=1"),
        ("2,a,SLOW\n1,a,RUN", "row 3: 'RUN' is not one of the actions.*SLOW, FAST"),
        ("2,a,SLOW\n2,a,FAST", r"rows 2, 3.*List a state once"),
    ],
)
def test_a_faulty_policy_file_is_named(rows, message, tmp_path):
    (path := tmp_path / "p.csv").write_text("left,value,action\n" + rows)
    with pytest.raises(ModelError, match=message):
        prudent.evaluate(Journey(), load_policy(path, Journey()))


def test_no_cell_is_a_formula(tmp_path):
    solution = prudent.solve(ring(HOSTILE))
    solution.save(tmp_path / "p.xlsx")
    cells = [c for row in openpyxl.load_workbook(tmp_path / "p.xlsx").active for c in row]
    assert {c.data_type for c in cells} == {"s", "n"} and {c.value for c in cells} >= {*HOSTILE}
    solution.save(tmp_path / "p.csv")
    frame = pd.read_csv(tmp_path / "p.csv", keep_default_na=False)
    assert not any(cell.startswith(("=", "@", "-")) for cell in [*frame.state, *frame.action])


class Page(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)


def test_names_stay_text_in_a_report_a_notebook_and_a_terminal(tmp_path):
    solution = prudent.solve(ring([*HOSTILE, "\x1b[2J"]))
    solution.report(tmp_path / "r.html", title="</title><script>")
    report = Page((tmp_path / "r.html").read_text(encoding="utf-8"))
    for page in (report, Page(solution._repr_html_())):
        assert not {tag for tag, _ in page.tags} & {"script", "b", "link", "a"}
        assert set(HOSTILE[:-1]) <= set(page.texts)
    images = [attributes for tag, attributes in report.tags if tag == "img"]
    assert len(images) == 2 and all(image["src"].startswith("data:image/png") for image in images)
    assert "[bold]x[/nope]" in repr(solution) and "\x1b" not in repr(solution)


def test_a_plot_shows_the_policy_and_the_values():
    from prudent.examples.gridworld import Gridworld

    solution = prudent.solve(Gridworld())
    moves, values = solution.plot("column", "row").axes[:2]
    assert (moves.get_title(), values.get_xlabel()) == ("move", "column")
    assert values.images[0].get_array()[0, 1] == approx(24.419428)
    line = solution.plot("column", row=0)
    assert line.axes[1].lines[0].get_ydata()[:2] == approx([21.977485, 24.419428])
    assert image(line).startswith(b"\x89PNG")
    with pytest.raises(ValueError, match=r"no field 'x'.*row, column"):
        solution.plot("x")


def test_rules_fold_runs():
    words = Words("stock", "order")
    rules = fold(range(7), [12, 11, 10, 9, 0, 0, 0], words)
    assert rules == ["stock 0\N{EN DASH}3: order up to 12", "stock 4\N{EN DASH}6: order 0"]
    assert fold([0, 2], [1, 1], words) == ["stock 0: order 1", "stock 2: order 1"]
    assert fold(["a", "b", "c"], [1, 2, 1], words) == ["stock a, c: order 1", "stock b: order 2"]


def test_rules_say_exactly_what_the_policy_does():
    chance = random.Random(0)
    for _ in range(300):
        policy, rule = {}, None
        for lane, x in ((lane, x) for lane in "ab" for x in range(-4, 9) if chance.random() < 0.9):
            if rule is None or chance.random() < 0.25:
                rule = chance.randint(-1, 1), chance.randint(-3, 6)
            policy[lane, x] = rule[0] * x + rule[1]
        said = {}
        for line in fold(list(policy), list(policy.values()), Words("s", "do")):
            pattern = r"state_0 ([\w ]+), state_1 (-?\d+)(?:(?:\N{EN DASH}| to )(-?\d+))?: do (.*)"
            lanes, first, last, formula = re.fullmatch(pattern, line).groups()
            for x in range(int(first), int(last or first) + 1):
                said |= {(lane, x): eval(formula, {"state_1": x}) for lane in lanes.split(" or ")}
        assert said == policy


def test_rules_fold_over_several_fields():
    states = [(x, y, season) for x in range(6) for y in range(5) for season in ("wet", "dry")]
    actions = ["sell" if x > 1 and y != 2 else "keep" for x, y, _ in states]
    rules = fold(states, actions, Words("s", "do"))
    assert [rule.replace("\N{EN DASH}", "-").replace("state_", "f") for rule in rules] == [
        "f1 0-1 or 3-4, f2 wet or dry, f0 0-1: do keep",
        "f1 0-1 or 3-4, f2 wet or dry, f0 2-5: do sell",
        "f1 2, f2 wet or dry, f0 0-5: do keep",
    ]


def test_a_field_may_be_called_time(tmp_path):
    class Clock(NamedTuple):
        time: int

    class Countdown(Journey):
        def start(self, chance):
            return Clock(2)

        def actions(self, clock):
            return [3, 4] if clock.time else []

        def step(self, clock, pay, chance):
            return Clock(clock.time - 1), pay * clock.time

    (path := tmp_path / "p.csv").write_text("time,action\n2,3\n1,4")
    assert prudent.evaluate(Countdown(), load_policy(path, Countdown())).start_value == approx(10)


@pytest.mark.parametrize("suffix", ["csv", "json", "parquet", "xlsx"])
def test_a_damaged_policy_is_read_or_refused(suffix, tmp_path):
    mdp, chance, refused = ring(HOSTILE[:5]), random.Random(0), 0
    prudent.evaluate(mdp, "uniform").save(path := tmp_path / f"p.{suffix}")
    whole = path.read_bytes()
    pieces = [*(bytes([byte]) for byte in b'\n,"[]{}:-e0\xff'), b"\\ud800", b"null", b"1e999"]
    for _ in range(200):
        at = chance.randrange(len(whole))
        path.write_bytes(whole[:at] + chance.choice(pieces) + whole[at + 1 :] * (at % 5 > 0))
        try:
            policy = load_policy(path, mdp)
            assert 0 <= prudent.evaluate(mdp, policy).start_value <= 2.001
        except ModelError as error:
            assert str(path) in str(error)
            refused += 1
    assert refused > 40


def test_no_box_of_a_deep_search_tree_covers_another():
    parents = [-1, *range(20), 0, 1, 2]
    picture = tree(parents, ["a rather long action"] * 24, [1_000_000] * 24, [-1234.5] * 24)
    picture.draw_without_rendering()
    boxes = [words.get_window_extent() for words in picture.axes[0].texts]
    assert len(boxes) == 8 and all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_long_names_leave_room_for_the_plot():
    picture = prudent.solve(ring([letter * 99 for letter in "MWX"])).plot()
    picture.draw_without_rendering()
    assert picture.axes[0].get_position().height * picture.get_figheight() > 2  # inches
