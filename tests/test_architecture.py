"""Imports run one way between the folders."""

import ast
from pathlib import Path

import pytest

import prudent

SOURCE = Path(prudent.__file__).parent
BASE = {"errors", "runtime"}
MODEL = BASE | {"probability", "formats", "display", "model"}
MAY_IMPORT = {
    "runtime": BASE,
    "probability": BASE,
    "formats": BASE,
    "display": BASE | {"formats"},
    "model": MODEL,
    "table": MODEL,
    "exact": MODEL | {"table"},
    "tree": MODEL,
    "analysis": MODEL | {"table", "exact", "tree"},
    "learning": MODEL | {"table", "exact", "tree", "analysis"},
}


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_run_one_way(folder):
    for path in (SOURCE / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            if isinstance(node, ast.ImportFrom):
                names = [f"{node.module}.{alias.name}" for alias in node.names]
            used = {name.split(".")[1] for name in names if name.startswith("prudent.")}
            assert used <= MAY_IMPORT[folder] | {folder}, path


def test_every_public_name_loads():
    assert all(getattr(prudent, name) for name in prudent.__all__)
