PYTHON ?= python3
MEMBER ?= 67890
RUN ?= evidence/samples/llm-discovery

BIN := .venv/bin
READY := .venv/.ready
UV := $(shell command -v uv 2>/dev/null)
TASK := memberdesk.savings_balance
# What these targets discover goes to a home that git ignores, and is replayed from there once it exists.
OWN_HOME := .corebank/demo
DISCOVERED = $(if $(wildcard $(OWN_HOME)/capabilities/$(TASK)@*),$(OWN_HOME),.)
ON_MEMBERDESK := $(BIN)/python scripts/on_memberdesk.py

.PHONY: help install browser demo test test-all app discover replay verify-live lint bench walkthrough lock

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-12s %s\n", $$1, $$2}' Makefile

$(READY): pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: name it with PYTHON=...")'
ifdef UV
	test -x $(BIN)/python || uv venv --quiet --python $(PYTHON) .venv
	uv pip install --quiet --compile-bytecode --python $(BIN)/python -r requirements.lock -e .
else
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -r requirements.lock -e .
endif
	@touch $@

browser: $(READY)
	@$(BIN)/python -m corebank_agent.surfaces.browser.install

install: browser ## Create .venv and get a browser

demo: browser ## Discover a task on MemberDesk, then replay it
	COREBANK_HOME=$(OWN_HOME) $(BIN)/corebank demo

# Tests start many processes, which would each compile the source where Python is told not to cache it.
test test-all: browser
	@$(BIN)/python -m compileall -q corebank_agent mockapp
	$(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder $(SELECT)

test: ## Run the tests
test: SELECT = -m "not campaign"
test-all: ## Also run the long campaigns, and every test in the browser
test-all: SELECT = --all-in-browser

app: $(READY) ## Serve MemberDesk on port 8811
	$(BIN)/python -m mockapp

discover: browser ## Discover the savings balance task
	COREBANK_HOME="$${COREBANK_HOME:-$(OWN_HOME)}" $(ON_MEMBERDESK) $(BIN)/corebank discover capabilities/tasks/$(TASK).yaml

replay: browser ## Replay it: make replay MEMBER=67890
	COREBANK_HOME="$${COREBANK_HOME:-$(DISCOVERED)}" $(ON_MEMBERDESK) $(BIN)/corebank replay $(TASK) --input "member_number=$(MEMBER)"

verify-live: $(READY) ## Check that a real model drove a discovery: make verify-live RUN=...
	COREBANK_HOME="$${COREBANK_HOME:-$(if $(wildcard $(OWN_HOME)/$(RUN) $(OWN_HOME)/evidence/discovery/$(RUN)),$(OWN_HOME),.)}" \
		$(BIN)/corebank verify-live "$(RUN)"

lint: $(READY) ## Run ruff, mypy and import-linter
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: browser ## Run the benchmarks
	$(BIN)/python -m benchmarks.run

walkthrough: browser ## Play the whole story against the running system
	$(BIN)/python -m benchmarks.walkthrough

lock: ## Pin pyproject.toml's dependencies in requirements.lock (needs uv)
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml --group dev -o requirements.lock
