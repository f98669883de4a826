# make test   plays the stories in every language, then the SDKs' suites, packages and examples
# make lint   checks all Python, TypeScript and JavaScript in the repository
#
# RUN=Pattern picks tests, as go test -run does.

export PATH := $(shell ../scripts/tools --path):$(CURDIR)/typescript/node_modules/.bin:$(PATH)
MODULES := typescript/node_modules/.package-lock.json
RUN ?= .
FRAMEWORKS_PYTHON := $(shell ../scripts/tools --frameworks-python)

.PHONY: test lint build

# The stories mostly wait, so more of them run at once than there are cores.
test: build
	PICKET_TEST_SDKS=1 go test -count=1 -timeout=30m -vet=off -parallel=8 -run='$(RUN)' ./scenarios

lint: $(MODULES)
	cd .. && ruff check . && ruff format --check . && biome ci --error-on-warnings .
	cd python && mypy --strict src ../../examples/langgraph/agent.py ../../examples/celery/tasks.py ../../examples/frameworks/with_langgraph.py
	cd python && mypy --strict --python-executable $(FRAMEWORKS_PYTHON) --cache-dir .mypy_cache/openai-agents src/picket/openai_agents.py
	cd python && mypy --strict src ../../examples/supervisor
	cd python && mypy --strict --allow-subclassing-any --allow-untyped-decorators src ../../examples/django
	cd typescript && tsc --noEmit

build: typescript/dist/index.js scenarios/mcp/node_modules/.package-lock.json scenarios/gates/node_modules/.package-lock.json

typescript/dist/index.js: $(MODULES) typescript/tsconfig.json typescript/src $(wildcard typescript/src/* typescript/src/*/*)
	cd typescript && rm -rf dist && tsc --noEmitOnError

%/node_modules/.package-lock.json: %/package-lock.json
	cd $* && npm ci --no-audit --no-fund
