import io
import json

import pytest

from prudent.cli import main


def test_search_finds_a_win(capsys):
    main(["search", "example:connect_four", "--moves", "0 6 0 6 0 5", "--json"])
    answer = json.loads(capsys.readouterr().out)
    assert (answer["action"], answer["proven"]) == (0, 1)


def test_search_takes_a_state_and_a_criterion(capsys, tmp_path):
    # With one day left and a full shelf, the mean demand of 1.7 sells at 8, and 18.3 cost 0.1.
    out = tmp_path / "moves.csv"
    arguments = ["--state", "20", "--horizon", "1", "--seed", "0", "--out", str(out), "--json"]
    main(["search", "example:shop", *arguments])
    assert json.loads(capsys.readouterr().out)["value"] == pytest.approx(11.77, abs=0.5)
    assert out.read_text("utf-8-sig").startswith("action,visits,q")


def test_an_illegal_move_is_named(capsys):
    with pytest.raises(SystemExit):
        main(["search", "example:tic_tac_toe", "--moves", "4,4"])
    assert "'4' is not legal" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("side", "moves", "typed", "ending"),
    [
        ("0", "0 3 1 4", "nine\nhint\n2\n", "You win"),
        ("0", "0 3 1 4", "8\n", "You lose"),
        ("1", "0 3 1 4", "", "You lose"),
        ("0", "", "quit\n", "quit):"),
        ("0", "", "", "quit):"),
    ],
)
def test_play(capsys, monkeypatch, side, moves, typed, ending):
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    main(["play", "example:tic_tac_toe", "--side", side, "--moves", moves, "--simulations", "500"])
    shown = capsys.readouterr().out
    assert ending in shown.splitlines()[-1]
    assert ("not legal" in shown) == ("main line" in shown) == ("hint" in typed)
