PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-slow test-full lint lint-cpp install-check benchmark clean

demo: $(VENV)/.installed
	$(BIN)/npusim run fa_prefill --out runs/demo

test: $(VENV)/.installed-dev
	$(BIN)/pytest -q -n auto -m "not slow"

test-slow: $(VENV)/.installed-dev
	$(BIN)/pytest -q -n auto -m slow

test-full: $(VENV)/.installed-dev
	$(BIN)/pytest -q -n auto

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lint-cpp:
	bash .ci/check-cpp

install-check:
	PYTHON=$(PYTHON) bash .ci/install-check

benchmark: $(VENV)/.installed
	$(BIN)/python benchmarks/speed.py

clean:
	rm -rf $(VENV) .mypy_cache .pytest_cache .ruff_cache .hypothesis .import_linter_cache

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(BIN)/pip install -q -e ".[dev]"
	touch $@
