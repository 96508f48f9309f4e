"""Files, local or in a bucket.

URLs such as `gs://` and `s3://` go through Beam's `FileSystems`. Local paths do not, because importing
Beam takes longer than most commands that only read a run's folder.
"""

import errno
import glob as local_glob
import hashlib
import json
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from edgelift.compute import map_threads
from edgelift.data import buckets

PathLike = str | os.PathLike[str]
PARTIAL_SUFFIX = ".edgelift-partial"
#: Files copied or deleted at once. The clouds' clients keep ten connections.
TRANSFERS = 8


def is_remote(path: str) -> bool:
    return re.match(r"[a-z][a-z0-9]+://", path) is not None


def join(folder: str, *names: str) -> str:
    return "/".join([folder.rstrip("/"), *names])


def exists(path: str) -> bool:
    """Whether `path` is a file."""
    return buckets.exists(path) if is_remote(path) else os.path.isfile(path)


def glob(pattern: str) -> list[str]:
    """The paths that match a pattern, sorted."""
    return buckets.glob(pattern) if is_remote(pattern) else sorted(local_glob.glob(pattern, recursive=True))


def walk(folder: str) -> Iterator[str]:
    """Every file below `folder`, as a relative path. A missing folder has none."""
    if is_remote(folder):
        prefix = join(folder, "")
        yield from (path.removeprefix(prefix) for path in buckets.below(prefix))
        return
    for parent, _, names in os.walk(folder):
        prefix = Path(parent).relative_to(folder).as_posix() + "/"
        yield from (prefix.removeprefix("./") + name for name in names)


def list_files(folder: str) -> list[str]:
    return sorted(walk(folder))


def open_file(path: str) -> BinaryIO:
    """Open a file's bytes as they are stored, seekable and not decompressed."""
    return buckets.open_file(path) if is_remote(path) else open(path, "rb")


@contextmanager
def create(path: str) -> Iterator[BinaryIO]:
    """Write a file that appears whole or not at all."""
    if is_remote(path):
        with buckets.create(path) as upload:
            yield upload
        return
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def delete(path: str) -> None:
    """Remove a file, or a folder with all that it holds. A missing one is no fault."""
    if is_remote(path):
        for file in [path] if exists(path) else buckets.below(join(path, "")):
            buckets.delete(file)
    elif os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    else:
        Path(path).unlink(missing_ok=True)


def delete_all(paths: Iterable[str]) -> None:
    """Several at a time, because buckets and some disks make each deletion wait."""
    map_threads(delete, paths, TRANSFERS)


def copy(source: str, target: str) -> None:
    """Copy a file, within a bucket without downloading it."""
    if is_remote(source) and source.split("://")[0] == target.split("://")[0]:
        buckets.copy(source, target)
        return
    with open_file(source) as original, create(target) as file:
        shutil.copyfileobj(original, file, 1 << 22)


def checksum(path: str) -> str | None:
    """A text that changes when the file's content does; None if there is no such file.

    A bucket supplies its own, which saves a download.
    """
    if not exists(path):
        return None
    if is_remote(path):
        return buckets.checksum(path)
    with open(path, "rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def array_checksum(array: np.ndarray) -> str:
    """Unlike a file's `checksum`, this stays the same when the array is copied to or from a bucket."""
    digest = xxhash.xxh3_128(f"{array.dtype} {array.shape}".encode())
    digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def explain(error: OSError, folder: str) -> str:
    """What to tell the user about a fault met while writing `folder`."""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"The disk that holds {folder} is full. Free some space; the same command then resumes."
    cause = str(error.strerror or error).rstrip(".")
    return f"Cannot use {error.filename or folder}: {cause}. Mend that; the same command then resumes."


def read_bytes(path: str) -> bytes:
    with open_file(path) as file:
        return file.read()


def write_bytes(path: str, content: bytes | pa.Buffer) -> None:
    with create(path) as file:
        file.write(memoryview(content))


def read_json(path: str) -> Any:
    return json.loads(read_bytes(path))


def write_json(path: str, value: Any) -> None:
    write_bytes(path, (json.dumps(value, indent=2, allow_nan=False) + "\n").encode())


def read_array(path: str) -> np.ndarray:
    """Map an `.npy` file into memory, read-only: pages are loaded as they are used, and shared."""
    if not is_remote(path):
        return np.asarray(np.load(path, mmap_mode="r"))
    with tempfile.TemporaryDirectory() as folder:
        copy(path, local := join(folder, "array.npy"))
        return read_array(local)


def read_parquet(path: str, columns: Sequence[str] | None = None, coded: bool = False) -> pa.Table:
    """`coded` keeps the text in `columns` as dictionaries, as Parquet stores it."""
    with open_file(path) if is_remote(path) else pa.OSFile(path) as file:
        parquet = pq.ParquetFile(
            file, read_dictionary=columns if coded else None, page_checksum_verification=True
        )
        return parquet.read(columns)


def parquet_bytes(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, write_page_checksum=True)
    return sink.getvalue()


def write_parquet(path: str, table: pa.Table) -> None:
    write_bytes(path, parquet_bytes(table))


def pack(table: pa.Table, codec: str = "lz4") -> pa.Buffer:
    """A table as compressed Arrow, which is quicker than Parquet to write and to read back."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression=codec)) as writer:
        writer.write_table(table)
    return sink.getvalue()


def unpack(content: bytes | pa.Buffer) -> pa.Table:
    return pa.ipc.open_stream(content).read_all()
