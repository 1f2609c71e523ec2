PYTHON ?= python3
BIN := .venv/bin

.PHONY: run mnist test lint

run: .venv/.core
	$(BIN)/rcx run configs/sine_online.yaml

mnist: .venv/.torch
	$(BIN)/rcx run configs/mnist.yaml

test: .venv/.dev
	$(BIN)/pytest -q -n 2

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

# One stamp per extra, such as .venv/.dev.
.venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[$*]"
	touch $@
