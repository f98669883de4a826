# make test   installs what the tests need, then runs every test in every language
# make lint   runs the linters and type checkers
# make race   runs the client's and the server's short tests under the race detector
# make race-stores, oldest, sim, mutants, fuzz and bench take longer; see docs/testing.md and docs/performance.md
# make build  builds bin/picket
# make tools  installs the test servers and linters; see scripts/tools

# One failure must not hide the results of the rest.
MAKEFLAGS += --keep-going --no-print-directory

TOOLS := $(shell scripts/tools --path)
# The folders of the Go modules, with the largest, ./, first.
MODULES := $(sort $(dir $(shell find . -name go.mod -not -path '*/node_modules/*' -not -path '*/testdata/*' -not -path './.*')))
# golangci-lint has run vet. Many tests wait for servers, so more packages run than a small machine has cores.
GOTEST := go test -count=1 -timeout=30m -vet=off -p=3
# The packages whose goroutines share state, apart from those that race-stores runs.
RACE ?= . ./gate ./pickettest $(addprefix ./internal/,api console daemon gateproxy mcp mcpwrap server witness/file)

export PICKET_TEST_BINARY := $(CURDIR)/bin/picket
# The linter's cache names files by their full path. Shared between checkouts, it reports those of another one.
export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/.lint-cache

.PHONY: test test-go test-sdk lint lint-go lint-sdk race race-stores oldest sim mutants fuzz bench build tools test-tools lint-tools

# With -j2 the main module runs beside the other modules and the SDKs.
test: test-go test-sdk

test-go: $(MODULES:%=test-module-%)

# test-sdk plays the SDKs' stories in Go too.
$(MODULES:%=test-module-%): test-module-%: build test-tools
	cd $* && packages=$$(go list ./...) && $(GOTEST) $$(echo "$$packages" | grep -v /sdk/)

test-sdk: build test-tools
	@$(MAKE) -C sdk test

race: build test-tools
	$(GOTEST) -race -short $(RACE)

race-stores: build test-tools
	$(GOTEST) -race ./internal/ledger/... ./internal/target/... ./internal/witness/... ./pgfence ./sqlitefence

oldest: build test-tools
	$(GOTEST) ./internal/target/postgres -oldest
	$(GOTEST) ./internal/target/git -everywhere
	$(GOTEST) ./internal/target/git -everywhere -oldest

SCHEDULES ?= 1000000
sim:
	go test -count=1 -timeout=0 -v -run=TestSimulation ./internal/sim -schedules=$(SCHEDULES)

mutants: build test-tools
	go test -count=1 -timeout=1h ./internal/mutants -all

FUZZTIME ?= 30s
fuzz:
	@git grep -o '^func Fuzz[A-Za-z]*' | while IFS=': ' read -r file _ name; do \
		go test -run='^$$' -fuzz="^$$name$$" -fuzztime=$(FUZZTIME) -fuzzminimizetime=100x "./$$(dirname "$$file")" || exit; done

BENCH ?= .
# conda-forge's etcd is old, and the comparison deserves a current one.
bench: build test-tools
	go build -C bench -o ../bin/peers/etcd go.etcd.io/etcd/server/v3
	cd bench && PICKET_TEST_TOOLS="$(CURDIR)/bin/peers:$(TOOLS)" go test -run='^$$' -bench='$(BENCH)' -benchtime=1x -timeout=2h $(BENCHFLAGS)

# With -j2 the type checkers, which use one core, run beside the Go linter and not after it.
lint: lint-sdk lint-go

lint-go: $(MODULES:%=lint-module-%)

$(MODULES:%=lint-module-%): lint-module-%: lint-tools
	cd $* && PATH="$(TOOLS):$$PATH" golangci-lint run --allow-serial-runners ./...

lint-sdk: lint-tools
	@$(MAKE) -C sdk lint

build:
	go build -o bin/ ./cmd/picket

tools:
	@scripts/tools

test-tools:
	@scripts/tools servers python frameworks git node debian

lint-tools:
	@scripts/tools lint python frameworks
