PYTHON ?= python3
VENV ?= .venv
DATA ?= data
BIN := $(VENV)/bin

# The tests' install compiles only what gets imported, so Python must be free to keep that for their many processes.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: quickstart test test-slow lint benchmark docs

quickstart: $(VENV)/.installed
	$(BIN)/isoloom run --out "$(DATA)"

test: $(VENV)/.installed-for-tests
	$(BIN)/pytest --numprocesses 2 --dist loadfile

test-slow: $(VENV)/.installed-for-tests
	$(BIN)/pytest -m slow

lint: $(VENV)/.installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(abspath $(BIN)):$$PATH" .ci/typecheck

benchmark: $(VENV)/.installed-for-tests
	$(BIN)/python benchmarks/table.py

docs: $(VENV)/.installed-for-tests
	$(BIN)/python tests/docs/test_generated.py

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "isoloom needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.installed-for-tests: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile torch==2.13.0 --editable ".[test,lint,benchmark]"
	touch $@ $(VENV)/.installed
