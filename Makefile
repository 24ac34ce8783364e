PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
# Each worker would compile every package that has a plug-in, so only those in use are loaded.
PYTEST := $(BIN)/python -m pytest --disable-plugin-autoload -p xdist -p timeout -p hypothesispytest
# How tests are shared among the workers. Only slow tests have groups, which take long to schedule.
DIST := worksteal

.PHONY: demo ui test test-slow programs lint reference

demo: $(VENV)/.installed
	PATH="$(abspath $(BIN)):$$PATH" sh examples/demo.sh

# Opens the demo's knowledge in the browser.
ui: $(VENV)/.installed
	$(PIP) --editable ".[server]"
	test -d .demo/shop-knowledge || $(MAKE) demo
	$(BIN)/orchestrator ui --kb .demo/shop-knowledge

# Tests start many processes, which must not each compile the source where Python is told not to cache it.
test: $(VENV)/.developing
	$(BIN)/python -m compileall -q orchestrator
	$(PYTEST) --numprocesses auto --dist $(DIST) $(TESTS)

# What `make test` skips: races, kills and fuzzing, and real agent hosts, Gitea, S3, an issuer, a browser and the
# old releases. Needs Linux x64, micromamba, unshare, and chromium-headless-shell or root on Debian.
test-slow: $(VENV)/.developing programs
	$(MAKE) test DIST=loadgroup TESTS="--slow $(TESTS)"

programs:
	for installer in tools hosts issuer chromium old-releases; do .ci/$$installer || exit; done

lint: $(VENV)/.developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Rewrites the generated pages of docs/, and adds what is new to the snapshot of the public surface.
reference: $(VENV)/.developing
	$(BIN)/python -m tests.release.reference
	$(BIN)/python -m tests.release.surface

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(PIP) --editable .
	touch $@

$(VENV)/.developing: $(VENV)/.installed
	$(PIP) --editable ".[dev]"
	touch $@
