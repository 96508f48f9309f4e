"""The committed project in an empty environment. It downloads a lot, so only `make test-install` runs it."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.skipif(
    not os.environ.get("EDGELIFT_TEST_INSTALL"), reason="run by `make test-install`"
)


def call(*words, **options):
    return subprocess.run(words, capture_output=True, text=True, timeout=1800, **options)


def succeed(*words, **options):
    done = call(*words, **options)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def test_from_a_wheel_and_then_from_git_with_an_extra(shop, tmp_path):
    venv.create(tmp_path / "env", with_pip=True)
    pip, edgelift = tmp_path / "env/bin/pip", tmp_path / "env/bin/edgelift"
    succeed("git", "clone", ROOT, tmp_path / "clone")
    succeed(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", tmp_path / "clone")
    succeed(pip, "install", *tmp_path.glob("dist/*.whl"))

    run = [edgelift, "run", shop / "reviews.csv", "--items", shop / "items.csv", "--split", "leave-last"]
    here = {"cwd": tmp_path}
    assert "pseudo_label" in succeed(*run, "--out", "wheel", **here)
    for words in ("geometry wheel --out g", "explain wheel --user U0001", "recommend wheel --out top.csv"):
        succeed(edgelift, *words.split(), **here)
    for name in ("recbole", "pykeen", "lightgcn", "scipy", "networkx", "csv"):
        succeed(edgelift, "export", "wheel", "--to", name, "--out", name, **here)

    needs = {
        "use": [*run, "--out", "x", "--encoder", "use"],
        "train": [*run, "--out", "x", "--labeller", "kgpl"],
        "dask": [*run, "--out", "x", "--runner", "dask"],
        "gcp": [*run, "--out", "x", "--runner", "dataflow"],
        "aws": [*run, "--out", "s3://bucket/x"],
    }
    for extra, words in [
        *needs.items(),
        ("train", [edgelift, "evaluate", "wheel", "--models", "bpr", "--out", "e"]),
    ]:
        done = call(*words, **here)
        assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
        assert f"`{extra}` extra" in done.stderr

    succeed(pip, "uninstall", "--yes", "edgelift")
    succeed(pip, "install", f"git+file://{tmp_path / 'clone'}")
    succeed(pip, "install", f"{tmp_path / 'clone'}[dask]")
    assert "pseudo_label" in succeed(*run, "--out", "git", "--runner", "dask", "--workers", "2", **here)
