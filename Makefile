PYTHON ?= python3
BIN := .venv/bin

.PHONY: run mnist test lint faults reproduce bench compare bench-gpu
.SECONDARY:

run: .venv/.core
	$(BIN)/rcx run configs/sine_online.yaml

mnist: .venv/.torch
	$(BIN)/rcx run configs/mnist.yaml

test: .venv/.dev
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

faults: .venv/.dev
	$(BIN)/pytest -q -n auto --maxprocesses 4 -m slow

# ONLY picks rows: `make reproduce ONLY=lorenz`, `make bench ONLY=predict`.
reproduce: .venv/.core
	$(BIN)/python benchmarks/reproduce.py $(ONLY)

bench: .venv-bench/.ready
	.venv-bench/bin/python -m benchmarks.speed $(ONLY)

compare: .venv-compare/.ready
	.venv-compare/bin/python -m benchmarks.compare $(ONLY)

bench-gpu: .venv-gpu/.ready
	.venv-gpu/bin/python benchmarks/gpu.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

# One stamp per extra, such as .venv/.dev.
.venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[$*]"
	touch $@

# Peers get an environment per benchmark, with rcx beside them.
PEERS_bench := reservoirpy==0.4.3 jax rclib==0.2.0
PEERS_compare := statsforecast==2.1.1 aeon==1.6.0
PEERS_gpu := resdag==6.0.0 -e ".[torch]"

.venv-%/.ready: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install -q -e . $(PEERS_$*)
	$(@D)/bin/python -m compileall -q rcx # as pip does for the peers
	touch $@
