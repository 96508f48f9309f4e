# The comparisons of docs/benchmarks.md. They need EDGELIFT_DATA, and about an hour and a half on two cores.
BENCH := $(VENV)/bin/python -m benchmarks

$(VENV)/.peers: $(READY)
	$(INSTALL) similaripy faster-or-curvature
	touch $@

.PHONY: bench bench-peers bench-scale
bench: bench-peers bench-hyperbolicity bench-training bench-scale

bench-peers: $(VENV)/.peers
	$(BENCH).main_job
	$(BENCH).reading
	$(BENCH).embedding
	$(BENCH).search exact
	$(BENCH).search million
	$(BENCH).knn
	$(BENCH).curvature
	$(BENCH).exports

bench-scale: $(READY)
	$(BENCH).scale
	$(BENCH).survey
