PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup run test lint bench

setup: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

run: setup
	$(BIN)/imfcast forecast sample:sp500

test: setup
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# flows/, tasks/ and deployments/ install under imfcast, so the checkers get a copy laid out that way.
lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/installed
	mkdir -p build/installed
	cp -R src/imfcast build/installed/
	cp -R flows tasks deployments build/installed/imfcast/
	$(BIN)/mypy build/installed/imfcast
	cd build/installed && PYTHONPATH=. ../../$(BIN)/lint-imports ../../pyproject.toml --no-cache

# The peers are no dependencies of imfcast, so they get an environment of their own.
.venv-peers/.installed: benchmarks/peers/requirements.txt constraints.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --constraint constraints.txt --requirement $<
	touch $@

# PARTS="decomposition commands" measures only those, and keeps the others' figures from build/bench.
bench: setup .venv-peers/.installed
	$(BIN)/python benchmarks/run.py $(PARTS)
