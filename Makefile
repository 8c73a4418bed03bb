BIN := .venv/bin
SCENARIO ?= default replication sentinel cluster issuers adopt busy clients awx released redis
KEYFLEET_QUICK_VERSION ?= 9.1
FUZZ_SECONDS ?= 60
# Two scenarios run on the oldest ansible-core that is supported. The others, and pytest, use that of .venv.
ON_CORE = $(BIN)/python -m tools.matrix --core
RUN_SCENARIOS = (: >.cache/failed.txt; for scenario in $(SCENARIO); do \
	case $$scenario in awx|replication) core='$(ON_CORE) 2.16';; *) core=;; esac; \
	$$core molecule test -s $$scenario || exit 1; done)
LINT_ANSIBLE = ANSIBLE_COLLECTIONS_PATH=$(ANSIBLE_COLLECTIONS_PATH):$(CURDIR)/.cache/peers/collections \
	$(BIN)/ansible-lint --offline && $(BIN)/python -m tools.validate_modules
# The tests that depend most on the version of ansible-core.
CORE_TESTS = task_headers installation
ALL_CORE_TESTS = $(CORE_TESTS) inventories playbook_inputs ansible_internals

export PATH := $(CURDIR)/$(BIN):$(PATH)
export ANSIBLE_COLLECTIONS_PATH := $(CURDIR)/.collections

.DEFAULT_GOAL := help
.NOTPARALLEL:
.PHONY: help venv setup lint-python lint unit quick modules molecule suites cores test test-all bench torture fuzz demo demo-clean docs

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-12s %s\n", $$1, $$2 }' Makefile

venv:
	@tools/venv.sh
	@$(BIN)/python -m tools.collection

setup: venv ## Make .venv and fetch the programs that the tests run
	$(ON_CORE) 2.16 true & \
	$(BIN)/python -m tools.builds && $(BIN)/python -m tools.peers; fetched=$$?; \
	wait $$! && exit $$fetched

lint-python: venv
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lint: lint-python setup ## Run ruff, mypy, ansible-lint and module validation
	$(LINT_ANSIBLE)

unit: venv ## Run the tests that need no server
	$(BIN)/pytest tests/unit

quick: lint-python setup ## Run ruff, mypy, and pytest on one Valkey version
	KEYFLEET_VERSIONS=$(KEYFLEET_QUICK_VERSION) $(BIN)/pytest -n 2 -m "not long"

modules: setup ## Run all pytest suites, on every Valkey version
	$(BIN)/pytest -n 2

molecule: setup ## Run the Molecule scenarios in containers; SCENARIO=name picks one
	$(RUN_SCENARIOS) || { cat .cache/failed.txt; exit 1; }

test: export KEYFLEET_SHORT := 1
test: export KEYFLEET_VERSIONS ?= 8.1 9.1
test: PYTEST_CHOICE := -m 'not long'
test: SCENARIO := $(filter-out released redis,$(SCENARIO))
test: suites ## Run everything but the long tests, and the other versions of Valkey and ansible-core

test-all: suites cores ## Run everything

cores: setup ## Run the controller's tests on ansible-core 2.16, 2.18 and 2.22, and a scenario on the last two
	for core in 2.16 2.18 2.22; do $(ON_CORE) $$core pytest -n 2 $(ALL_CORE_TESTS:%=tests/modules/test_%.py) || exit 1; done
	for core in 2.18 2.22; do $(ON_CORE) $$core molecule test -s replication || exit 1; done

# The scenarios spend much of their time waiting, so ansible-lint and pytest run beside them. That output comes last.
suites: lint-python setup
	($(LINT_ANSIBLE) && nice $(BIN)/pytest -n 2 $(PYTEST_CHOICE) \
		&& nice $(ON_CORE) 2.16 pytest $(CORE_TESTS:%=tests/modules/test_%.py)) >.cache/pytest.txt 2>&1 & \
	$(RUN_SCENARIOS); scenarios=$$?; \
	wait $$!; tests=$$?; cat .cache/pytest.txt .cache/failed.txt; exit $$((scenarios || tests))

bench: setup ## Measure site beside stock collections, and at scale
	$(BIN)/python -m tools.bench

torture: setup ## Run the playbooks under faults; KEYFLEET_SEED picks the moments
	KEYFLEET_FAULTS=all $(BIN)/pytest tests/modules/test_faults.py tests/modules/test_rival_runs.py
	$(BIN)/pytest tests/torture

fuzz: venv ## Fuzz each parser for FUZZ_SECONDS
	$(BIN)/python -m tests.fuzz --seconds $(FUZZ_SECONDS)

demo: venv ## Start six hosts in containers and make them a secure cluster
	$(BIN)/python -m tools.demo

demo-clean: venv ## Remove the demo's hosts
	$(BIN)/python -m tools.demo --clean

docs: venv ## Regenerate docs/variables.md
	$(BIN)/python -m tools.reference
