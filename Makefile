PYTHON ?= python3
BIN := .venv/bin
PIP_INSTALL := -m pip install --quiet --disable-pip-version-check -c constraints.txt
INSTALL := $(BIN)/python $(PIP_INSTALL)

# Tests start many processes, and without bytecode each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo quick test check bench services topics fixtures constraints

demo: .venv/.installed  ## Resolve sample data, with no server
	$(BIN)/stream-dq demo

QUICK := tests/spec tests/files tests/standardize tests/match tests/survive \
	tests/engine/test_stream_equals_batch.py tests/engine/test_ties_equal_batch.py

quick: .venv/.installed-dev  ## Test the core in about a minute, with no server
	STREAM_DQ_TEST_SEEDS=1 $(BIN)/pytest --numprocesses 2 --no-servers -m 'not slow' -rfE $(QUICK) $(ARGS)

test: .venv/.installed-dev  ## Get what is missing, then test on a real Redis and Kafka
	$(BIN)/python -m tests.services install
	$(BIN)/pytest --numprocesses 3 --dist loadfile $(ARGS)

check: .venv/.installed-dev  ## Lint, format, types and layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.installed-dev .venv/bench/.installed  ## Measure beside the last release and Splink
	$(BIN)/python -m tests.services install
	.venv/bench/bin/python -m benchmarks.speed $(ARGS)

services: .venv/.installed  ## Run Redis and Kafka on loopback until Ctrl-C
	$(BIN)/python -m tests.services run

topics: .venv/.installed  ## Write the subscribers' contract from the event types
	$(BIN)/python -m stream_dq.kafka.contract topics

fixtures: .venv/.installed-dev  ## Freeze this release's states, specs and manual in tests/release
	$(BIN)/python -m tests.services install
	$(BIN)/python -m tests.release.freezing

constraints: .venv/.installed-dev  ## Pin the versions that are installed
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"stream-dq needs Python 3.11 or later. Name one: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e .
	@$(BIN)/python -m compileall -q stream_dq
	@touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e '.[dev]'
	@touch $@ .venv/.installed

# Splink has an environment of its own, so that what it needs stays out of constraints.txt.
.venv/bench/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m venv .venv/bench
	.venv/bench/bin/python $(PIP_INSTALL) -e '.[bench]'
	@touch $@
