PYTHON ?= python3
BIN := .venv/bin
INSTALL = $(BIN)/pip install --quiet --constraint constraints.txt --editable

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
