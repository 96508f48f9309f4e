# Sage's graph library, the peer for δ. It brings its own Cython and GMP, so it gets an environment of its own.
.envs/sage/.ready:
	$(PYTHON) -m venv .envs/sage
	.envs/sage/bin/pip install --quiet --no-compile passagemath-graphs==10.8.13
	touch $@

.PHONY: bench-hyperbolicity
bench-hyperbolicity: $(READY) .envs/sage/.ready
	$(VENV)/bin/python -m benchmarks.hyperbolicity
