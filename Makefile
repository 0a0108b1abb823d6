# Each target sets up what it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint faults broker bench

demo: .venv/installed
	$(BIN)/olo demo

test: .venv/installed-test
	$(BIN)/pytest -n 2

lint: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The long form of the fault suite: about 15 minutes.
faults: .venv/installed-test
	OLO_KILLS=55 OLO_SEEDS=200 $(BIN)/pytest -n 2 tests/kafka/test_faults.py tests/runtime/test_simulation.py

broker:
	$(PYTHON) deploy/local_kafka.py

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks.broker
	$(BIN)/python -m benchmarks.broker --rate 1000 olo+librdkafka river+librdkafka
	$(BIN)/python -m benchmarks.local

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -e .
	touch $@

.venv/installed-%: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -e '.[$*]'
	touch $@ .venv/installed
