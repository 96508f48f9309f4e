"""Plain CSV in UTF-8, with no cell that a spreadsheet would run."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from edgelift.compute import map_threads
from edgelift.data import schema
from edgelift.data.exports.contents import Contents, Format
from edgelift.data.exports.text import ROWS_PER_WRITE, inert

EDGES = schema.EDGES.insert(0, pa.field("relation", pa.string()))


def write(contents: Contents, folder: Path) -> list[str]:
    _write(folder / "nodes.csv", schema.NODES, [contents.nodes])
    _write(folder / "edges.csv", EDGES, _edges(contents))
    for pairs in contents.set_aside():
        _write(
            folder / f"{pairs.name}.csv",
            schema.HELDOUT,
            [pairs.table.rename_columns({"src": "user", "dst": "item"})],
        )
    return []


def _edges(contents: Contents) -> Iterator[pa.Table]:
    for relation in contents.relations:
        for block in contents.graph.edge_blocks(relation):
            yield block.append_column("relation", pa.repeat(relation, len(block)))


def _write(path: Path, columns: pa.Schema, tables: Iterable[pa.Table]) -> None:
    with path.open("wb") as file:
        file.write(",".join(columns.names).encode() + b"\n")
        for table in tables:
            file.writelines(map_threads(_lines, table.select(columns.names).to_batches(ROWS_PER_WRITE)))


def _lines(rows: pa.RecordBatch) -> pa.Buffer:
    cells = [inert(column) if column.type == pa.string() else column for column in rows.columns]
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(
        pa.table(cells, rows.column_names), sink, pyarrow.csv.WriteOptions(include_header=False)
    )
    return sink.getvalue()


FORMAT = Format(write)
