# Every target installs what it needs into .venv. Only Python 3.11+ and make are assumed, and Quarto for `docs`.

PYTHON ?= $(shell for python in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$python && break; done)
VENV ?= .venv
BIN := $(abspath $(VENV))/bin

.PHONY: help demo test test-slow fuzz lab bench docs export lint
.NOTPARALLEL:
.PRECIOUS: $(VENV)/.installed-%

help: ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/make \1	\2/p' Makefile | expand -t 16

demo: $(VENV)/.installed ## Compile a small network, check it against NumPy, and time both
	@"$(BIN)/python" examples/demo.py

test: $(VENV)/.installed-test ## Run every notebook, then pytest
	PYRE_CACHE=0 "$(BIN)/nbdev-test"
	"$(BIN)/pytest" -q -n auto --dist worksteal -m "not slow"

test-slow: $(VENV)/.installed-test ## Run the exhaustive tests
	"$(BIN)/pytest" -q -n auto --dist worksteal -m slow

fuzz: $(VENV)/.installed ## Try 10,000 random programs against the interpreter and NumPy; ARGS goes to `python -m fuzz`
	"$(BIN)/python" -m fuzz $(ARGS)

lab: $(VENV)/.installed-lab ## Open the notebooks in JupyterLab
	"$(BIN)/jupyter" lab nbs/index.ipynb

bench: $(VENV)/.installed-bench ## Measure against OpenBLAS, ONNX Runtime and IREE; ARGS goes to `python -m benchmarks`
	"$(BIN)/python" -m benchmarks $(ARGS)

docs: $(VENV)/.installed-notebooks ## Build the site in _docs/ (needs Quarto)
	@command -v quarto >/dev/null || { echo "make docs needs Quarto 1.9 on PATH. Get it from quarto.org, or: conda install -c conda-forge quarto"; exit 1; }
	PATH="$(BIN):$$PATH" scripts/site.sh

export: $(VENV)/.installed-notebooks ## Write pyre_nb/, README.md and docs/ from the notebooks
	PATH="$(BIN):$$PATH" scripts/export.sh

lint: $(VENV)/.installed-lint ## Run ruff, mypy and import-linter, and check that `make export` would change nothing
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports" --no-cache
	PATH="$(BIN):$$PATH" scripts/export.sh --check

$(VENV)/bin/pip:
	@test -n "$(PYTHON)" || { echo "Python 3.11 or later is needed; name it with make PYTHON=/path/to/python"; exit 1; }
	$(PYTHON) -m venv "$(VENV)"

$(VENV)/.installed: settings.ini | $(VENV)/bin/pip
	"$(BIN)/python" -m pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/.installed-%: settings.ini | $(VENV)/bin/pip
	"$(BIN)/python" -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	@touch $@
