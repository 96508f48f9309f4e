PYTHON ?= python3
VENV := .venv
# `CORE` is enough to run edgelift; `READY` adds the extras and everything that the tests need.
CORE := $(VENV)/.core
READY := $(VENV)/.ready
INSTALL := $(VENV)/bin/pip install --quiet --constraint constraints.txt

.PHONY: demo test lint constraints clean

demo: $(CORE)
	$(VENV)/bin/python examples/make_catalogue.py demo
	$(VENV)/bin/edgelift run demo/reviews.csv --items demo/items.csv \
		--split leave-last --out out/demo

# Reordered, the files with the fewest tests would come last, and those are the slowest.
test: $(READY)
	$(VENV)/bin/pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

lint: $(READY)
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

$(CORE): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) --editable .
	touch $@

# GraphRicciCurvature, the tests' oracle, caps SciPy for no reason that matters here.
$(READY): $(CORE)
	$(INSTALL) --editable '.[dev]'
	$(INSTALL) --no-deps GraphRicciCurvature
	touch $@

# Pins whatever is installed now.
constraints:
	$(VENV)/bin/pip list --format freeze --exclude edgelift --exclude pip | sed 's/+cpu$$//' > constraints.txt

clean:
	rm -rf $(VENV) .envs build dist

include make/*.mk
