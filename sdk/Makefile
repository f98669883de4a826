# make test   plays the stories in every language, then the SDKs' suites, packages and examples
# make lint   checks all Python, TypeScript and JavaScript in the repository
#
# RUN=Pattern picks tests, as go test -run does.

export PATH := $(shell ../scripts/tools --path):$(CURDIR)/typescript/node_modules/.bin:$(PATH)
MODULES := typescript/node_modules/.package-lock.json
RUN ?= .

.PHONY: test lint build

# The stories mostly wait, so more of them run at once than there are cores.
test: build scenarios/mcp/node_modules/.package-lock.json
	PICKET_TEST_SDKS=1 go test -count=1 -timeout=15m -parallel=8 -run='$(RUN)' ./scenarios

lint: $(MODULES)
	cd .. && ruff check . && ruff format --check . && biome ci --error-on-warnings .
	cd python && mypy --strict src ../../examples/langgraph/agent.py ../../examples/celery/tasks.py
	cd typescript && tsc --noEmit

build: $(MODULES)
	cd typescript && rm -rf dist && tsc

%/node_modules/.package-lock.json: %/package-lock.json
	cd $* && npm ci --no-audit --no-fund
