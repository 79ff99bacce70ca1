DEMO = target/debug/cobol-verify run --copybook fixtures/demo/copy --cobol-src fixtures/demo/cobol/DEMO.cbl --java-src fixtures/demo/java

.PHONY: demo test test-integration test-unit test-spark test-newest lint lint-files lint-rust tools

# The Java has a planted fault, so the demo succeeds only on exit code 1: MISMATCH.
demo: tools
	cargo build --locked --target-dir target
	$(DEMO); test $$? -eq 1

test: test-integration test-unit

# TESTS takes filters, as in `make test TESTS=cobol::`.
test-integration:
	scripts/install-tools.sh test
	cargo test --locked --test '*' -- $(TESTS)

# They build the library a second time, and need no speed.
test-unit: tools
	cargo test --locked --lib --config profile.dev.package.cobol-verify.opt-level=0

# Apart from `test`, because Spark is a download of 450 MB.
test-spark: target/spark
	SPARK_HOME="$(CURDIR)/target/spark/pyspark" cargo test --locked --test java_runner --test it -- --ignored spark

target/spark:
	scripts/install-tools.sh spark
	pip3 install --quiet --no-deps --target $@ pyspark==4.3.0

NEWEST = $(CURDIR)/target/newest
ON_NEWEST = PATH="$(NEWEST)/z3/bin:$$PATH" JAVA_HOME="$(NEWEST)/openjdk-25/lib/jvm"
# conda-forge's GnuCOBOL has no indexed files, so these tests run on the usual one.
INDEXED = cics:: indexed_file alternate_key a_fault_is_reported_at_its_step a_fault_that_the_cobol_ignores

# The tests on GnuCOBOL 3.2, JDK 25 and Z3 5.5. It needs micromamba. Debian's JaCoCo cannot read that JDK's classes.
test-newest: target/newest/gnucobol-3.2 target/newest/openjdk-25 target/newest/z3
	PATH="$(NEWEST)/gnucobol-3.2/bin:$$PATH"; $(ON_NEWEST) $(MAKE) test TESTS="$(TESTS) $(addprefix --skip ,$(INDEXED) jacoco)"
	$(ON_NEWEST) $(MAKE) test-integration TESTS="$(INDEXED)"

target/newest/z3:
	scripts/install-tools.sh lint
	pip3 install --quiet --no-deps --target $@ z3-solver==5.5.0.0

target/newest/%:
	micromamba create --quiet --yes --prefix "$(CURDIR)/$@" --channel conda-forge $(subst -,=,$*)

lint: lint-files lint-rust

lint-files:
	scripts/install-tools.sh lint
	shellcheck .ci/run scripts/*.sh fuzz/*.sh .github/actions/*/*.sh
	scripts/lint-ci.sh

lint-rust:
	scripts/install-tools.sh lint
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings

tools:
	scripts/install-tools.sh
