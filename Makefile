PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest
# Two processes take whole files, in the order that tests/conftest.py sets.
PARALLEL := --numprocesses 2 --dist loadfile --no-loadscope-reorder
# Integration tests that start their own servers, or need none.
STANDALONE := $(addprefix tests/integration/,test_demo.py test_imports.py training utils)

.PHONY: demo test test-unit test-integration test-standalone test-slow test-2026 lint bench docs

demo: $(READY)
	$(BIN)/hopvec demo

test: test-unit test-standalone test-integration

test-unit: $(READY)
	$(PYTEST) $(PARALLEL) tests/unit

test-standalone: $(READY)
	$(PYTEST) $(STANDALONE)

test-integration: $(READY)
	$(PYTEST) $(PARALLEL) -m "not slow" $(addprefix --ignore=,$(STANDALONE)) tests/integration

test-slow: $(READY)
	$(PYTEST) $(PARALLEL) -m slow tests/integration

test-2026: $(READY)
	HOPVEC_TEST_NEO4J=2026.10 HOPVEC_TEST_CYPHER=25 $(PYTEST) -m core tests/integration

bench: $(READY)
	$(BIN)/python -m benchmarks.speed 100000

docs: $(READY)
	$(BIN)/python docs/write_cli_reference.py

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --python $(BIN)/python --editable '.[dev]'
	touch $@
