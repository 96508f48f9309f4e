"""Files on a disk or in a bucket, through one set of functions."""

import errno
import fnmatch
import json
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from edgelift.data import buckets, disk

PathLike = str | os.PathLike[str]
#: Files copied or deleted at once. Google's client keeps ten connections.
TRANSFERS = 8
_DIGEST_BYTES = 16


def is_remote(path: str) -> bool:
    return re.match(r"[a-z][a-z0-9]+://", path) is not None


def _system(path: str) -> Any:
    return buckets.of(path) if is_remote(path) else disk


def join(folder: str, *names: str) -> str:
    return "/".join([folder.rstrip("/"), *names])


def canonical(path: str) -> str:
    """The one spelling of a path: absolute, and through no link."""
    return path.rstrip("/") if is_remote(path) else os.path.realpath(path).replace(os.sep, "/")


def is_within(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies below it."""
    return join(canonical(path), "").startswith(join(canonical(folder), ""))


def exists(path: str) -> bool:
    """Whether `path` is a file."""
    return _system(path).exists(path)


def checksum(path: str) -> str | None:
    """The xxh3-128 of a file, or a bucket's own checksum if edgelift did not upload it. None if missing."""
    return _system(path).checksum(path)


def walk(folder: str) -> Iterator[str]:
    """Every file below `folder`, as a relative path. A missing folder has none."""
    return _system(folder).listing(folder, recursive=True)


def children(folder: str) -> Iterator[str]:
    """The names in a folder. Those of folders end in `/`."""
    return _system(folder).listing(folder, recursive=False)


def list_files(folder: str) -> list[str]:
    return sorted(walk(folder))


def glob(pattern: str) -> list[str]:
    """The files and folders that match a shell pattern, sorted. `**` stands for any folders, or none."""
    pattern = pattern.replace(os.sep, "/")
    start = re.split(r"[^/]*[*?\[]|[^/]*/*$", pattern)[0]
    return sorted(set(_matches(start, [part for part in pattern[len(start) :].split("/") if part])))


def _matches(folder: str, parts: list[str]) -> Iterator[str]:
    if not parts:
        yield folder.rstrip("/")
    elif parts[0] == "**":
        below = {name[: slash.end()] for name in walk(folder) for slash in re.finditer("/", name)}
        for each in ["", *(name for name in below if "/." not in f"/{name}")]:
            yield from _matches(folder + each, parts[1:] or ["*"])
    else:
        for name in children(folder):
            wanted = fnmatch.fnmatchcase(name.rstrip("/"), parts[0]) and (
                name[0] != "." or parts[0][0] == "."
            )
            if wanted and (name.endswith("/") or len(parts) == 1):
                yield from _matches(folder + name, parts[1:])


def open_file(path: str) -> BinaryIO:
    """Open a file's bytes as they are stored, seekable and not decompressed."""
    return _system(path).open_file(path)


def open_for_arrow(path: str) -> Any:
    """As `open_file`, but Arrow reads a local file without the GIL."""
    return open_file(path) if is_remote(path) else pa.OSFile(path)


def create(path: str) -> AbstractContextManager[BinaryIO]:
    """Write a file that appears whole or not at all."""
    return _system(path).create(path)


def delete(path: str) -> None:
    """Remove a file, or a folder with all that it holds. A missing one is no fault."""
    _system(path).delete(path)


def each(function: Callable[[Any], Any], files: Iterable[Any]) -> list[Any]:
    """Several at a time, because buckets and some disks make each request wait."""
    if len(files := list(files)) < 2:
        return list(map(function, files))
    with ThreadPoolExecutor(TRANSFERS) as pool:
        return list(pool.map(function, files))


def delete_all(paths: Iterable[str]) -> None:
    each(delete, paths)


def copy(source: str, target: str) -> None:
    """Copy a file: on one disk as a hard link, and within one cloud without downloading it."""
    if _system(source) in (disk, _system(target)):
        _system(target).clone(source, target)
        return
    with open_file(source) as original, create(target) as file:
        shutil.copyfileobj(original, file, 1 << 24)


def array_checksum(array: np.ndarray) -> str:
    digest = xxhash.xxh3_128(f"{array.dtype} {array.shape}".encode())
    digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def explain(error: OSError, folder: str) -> str:
    """What to tell the user about a fault met while writing `folder`."""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"The disk that holds {folder} is full. Free some space; the same command then resumes."
    cause = str(error.strerror or error).rstrip(".")
    return f"Cannot use {error.filename or folder}: {cause}. Mend that and repeat, or choose another --out."


def read_bytes(path: str) -> bytes:
    return _system(path).read_bytes(path)


def write_bytes(path: str, content: bytes | pa.Buffer) -> None:
    with create(path) as file:
        file.write(memoryview(content))


def write_checked(path: str, content: bytes | memoryview) -> None:
    """Write a file that ends in a checksum of its name and content."""
    with create(path) as file:
        file.write(content)
        file.write(_digest(path, content))


def read_checked(path: str) -> bytes | None:
    """What `write_checked` wrote; None if the file is missing, damaged or renamed."""
    try:
        stored = read_bytes(path)
    except FileNotFoundError:
        return None
    content = stored[:-_DIGEST_BYTES]
    return content if stored[-_DIGEST_BYTES:] == _digest(path, content) else None


def _digest(path: str, content: bytes | memoryview) -> bytes:
    digest = xxhash.xxh3_128(os.path.basename(path).encode())
    digest.update(content)
    return digest.digest()


def read_json(path: str) -> Any:
    return json.loads(read_bytes(path))


def json_bytes(value: Any) -> bytes:
    return (json.dumps(value, indent=2, allow_nan=False) + "\n").encode()


def write_json(path: str, value: Any) -> None:
    write_bytes(path, json_bytes(value))


def read_array(path: str) -> np.ndarray:
    """An `.npy` file, read-only. A local one is mapped: its pages are loaded when used, and shared."""
    if not is_remote(path):
        return np.asarray(np.load(path, mmap_mode="r"))
    with open_file(path) as file:
        (array := np.load(file)).flags.writeable = False
    return array


def parse_parquet(content: bytes, columns: Sequence[str] | None = None, coded: bool = False) -> pa.Table:
    """`coded` keeps the text in `columns` as dictionaries, as Parquet stores it."""
    options = {"read_dictionary": columns if coded else None, "page_checksum_verification": True}
    return pq.ParquetFile(pa.BufferReader(content), **options).read(columns)


def parquet_bytes(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, write_page_checksum=True)
    return sink.getvalue()


def pack(table: pa.Table, codec: str = "lz4") -> pa.Buffer:
    """A table as compressed Arrow, which is quicker than Parquet to write and to read back."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression=codec)) as writer:
        writer.write_table(table)
    return sink.getvalue()


def unpack(content: bytes | pa.Buffer) -> pa.Table:
    return pa.ipc.open_stream(content).read_all()
