DEMO = target/debug/cobol-verify run --copybook fixtures/demo/copy --cobol-src fixtures/demo/cobol/DEMO.cbl --java-src fixtures/demo/java

.PHONY: demo test lint tools

# The Java has a planted fault, so the demo succeeds only on exit code 1: MISMATCH.
demo: tools
	cargo build --locked --target-dir target
	$(DEMO); test $$? -eq 1

test:
	scripts/install-tools.sh test
	cargo test --locked

lint:
	scripts/install-tools.sh lint
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	shellcheck .ci/run scripts/*.sh

tools:
	scripts/install-tools.sh
