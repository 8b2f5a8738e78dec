# Every target sets up what it needs in .venv. Python 3.14+ and Rust 1.100+ must be installed.
PYTHON ?= python3
BIN := .venv/bin
export PYO3_PYTHON := $(CURDIR)/$(BIN)/python

.PHONY: demo test lint bench bench-power bench-large

demo: .venv/built
	$(BIN)/sidebet demo --report demo.html

test: .venv/built .venv/test.group
	cargo test --quiet
	cargo run --quiet --example audit
	$(BIN)/pytest -q --numprocesses auto --maxprocesses 8 --dist worksteal

lint: .venv/built .venv/test.group
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	cargo fmt --check
	cargo clippy --quiet --all-targets --all-features -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --quiet --no-deps

bench: .venv/built .venv/bench.group
	POLARS_MAX_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q benches --benchmark-quiet

bench-power: .venv/built .venv/bench.group
	$(BIN)/python benches/detection.py
	$(BIN)/python benches/kinds.py
	$(BIN)/python benches/backtests.py
	$(BIN)/python benches/diagnosis.py
	$(BIN)/python benches/changes.py
	$(BIN)/python benches/pooling.py

bench-large: .venv/built .venv/bench.group
	POLARS_MAX_THREADS=1 $(BIN)/python benches/scaling.py
	$(BIN)/python benches/out_of_core.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.PRECIOUS: .venv/%.group
.venv/%.group: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --group $*
	touch $@

.venv/built: .venv/build.group Cargo.toml Cargo.lock $(shell find src -name '*.rs')
	env -u CONDA_PREFIX VIRTUAL_ENV="$(CURDIR)/.venv" $(BIN)/maturin develop --release
	touch $@
