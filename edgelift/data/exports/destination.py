"""Putting an export in its folder: whole or not at all, and in place of nothing but an earlier export."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from edgelift.data import storage
from edgelift.data.exports.scratch import scratch_folder
from edgelift.errors import EdgeliftError

#: Lists the export's files, which is how they are known to be ours. Checksums are null until it is finished.
RECEIPT = "edgelift-export.json"


class Destination:
    """A local or remote folder, which may hold other files too."""

    def __init__(self, out: str, format_name: str, caches: Sequence[str]) -> None:
        if not out or storage.exists(out):
            raise EdgeliftError(f"--out `{out}` is not a folder. An export is several files: name a folder.")
        self.written: list[str] = []
        self._out, self._format = out, format_name
        self._earlier = self._read_receipt()
        for name, checksum in self._earlier.items():
            if checksum and storage.checksum(self._path(name)) not in (checksum, None):
                raise self._in_the_way(name, "was changed after it was exported")
        self._caches = [name for name in caches if storage.exists(self._path(name))]
        if self._caches and not self._earlier:
            raise self._in_the_way(self._caches[0], "comes from other data, yet the trainer would use it")

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """Yield an empty local folder, and move its files here if the block ends without an error."""
        # Inside a local destination, so that its files get there by a rename.
        parent = tempfile.gettempdir() if storage.is_remote(self._out) else self._out
        with scratch_folder(Path(parent)) as folder:
            yield folder
            self._publish(str(folder))

    def _publish(self, staged: str) -> None:
        names = storage.list_files(staged)
        for name in names:
            self._check_free(name)
        self._write_receipt(dict.fromkeys([*self._earlier, *names]))
        try:
            self._remove([*self._caches, *self._earlier])
            for name in names:
                _move(storage.join(staged, name), self._path(name))
            self._write_receipt({name: storage.checksum(self._path(name)) for name in names})
        except BaseException:
            self._remove([*self._earlier, *names, RECEIPT])
            raise
        self.written = names

    def _check_free(self, name: str) -> None:
        path, subfolder = self._path(name), os.path.dirname(name)
        if subfolder and storage.exists(self._path(subfolder)):
            raise self._in_the_way(subfolder, "is a file where the export needs a folder")
        if name not in self._earlier and (storage.exists(path) or os.path.lexists(path)):
            raise self._in_the_way(name, "is not part of an earlier export")

    def _remove(self, names: Iterable[str]) -> None:
        """Remove files, and the subfolders that this leaves empty."""
        for name in names:
            if storage.exists(path := self._path(name)):
                storage.delete(path)
                if "/" in name:
                    with suppress(OSError):
                        os.rmdir(os.path.dirname(path))

    def _read_receipt(self) -> dict[str, str | None]:
        if not storage.exists(self._path(RECEIPT)):
            return {}
        try:
            receipt = storage.read_json(self._path(RECEIPT))
            format_name, files = receipt["format"], dict(receipt["files"])
            if any(".." in PurePosixPath(name).parts for name in files):
                raise ValueError("it lists a file outside the folder")
        except (ValueError, KeyError, TypeError) as error:
            raise self._in_the_way(RECEIPT, "is damaged") from error
        if format_name != self._format:
            raise EdgeliftError(f"{self._out} holds a {format_name} export. Give each format its own --out.")
        return files

    def _write_receipt(self, files: Mapping[str, str | None]) -> None:
        storage.write_json(self._path(RECEIPT), {"format": self._format, "files": files})

    def _in_the_way(self, name: str, reason: str) -> EdgeliftError:
        return EdgeliftError(f"{self._path(name)} {reason}. Move it away, or choose another --out.")

    def _path(self, name: str) -> str:
        return storage.join(self._out, name)


def _move(source: str, target: str) -> None:
    if storage.is_remote(target):
        storage.copy(source, target)
    else:
        os.makedirs(os.path.dirname(target), exist_ok=True)
        os.replace(source, target)
