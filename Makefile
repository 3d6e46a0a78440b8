PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin

.PHONY: demo test quick-test lowest-test lint bench validate generated slurm-test install-test

demo: $(VENV)/.installed
	rm -rf out/demo
	$(BIN)/fairconn-simulate out/demo/cohort --people 400
	@PATH="$(BIN):$$PATH" bash bids_examples/demo.sh out/demo/cohort out/demo/results

$(VENV)/.installed: setup.cfg
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet -e .
	touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(BIN)/pip install --quiet -e '.[dev]'
	touch $@

test: $(VENV)/.installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4

quick-test: $(VENV)/.installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4 -m "not slow"

# Each `>=` of setup.cfg is held at its first release. Anything that only the tests need is as new as it can be.
lowest-test:
	mkdir -p out
	sed -n 's/^    \([a-z0-9-]*\)>=/\1==/p' setup.cfg >out/lowest.txt
	PIP_CONSTRAINT=$(abspath out/lowest.txt) $(MAKE) quick-test VENV=out/lowest-venv

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: $(VENV)/.installed-dev
	$(BIN)/pip install --quiet -e '.[bench]'
	$(BIN)/python benchmarks/run.py $(CASES) $(if $(BESIDE),--beside $(BESIDE))

validate: $(VENV)/.installed
	$(BIN)/fairconn-validate out/validation $(if $(ABIDE),--abide $(ABIDE))

generated: $(VENV)/.installed
	$(BIN)/python -c 'from fairconn.cli.describe import *; print(descriptor(), end="")' >containers/boutiques.json
	$(BIN)/python -c 'from fairconn.cli.describe import *; print(reference_page(), end="")' >docs/settings.md

slurm-test: $(VENV)/.installed
	PATH="$(BIN):$$PATH" bash tests/end_to_end/slurm.sh

install-test:
	bash containers/check.sh wheel
	bash containers/check.sh git
