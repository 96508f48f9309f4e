import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from edgelift import compute

HEAD = "from edgelift.compute import kernel\n"


def test_a_cached_kernel_follows_a_change_to_its_callee(tmp_path):
    (package := tmp_path / "edgelift").mkdir()
    shutil.copy(Path(compute.__file__), package)
    (package / "__init__.py").touch()
    caller = "from edgelift.inner import inner\n@kernel\ndef outer():\n    return inner() + 1\n"
    (package / "outer.py").write_text(HEAD + caller)
    script = "from edgelift.outer import outer; print(outer(), sum(outer.stats.cache_hits.values()))"

    def result_and_cache_hits(value):
        inner, text = package / "inner.py", f"{HEAD}@kernel\ndef inner():\n    return {value}\n"
        if not inner.exists() or inner.read_text() != text:
            inner.write_text(text)
        return subprocess.check_output([sys.executable, "-B", "-c", script], cwd=tmp_path, text=True).split()

    assert [result_and_cache_hits(value) for value in (1, 1, 20)] == [["2", "0"], ["2", "1"], ["21", "0"]]


def test_a_limit_on_cores_holds_threads_and_blas_until_it_ends():
    before = compute.available_cores()
    with compute.at_most_cores(1):
        assert (
            len(set(compute.map_threads(lambda _: time.sleep(0.01) or threading.get_ident(), range(6)))) == 1
        )
        assert {pool["num_threads"] for pool in threadpool_info()} <= {1}
    with compute.at_most_cores(None):
        assert compute.available_cores() == before


@pytest.mark.parametrize("seed", range(5))
def test_weighted_blocks_cover_everything_and_end_at_their_weight(seed):
    weights = np.random.default_rng(seed).integers(0, 30, 200) ** 2
    parts = compute.weighted_blocks(weights, 500, 7)
    assert [place for part in parts for place in part] == list(range(200))
    assert all(0 < len(part) <= 7 and weights[part.start : part.stop - 1].sum() < 500 for part in parts)
