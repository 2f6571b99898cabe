# make run [ARGS="--port 9000"]             install, start the service and show it on a sample
# make test                                 install, then run every check and test
# make benchmark CORPORA="a.jsonl b.jsonl"  install, then time Nearkin against its peers

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: run test benchmark
.NOTPARALLEL:

# If no server can be installed here, `nearkin serve` still has ways to get one.
run: $(VENV)/installed
	@[ -n "$$NEARKIN_REDIS_URL" ] || sh deploy/provide.sh redis || true
	$(BIN)/nearkin serve --demo $(ARGS)

test: $(VENV)/installed-test
	@sh deploy/provide.sh redis
	@sh deploy/provide.sh chromium
	@sh deploy/provide.sh examples
	@sh deploy/provide.sh s3
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
# The tests start hundreds of processes. Where Python may not write bytecode, each would compile the sources again.
	$(BIN)/python -m compileall -q service workers
	$(BIN)/pytest --numprocesses 2 --dist loadfile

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

$(VENV)/installed-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.[$*]'
	@touch $@ $(VENV)/installed
