MODULE := github.com/decklog/decklog
LINT_VERSION := 2.12.2
LINT := bin/lint-$(LINT_VERSION)/bin/golangci-lint

.PHONY: build run test lint conformance checkers faults bench tidy

# Without the tag, Kustomize imports Go's plugin package, and the linker then keeps and exports 40 MB more.
build:
	go build -tags kustomize_disable_go_plugin_support -o bin/decklog ./services/decklog

run: build
	bin/decklog up

test:
	go test ./...

lint: $(LINT)
	$(LINT) run --build-tags failpoints ./... ./tests/...

$(LINT):
	micromamba create --yes --quiet --prefix $(CURDIR)/bin/lint-$(LINT_VERSION) \
		--override-channels --channel conda-forge golangci-lint=$(LINT_VERSION)

conformance: build
	tests/install-tools
	go test -count=1 -timeout=15m -v ./tests/conformance/...

checkers: build
	go test -count=1 ./tests/faults/...

faults:
	go build -tags failpoints -o bin/decklog-failpoints ./services/decklog
	go build -o bin/nats-server github.com/nats-io/nats-server/v2
	go build -o bin/faults ./tests/faults
	bin/faults $(FAULTS)

bench: build
	tests/install-tools
	go run ./tests/bench $(BENCH)

# go mod tidy does not read go.work, so tests/ is pointed at the root module for as long as it runs.
tidy:
	go mod tidy
	cd tests && trap 'go mod edit -dropreplace $(MODULE) -droprequire $(MODULE)' EXIT && \
		go mod edit -require $(MODULE)@v0.0.0 -replace $(MODULE)=.. && go mod tidy
