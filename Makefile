PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

# The compilers that build the tests' firmware, and the peers that ldtool is compared with.
DEBIAN_PACKAGES := gcc-arm-none-eabi libnewlib-arm-none-eabi libstdc++-arm-none-eabi-newlib \
	libstdc++-arm-none-eabi-dev picolibc-arm-none-eabi gcc-riscv64-unknown-elf picolibc-riscv64-unknown-elf \
	qemu-system-arm qemu-system-misc gdb-multiarch clang-22 lld-22 binutils-source xz-utils cmake git chromium \
	gcc libc6-dev python3-dev time

# The product as users get it: a wheel with its hot modules compiled, installed in an environment of its own.
PRODUCT := build/product
SOURCES := pyproject.toml $(shell find ldtool grammars boards building -type f -not -name '*.pyc')

.PHONY: demo test bench lint packages

demo: .venv/installed
	$(MAKE) --no-print-directory -C examples/hello run

test: packages lint $(PRODUCT)/installed
	LDTOOL="$(CURDIR)/$(PRODUCT)/bin/ldtool" LDTOOL_WHEEL="$$(ls "$(CURDIR)"/build/wheel/*.whl)" $(BIN)/pytest -q -n auto

# ROWS picks rows by parts of their names, as in `make bench ROWS="link scaling"`.
bench: $(PRODUCT)/installed
	@$(PRODUCT)/bin/python -m benchmarks $(ROWS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

packages:
	@missing=$$(for name in $(DEBIAN_PACKAGES); do \
		dpkg-query -W -f '$${Status}' $$name 2>/dev/null | grep -q 'ok installed' || echo $$name; done); \
	if [ -n "$$missing" ]; then \
		root=$$([ "$$(id -u)" = 0 ] || echo sudo); \
		$$root apt-get update -qq && \
		$$root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $$missing; \
	fi

$(PRODUCT)/installed: $(SOURCES) | packages .venv/installed-dev
	rm -rf build/wheel
	LDTOOL_COMPILE=1 $(BIN)/python -m build --wheel --outdir build/wheel
	$(BIN)/python -m venv --clear $(PRODUCT)
	$(PRODUCT)/bin/pip install --quiet --disable-pip-version-check build/wheel/*.whl
	touch $@

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -e .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --disable-pip-version-check -e '.[dev]'
	touch $@
