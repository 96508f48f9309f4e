"""Published formats that have no header: MovieLens', Amazon's ratings and LightGCN's."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace

import pyarrow.compute as pc

from edgelift.data.readers.sheets import Choose, Chunk, Sheet

_ASIN = r"B[0-9A-Z]{9}|\d{9}[\dX]"
_AMAZON_USER = r"A[0-9A-Z]{8,40}(_\w+)?"
#: MovieLens 100K has a column of ones and zeros for each genre, after six others.
_GENRES = (
    "Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy Film-Noir Horror Musical "
    "Mystery Romance Sci-Fi Thriller War Western"
)


def encoding(path: str) -> str:
    """MovieLens 100K and 1M list their films in Latin-1. Everything else is UTF-8."""
    return (
        "latin-1" if re.search(r"/(u\.item|ml-1m/movies\.dat)(\.\w+)?$", os.path.abspath(path)) else "utf-8"
    )


def interaction_roles(sheet: Sheet) -> list[str]:
    """The role of each column in a file of interactions; none if its format is unknown."""
    if sheet.is_adjacency:
        return ["user", "item"]
    if len(sheet.filled_names) != 4:
        return []
    rows = [row for row in sheet.sample if len(row) >= 4]

    def mostly(column: int, pattern: str) -> bool:
        return sum(re.fullmatch(pattern, row[column]) is not None for row in rows) > 0.7 * len(rows)

    if not mostly(2, r"[\d.,Ee+-]*"):
        return ["user", "item", "review", "time"] if sheet.separator == "::" else []
    is_movielens = sheet.separator == "::" or _is_called(sheet, r"u\.data|u[1-5ab]\.(base|test)")
    if is_movielens or (mostly(0, _AMAZON_USER) and mostly(1, _ASIN)):
        return ["user", "item", "rating", "time"]
    return ["item", "user", "rating", "time"] if mostly(0, _ASIN) and mostly(1, _AMAZON_USER) else []


def movielens_items(sheet: Sheet) -> Sheet | None:
    """A file of MovieLens' films or tags, with the columns' names of its later CSV files."""
    width = len(sheet.names)
    if sheet.separator == "::" and width == 4:
        names = ["userId", "movieId", "tag"]
    elif (sheet.separator == "::" and width == 3) or (width == 24 and _is_called(sheet, r"u\.item")):
        names = ["movieId", "title", "genres"]
    else:
        return None

    def chunks(choose: Choose) -> Iterator[Chunk]:
        roles = choose(names)
        for chunk in sheet.chunks(lambda _: {"all": sheet.names}):
            columns = [chunk.columns[number] for number in sheet.names]
            if width == 24:
                flags = zip(columns[6:], _GENRES.split(), strict=True)
                genres = [pc.if_else(pc.equal(flag, "1"), f"{genre}|", "") for flag, genre in flags]
                columns[2] = pc.binary_join_element_wise(*genres, "")
            yield replace(chunk, columns=dict(zip(names, columns, strict=False)), roles=roles)

    return replace(sheet, names=names, chunks=chunks, has_header=True)


def _is_called(sheet: Sheet, pattern: str) -> bool:
    return re.match(pattern, os.path.basename(sheet.name).lower()) is not None
