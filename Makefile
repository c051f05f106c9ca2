PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint

demo: .venv/core-installed
	$(BIN)/ungrid demo

test: .venv/all-installed
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/all-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/all-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[all,dev]"
	touch $@ .venv/core-installed
