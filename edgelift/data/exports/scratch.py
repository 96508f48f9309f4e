"""A hidden folder to write in. If its process is killed, the next one to use the same place removes it."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from edgelift.data.storage import PARTIAL_SUFFIX


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """An empty folder below `parent`. Folders made on the way to it are removed too, if they end up empty."""
    made = [folder for folder in (parent, *parent.parents) if not folder.exists()]
    parent.mkdir(parents=True, exist_ok=True)
    try:
        _remove_abandoned(parent)
        with tempfile.TemporaryDirectory(PARTIAL_SUFFIX, ".", parent) as name, _lock(Path(name)):
            (files := Path(name, "files")).mkdir()
            yield files
    finally:
        with suppress(OSError):
            for folder in made:
                folder.rmdir()


def _remove_abandoned(parent: Path) -> None:
    """`files` is made under the lock, so where it exists and the lock is free, the owner has gone."""
    for folder in parent.glob(f".*{PARTIAL_SUFFIX}"):
        with suppress(OSError):  # in use, or another user's
            if not folder.is_symlink() and (folder / "files").is_dir():
                with _lock(folder):
                    pass
                shutil.rmtree(folder)


def _lock(folder: Path) -> filelock.BaseFileLock:
    """The operating system's lock, which it releases however the process ends."""
    return filelock.FileLock(folder / "lock", blocking=False)
