"""Parquet and Arrow files."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from edgelift.data import storage
from edgelift.data.readers import limits, streams
from edgelift.data.readers.columns import listing
from edgelift.data.readers.headers import distinct
from edgelift.data.readers.sheets import Choose, Chunk, Sheet, needed
from edgelift.data.readers.tables import decoded_bytes, in_chunks, rows_per_chunk
from edgelift.errors import EdgeliftError

_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"


def arrow_sheet(path: str) -> Sheet:
    """Arrow's IPC: a file, also known as Feather, or a stream, as Hugging Face's `datasets` saves."""
    with _open(path, "an Arrow") as (file, _):
        names = distinct(_arrow_reader(file).schema.names)

    def chunks(choose: Choose) -> Iterator[Chunk]:
        roles = choose(names)
        with _open(path, "an Arrow") as (file, size):
            wanted = sorted(needed(roles, names), key=names.index)
            reader = _arrow_reader(
                file, pa.ipc.IpcReadOptions(included_fields=list(map(names.index, wanted)))
            )
            if isinstance(reader, pa.RecordBatchFileReader):
                reader = map(reader.get_batch, range(reader.num_record_batches))
            yield from in_chunks(
                _checked(path, size, (batch.rename_columns(wanted) for batch in reader)), roles
            )

    return Sheet(path, names, chunks)


def _arrow_reader(file: Any, options: pa.ipc.IpcReadOptions | None = None) -> Any:
    is_file = file.read(6) == b"ARROW1"
    file.seek(-len(_END_OF_STREAM), io.SEEK_END)
    if not is_file and file.read() != _END_OF_STREAM:
        raise pa.ArrowInvalid("it has no end marker")
    file.seek(0)
    return (pa.ipc.open_file if is_file else pa.ipc.open_stream)(file, options=options)


def parquet_sheet(path: str) -> Sheet:
    with _open(path, "a Parquet") as (file, _):
        stored = pq.ParquetFile(file).schema_arrow.names
    names = distinct(stored)

    def chunks(choose: Choose) -> Iterator[Chunk]:
        roles = choose(names)
        wanted = needed(roles, names)
        if repeated := [name for name in wanted if stored.count(stored[names.index(name)]) > 1]:
            raise EdgeliftError(f"{path} has several columns called {listing(repeated[:1])}. Rename them.")
        with _open(path, "a Parquet") as (file, size):
            yield from in_chunks(_checked(path, size, _parquet_batches(file, wanted)), roles)

    return Sheet(path, names, chunks)


def _parquet_batches(file: Any, columns: list[str]) -> Iterator[pa.RecordBatch]:
    parquet = pq.ParquetFile(file, buffer_size=limits.MIB, pre_buffer=False, page_checksum_verification=True)
    about = parquet.metadata
    size = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
    step = rows_per_chunk(size, about.num_rows)
    # That size counts a repeated text once, so the first rows have a say too.
    for first in islice(parquet.iter_batches(16, columns=columns), 1):
        step = min(step, rows_per_chunk(decoded_bytes(first), len(first)))
    return streams.read_ahead(parquet.iter_batches(step, columns=columns))


def _checked(path: str, size: int, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """A file's batches, none of them damaged, and not many times larger than the file."""
    decoded = 0
    for batch in batches:
        batch.validate(full=True)
        decoded += decoded_bytes(batch)
        streams.check_ratio(path, decoded, size, limits.FREELY_DECODED_BYTES)
        yield pa.table(batch)


@contextmanager
def _open(path: str, kind: str) -> Iterator[tuple[Any, int]]:
    """The unpacked file and its size. Arrow's errors while it is open become one that names it."""
    try:
        with streams.open_stream(path) as stream:
            unpacked = stream.read_all() if stream.is_packed else None
        if unpacked is not None:
            yield pa.BufferReader(unpacked), len(unpacked)
        else:
            with storage.open_file(path) if storage.is_remote(path) else pa.OSFile(path) as file:
                size = file.seek(0, io.SEEK_END)
                file.seek(0)
                yield file, size
    except (pa.ArrowException, OSError, UnicodeError) as error:
        cause = str(error).partition("\n")[0]
        raise EdgeliftError(f"{path} is {kind} file that is cut short or damaged: {cause}") from None
