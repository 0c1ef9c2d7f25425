PYTHON ?= python3
BIN := .venv/bin
PAGE_LINTERS := scripts/lint-pages
# Compiled now, or with PYTHONDONTWRITEBYTECODE set, each start would spend seconds on PyTorch's source.
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint constraints.txt

.PHONY: demo test lint lint-pages gpu-check lock schema sample kafka stockfish test-tools

demo: .venv/installed stockfish
	$(BIN)/kibitzd demo $(ARGS)

# The kernels are compiled first, or each worker and daemon of the tests would do it for itself.
test: .venv/installed-dev stockfish test-tools .kafka/fetched
	$(BIN)/python -c 'import kibitzd_models.predictors.registry as r; r.reference_model().warm_up()'
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: .venv/installed-dev lint-pages
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# OBS 30 embeds Chromium 103.
lint-pages: export BROWSERSLIST := chrome 103
lint-pages: $(PAGE_LINTERS)/node_modules
	$</.bin/eslint --config $(PAGE_LINTERS)/eslint.config.js daemon/kibitzd/web/static
	$</.bin/stylelint --config $(PAGE_LINTERS)/stylelint.config.js 'daemon/kibitzd/web/static/*.css'

$(PAGE_LINTERS)/node_modules: $(PAGE_LINTERS)/package-lock.json
	@command -v npm >/dev/null || sh scripts/install-package npm node
	@echo "Installing ESLint and Stylelint into $@"
	@npm ci --prefix $(PAGE_LINTERS) --loglevel error --no-audit --no-fund
	@touch $@

gpu-check: .venv/installed
	$(BIN)/python benchmarks/gpu.py $(ARGS)

kafka: .kafka/fetched
	@echo "Kafka is starting on 127.0.0.1:9092, with its data in .kafka/data; Ctrl-C stops it"
	@sh scripts/kafka/run .kafka/data 9092 9093

schema: .venv/installed
	$(BIN)/python -c 'import json, kibitzd_pipelines.events as e; print(json.dumps(e.json_schema(), indent=1))' >docs/events.schema.json

sample: .venv/installed-dev stockfish
	PYTHONPATH=tests $(BIN)/python tests/releases/keep.py

lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev \
		--no-header --no-annotate pyproject.toml --output-file constraints.txt

stockfish:
	@PATH="$$PATH:/usr/games" sh -c 'command -v stockfish' >/dev/null \
		|| sh scripts/install-package stockfish stockfish \
		|| echo "Going on without Stockfish. It is at https://stockfishchess.org/download/"

test-tools:
	@command -v chromium >/dev/null || sh scripts/install-package chromium chromium
	@command -v openssl >/dev/null || sh scripts/install-package openssl openssl
	@command -v systemd-analyze >/dev/null || [ "$$(uname)" != Linux ] || sh scripts/install-package systemd systemd

.kafka/fetched: scripts/kafka/pom.xml
	@command -v java >/dev/null || sh scripts/install-package default-jre-headless openjdk
	@command -v mvn >/dev/null || sh scripts/install-package maven maven
	@echo "Fetching Apache Kafka into .kafka with Maven (43 MB)"
	@rm -rf .kafka/libs
	@MAVEN_OPTS="$$MAVEN_OPTS -Djansi.noreset=true" mvn --quiet --batch-mode --file $< dependency:copy-dependencies -DoutputDirectory="$(CURDIR)/.kafka/libs"
	@touch $@

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "kibitzd needs Python 3.11 or later; pass PYTHON=...")'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || sh scripts/install-package python3-venv
	@echo "Creating a Python environment in .venv, with the uv installer"
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --disable-pip-version-check uv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/uv
	@echo "Installing kibitzd and its libraries into .venv (PyTorch takes up to 6 GB on Linux)"
	@$(INSTALL) --editable .
	@touch $@

# Otter's own package, which the tests compare ours with, is partly built from C.
.venv/installed-dev: .venv/installed
	@command -v cc >/dev/null || sh scripts/install-package build-essential
	@$(BIN)/python -c 'import os, sysconfig as s; exit(not os.path.exists(s.get_path("include") + "/Python.h"))' \
		|| sh scripts/install-package python3-dev
	@echo "Installing the test and lint tools into .venv"
	@$(INSTALL) --editable '.[dev]'
	@touch $@
