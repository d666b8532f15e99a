# Each target sets up what it needs in .venv, so Python 3.11+ and make are enough.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint soak soak-cube soak-trees soak-compare bench bench-viewers docs pictures constraints clean

demo: .venv/.base
	$(BIN)/orebody demo $(ARGS)

test: .venv/.dev
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

soak: .venv/.dev
	$(BIN)/python -m tests.warehouse.crashes --kills 200 $(ARGS)

soak-cube: .venv/.dev
	$(BIN)/python -m tests.cube.random_stars --queries 20000 $(ARGS)

soak-trees: .venv/.dev
	$(BIN)/python -m tests.mining.peers --tables 200 $(ARGS)

soak-compare: .venv/.dev
	$(BIN)/python -m tests.mining.contests

bench: .venv/.bench
	$(BIN)/python -m benchmarks $(ARGS)

bench-viewers: .venv/.bench
	$(BIN)/python -m benchmarks.viewers $(ARGS)

docs: .venv/.base
	$(BIN)/python -m docs.make_reference > docs/reference.md
	$(BIN)/orebody schema > docs/orebody.schema.json

pictures: .venv/.dev
	$(BIN)/python -m docs.make_pictures

# Pins the newest versions that pyproject.toml allows. Run it on the oldest supported Python.
constraints:
	$(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev,bench]"
	$(BIN)/python -m pip list --format freeze --exclude orebody --exclude pip --exclude setuptools > constraints.txt

clean:
	rm -rf .venv orebody-demo

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/.dev .venv/.bench: .venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[$*]"
	touch $@ .venv/.base
