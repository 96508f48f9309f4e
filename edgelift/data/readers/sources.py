"""Open any source as a sheet, and account for every row that is read from it."""

import itertools
import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from edgelift.data.readers import limits, paths, streams, tables
from edgelift.data.readers.columns import Request, shorten
from edgelift.data.readers.sheets import MALFORMED, Choose, Chunk, Sheet
from edgelift.errors import EdgeliftError

#: One file, or a table from `as_table`.
Source = str | pa.Table

_REFUSED = {
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): "a pickle, which could run code",
    (b"\x93NUMPY",): "a NumPy array, which holds no ids",
    (b"SQLite format",): "a database",
    (b"Obj\x01",): "an Avro file",
    (b"%PDF",): "a PDF",
    (b"<!DOCTYPE", b"<!doctype", b"<html", b"<?xml"): "a web page or XML, perhaps from a failed download",
    (b"version https://git-lfs",): "a Git LFS pointer, not the data",
}


@dataclass
class Rows:
    """A batch of rows, with an account of those that were dropped on the way."""

    table: pa.Table
    #: The number of rows dropped for each reason.
    dropped: dict[str, int] = field(default_factory=dict)
    #: One line for each dropped row: "FILE line N: why".
    problems: list[str] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)


def open_sheet(source: Source, request: Request) -> Sheet | None:
    """Recognise a source from its content; a file's extension plays no part. None if it is empty."""
    if isinstance(source, pa.Table):
        return tables.table_sheet(f"the {request.what} table", source)
    path = os.fspath(source)
    with streams.open_stream(path) as stream:
        head = stream.read(limits.HEAD_BYTES)
        if head.startswith(b"PAR1"):
            return tables.parquet_sheet(path)
        if head.startswith(b"ARROW1"):
            return tables.arrow_sheet(path)
        if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            from edgelift.data.readers.workbooks import workbook_sheet

            return workbook_sheet(path, request)
        for starts, what in _REFUSED.items():
            if head.startswith(starts):
                raise EdgeliftError(f"{path} is {what}. Give the {request.what} as CSV, JSON or Parquet.")
        if head[257:262] == b"ustar":
            raise EdgeliftError(f"{path} is a tar archive. Unpack it and name the file to read.")
        return _text_sheet(stream, head, request)


def _text_sheet(stream: streams.Stream, head: bytes, request: Request) -> Sheet | None:
    from edgelift.data.readers import delimited, records

    is_whole = len(head) < limits.HEAD_BYTES
    while not is_whole and len(head) <= limits.LINE_BYTES and head.strip().count(b"\n") < 8:
        more = stream.read(len(head))
        head, is_whole = head + more, len(more) < len(head)
    head = streams.with_line_feeds(head.removeprefix(streams.BYTE_ORDER_MARK))
    if records.is_json(head):
        return records.json_sheet(stream.path, head, request)
    lines = head + b"\n" if is_whole else head[: head.rfind(b"\n") + 1]
    if not is_whole and not lines.strip():
        raise EdgeliftError(
            f"{stream.path} has no line within the limit of {limits.LINE_BYTES // limits.MIB} MiB."
        )
    return delimited.text_sheet(stream.path, lines, request)


def choose_with_partitions(sheet: Sheet, choose: Choose) -> Choose:
    return lambda names: choose(
        [*names, *(name for name in paths.partitions(sheet.name) if name not in names)]
    )


def chunks(sheet: Sheet, choose: Choose) -> Iterator[Chunk]:
    """A sheet's chunks, with the columns that its folders' names hold, such as `split=test/`."""
    constants = paths.partitions(sheet.name)
    for chunk in sheet.chunks(choose_with_partitions(sheet, choose)):
        for name, value in constants.items():
            chunk.columns.setdefault(name, pa.repeat(pa.scalar(value, pa.string()), chunk.size))
        yield chunk


def convert(
    sheet: Sheet | None, choose: Choose, build: Callable[[Chunk], list[pa.Array]], schema: pa.Schema
) -> Iterator[Rows]:
    """Build the columns of `schema` from each chunk of a sheet, and drop the rows that `build` rejects."""
    if sheet is None:
        yield Rows(schema.empty_table(), counts={"empty_files": 1})
        return
    kept, malformed, first_problem = 0, 0, ""
    counts = {"lines_above_header": sheet.lines_above_header} if sheet.lines_above_header else {}
    decisions: dict[str, Any] = {}
    for chunk in chunks(sheet, choose):
        chunk.decisions = decisions
        try:
            table = pa.table(build(chunk), schema=schema) if chunk.size else schema.empty_table()
        except RecursionError:
            raise EdgeliftError(
                f"{sheet.name} has a value, at or after {chunk.place(0)}, that is nested more deeply than the "
                f"limit of {limits.NESTING}."
            ) from None
        except (pa.ArrowException, OverflowError) as error:  # such as a timestamp that no calendar reaches
            cause = shorten(str(error), 200)
            raise EdgeliftError(
                f"{sheet.name} has an unreadable value at or after {chunk.place(0)}: {cause}"
            ) from None
        rows = _without_rejected(sheet.name, chunk, table)
        rows.counts.update(counts)
        counts = {}
        kept += len(rows.table)
        malformed += rows.dropped.get(MALFORMED, 0)
        first_problem = first_problem or _first_malformed(sheet.name, chunk)
        if malformed > 1000:
            _check_share(kept, malformed, first_problem)
        yield rows
    _check_share(kept, malformed, first_problem)


def _without_rejected(name: str, chunk: Chunk, table: pa.Table) -> Rows:
    dropped = Counter(reason for reason, _ in chunk.rejected.values()) + Counter(
        {MALFORMED: len(chunk.unparsed)}
    )
    faults = [f"{chunk.place(row)}: {why}" for row, (_, why) in sorted(chunk.rejected.items())]
    if chunk.rejected:
        rejected = pa.array(list(chunk.rejected), pa.int64())
        table = table.filter(pc.invert(pc.is_in(pa.arange(0, chunk.size), rejected)))
    return Rows(table, dict(dropped), [f"{name} {fault}" for fault in chunk.unparsed + faults], chunk.counts)


def _first_malformed(name: str, chunk: Chunk) -> str:
    faults = (
        f"{chunk.place(row)}: {why}" for row, (reason, why) in chunk.rejected.items() if reason == MALFORMED
    )
    fault = next(itertools.chain(chunk.unparsed, faults), "")
    return fault and f"{name} {fault}"


def _check_share(kept: int, malformed: int, example: str) -> None:
    total = kept + malformed
    if malformed > max(limits.MALFORMED_ROWS, limits.MALFORMED_SHARE * total) or malformed > kept == 0:
        raise EdgeliftError(
            f"{example}. {malformed} of {total} rows are malformed, too many to drop: "
            "mend the file, or name the columns if the wrong ones are being read."
        )
