"""Files, local or in a bucket.

URLs such as `gs://` and `s3://` go through Beam's `FileSystems`. Local paths do not, because importing
Beam takes longer than most commands that only read a run's folder.
"""

import glob as local_glob
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

PathLike = str | os.PathLike[str]
PARTIAL_SUFFIX = ".edgelift-partial"


def is_remote(path: str) -> bool:
    return re.match(r"[a-z][a-z0-9]+://", path) is not None


def _buckets() -> Any:
    from apache_beam.io.filesystems import FileSystems

    return FileSystems


def join(folder: str, *names: str) -> str:
    return "/".join([folder.rstrip("/"), *names])


def exists(path: str) -> bool:
    """Whether `path` is a file."""
    return bool(_buckets().exists(path)) if is_remote(path) else os.path.isfile(path)


def glob(pattern: str) -> list[str]:
    """The paths that match a pattern, sorted."""
    if is_remote(pattern):
        return sorted(found.path for found in _buckets().match([pattern])[0].metadata_list)
    return sorted(local_glob.glob(pattern, recursive=True))


def list_files(folder: str) -> list[str]:
    """Every file below `folder`, as sorted relative paths. A missing folder has none."""
    if is_remote(folder):
        prefix = join(folder, "")
        return [path.removeprefix(prefix) for path in glob(prefix + "**") if not path.endswith("/")]
    return sorted(
        Path(parent, name).relative_to(folder).as_posix() for parent, _, names in os.walk(folder) for name in names
    )


def open_file(path: str) -> BinaryIO:
    """Open a file's bytes as they are stored, seekable and not decompressed."""
    if is_remote(path):
        return _buckets().open(path, compression_type="uncompressed")
    return open(path, "rb")


@contextmanager
def create(path: str) -> Iterator[BinaryIO]:
    """Write a file that appears whole or not at all."""
    if is_remote(path):
        with _buckets().create(path, compression_type="uncompressed") as upload:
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
        files = [path] if exists(path) else [join(path, name) for name in list_files(path)]
        if files:
            _buckets().delete(files)
    elif os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    else:
        Path(path).unlink(missing_ok=True)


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


def read_parquet(path: str, columns: Sequence[str] | None = None) -> pa.Table:
    with open_file(path) if is_remote(path) else pa.OSFile(path) as file:
        return pq.ParquetFile(file).read(columns)


def parquet_bytes(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink)
    return sink.getvalue()


def write_parquet(path: str, table: pa.Table) -> None:
    write_bytes(path, parquet_bytes(table))
