"""Sources whose columns have types: Parquet and Arrow files, and tables from Python."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from edgelift.data import storage
from edgelift.data.readers import cells, limits, streams
from edgelift.data.readers.headers import distinct
from edgelift.data.readers.sheets import Choose, Chunk, Sheet, needed, numbered
from edgelift.errors import EdgeliftError


def as_table(frame: Any) -> pa.Table:
    """A pandas, Polars or Arrow table as an Arrow table. A named pandas index becomes a column."""
    if isinstance(frame, pa.Table):
        return frame
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        return _from_pandas(frame)
    if hasattr(frame, "collect") and hasattr(frame, "collect_schema"):
        frame = frame.collect()
    try:
        if hasattr(frame, "__arrow_c_stream__") or isinstance(frame, pa.RecordBatch):
            return pa.table(frame)
    except (pa.ArrowException, TypeError) as error:
        raise EdgeliftError(f"This {type(frame).__name__} cannot be read as a table: {error}") from None
    raise EdgeliftError(f"Expected a path or a pandas, Polars or Arrow table, not a {type(frame).__name__}.")


def _from_pandas(frame: Any) -> pa.Table:
    columns = [(str(name), frame.iloc[:, number]) for number, name in enumerate(frame.columns)]
    for level, name in enumerate(frame.index.names):
        if name is not None and name not in frame.columns:
            columns.append((str(name), frame.index.get_level_values(level).to_series()))
    return pa.table([_from_series(series) for _, series in columns], [name for name, _ in columns])


def _from_series(series: Any) -> pa.Array:
    # Left to itself, Arrow would take the text in a column of lists for a list of letters.
    is_mixed = series.dtype == object and len(set(map(type, series.dropna()))) > 1
    if not is_mixed:
        try:
            return pa.array(series, from_pandas=True)
        except (pa.ArrowException, OverflowError, TypeError, ValueError):
            pass
    values = [value.tolist() if hasattr(value, "tolist") else value for value in series]
    return cells.from_python(
        [None if gone else value for value, gone in zip(values, series.isna(), strict=True)]
    )


def table_sheet(name: str, table: pa.Table) -> Sheet:
    table = table.rename_columns(distinct(table.column_names))

    def chunks(choose: Choose) -> Iterator[Chunk]:
        roles = choose(table.column_names)
        chosen = table.select(needed(roles, table.column_names))
        step = _rows_per_chunk(chosen.nbytes, len(table))
        for start in range(0, len(table), step):
            part = chosen.slice(start, step)
            columns = {name: part[name].combine_chunks() for name in part.column_names}
            yield Chunk(len(part), columns, roles, numbered("row", range(start + 1, len(table) + 1)))

    return Sheet(name, table.column_names, chunks)


def arrow_sheet(path: str) -> Sheet:
    """An Arrow IPC file, also known as Feather."""
    with _open(path, "an Arrow") as file:
        table = pa.ipc.open_file(file).read_all()
        table.validate(full=True)
    return table_sheet(path, table)


def parquet_sheet(path: str) -> Sheet:
    import pyarrow.parquet as pq

    with _open(path, "a Parquet") as file:
        names = pq.ParquetFile(file).schema_arrow.names

    def chunks(choose: Choose) -> Iterator[Chunk]:
        roles = choose(names)
        with _open(path, "a Parquet") as file:
            parquet = pq.ParquetFile(file, buffer_size=limits.MIB, pre_buffer=False)
            about = parquet.metadata
            size = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
            start = 1
            batches = parquet.iter_batches(
                _rows_per_chunk(size, about.num_rows), columns=needed(roles, names)
            )
            for batch in streams.read_ahead(batches):
                batch.validate(full=True)
                columns = dict(zip(batch.column_names, batch.columns, strict=True))
                yield Chunk(len(batch), columns, roles, numbered("row", range(start, start + len(batch))))
                start += len(batch)

    return Sheet(path, names, chunks)


def _rows_per_chunk(size: int, rows: int) -> int:
    return max(1, min(limits.BATCH_ROWS, 16 * limits.BLOCK_BYTES * rows // max(size, 1)))


@contextmanager
def _open(path: str, kind: str) -> Iterator[Any]:
    try:
        with streams.open_stream(path) as stream:
            unpacked = stream.read_all() if stream.is_packed else None
        if unpacked is not None:
            yield pa.BufferReader(unpacked)
        else:
            with storage.open_file(path) if storage.is_remote(path) else pa.OSFile(path) as file:
                yield file
    except (pa.ArrowException, OSError, UnicodeError) as error:
        cause = str(error).partition("\n")[0]
        raise EdgeliftError(f"{path} is {kind} file that is cut short or damaged: {cause}") from None
