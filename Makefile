ifeq ($(OS),Windows_NT)
PYTHON ?= py
BIN := .venv/Scripts
else
PYTHON ?= python3
BIN := .venv/bin
endif

# pip leaves compiling to the first import. Container images often forbid keeping the result,
# and every process would then compile PyTorch and Gradio again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-quick pytest test-slow lint test-js

run: .venv/installed
	$(BIN)/python launch.py

test: lint test-js pytest

pytest: .venv/tested-with
	OMP_NUM_THREADS=1 $(BIN)/pytest -m "not slow" --durations 20 \
		--numprocesses 2 --dist loadfile --no-loadscope-reorder

test-quick: .venv/tested-with
	$(BIN)/ruff check .
	OMP_NUM_THREADS=1 $(BIN)/pytest tests/unit -m "not slow" --numprocesses 2

test-slow: .venv/tested-with
	$(BIN)/pytest -m slow

lint: .venv/tested-with
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-js: node_modules
	npm run --silent check

node_modules: package.json
	npm install --no-audit --no-fund
	touch $@

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --no-compile -e .
	touch $@

.venv/tested-with: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --no-compile -e ".[dev,ray]"
	touch $@ .venv/installed
