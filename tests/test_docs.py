"""The manual's examples run.

The `python` blocks of a page share one namespace and one empty folder. An `output` block must
appear in what the block before it printed, and each `$ prudent` line of a `console` block succeeds.
"""

import inspect
import re
import shlex
import sys
from pathlib import Path
from types import ModuleType

import pytest

import prudent
from prudent.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@each_page
def test_examples(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))
    module = ModuleType("manual")
    monkeypatch.setitem(sys.modules, "manual", module)
    text, printed = page.read_text(encoding="utf-8"), ""
    for block in re.finditer(r"^```(\w*)\n(.*?)^```$", text, re.DOTALL | re.MULTILINE):
        kind, body = block.groups()
        if kind == "output":
            assert " ".join(body.split()) in " ".join(printed.split()), printed
        if kind == "python":
            above = "\n" * text.count("\n", 0, block.start(2))  # so that tracebacks name the line
            exec(compile(above + body, str(page), "exec"), vars(module))
        if kind == "console":
            for line in re.findall(r"^\$ prudent (.*)", body.replace("\\\n", ""), re.MULTILINE):
                main(shlex.split(line, comments=True))
        printed = capsys.readouterr().out


@each_page
def test_links(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", prose):
        assert (page.parent / target).exists()


@pytest.mark.parametrize("name", prudent.__all__)
def test_the_reference_has_every_name_and_argument(name):
    found = re.search(rf"^\| `{name}(?:\((.*?)\))?`", (ROOT / "docs/api.md").read_text(), re.M)
    assert found
    if inspect.isfunction(member := getattr(prudent, name)):
        parameters = inspect.signature(member).parameters.values()
        assert found[1].split(", ") == [p.name for p in parameters if p.kind != p.VAR_KEYWORD]
