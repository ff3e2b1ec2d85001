PYTHON ?= python3
BIN := .venv/bin
# The pinned versions are those of Python 3.11. Some of them cannot be installed on a later one.
PINNED = $(if $(findstring 3.11.,$(shell $(BIN)/python --version)),--constraint constraints.txt)
INSTALL = $(BIN)/pip install --quiet $(PINNED) --editable

.PHONY: install demo test test-slow lint schema

install: .venv/.product

demo: .venv/.product
	$(BIN)/dre demo

test: .venv/.development
	$(BIN)/pytest

test-slow: .venv/.development
	$(BIN)/pytest -m slow

lint: .venv/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

schema: .venv/.product
	$(BIN)/python -c "import json, dre.reports.report as s; print(json.dumps(s.json_schema(), indent=1))" > docs/report.schema.json

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/.development: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[test,lint]'
	touch $@ .venv/.product
