LINT_VERSION := v2.15.0
LINT := bin/golangci-lint-$(LINT_VERSION)
NFPM_VERSION := v2.48.0
NFPM := bin/nfpm-$(NFPM_VERSION)

# The tag v1.2.0 gives 1.2.0, and three commits later 1.2.0+3.gCOMMIT, which dpkg and rpm both put after it.
COMMIT = $(shell git describe --always --dirty --abbrev=40 --exclude '*' 2>/dev/null)
DESCRIBED = $(shell git describe --tags --match 'v[0-9]*' 2>/dev/null || git log -1 --format="v0.0.0-$$(git rev-list --count HEAD)-g%h")
VERSION ?= $(if $(COMMIT),$(shell echo $(DESCRIBED) | sed -E 's/^v//; s/-([0-9]+)-g/+\1.g/; s/-/~/g'),0.0.0)
BUILD = CGO_ENABLED=0 go build -trimpath -ldflags '$(STRIP) -X gridgate/internal/cli.release=$(VERSION) -X gridgate/internal/cli.commit=$(COMMIT)'
ARCHES ?= amd64 arm64
MAINTAINER ?= gridgate <gridgate@example.org>

.PHONY: help build dist distcheck demo test race lint bench experiments gobench chaos soak fuzz

help: ## list the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "%-12s %s\n", $$1, $$2 }' Makefile

build: ## build the static binary bin/gridgate
	$(BUILD) -o bin/gridgate ./cmd/gridgate

dist: STRIP := -s -w
dist: export SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || date +%s)
dist: $(NFPM) ## build static binaries, .deb and .rpm packages in dist/; ARCHES=amd64 builds for one processor
	rm -rf dist
	CGO_ENABLED=0 go run -trimpath ./internal/cli/extras/write dist/extras
	set -e; for arch in $(ARCHES); do \
		GOOS=linux GOARCH=$$arch $(BUILD) -o dist/gridgate-linux-$$arch ./cmd/gridgate; \
		for format in deb rpm; do \
			ARCH=$$arch VERSION='$(VERSION)' MAINTAINER='$(MAINTAINER)' $(NFPM) package -f deploy/package/nfpm.yaml -p $$format -t dist; \
		done; \
	done
	rm -r dist/extras
	cd dist && sha256sum gridgate* >SHA256SUMS

distcheck: ## install, use, upgrade and purge the .deb in dist/, as root, on a throwaway overlay of this host
	go test -v -count 1 ./internal/e2e/install -run Package -deb $(CURDIR)/dist/gridgate_*_$$(go env GOARCH).deb

demo: ## run a gateway over two sites, and jobs through it
	go run ./cmd/gridgate demo

test: ## run the tests
	go test ./...

race: ## run the tests under the race detector
	go test -race ./...

lint: $(LINT) ## run golangci-lint on all code
	GOFLAGS='$(shell go env GOFLAGS) $(LINT_GOFLAGS)' $(LINT) run --allow-parallel-runners ./...

bench: build ## measure the table in docs/performance.md, as root; ROWS=Fork picks some, FLAGS=-scale=0.1 resizes them
	go test -v -run '^$$' -bench '$(or $(ROWS),.)' -benchtime 1x -timeout 2h ./internal/e2e/speed -publish $(FLAGS)

gobench: ## run every other Go benchmark
	go test -p 1 -run '^$$' -bench . -benchmem -timeout 1h $$(go list ./... | grep -v /e2e/speed)

experiments: ## repeat the two experiments of docs/experiments.md, as root, and draw their plots: 45 minutes
	go test -v -count 1 -timeout 2h -parallel 1 ./internal/e2e/experiments -plots $(CURDIR)/docs \
		-scale.jobs 10000 -scale.slots 200 -scale.unit 24ms -hidden.jobs 200 -hidden.rounds 3 -hidden.length 60s

chaos: ## crash at every point, then run 20,000 jobs through faults; SEED=N picks others
	go test -v -count 1 -timeout 1h ./internal/e2e/crash -every
	go test -v -count 1 -timeout 3h ./internal/e2e/chaos -run Chaos -seed $(or $(SEED),1) -jobs 20000 -identities 50 -width 100 -kills 100 -others 10

soak: ## run steady traffic for 30 minutes, and fail if anything grows
	go test -v -count 1 -timeout 2h ./internal/e2e/chaos -run Soak -soak 30m -identities 10 -lease 5s

FUZZ_TIME ?= 5m
fuzz: ## run each fuzz target for FUZZ_TIME (5m), and stop at the first finding
	@grep -ro --include='*_test.go' '^func Fuzz[A-Za-z]*' . | sed 's,/[^/]*_test.go:func,,' | sort | while read -r package target; do \
		echo "$$package $$target"; \
		go test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZ_TIME) -fuzzminimizetime 5s "$$package" || exit; \
	done

$(LINT):
	GOBIN=$(CURDIR)/bin go install -gcflags=all=-dwarf=false -ldflags='-s -w' github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
	mv bin/golangci-lint $@

$(NFPM):
	GOBIN=$(CURDIR)/bin go install -gcflags=all=-dwarf=false -ldflags='-s -w' github.com/goreleaser/nfpm/v2/cmd/nfpm@$(NFPM_VERSION)
	mv bin/nfpm $@
