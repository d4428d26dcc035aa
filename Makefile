# Every target does its own set-up: Python 3.11+ and make are enough.
PYTHON ?= python3
VENV ?= .venv
LOCK ?= locks/dev.txt
ONLY ?= $(patsubst tests/benchmarks/bench_%.py,%,$(sort $(wildcard tests/benchmarks/bench_*.py)))
UV := .tools/bin/uv
COMPILE := $(UV) pip compile pyproject.toml --quiet --universal --python-version 3.11 --no-header --no-annotate

.PHONY: demo test record lint format bench lock

demo: .venv-demo/.ready ## Run the quickstart; pass flags in ARGS
	@.venv-demo/bin/python cookbook/quickstart.py $(ARGS)

test: $(VENV)/.ready $(VENV)-server/.ready ## Run the tests on all cores; pass pytest's arguments in ARGS, and -n0 for one process
	$(VENV)/bin/pytest --numprocesses=auto $(ARGS)

record: $(VENV)/.ready ## Re-record the cassettes from TIDEGATE_MODEL at TIDEGATE_MODEL_URL, then replay them
	TIDEGATE_RECORD=1 $(VENV)/bin/pytest tests/integration/test_providers.py::test_scenario $(ARGS)
	$(VENV)/bin/pytest tests/integration/test_providers.py $(ARGS)

lint: $(VENV)/.ready ## Check style, types and the direction of imports
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

format: $(VENV)/.ready ## Fix what ruff can fix
	$(VENV)/bin/ruff check --fix .
	$(VENV)/bin/ruff format .

bench: .venv-bench/.ready ## Run every benchmark, or those named in ONLY, as in ONLY="codec callback"
	@set -e; for name in $(ONLY); do echo "== $$name"; .venv-bench/bin/python -m tests.benchmarks.bench_$$name; done

# The lowest versions are resolved for Python 3.11 alone, since newer Pythons need newer ones.
lock: $(UV) ## Resolve pyproject.toml into locks/; ARGS=--upgrade moves the pins
	$(COMPILE) $(ARGS) --all-extras --group test --group lint --output-file locks/dev.txt
	$(COMPILE) $(ARGS) --all-extras --group bench --output-file locks/bench.txt
	$(COMPILE) $(ARGS) --extra postgres --group server --output-file locks/server.txt
	$(COMPILE) --all-extras --resolution lowest-direct --no-deps --output-file .tools/floors.txt --upgrade
	$(COMPILE) $(ARGS) --no-universal --all-extras --group test --constraints .tools/floors.txt --output-file locks/lowest.txt

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet 'uv>=0.9'

$(VENV)/.ready: pyproject.toml $(LOCK) | $(UV)
	$(UV) venv --quiet --allow-existing --python $(PYTHON) $(VENV)
	$(UV) pip install --quiet --python $(VENV) --requirements $(LOCK) --editable .
	@touch $@

.venv-demo/.ready: pyproject.toml locks/dev.txt | $(UV)
	$(UV) venv --quiet --allow-existing --python $(PYTHON) .venv-demo
	$(UV) pip install --quiet --python .venv-demo --constraints locks/dev.txt --editable .
	@touch $@

# The benchmarks' peers pin versions that the tests do not use, so they get an environment of their own.
.venv-bench/.ready: pyproject.toml locks/bench.txt | $(UV)
	$(UV) venv --quiet --allow-existing --python $(PYTHON) .venv-bench
	$(UV) pip install --quiet --python .venv-bench --requirements locks/bench.txt --editable .
	@touch $@

# So does LangGraph's server, which the tests start as a program from beside their own environment.
$(VENV)-server/.ready: pyproject.toml locks/server.txt | $(UV)
	$(UV) venv --quiet --allow-existing --python $(PYTHON) $(VENV)-server
	$(UV) pip install --quiet --python $(VENV)-server --requirements locks/server.txt --editable .
	@touch $@
