PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test

demo: .venv/core
	$(BIN)/python -m prudent.examples.demo

test: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q -n 2

.venv/core: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/dev: .venv/core
	$(BIN)/python -m pip install -q -e ".[dev]"
	touch $@
