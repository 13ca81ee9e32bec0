PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench bench-memory

demo: $(VENV)/has-keyfold
	$(BIN)/python examples/make_samples.py demo
	$(BIN)/keyfold summarize demo/air.csv --by location --count --max pm25 --mean aqi
	$(BIN)/keyfold run examples/word_count.py demo/books --limit 5

test: $(VENV)/has-test
	$(BIN)/python -m pytest -n auto

lint: $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/has-bench
	$(BIN)/python benchmarks/run.py $(ARGS)

bench-memory: $(VENV)/has-bench
	$(BIN)/python benchmarks/memory.py $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-keyfold: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	@touch $@

$(VENV)/has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[$*]'
	@touch $@
