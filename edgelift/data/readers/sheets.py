"""What every format is turned into: a sheet of named columns, read in chunks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from edgelift.data.readers.columns import Roles, bare, shorten

#: One column of a chunk. JSON gives Python values, whose types may differ from row to row.
Cells: TypeAlias = pa.Array | list[Any]
#: Picks the columns to read from the names that a sheet has.
Choose = Callable[[list[str]], Roles]

MALFORMED = "malformed"
NO_ID = "no_id"


@dataclass
class Chunk:
    """Consecutive rows of a sheet, and what has been found wrong with them."""

    size: int
    columns: dict[str, Cells]
    roles: Roles
    #: Where a row stands in its source, such as `line 7`. It may be slow the first time.
    place: Callable[[int], str]
    #: The place and fault of each row that could not be parsed. They are not among the `size` rows.
    unparsed: list[str] = field(default_factory=list)
    #: For each row to drop, the reason to count it under and its fault.
    rejected: dict[int, tuple[str, str]] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    #: Shared by all chunks of a source, so that what is concluded from the first holds for the rest.
    decisions: dict[str, Any] = field(default_factory=dict)

    def reject(self, rows: pa.Array, column: str, fault: str, values: pa.Array) -> None:
        """Drop the `rows` (a mask) as malformed, quoting their `values`."""
        if rows.true_count:
            for row, value in zip(_where(rows), values.filter(rows).to_pylist(), strict=True):
                why = f"`{shorten(str(value))}` in column `{bare(column)}` {fault}"
                self.rejected.setdefault(row, (MALFORMED, why))

    def reject_missing(self, values: pa.Array, what: str, reason: str = NO_ID) -> None:
        if values.null_count:
            self.rejected = dict.fromkeys(_where(values.is_null()), (reason, f"no {what}")) | self.rejected


@dataclass
class Sheet:
    """A source that has been recognised but not yet read. `chunks` may be called more than once."""

    name: str
    #: Without a header, columns are called "1", "2" and so on. JSON's keys show only as it is read.
    names: list[str]
    chunks: Callable[[Choose], Iterator[Chunk]]
    has_header: bool = True
    #: For text tables and workbooks: the first rows, from which a layout without a header is recognised.
    sample: Sequence[Sequence[str]] = ()
    separator: str = ""
    #: Whether each line is a user followed by any number of items. These are read as columns "1" and "2".
    is_adjacency: bool = False
    counts: dict[str, int] = field(default_factory=dict)

    @property
    def filled_names(self) -> list[str]:
        """The names, less those of empty columns at the end (or the full stop that closes N-Triples)."""
        width = len(self.names)
        while (
            width > 1
            and self.sample
            and all(list(row[width - 1 : width]) in ([], [""], ["."]) for row in self.sample)
        ):
            width -= 1
        return self.names[:width]


def needed(roles: Roles, names: Sequence[str]) -> list[str]:
    """The columns that must be read for `roles`. `column.member` needs `column`."""
    known = set(names)
    wanted = (name if name in known else name.partition(".")[0] for found in roles.values() for name in found)
    return [name for name in dict.fromkeys(wanted) if name in known] or list(names[:1])


def numbered(word: str, numbers: Sequence[int]) -> Callable[[int], str]:
    return lambda row: f"{word} {numbers[row]}"


def _where(mask: pa.Array) -> list[int]:
    rows: list[int] = pc.indices_nonzero(mask).to_numpy().tolist()
    return rows
