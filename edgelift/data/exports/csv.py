"""Plain CSV in UTF-8, with no cell that a spreadsheet would run."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from edgelift.data import schema
from edgelift.data.exports.contents import Contents, Format
from edgelift.data.exports.text import inert

EDGES = schema.EDGES.insert(0, pa.field("relation", pa.string()))


def write(contents: Contents, folder: Path) -> list[str]:
    _write(folder / "nodes.csv", schema.NODES, [contents.nodes])
    _write(folder / "edges.csv", EDGES, map(contents.graph.edges, contents.relations))
    for pairs in contents.set_aside():
        _write(
            folder / f"{pairs.name}.csv",
            schema.HELDOUT,
            [pairs.table.rename_columns({"src": "user", "dst": "item"})],
        )
    return []


def _write(path: Path, columns: pa.Schema, tables: Iterable[pa.Table]) -> None:
    with pyarrow.csv.CSVWriter(str(path), columns) as writer:
        for table in tables:
            cells = [inert(table[c.name]) if c.type == pa.string() else table[c.name] for c in columns]
            writer.write_table(pa.table(cells, schema=columns))


FORMAT = Format(write)
