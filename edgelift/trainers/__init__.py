"""Downstream models, and the ranking and metrics that judge them."""

import os

# By default torch's OpenMP threads spin for milliseconds while they wait for each other, which makes training
# ten times slower when other programs want the cores. OpenMP reads this once, when torch is imported.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
