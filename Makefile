# Everything that these targets install goes into .cache/.
PYTHON ?= python3
VENV := .cache/venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/installed

# Their slow tests start a node or Java's servers, so they run one after another.
HEAVY := tests/e2e/chart tests/e2e/cluster tests/integration/extractors/test_kafka.py tests/integration/extractors/test_opensearch.py

.PHONY: help demo demo-down test heavy-tests other-tests quick without-cluster code-images soak bench
.PHONY: lint format generate constraints

help: ## List the targets
	@awk -F':.*## ' '/^[a-z-]+:.*## / {printf "%-12s %s\n", $$1, $$2}' Makefile

demo: $(INSTALLED) ## Start a local cluster with the operator and apply manifests/
	@$(BIN)/python -m dev.demo up

demo-down: $(INSTALLED) ## Stop the demo and delete its data
	@$(BIN)/python -m dev.demo down

test: lint ## Lint, types, import layers and every test
	@$(MAKE) --no-print-directory --jobs=2 heavy-tests other-tests

heavy-tests: $(INSTALLED)
	$(BIN)/pytest --quiet -m slow $(HEAVY)

other-tests: without-cluster
	$(BIN)/pytest --quiet -m slow $(addprefix --ignore=,$(HEAVY))

quick: lint ## The same without the tests that need a server or a cluster
	$(BIN)/pytest -m 'not slow and not servers'

without-cluster: $(INSTALLED) ## The tests on real databases and in a browser too
	$(BIN)/pytest --quiet -m 'not slow'

code-images: $(INSTALLED) ## Build the Dockerfile's other targets, and scan code in their pods
	$(BIN)/pytest tests/e2e/cluster/code_images.py

soak: $(INSTALLED) ## Random faults for MINUTES (30), from SEED (the time)
	$(BIN)/pytest --capture=no tests/e2e/faults/soak.py

bench: $(INSTALLED) ## The benchmarks of docs/performance.md, or ONLY some of them
	@$(BIN)/python -m dev.bench $(ONLY)

lint: $(INSTALLED) ## Lint, types and import layers
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo --cache-dir .cache/import-linter

format: $(INSTALLED) ## Format the code
	$(BIN)/ruff check --fix-only --quiet
	$(BIN)/ruff format

generate: $(INSTALLED) ## Write the CRDs and schemas from the models
	$(BIN)/python -m dev.generate

constraints: ## Pin the newest versions that pyproject.toml allows
	$(PYTHON) -m venv --clear .cache/pinning
	.cache/pinning/bin/pip install --quiet --editable '.[dev]'
	.cache/pinning/bin/pip freeze --exclude-editable > constraints.txt

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@
