PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
DATA ?= mnist
CIFAR ?= cifar10

# Newer Pythons get a newer JAX, so the benchmark takes the newest one unless PYTHON is given.
ifeq ($(origin PYTHON),file)
PYTHONS = python3 $$(seq -f python3.%g 11 20) "$$(pyenv root)"/versions/3.*/bin/python
else
PYTHONS = $(PYTHON)
endif

.PHONY: demo test test-slow lint reference benchmark run-benchmark

demo: $(VENV)/installed-core
	$(BIN)/nnprobe playground --out runs/playground.html
	$(BIN)/nnprobe train --width 8,32,128 --seeds 8 --epochs 30 --out runs/demo

PYTEST = $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(PYTEST_ARGS)

test: $(VENV)/installed-test
	$(PYTEST) -m 'not slow'

test-slow: $(VENV)/installed-test
	$(PYTEST) -m slow

lint: $(VENV)/installed-lint node_modules/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	npm run --silent lint

reference: $(VENV)/installed-core
	$(BIN)/python scripts/make_reference.py

benchmark:
	@set -- $$(exec 2>/dev/null; for python in $(PYTHONS); do \
		"$$python" -c 'import sys; print(sys.version_info[1], sys.executable)'; \
	done | sort -n | tail -n 1); \
	$(MAKE) run-benchmark PYTHON="$${2:?found no Python}" VENV=$(VENV)/benchmark-3.$$1

run-benchmark: $(VENV)/installed-benchmarks
	$(BIN)/python benchmarks/run.py $(DATA) --cifar $(CIFAR) $(BENCHMARK_ARGS)

node_modules/installed: package-lock.json
	npm ci --silent --no-audit --no-fund
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed-core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
