GOLANGCI_LINT ?= $(or $(wildcard .tools/lint/bin/golangci-lint),golangci-lint)

.PHONY: build run test lint conformance bench

build:
	go build -o bin/decklog ./services/decklog

run: build
	bin/decklog up

test:
	go test ./...

lint:
	$(GOLANGCI_LINT) run ./... ./tests/...

conformance: build
	tests/install-tools
	go test -count=1 -timeout=15m -v ./tests/conformance/...

bench: build
	tests/install-tools
	go run ./tests/bench $(BENCH)
