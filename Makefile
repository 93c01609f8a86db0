PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test test-tables lint

demo: .venv/.serve
	$(BIN)/neural-stylist demo

test: .venv/.dev
	$(BIN)/pytest -n 2 --dist loadfile

test-tables: .venv/.dev
	$(BIN)/pytest -n 2 -m slow tests/test_papers.py

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# .venv/.EXTRA records that the environment has that extra.
.venv/.%: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[$*]"
	touch $@
