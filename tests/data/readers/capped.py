"""Running a check in a process of its own, which a hang or a runaway allocation cannot outlast."""

import multiprocessing
import resource
from concurrent.futures import ProcessPoolExecutor

CPU_SECONDS = 30
PEAK_MB = 1000
#: Allocators reserve far more than they use, so the hard limit lies well above the peak that is checked.
RESERVED_BYTES = 4 << 30


def capped(check, *arguments):
    """Return `check(*arguments)`. A process that is killed for passing a limit raises `BrokenProcessPool`."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        ["edgelift.data.readers", "pandas", "pyarrow.parquet", "openpyxl", "pytest"]
    )
    with ProcessPoolExecutor(1, context) as process:
        result, peak_mb = process.submit(_limited, check, *arguments).result()
    assert peak_mb < PEAK_MB
    return result


def _limited(check, *arguments):
    limits = {resource.RLIMIT_CPU: CPU_SECONDS, resource.RLIMIT_DATA: RESERVED_BYTES, resource.RLIMIT_CORE: 0}
    for kind, limit in limits.items():
        resource.setrlimit(kind, (limit, limit))
    return check(*arguments), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
