PYTHON ?= python3
VENV ?= .venv
TESTS ?= -m 'not spark'
BIN := $(VENV)/bin
INSTALLED := pyproject.toml constraints.txt kernel/Cargo.toml $(shell find kernel/src -name '*.rs')

.PHONY: demo docs test test-spark test-plain test-hadoop lint kernel-checks bench bench-jobs bench-memory bench-spark

demo: $(VENV)/has-keyfold
	$(BIN)/python examples/make_samples.py demo
	$(BIN)/keyfold summarize demo/air.csv --by location --count --max pm25 --mean aqi
	$(BIN)/keyfold run examples/word_count.py demo/books --limit 5
	@$(BIN)/keyfold --version

docs: $(VENV)/has-keyfold
	$(BIN)/python docs/commands.py > docs/commands.md
	$(BIN)/python docs/python.py > docs/python.md

test: $(VENV)/has-test
	$(BIN)/python -m pytest -n auto $(TESTS)

test-spark: $(VENV)/has-test
	$(BIN)/python -m pytest -n 2 -m spark

test-plain: $(VENV)/has-test
	KEYFOLD_KERNEL=0 PROGRAMS=100 $(BIN)/python -m pytest -n auto tests/formats tests/udf tests/compiler \
		tests/patterns/test_summarize.py tests/runtime/test_shuffle.py

test-hadoop: $(VENV)/has-hadoop
	HADOOP_JARS=$(abspath $(VENV))/hadoop $(BIN)/python -m pytest tests/hadoop

lint: $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

kernel-checks:
	cd kernel && cargo fmt --check
	cd kernel && cargo clippy --quiet --all-targets --features python -- --deny warnings
	cd kernel && cargo test --quiet

bench: $(VENV)/has-bench $(if $(findstring --quick,$(ARGS)),,$(VENV)/has-hadoop)
	HADOOP_JARS=$(abspath $(VENV))/hadoop $(BIN)/python benchmarks/run.py $(ARGS)

bench-jobs: $(VENV)/has-bench
	$(BIN)/python benchmarks/mrjob_jobs.py $(ARGS)

bench-memory: $(VENV)/has-bench
	$(BIN)/python benchmarks/memory.py $(ARGS)

bench-spark: $(VENV)/has-bench
	$(BIN)/python benchmarks/on_spark.py $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-keyfold: $(INSTALLED) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	@touch $@

$(VENV)/has-hadoop: tests/hadoop/pom.xml $(VENV)/has-test
	mvn --quiet --batch-mode --file $< dependency:copy-dependencies \
		-DoutputDirectory=$(abspath $(VENV))/hadoop -Dhadoop.version=$$(basename \
		$(VENV)/lib/*/site-packages/pyspark/jars/hadoop-client-api-*.jar .jar | cut -d- -f4)
	@touch $@

$(VENV)/has-%: $(INSTALLED) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[$*]'
	@touch $@
