PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: check test lint bench

check: $(INSTALLED)  ## the conformance suite, with a verdict for each kernel
	$(BIN)/sassgate check

test: $(INSTALLED)  ## the suite, and the tests of the machinery behind it
	$(BIN)/pytest -n auto --dist worksteal -q

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED)  ## our own speed on the CPU
	$(BIN)/pytest tests/benchmarks -o python_files='bench_*.py' -q --benchmark-columns=median,iqr,rounds

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
