"""Where the header of a text table or worksheet is, and which rows around the data are not data."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow.compute as pc

from edgelift.data.readers import limits
from edgelift.data.readers.cells import MISSING, strings
from edgelift.data.readers.columns import Request
from edgelift.data.readers.sheets import MALFORMED, Chunk

Row = Sequence[str]

_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|summe:?|gesamt:?|合計|合计|итого:?", re.IGNORECASE)


class Header(NamedTuple):
    names: list[str]
    #: The index of the first row of data.
    start: int
    is_present: bool
    #: How well the names suit the request: whether it finds all that it needs, and how many roles.
    fit: tuple[bool, int] = (False, 0)


def find_header(rows: Sequence[Row], request: Request) -> Header:
    """Find the header among a table's first non-blank rows, below any title, notes or comments."""
    width = usual_width(rows)
    fits = [request.recognises(row) for row in rows[: limits.ROWS_ABOVE_HEADER]]
    first = next(
        (
            number
            for number, row in enumerate(rows)
            if not _is_note(row, width, rows[number + 1 : number + 4])
        ),
        0,
    )
    for number in sorted(range(len(fits)), key=fits.__getitem__, reverse=True):
        row, (is_complete, roles) = rows[number], fits[number]
        # Below the top of the table, a usual name is more likely a value: `e1,type,item`.
        is_placed = number == first or (is_complete and roles > 1) or (number == first + 1 and roles > 1)
        has_values = any(re.fullmatch(r"-?[\d.]+", cell) for cell in row)
        if is_placed and (is_complete or (roles and not has_values and not _recurs(row, rows[number + 1 :]))):
            return Header(_names(row), number + 1, True, fits[number])
    if _looks_like_names(rows[first], rows[first + 1 :]):
        return Header(_names(rows[first]), first + 1, True)
    return Header([str(number) for number in range(1, width + 1)], first, False)


def usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(len(row) for row in rows if not row[0].startswith(("#", "%")) or len(rows) < 3)
    return max(widths, key=lambda width: (widths[width], width), default=1)


def distinct(names: Sequence[str]) -> list[str]:
    """Tell equal names apart by trailing spaces, which messages and the matching of names ignore."""
    seen: Counter[str] = Counter()
    result = []
    for name in names:
        result.append(name + " " * seen[name])
        seen[name] += 1
    return result


def reject_furniture(chunk: Chunk, first_cell_of_last_row: str) -> None:
    """Drop repeated headers, which files that were joined end to end have, and a closing row of totals."""
    named = {name: cells for name, cells in chunk.columns.items() if not name.isdecimal()}
    repeated = None
    for name, cells in named.items():
        same = pc.equal(strings(cells), name.strip())
        repeated = same if repeated is None else pc.and_(repeated, same)
        if not repeated.true_count:
            break
    else:
        for row in pc.indices_nonzero(repeated).to_pylist() if named else []:
            chunk.rejected[row] = ("repeated_header", "repeats the header")
    if chunk.size > 1 and _TOTAL.fullmatch(first_cell_of_last_row.strip(' "')):
        chunk.rejected[chunk.size - 1] = (MALFORMED, "a row of totals")


def _names(row: Row) -> list[str]:
    names = list(row)
    while len(names) > 1 and not names[-1]:
        names.pop()
    return distinct(names)


def _is_note(row: Row, width: int, following: Sequence[Row]) -> bool:
    """Whether a row above the table is a comment or a title, which fills fewer cells than the rows below."""
    if re.match(r"[#%]( |$)|//|```|%%|sep=", row[0]):
        return True
    filled = sum(map(bool, row))
    fullest = max((sum(map(bool, other)) for other in following), default=0)
    if len(row) < width:
        return filled < fullest - 1 or filled == 1 or row[0].endswith(":")
    return (filled == 1 < fullest or (filled == 2 < fullest and row[0].endswith(":"))) and not row[
        0
    ].isdecimal()


def _recurs(row: Row, others: Sequence[Row]) -> bool:
    """Whether a cell comes again in its column, as values do and names do not."""
    return any(
        list(other) != list(row) and any(a and a == b for a, b in zip(row, other, strict=False))
        for other in others
    )


def _looks_like_names(row: Row, others: Sequence[Row]) -> bool:
    """Whether a row of unknown words is a header: it has a word where the other rows all have digits."""
    if not others or _recurs(row, others) or any(cell and cell.lower() in MISSING for cell in row):
        return False
    if any(re.fullmatch(r"-?[\d.]+", cell) for cell in row):
        return False
    for number, cell in enumerate(row):
        below = [other[number] for other in others if number < len(other) and other[number]]
        if cell and below:
            pattern = r"\A-?[\d.,]+\Z" if re.search(r"\d", "".join(row)) else r"\d"
            if sum(re.search(pattern, value) is not None for value in below) >= 0.9 * len(below):
                return True
    return False
