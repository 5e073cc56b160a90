# Every target sets up what it needs in .venv. PYTHON must be 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

FAULTS ?= 200
SEED ?= 0
JARS := brokers/jars/.complete
INSTALL := $(if $(shell command -v uv),uv pip install --compile-bytecode --python $(BIN)/python,$(BIN)/pip install)
# Many tests wait for a broker or a daemon, so there are two workers for each core.
WORKERS ?= $(shell $(PYTHON) -c 'import os; print(min(2 * os.cpu_count(), 8))')
PYTEST := $(BIN)/pytest --numprocesses=$(WORKERS) --dist=worksteal

.PHONY: demo demo-review demo-kafka kafka-jars test test-exhaustive test-kafka test-gpu chaos test-bounds test-install test-extras lint format bench bench-kafka reproduce

demo: $(VENV)/.has-core
	rm -rf examples/out
	$(BIN)/streamborn run examples/job.toml
	tail -n 3 examples/out/predictions.jsonl
	$(BIN)/streamborn inspect examples/out/state
	echo '{"id": "new", "text": "You charged my card twice"}' | $(BIN)/streamborn predict -m examples/out/state

# The tickets have no field `team`, so they count as unlabelled.
demo-review: $(VENV)/.has-core
	mkdir -p examples/out
	$(BIN)/streamborn review examples/tickets.jsonl --text subject --text body --label team --state examples/out/review

demo-kafka: $(VENV)/.has-demo $(JARS)
	$(BIN)/python -m brokers.demo

test: $(VENV)/.has-test
	$(PYTEST) -m "not exhaustive"

test-exhaustive: $(VENV)/.has-test
	$(PYTEST) -m exhaustive

test-kafka: $(VENV)/.has-test $(JARS)
	$(PYTEST) tests/connectors/kafka --broker=apache

# Kernels normally check no index, so a stray one could pass every test unseen.
test-bounds: $(VENV)/.has-test
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest --numprocesses=2 --dist=worksteal -m "not long and not exhaustive" \
		tests/features tests/estimators tests/engines/born tests/state/test_fuzzing.py \
		tests/engines/torch/test_layer.py

test-gpu: $(VENV)/.has-gpu
	$(BIN)/pytest tests/engines/torch/test_on_a_device.py --device=$(or $(DEVICE),cuda)
	$(BIN)/python -m benchmarks.gpu --device $(or $(DEVICE),cuda) $(if $(DOCUMENTS),--documents $(DOCUMENTS))

chaos: $(VENV)/.has-test $(JARS)
	$(BIN)/python -m brokers.chaos $(FAULTS) $(SEED)

test-install:
	PYTHON=$(PYTHON) .ci/check-install

test-extras:
	PYTHON=$(PYTHON) .ci/check-extras

lint: $(VENV)/.has-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.has-lint
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

bench: $(VENV)/.has-bench
	$(BIN)/python -m benchmarks $(ONLY) $(if $(DEVICE),--device $(DEVICE))

reproduce: $(VENV)/.has-bench
	$(BIN)/python -m benchmarks.papers

bench-kafka: $(VENV)/.has-bench $(JARS)
	$(BIN)/python -m benchmarks $(or $(ONLY),topics latency outage pause)

kafka-jars: $(JARS)

$(JARS): brokers/pom.xml
	@command -v mvn > /dev/null || { echo "Apache Kafka needs Java 17 or later, and Maven." >&2; exit 1; }
	rm -rf $(@D)
	mvn --batch-mode --quiet --file $< -DoutputDirectory="$(CURDIR)/$(@D)" \
		org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-core: pyproject.toml | $(BIN)/pip
	$(INSTALL) --quiet --editable .
	@touch $@

$(VENV)/.has-%: pyproject.toml | $(BIN)/pip
	$(INSTALL) --quiet --editable '.[$*]'
	@touch $@
