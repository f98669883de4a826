# make test   installs what the tests need, then runs every test in every language
# make lint   runs the linters and type checkers
# make race   runs the short Go tests under the race detector
# make build  builds bin/picket
# make tools  installs the test servers and linters; see scripts/tools

TOOLS := $(shell scripts/tools --path)
# The SDKs and examples that are not Go have a Makefile with test and lint.
PARTS := $(dir $(wildcard sdk/Makefile examples/*/Makefile))
GOTEST := go test -count=1 -timeout=15m

export PICKET_TEST_BINARY := $(CURDIR)/bin/picket

each-part = status=0; for part in $(PARTS); do PATH="$(TOOLS):$$PATH" $(MAKE) -C $$part $(1) || status=1; done; exit $$status

.PHONY: test test-go test-parts lint lint-go lint-parts race build tools test-tools

test: test-go test-parts

test-go: build test-tools
	@scripts/each-module $(GOTEST) ./...

test-parts: build test-tools
	@$(call each-part,test)

race: build test-tools
	@scripts/each-module $(GOTEST) -race -short ./...

lint: lint-go lint-parts

lint-go:
	@scripts/tools lint
	@PATH="$(TOOLS):$$PATH" scripts/each-module golangci-lint run --allow-serial-runners ./...

lint-parts:
	@scripts/tools python
	@$(call each-part,lint)

build:
	go build -o bin/ ./cmd/picket

tools:
	@scripts/tools

test-tools:
	@scripts/tools servers python debian
