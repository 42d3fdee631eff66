import json
import sys

import pytest

from prudent.cli import main


class Prudent:
    """Runs the command line in this process, from an empty folder."""

    def __init__(self, capsys):
        self.capsys = capsys

    def run(self, *arguments):
        status = 0
        try:
            main(list(map(str, arguments)))
        except SystemExit as exit:
            status = exit.code
        return status, *self.capsys.readouterr()

    def __call__(self, *arguments):
        status, out, err = self.run(*arguments)
        assert not status, err
        return out

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json"), parse_constant=pytest.fail)

    def error(self, *arguments):
        status, _, err = self.run(*arguments)
        assert status in (1, 2) and "Traceback" not in err
        return err


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))
    return Prudent(capsys)
