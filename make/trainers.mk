.PHONY: bench-training
bench-training: $(READY) .envs/recbole/.ready .envs/pykeen/.ready
	$(VENV)/bin/python -m benchmarks.training
