"""Excel and OpenDocument workbooks."""

import io
import zipfile
from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa

from edgelift.data.readers import cells, limits, streams
from edgelift.data.readers.columns import Request
from edgelift.data.readers.dialects import SAMPLE_LINES
from edgelift.data.readers.headers import Header, find_header, reject_furniture
from edgelift.data.readers.sheets import Choose, Chunk, Sheet, needed, numbered
from edgelift.errors import EdgeliftError


class _Worksheet(NamedTuple):
    name: str
    header: Header
    numbers: list[int]
    rows: list[list[str]]


def workbook_sheet(path: str, request: Request) -> Sheet | None:
    """The worksheet whose header suits the request best, with any others that have the same header."""
    worksheets = list(_worksheets(path, request))
    if not worksheets:
        return None
    best = max(worksheets, key=lambda worksheet: worksheet.header.fit)
    names = best.header.names
    rivals = [worksheet for worksheet in worksheets if worksheet.header.fit == best.header.fit]
    chosen = [worksheet for worksheet in rivals if sorted(worksheet.header.names) == sorted(names)]
    if best.header.fit[0] and len(chosen) < len(rivals):
        titles = " and ".join(f"`{worksheet.name}`" for worksheet in rivals)
        raise EdgeliftError(
            f"{path}: sheets {titles} could each hold the {request.what}. Save one on its own."
        )

    def chunks(choose: Choose) -> Iterator[Chunk]:
        roles = choose(names)
        for title, header, numbers, rows in chosen:
            positions = {name: header.names.index(name) for name in needed(roles, names)}
            columns = {
                name: pa.array([row[n] or None for row in rows], pa.string()) for name, n in positions.items()
            }
            chunk = Chunk(len(rows), columns, roles, numbered(f"sheet `{title}` row", numbers))
            reject_furniture(chunk, header.has_units_below, rows[-1] if rows else [])
            yield chunk

    return Sheet(
        path, names, chunks, best.header.is_present, best.rows[:SAMPLE_LINES], counts=best.header.counts
    )


def _worksheets(path: str, request: Request) -> Iterator[_Worksheet]:
    import python_calamine as calamine

    with streams.open_stream(path) as stream:
        content = stream.read_all()
    try:
        if content.startswith(b"PK"):
            _check_archive(path, content)
        workbook = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        visible = calamine.SheetVisibleEnum.Visible
        for name in (sheet.name for sheet in workbook.sheets_metadata if sheet.visible == visible):
            worksheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            if worksheet.height * worksheet.width > limits.WORKSHEET_CELLS:
                raise ValueError(f"sheet `{name}` spans over the limit of {limits.WORKSHEET_CELLS:,} cells")
            texts = ([(cells.to_text(value) or "").strip() for value in row] for row in worksheet.to_python())
            first = worksheet.start[0] + 1 if worksheet.start else 1
            filled = {number: row for number, row in enumerate(texts, first) if any(row)}
            if rows := list(filled.values()):
                header = find_header(rows[:SAMPLE_LINES], request)
                yield _Worksheet(name, header, list(filled)[header.start :], rows[header.start :])
    except (calamine.CalamineError, zipfile.BadZipFile, OSError, NotImplementedError, ValueError) as error:
        raise EdgeliftError(
            f"{path} cannot be read as a workbook: {error}. Save it again, or as CSV."
        ) from None


def _check_archive(path: str, content: bytes) -> None:
    members = zipfile.ZipFile(io.BytesIO(content)).infolist()
    if not any(member.filename.startswith(("xl/", "content.xml")) for member in members):
        raise EdgeliftError(f"{path} is a zip archive, not a workbook. Unpack it and name the file to read.")
    size = sum(member.file_size for member in members)
    streams.check_ratio(path, size, len(content))
    if size > limits.DOCUMENT_BYTES:
        raise EdgeliftError(
            f"{path} unpacks to over the limit of {limits.DOCUMENT_BYTES // limits.MIB} MiB. Save it as CSV."
        )
