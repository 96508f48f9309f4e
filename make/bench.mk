# The figures of docs/benchmarks.md. They need EDGELIFT_DATA, and a machine that does nothing else.
# `make bench-knn` runs one part, and `make --keep-going bench` goes on after a part that fails.
BENCH := $(VENV)/bin/python -m benchmarks
BENCHMARKS := main_job reading embedding search knn curvature flow hyperbolicity report exports training serving backtest scale long_log cluster survey

.NOTPARALLEL:
.PHONY: bench
bench: $(BENCHMARKS:%=bench-%)

bench-%: $(VENV)/.peers
	$(BENCH).$*

bench-search: $(VENV)/.peers
	$(BENCH).search exact
	$(BENCH).search million

bench-survey: $(READY)
	$(foreach part,commands shapes readers encoders models,$(BENCH).survey.$(part) &&) true

bench-hyperbolicity: .envs/sage/.ready
bench-training: .envs/recbole/.ready .envs/pykeen/.ready

$(VENV)/.peers: $(READY)
	$(INSTALL) similaripy
	touch $@

# Sage's graph library, the peer for δ. It brings its own Cython and GMP, so it gets an environment of its own.
.envs/sage/.ready:
	$(PYTHON) -m venv .envs/sage
	.envs/sage/bin/pip install --quiet --no-compile passagemath-graphs==10.8.13
	touch $@
