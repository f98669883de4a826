# make test   installs what the tests need, then runs every test in every language
# make lint   runs the linters and type checkers
# make race   runs the client's and the server's short tests under the race detector
# make sim, mutants, fuzz and bench take longer; see docs/testing.md and docs/performance.md
# make build  builds bin/picket
# make tools  installs the test servers and linters; see scripts/tools

TOOLS := $(shell scripts/tools --path)
# golangci-lint has run vet. Many tests wait for servers, so more packages run than a small machine has cores.
GOTEST := go test -count=1 -timeout=15m -vet=off -p=3
# The packages whose goroutines share state. The drivers would double the time, mostly in compiling.
RACE ?= . ./pickettest $(addprefix ./internal/,api console daemon mcp server witness/file)

export PICKET_TEST_BINARY := $(CURDIR)/bin/picket

.PHONY: test test-go test-sdk lint lint-go lint-sdk race sim mutants fuzz bench build tools test-tools

test: test-go test-sdk

test-go: build test-tools
	@scripts/each-module $(GOTEST) ./...

test-sdk: build test-tools
	@$(MAKE) -C sdk test

race: build test-tools
	$(GOTEST) -race -short $(RACE)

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

lint: lint-go lint-sdk

lint-go:
	@scripts/tools lint
	@PATH="$(TOOLS):$$PATH" scripts/each-module golangci-lint run --allow-serial-runners ./...

lint-sdk:
	@scripts/tools python
	@$(MAKE) -C sdk lint

build:
	go build -o bin/ ./cmd/picket

tools:
	@scripts/tools

test-tools:
	@scripts/tools servers python debian
