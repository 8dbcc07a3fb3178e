# Every target sets up what it needs in $(VENV). For another Python: make test PYTHON=python3.13 VENV=.venv313
PYTHON ?= python3
VENV ?= .venv
PYTEST_ARGS ?= -n 4 --dist loadfile
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: install install-all test test-containers demo kafka bench lint schemas

install: $(VENV)/.dev

# Also the embedded model, and a real server for it. The tests that need these skip without them.
install-all: $(VENV)/.all

# It first fetches the built-in model's public encoder (480 MB, once), so that no test depends on which other ran first.
test: $(VENV)/.dev
	$(BIN)/ooc-stream run examples/languages.jsonl >/dev/null
	PATH="$$PATH:$(CURDIR)/.tools/bin" $(BIN)/python -m pytest -ra $(PYTEST_ARGS)

# Builds the image and runs it. It needs root, podman, runc, catatonit, buildah and debootstrap, and takes some minutes.
test-containers: $(VENV)/.dev
	PATH="$$PATH:$(CURDIR)/.tools/bin" $(BIN)/python -m pytest -ra tests/containers/test_containers.py

demo: $(VENV)/.onnx
	@$(BIN)/python examples/demo.py

kafka: $(VENV)/.dev
	@$(BIN)/python -m tests.support.broker

bench: $(VENV)/.dev
	$(BIN)/python -m benchmarks

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

schemas: $(VENV)/.dev
	$(BIN)/python -m schemas.generate

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' \
		|| { echo "Python 3.11 or later is needed; name it, as in: make PYTHON=python3.13"; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable ".[dev]"
	@touch $@

$(VENV)/.onnx: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "The first run installs the libraries, which takes a minute or so."
	$(INSTALL) --editable ".[onnx]"
	@touch $@

$(VENV)/.all: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable ".[dev,local]" "transformers[serving]" requests
	@touch $@ $(VENV)/.dev $(VENV)/.onnx
