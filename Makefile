# make run [ARGS="--port 9000"]             install, start the service and show it on a sample
# make test                                 install, then run every check and test
# make test-lowest [TESTS=tests/api]        run the tests with the oldest libraries that pyproject.toml allows
# make benchmark CORPORA="a.jsonl b.jsonl"  install, then time Nearkin against its peers

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
LOWEST := $(VENV)/lowest
WHEEL_TEST := tests/operations/test_wheel.py

.PHONY: run test test-lowest pytest lint wheel-test checked-kernels programs benchmark

# If no server can be installed here, `nearkin serve` still has ways to get one.
run: $(VENV)/installed
	@[ -n "$$NEARKIN_REDIS_URL" ] || sh deploy/provide.sh redis || true
	$(BIN)/nearkin serve --demo $(ARGS)

test:
	@$(MAKE) --no-print-directory --jobs pytest checked-kernels

# The tests start hundreds of processes. Where Python may not write bytecode, each would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

pytest: lint wheel-test
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder --ignore $(WHEEL_TEST)

test-lowest: $(LOWEST)/installed programs
	PATH="$$PWD/$(VENV)/seaweedfs/bin:$$PATH" \
	    $(LOWEST)/bin/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder $(TESTS)

lint: $(VENV)/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# It comes first. On a new machine it then tests a first start, which compiles the kernels for the other tests too.
wheel-test: $(VENV)/installed-test programs
	$(BIN)/pytest --quiet $(WHEEL_TEST)

# Only the fuzzing needs these, and so they are compiled whenever a core is idle.
checked-kernels: $(VENV)/installed-test
	nice -n 19 $(BIN)/python -m tests.checked_kernels

programs: | $(BIN)/pip
	@sh deploy/provide.sh redis chromium examples s3

benchmark: $(VENV)/installed-benchmark
	@sh deploy/provide.sh redis
	$(BIN)/python -m benchmarks $(CORPORA)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else \
	    "Nearkin needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12")'
	@PYTHON="$(PYTHON)" sh deploy/provide.sh venv
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/python -m pip install --quiet -c constraints.txt -e .
	@touch $@

# Nearkin's own dependencies are pinned to their floors. Theirs, and the tools of the tests, are the newest that fit.
$(LOWEST)/installed: pyproject.toml | $(BIN)/pip
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python -m pip install --quiet uv
	$(LOWEST)/bin/uv pip compile --quiet --python $(LOWEST) --resolution lowest --no-deps --only-binary :all: \
	    pyproject.toml > $(LOWEST)/floors.txt
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) -c $(LOWEST)/floors.txt -e '.[test]'
	@touch $@

# uv takes a fraction of pip's time. It does not read pip's settings, so pip steps in where only a mirror can be reached.
# Most modules of these packages are never imported, and Python compiles the others when they are.
$(VENV)/installed-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/python -m pip install --quiet uv && $(BIN)/uv pip install --quiet --python $(VENV) -c constraints.txt -e '.[$*]' \
	    || $(BIN)/python -m pip install --quiet --no-compile -c constraints.txt -e '.[$*]'
	@touch $@ $(VENV)/installed
