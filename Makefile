PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/.installed
	$(BIN)/surefoot demo

# The workers already fill the cores, so BLAS threads would only fight them.
test: .venv/.test
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -n auto --dist loadfile

lint: .venv/.test .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -e .
	touch $@

.venv/.test .venv/.lint: .venv/.%: .venv/.installed
	$(BIN)/python -m pip install --quiet -e '.[$*]'
	touch $@
