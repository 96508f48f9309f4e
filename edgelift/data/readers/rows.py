"""From a sheet's chunks to batches of rows, with an account of every row that is dropped."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from edgelift.data.readers import limits
from edgelift.data.readers.columns import shorten
from edgelift.data.readers.sheets import MALFORMED, Choose, Chunk, Sheet
from edgelift.errors import EdgeliftError

#: Makes a schema's columns from a chunk, and rejects the rows that it cannot use.
Build = Callable[[Chunk], list[pa.Array]]


@dataclass
class Rows:
    """A batch of rows, with an account of those that were dropped on the way."""

    table: pa.Table
    #: The number of rows dropped for each reason.
    dropped: dict[str, int] = field(default_factory=dict)
    #: One line for each dropped row: "FILE line N: why".
    problems: list[str] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)


def convert(sheet: Sheet, choose: Choose, build: Build, schema: pa.Schema) -> Iterator[Rows]:
    """Read a sheet as batches of `schema`; at least one, even if it has no rows."""
    waiting, size = [Rows(schema.empty_table(), counts=sheet.counts)], 0
    for rows in _converted(sheet, choose, build, schema):
        waiting.append(rows)
        size += rows.table.nbytes + sum(map(len, rows.problems))
        if size >= limits.BATCH_BYTES:
            yield _merged(waiting)
            waiting, size = [], 0
    if waiting:
        yield _merged(waiting)


def _converted(sheet: Sheet, choose: Choose, build: Build, schema: pa.Schema) -> Iterator[Rows]:
    kept, malformed, example = 0, 0, ""
    decisions: dict[str, Any] = {}
    for chunk in sheet.chunks(choose):
        chunk.decisions = decisions
        table = _built(sheet.name, chunk, build, schema) if chunk.size else schema.empty_table()
        rows = _without_rejected(sheet.name, chunk, table)
        kept += len(rows.table)
        malformed += rows.dropped.get(MALFORMED, 0)
        example = example or _first_malformed(chunk)
        if malformed > 1000:  # no need to read to the end
            _check_share(kept, malformed, f"{sheet.name} {example}")
        yield rows
    _check_share(kept, malformed, f"{sheet.name} {example}")


def _built(source: str, chunk: Chunk, build: Build, schema: pa.Schema) -> pa.Table:
    try:
        return pa.table(build(chunk), schema=schema)
    except RecursionError:
        fault = f"is nested more deeply than the limit of {limits.NESTING}"
    except (pa.ArrowException, OverflowError) as error:  # such as a timestamp that no calendar reaches
        fault = f"cannot be converted ({shorten(str(error), 200)})"
    raise EdgeliftError(f"{source}: a value at or after {chunk.place(0)} {fault}.")


def _without_rejected(source: str, chunk: Chunk, table: pa.Table) -> Rows:
    dropped = Counter([MALFORMED] * len(chunk.unparsed) + [reason for reason, _ in chunk.rejected.values()])
    problems = [f"{source} {fault}" for fault in chunk.unparsed]
    problems += [f"{source} {chunk.place(row)}: {chunk.rejected[row][1]}" for row in sorted(chunk.rejected)]
    if chunk.rejected:
        rejected = pa.array(list(chunk.rejected), pa.int64())
        table = table.filter(pc.invert(pc.is_in(pa.arange(0, chunk.size), rejected)))
    return Rows(table, dropped, problems, chunk.counts)


def _merged(parts: list[Rows]) -> Rows:
    tables = [part.table for part in parts if len(part.table)] or [parts[0].table]
    return Rows(
        pa.concat_tables(tables),
        dict(sum((Counter(part.dropped) for part in parts), Counter[str]())),
        [problem for part in parts for problem in part.problems],
        dict(sum((Counter(part.counts) for part in parts), Counter[str]())),
    )


def _first_malformed(chunk: Chunk) -> str:
    rejected = ((row, why) for row, (reason, why) in chunk.rejected.items() if reason == MALFORMED)
    return next(itertools.chain(chunk.unparsed, (f"{chunk.place(row)}: {why}" for row, why in rejected)), "")


def _check_share(kept: int, malformed: int, example: str) -> None:
    total = kept + malformed
    if malformed > max(limits.MALFORMED_ROWS, limits.MALFORMED_SHARE * total) or malformed > kept == 0:
        raise EdgeliftError(
            f"{example}. {malformed} of {total} rows are malformed, too many to drop: "
            "mend the file, or name the columns if the wrong ones are being read."
        )
