PYTHON ?= python3
VENV ?= .venv
CORES ?= all
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: demo install test slurm-test lowest-test wheel-test lint format bench

demo: $(INSTALLED)
	@$(BIN)/cohortatlas run --cores $(CORES) --configfile config/config.yaml

install: $(INSTALLED)

# Three workers even on two cores, since the one that waits for SLURM is mostly idle.
test: $(INSTALLED)
	$(BIN)/pytest --numprocesses 3 --dist loadgroup --no-loadscope-reorder -ra

slurm-test: $(INSTALLED)
	$(BIN)/pytest -m long -ra

lowest-test:
	PYTHON=$(PYTHON) tests/lowest-test.sh --numprocesses 3 --dist loadgroup --no-loadscope-reorder -ra

wheel-test: $(INSTALLED)
	tests/dag/wheel-test.sh $(BIN)/python

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/snakemake --lint
	$(BIN)/lint-imports

format: $(INSTALLED)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	$(BIN)/snakefmt Snakefile workflow

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks $(ONLY)

$(INSTALLED): pyproject.toml envs/constraints.txt
	@echo "Installing into $(VENV). This takes a few minutes, once."
	@test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	@$(BIN)/pip install --quiet --disable-pip-version-check \
		--constraint envs/constraints.txt --editable '.[dev]'
	@touch $@
