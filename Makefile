PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup run test lint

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
