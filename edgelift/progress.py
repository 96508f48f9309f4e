"""Progress on standard error: bars on a terminal, plain lines anywhere else."""

import sys
import time
from types import TracebackType
from typing import Self

SECONDS_BETWEEN_LINES = 10


class Progress:
    """Shows named tasks as they advance. Use it as a context manager; `quiet` shows nothing."""

    def __init__(self, quiet: bool = False) -> None:
        self._quiet = quiet
        self._bars = None
        self._tasks: dict[str, int] = {}
        self._last_line: dict[str, float] = {}
        if not quiet and sys.stderr.isatty():
            from rich import console, progress

            self._bars = progress.Progress(
                progress.TextColumn("{task.description}", markup=False),
                progress.BarColumn(),
                progress.MofNCompleteColumn(),
                progress.TimeElapsedColumn(),
                console=console.Console(stderr=True),
            )

    def __enter__(self) -> Self:
        if self._bars:
            self._bars.start()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        if self._bars:
            self._bars.stop()

    def update(self, task: str, done: int, total: int) -> None:
        """Say that `done` of a task's `total` steps are finished."""
        if self._bars:
            from rich.progress import TaskID

            if task not in self._tasks:
                self._tasks[task] = self._bars.add_task(task)
            self._bars.update(TaskID(self._tasks[task]), completed=done, total=total)
        elif not self._quiet:
            now = time.monotonic()
            if done >= total or now - self._last_line.setdefault(task, now) > SECONDS_BETWEEN_LINES:
                self._last_line[task] = now
                print(f"{task}: {done}/{total}", file=sys.stderr, flush=True)
