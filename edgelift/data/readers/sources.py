"""Open any source as a sheet. A file is recognised by its content, not by its extension."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import TypeAlias

import pyarrow as pa

from edgelift.data.readers import columnar, delimited, limits, paths, records, streams, tables, workbooks
from edgelift.data.readers.columns import Request
from edgelift.data.readers.sheets import Choose, Chunk, Sheet
from edgelift.errors import EdgeliftError

#: One file, or a table from `as_table`.
Source: TypeAlias = str | pa.Table

_REFUSED = {
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): "a pickle, which could run code",
    (b"\x93NUMPY",): "a NumPy array, which holds no ids",
    (b"SQLite format",): "a database",
    (b"Obj\x01",): "an Avro file",
    (b"%PDF",): "a PDF",
    (b"<!DOCTYPE", b"<!doctype", b"<html", b"<?xml"): "a web page or XML, perhaps from a failed download",
    (b"version https://git-lfs",): "a Git LFS pointer, not the data",
}


def open_sheet(source: Source, request: Request) -> Sheet:
    if isinstance(source, pa.Table):
        return tables.table_sheet(f"the {request.what} table", source)
    path = os.fspath(source)
    sheet = _file_sheet(path, request)
    if sheet is None:  # no error, because Spark and the like write empty shards
        return Sheet(path, [], lambda choose: iter(()), counts={"empty_files": 1})
    return _with_partitions(sheet, paths.partitions(path))


def _file_sheet(path: str, request: Request) -> Sheet | None:
    with streams.open_stream(path) as stream:
        head = stream.read(limits.HEAD_BYTES)
        if head.startswith(b"PAR1"):
            return columnar.parquet_sheet(path)
        if head.startswith((b"ARROW1", b"\xff\xff\xff\xff")):
            return columnar.arrow_sheet(path)
        if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            return workbooks.workbook_sheet(path, request)
        for starts, what in _REFUSED.items():
            if head.startswith(starts):
                raise EdgeliftError(f"{path} is {what}. Give the {request.what} as CSV, JSON or Parquet.")
        if head[257:263] in (b"ustar\0", b"ustar ") and b"\0" in head[:100]:
            raise EdgeliftError(f"{path} is a tar archive. Unpack it and name the file to read.")
        return _text_sheet(stream, head, request)


def _text_sheet(stream: streams.Stream, head: bytes, request: Request) -> Sheet | None:
    is_whole = len(head) < limits.HEAD_BYTES
    while not is_whole and len(head) <= limits.LINE_BYTES and streams.with_line_feeds(head).count(b"\n") < 8:
        more = stream.read(len(head))
        head, is_whole = head + more, len(more) < len(head)
    head = streams.with_line_feeds(head.removeprefix(streams.BYTE_ORDER_MARK))
    if records.is_json(head):
        return records.json_sheet(stream.path, head, request)
    lines = head + b"\n" if is_whole else head[: head.rfind(b"\n") + 1]
    if not is_whole and not lines.strip():
        raise EdgeliftError(
            f"{stream.path} starts with endless blank lines, or with one that is longer than the limit of "
            f"{limits.LINE_BYTES // limits.MIB} MiB."
        )
    return delimited.text_sheet(stream.path, lines, request)


def _with_partitions(sheet: Sheet, constants: dict[str, str | None]) -> Sheet:
    """Add the columns that the names of a file's folders hold, such as `split=test/`."""

    def chunks(choose: Choose) -> Iterator[Chunk]:
        for chunk in sheet.chunks(lambda names: choose(list(dict.fromkeys([*names, *constants])))):
            for name, value in constants.items():
                chunk.columns.setdefault(name, pa.repeat(pa.scalar(value, pa.string()), chunk.size))
            yield chunk

    return replace(sheet, chunks=chunks)
