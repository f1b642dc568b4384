# Everything that these targets install goes into .cache/.
PYTHON ?= python3
VENV := .cache/venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/installed

# uv installs sooner than pip, but does not read pip's settings.
ifdef PIP_INDEX_URL
export UV_DEFAULT_INDEX ?= $(PIP_INDEX_URL)
endif
# CI compiles only the modules that it imports, which are few of those installed.
COMPILE := $(if $(CI),,--compile-bytecode)

PYTEST := $(BIN)/pytest --quiet --durations=15
PROXY_TESTS := $(patsubst %,tests/e2e/jobs/test_%.py,database_proxy proxy_pod)
# The parts of `make test`, longest first. Those with a cluster mostly wait, so more run at once than there are cores.
# The short ones are `nice`, so that the long ones do not run on alone at the end.
PARTS := test-proxies test-jobs test-operator test-extractors test-integration images test-chart test-unit lint docs
LANES ?= 6
# Prints each part's output in one piece, where make is new enough.
WHOLE_OUTPUT := $(if $(filter output-sync,$(.FEATURES)),--output-sync=target)

.PHONY: help demo demo-down test $(PARTS) quick without-cluster slow-servers code-images soak bench judge format generate constraints

help: ## List the targets
	@awk -F':.*## ' '/^[a-z-]+:.*## / {printf "%-17s %s\n", $$1, $$2}' Makefile

demo: $(INSTALLED) ## Start a local cluster with the operator and apply manifests/
	@$(BIN)/python -m dev.demo up

demo-down: $(INSTALLED) ## Stop the demo and delete its data
	@$(BIN)/python -m dev.demo down

test: $(INSTALLED) ## Lint, types, import layers, the docs and every test
	@$(MAKE) --no-print-directory --keep-going --jobs=$(LANES) $(WHOLE_OUTPUT) $(PARTS)

test-unit: $(INSTALLED) ## The tests that need no server or tool, and the doctests
	nice $(PYTEST) --ignore=tests/integration --ignore=tests/e2e

test-extractors: $(INSTALLED) ## The extractors' tests with real servers and tools
	nice $(PYTEST) tests/integration/extractors

test-integration: $(INSTALLED) ## The other tests with real servers and tools
	$(PYTEST) tests/integration --ignore=tests/integration/extractors

test-operator: $(INSTALLED) ## The tests on a control plane, with faults
	$(PYTEST) tests/e2e --ignore=tests/e2e/jobs --ignore=tests/e2e/chart

test-proxies: $(INSTALLED) ## The tests of a DatabaseProxy's pod
	$(PYTEST) $(PROXY_TESTS)

test-jobs: $(INSTALLED) ## The other tests that run Jobs: other engines, containers, Git, discovery and the example
	$(PYTEST) tests/e2e/jobs $(addprefix --ignore=,$(PROXY_TESTS))

test-chart: $(INSTALLED) ## The tests that install the chart
	$(PYTEST) tests/e2e/chart

images: $(INSTALLED) ## Build and download ahead what the tests of Jobs need
	$(BIN)/python -m dev.prepare

quick: lint ## Lint, and the tests that need no server or cluster
	$(BIN)/pytest -m 'not slow and not servers'

without-cluster: $(INSTALLED) ## The tests on real databases and in a browser too
	$(BIN)/pytest --quiet -m 'not slow'

slow-servers: $(INSTALLED) ## Run the servers whose answers other targets replay, and record them again
	$(BIN)/pytest --record -m recorded

code-images: $(INSTALLED) ## Build the Dockerfile's other targets, and scan code in their pods
	$(BIN)/pytest tests/e2e/jobs/code_images.py

soak: $(INSTALLED) ## Random faults for MINUTES (30), from SEED (the time)
	$(BIN)/pytest --capture=no tests/e2e/faults/soak.py

bench: $(INSTALLED) ## The benchmarks of docs/performance.md, or ONLY some of them
	@$(BIN)/python -m dev.bench $(ONLY)

judge: $(INSTALLED) ## Drop each column of random schemas, or of the one in FILES, and compare the check with PostgreSQL
	@$(BIN)/python -m dev.judge $(FILES)

lint: $(INSTALLED) ## Lint, types and import layers
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	nice $(BIN)/mypy
	$(BIN)/lint-imports --no-logo --cache-dir .cache/import-linter

docs: $(INSTALLED) ## Build the docs' site, strictly
	$(BIN)/mkdocs build --strict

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
	$(BIN)/pip install --quiet --constraint constraints.txt uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python $(COMPILE) --constraint constraints.txt --editable '.[dev]'
	@touch $@
