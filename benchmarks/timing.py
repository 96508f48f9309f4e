"""What every benchmark shares: the data folder, timers and the line that compares with a peer."""

import multiprocessing
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple


class Timed(NamedTuple):
    seconds: float
    result: Any
    peak_mb: float | None = None
    cpu_seconds: float | None = None


def data_folder() -> Path:
    if "EDGELIFT_DATA" not in os.environ:
        raise SystemExit("Set EDGELIFT_DATA to the folder of real data sets (docs/benchmarks.md lists them).")
    return Path(os.environ["EDGELIFT_DATA"]).resolve()


def best_of(function: Callable[[], Any], repeats: int = 3) -> Timed:
    """The fastest of several calls. The first call pays for compiling, so slow peers may use one repeat."""
    timings = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        timings.append(time.perf_counter() - start)
    return Timed(min(timings), result)


def time_command(command: Sequence[Any]) -> Timed:
    """Wall time, standard output, peak memory (never less than the caller's) and CPU time of a process."""
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen([str(word) for word in command], stdout=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            raise SystemExit(f"{command} failed")
        output.seek(0)
        return Timed(seconds, output.read(), usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime)


def time_apart(prepare: Callable[..., Callable[[], Any]], *arguments: Any) -> Timed:
    """In a fresh process, time the call that `prepare(*arguments)` returns. Numbers and text come back."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_time_here, prepare, *arguments).result()


def _time_here(prepare: Callable[..., Callable[[], Any]], *arguments: Any) -> Timed:
    seconds, result, *_ = best_of(prepare(*arguments), 1)
    # Unlike `ru_maxrss`, this peak does not start from the parent's.
    peak_kb = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    return Timed(seconds, result if isinstance(result, int | float | str) else None, peak_kb / 1024)


def compare(job: str, ours: float, peer: str, theirs: float, target: float) -> None:
    """Print one comparison of seconds, with the ratio beside its target."""
    ratio = theirs / ours
    verdict = "met" if ratio >= target else "MISSED"
    print(
        f"{job}: {ours:.3g} s; {peer} {theirs:.3g} s; {ratio:.2f}x (target {target:g}x, {verdict})",
        flush=True,
    )
