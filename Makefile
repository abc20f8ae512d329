PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint results

demo: .venv/installed
	$(BIN)/tonotope run -o out

test: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs the corpus in TONOTOPE_DATA.
results: .venv/installed-dev
	$(BIN)/python scripts/make_results.py "$(TONOTOPE_DATA)"

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
