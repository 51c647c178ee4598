PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
SASSGATE_MATRIX ?= $(shell git rev-parse --short HEAD 2>/dev/null || echo 0)

.PHONY: check test matrix cutlass lint bench track

check: $(INSTALLED)  ## the conformance suite, with a verdict for each kernel
	$(BIN)/sassgate check

test: $(INSTALLED)  ## the suite, and the tests of the machinery behind it
	SASSGATE_MATRIX=$(SASSGATE_MATRIX) OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --dist worksteal -q

matrix:  ## the same on every architecture, where `test` takes a sample
	$(MAKE) test SASSGATE_MATRIX=all

cutlass: $(INSTALLED)  ## CUTLASS's kernels on the emulator, from the headers in its wheel
	$(BIN)/python -m pip install --quiet --no-deps --upgrade --target .venv/cutlass nvidia-cutlass==4.2.0.0
	SASSGATE_CUTLASS=.venv/cutlass $(BIN)/pytest -q tests/conformance/emulator/test_cutlass.py

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED)  ## our own speed on the CPU
	$(BIN)/pytest tests/benchmarks -o python_files='bench_*.py' -q --benchmark-columns=median,iqr,rounds

track: $(INSTALLED)  ## record timings, and fail if a count rose
	$(BIN)/sassgate bench --device emulator --rounds 10 --no-gate
	$(BIN)/sassgate report --only-counts

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	@# The tests import little of torch, and compiling all of it takes half a minute.
	$(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt torch==2.13.0
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@# Last, since torch's CUDA build asks for an older one.
	$(BIN)/python -m pip install --quiet --no-compile 'triton==3.9.0; sys_platform == "linux"'
	touch $@
