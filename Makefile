PYTHON ?= python3
BIN := .venv/bin
NATIVE := pyproject.toml CMakeLists.txt $(wildcard csrc/*.h csrc/*/*.[ch] csrc/*/*/*.[ch] src/fastkm/_engine/*.pyx src/fastkm/_engine/*.px[di])

.PHONY: demo test bench

demo: .venv/installed
	@$(BIN)/python examples/mnist_centers.py

test: .venv/installed
	$(BIN)/pytest

bench: .venv/installed
	$(BIN)/pip install --quiet --group bench
	$(BIN)/python -m benchmarks $(SUITE)

.venv/installed: $(NATIVE)
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "pip>=25.1"
	$(BIN)/pip install --quiet --editable ".[all]" --group test
	touch $@
