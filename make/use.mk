# TensorFlow is 2 GB, so the Universal Sentence Encoder is tested in an environment of its own.
.envs/use/.ready: pyproject.toml
	$(PYTHON) -m venv .envs/use
	.envs/use/bin/pip install --quiet --no-compile --editable '.[use]' pytest hypothesis
	touch $@

.PHONY: test-use
test-use: .envs/use/.ready
	.envs/use/bin/pytest tests/transforms/encoders/test_use.py
