import shutil
import subprocess
import sys
from pathlib import Path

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
