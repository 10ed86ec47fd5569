PYTHON ?= python3
BIN := .venv/bin
SUDO := $(shell [ "$$(id -u)" = 0 ] || echo sudo)

# To build the firmware, to emulate its chip, and to test the monitor's page.
DEBIAN := gcc libc6-dev gcc-avr avr-libc avrdude libsimavr-dev libelf-dev \
	arduino-core-avr arduino-builder chromium

# The tests start the command hundreds of times, which is slow without bytecode.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test pytest trials test-windows test-arm lint bench soak fuzz tools

demo: .venv/.installed
	$(BIN)/cartpole demo

test:
	@$(MAKE) --no-print-directory --jobs 2 lint pytest

# BLAS's idle threads would spin for a third of the time that each short command takes.
pytest: .venv/.installed-dev tools
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 3 --dist worksteal -m "not trial"

trials: .venv/.installed-dev tools
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 -m trial

# Each keeps what it fetches in build/. TESTS=... runs other tests there.
test-windows: DEBIAN := wine wine64 gcc-mingw-w64-x86-64-win32
test-arm: DEBIAN := qemu-user libc6-arm64-cross
test-windows test-arm: test-%:
	@$(MAKE) --no-print-directory tools DEBIAN='$(DEBIAN)'
	PYTHON=$(PYTHON) harness/systems/$*.sh $(TESTS)

lint: .venv/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv-bench/.installed tools
	.venv-bench/bin/python -m benchmarks

soak: .venv/.installed-dev tools
	$(BIN)/python -m benchmarks.soak

fuzz: .venv/.installed-dev tools
	$(BIN)/python -m benchmarks.fuzz
	$(BIN)/python -m benchmarks.fuzz_frames

tools:
	@if [ "$$(dpkg-query -W -f '$${Status}\n' $(DEBIAN) 2>/dev/null | grep -c 'ok installed')" \
		-lt $(words $(DEBIAN)) ]; then \
		$(SUDO) apt-get update -qq && \
		$(SUDO) env DEBIAN_FRONTEND=noninteractive \
			apt-get install -y -qq --no-install-recommends $(DEBIAN); \
	fi

.venv/.installed: pyproject.toml sim/version.py
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/.installed-dev: pyproject.toml sim/version.py
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@ .venv/.installed

.venv-bench/.installed: pyproject.toml benchmarks/peers.txt
	$(PYTHON) -m venv --clear .venv-bench
	.venv-bench/bin/pip install --quiet --disable-pip-version-check --editable . \
		--requirement benchmarks/peers.txt
	@touch $@
