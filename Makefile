PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo docs test test-hadoop lint bench bench-memory bench-spark

demo: $(VENV)/has-keyfold
	$(BIN)/python examples/make_samples.py demo
	$(BIN)/keyfold summarize demo/air.csv --by location --count --max pm25 --mean aqi
	$(BIN)/keyfold run examples/word_count.py demo/books --limit 5

docs: $(VENV)/has-keyfold
	$(BIN)/python docs/commands.py > docs/commands.md

test: $(VENV)/has-test
	$(BIN)/python -m pytest -n auto

test-hadoop: $(VENV)/has-hadoop
	HADOOP_JARS=$(abspath $(VENV))/hadoop $(BIN)/python -m pytest tests/hadoop

lint: $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/has-bench $(VENV)/has-hadoop
	HADOOP_JARS=$(abspath $(VENV))/hadoop $(BIN)/python benchmarks/run.py $(ARGS)

bench-memory: $(VENV)/has-bench
	$(BIN)/python benchmarks/memory.py $(ARGS)

bench-spark: $(VENV)/has-bench
	$(BIN)/python benchmarks/on_spark.py $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-keyfold: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	@touch $@

$(VENV)/has-hadoop: tests/hadoop/pom.xml $(VENV)/has-test
	mvn --quiet --batch-mode --file $< dependency:copy-dependencies \
		-DoutputDirectory=$(abspath $(VENV))/hadoop -Dhadoop.version=$$(basename \
		$(VENV)/lib/*/site-packages/pyspark/jars/hadoop-client-api-*.jar .jar | cut -d- -f4)
	@touch $@

$(VENV)/has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[$*]'
	@touch $@
