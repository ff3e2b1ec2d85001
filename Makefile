PYTHON ?= python3
BIN := .venv/bin
INSTALL = $(BIN)/pip install --quiet --constraint constraints.txt --editable
# An editable install compiles nothing, which would slow every start where Python may not write bytecode.
COMPILE = $(BIN)/python -m compileall -q dre tasks flows deployments

.PHONY: install demo test test-slow lint schema

install: .venv/.product

demo: .venv/.product
	$(BIN)/dre demo

# Each of the two processes keeps to one core. The tests of threads ask for more.
test: .venv/.development
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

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
	$(COMPILE)
	touch $@

.venv/.development: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[test,lint]'
	$(COMPILE)
	touch $@ .venv/.product
