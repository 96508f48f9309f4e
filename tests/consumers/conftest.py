"""Exports read by the real trainers. `make test-consumers` installs each under EDGELIFT_ENVS."""

import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import edgelift
from examples.make_catalogue import make_catalogue
from tests.data.exports import runs

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """A real run of the synthetic shop, with some ids swapped for awkward ones."""
    folder = make_catalogue(tmp_path_factory.mktemp("folder"), 600, 300)
    reviews, items = (pd.read_csv(folder / name) for name in ("reviews.csv", "items.csv"))
    awkward = ["007", "7", "1028", "10280", "NA", "null"]
    renamed = {f"{kind}{n + 1:04}": name for kind in "UP" for n, name in enumerate(awkward)}
    options = {"split": "leave-last", "encoder": "tfidf", "report": False, "quiet": True}
    graph = edgelift.run(reviews.replace(renamed), folder / "run", items=items.replace(renamed), **options)
    assert min(graph.index("user", awkward)) >= 0 and min(graph.index("item", awkward)) >= 0
    return graph


@pytest.fixture(scope="module")
def consumer(request, tmp_path_factory):
    """Runs a script, and returns its output, in the Python that has the test module's `CONSUMER`."""
    environment, module = request.module.CONSUMER
    if environment and "EDGELIFT_ENVS" in os.environ:
        python = Path(os.environ["EDGELIFT_ENVS"], environment, "bin", "python").absolute()
    elif importlib.util.find_spec(module):
        python = sys.executable
    else:
        pytest.skip(f"{module} is not installed; `make test-consumers` runs this")
    scratch = tmp_path_factory.mktemp("scratch")

    def run(script, *arguments):
        settings = os.environ | {"PYSTOW_HOME": str(scratch), "OPENBLAS_NUM_THREADS": "1"}
        done = subprocess.run(
            [python, ROOT / script, *arguments], cwd=scratch, env=settings, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr[-3000:]
        return done.stdout

    return run


@pytest.fixture
def probed(request, consumer, demo, tmp_path):
    """(graph, export's folder, what the consumer made of it) for a real run and for two small, hard ones."""
    name = request.module.CONSUMER[0]
    graphs = demo, runs.tiny(tmp_path / "tiny"), runs.awkward(tmp_path / "awkward")
    folders = [edgelift.export(graph, name, tmp_path / str(n)).path for n, graph in enumerate(graphs)]
    found = json.loads(consumer(f"tests/consumers/probes/probe_{name}.py", *folders))
    return list(zip(graphs, folders, found, strict=True))
