# Installs edgelift as a user would, outside the checkout and with no pins, and runs the main job.
.PHONY: test-install
test-install: $(READY)
	EDGELIFT_TEST_INSTALL=1 $(VENV)/bin/pytest tests/test_install.py
