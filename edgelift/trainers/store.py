"""Checkpoints and fitted models, as NumPy archives named after everything that shaped them."""

import io
import zipfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import xxhash

from edgelift.data import storage
from edgelift.data.graph import WORK
from edgelift.errors import EdgeliftError

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Slot:
    """A place for one set of named arrays."""

    path: str

    def save(self, arrays: Arrays) -> None:
        archive = io.BytesIO()
        np.savez(archive, allow_pickle=False, **arrays)
        try:
            storage.write_bytes(self.path, archive.getvalue())
        except OSError as error:
            raise EdgeliftError(storage.explain(error, self.path)) from error

    def load(self) -> Arrays | None:
        """None if nothing is there, or nothing that can be read: the work is then done again."""
        if not storage.exists(self.path):
            return None
        try:
            return dict(np.load(io.BytesIO(storage.read_bytes(self.path)), allow_pickle=False))
        except (ValueError, EOFError, zipfile.BadZipFile):
            return None

    def clear(self) -> None:
        storage.delete(self.path)


def slots(folder: str, *causes: object) -> tuple[Slot, Slot]:
    """The places below `folder` of the fitted model, and of its checkpoint, that `causes` determine."""
    key = xxhash.xxh3_128_hexdigest(repr((_code_fingerprint(), causes)).encode())
    stem = storage.join(folder, WORK, "models", key)
    return Slot(f"{stem}.npz"), Slot(f"{stem}.checkpoint.npz")


@cache
def _code_fingerprint() -> str:
    """A model that other code trained is not reused."""
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return xxhash.xxh3_128_hexdigest(b"".join(source.read_bytes() for source in sources))


def nest(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def unnest(prefix: str, arrays: Arrays) -> Arrays:
    return {name.partition("/")[2]: array for name, array in arrays.items() if name.startswith(f"{prefix}/")}
