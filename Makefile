PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo ui test test-slow test-hosts test-forge test-issuer lint reference

demo: $(VENV)/.installed
	PATH="$(abspath $(BIN)):$$PATH" sh examples/demo.sh

# Opens the demo's knowledge in the browser.
ui: $(VENV)/.installed
	$(PIP) --editable ".[server]"
	test -d .demo/knowledge || $(MAKE) demo
	$(BIN)/orchestrator ui --kb .demo/knowledge

# Tests start many processes, which must not each compile the source where Python is told not to cache it.
test: $(VENV)/.developing
	$(BIN)/python -m compileall -q orchestrator
	$(BIN)/python -m pytest --numprocesses auto --dist loadgroup $(TESTS)

# Races and kills many processes, breaks a Git host, fuzzes, and runs S3, git-filter-repo and the example jobs.
test-slow:
	$(MAKE) test TESTS="-m slow"

# Runs the real agent hosts against a scripted model. Needs Linux x64, micromamba and unshare.
test-hosts: $(VENV)/.developing
	.ci/hosts
	$(MAKE) test TESTS=tests/real_hosts

# Runs the whole loop against a real Gitea on loopback. Needs micromamba.
test-forge: $(VENV)/.developing
	.ci/tools
	$(MAKE) test TESTS=tests/real_forge

# Signs in through a real OpenID Connect issuer on loopback. Needs micromamba, and Chromium or root on Debian.
test-issuer: $(VENV)/.developing
	.ci/issuer
	.ci/chromium
	$(PIP) --editable ".[browser]"
	$(MAKE) test TESTS=tests/real_issuer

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
