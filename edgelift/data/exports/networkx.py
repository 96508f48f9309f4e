"""Node-link JSON for `networkx.node_link_graph`: a `MultiDiGraph` whose nodes are `(type, id)` tuples.

JSON holds any id exactly. GraphML is XML, which has no way to write most control characters.
"""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from edgelift.data.exports.contents import Contents, Edges, Format
from edgelift.data.exports.text import Column, joined, write_rows

BETWEEN = ",\n"


def write(contents: Contents, folder: Path) -> list[str]:
    nodes = contents.nodes
    names = joined("[", _literals(nodes["type"]), ",", _literals(nodes["id"]), "]")
    with (folder / "graph.json").open("wb") as file:
        _write_graph(file, nodes, names, map(contents.edges, contents.relations))
    for pairs in contents.set_aside():
        with (folder / f"{pairs.name}.json").open("wb") as file:
            _write_graph(file, nodes[:0], names, [pairs])
    return ["Load it with networkx.node_link_graph(json.load(file), edges='edges')."]


def _write_graph(file: BinaryIO, nodes: pa.Table, names: Column, relations: Iterable[Edges]) -> None:
    file.write(b'{"directed":true,"multigraph":true,"graph":{},"nodes":[\n')
    start = file.tell()
    members = _members(nodes, ["index", "title"])
    write_rows(file, '{"id":', names[: len(nodes)], *members, "}", separator="", end=BETWEEN)
    _close_list(file, start, b',"edges":[\n')
    start = file.tell()
    for edges in relations:
        ends = '{"source":', names.take(edges.src), ',"target":', names.take(edges.dst)
        members = _members(edges.table, ["weight", "label", "rating", "time", "position"])
        relation = f',"relation":{json.dumps(edges.name)}'
        write_rows(file, *ends, relation, *members, "}", separator="", end=BETWEEN)
    _close_list(file, start, b"}\n")


def _close_list(file: BinaryIO, start: int, after: bytes) -> None:
    """End a list that began at `start`, writing over the comma after its last element."""
    if file.tell() > start:
        file.seek(-len(BETWEEN), os.SEEK_CUR)
    file.write(b"\n]" + after)


def _members(table: pa.Table, columns: list[str]) -> list[Column]:
    """`,"name":value` for each column, or null for a row that has no value."""
    return [
        pc.binary_join_element_wise(f',"{name}":', _literals(table[name]), "")
        for name in columns
        if table[name].null_count < len(table)
    ]


def _literals(column: Column) -> Column:
    """Each value as JSON. Times become ISO 8601 text."""
    if pa.types.is_string(column.type):
        values = pc.unique(column).drop_null()
        return pa.array(map(json.dumps, values.to_pylist()), pa.string()).take(pc.index_in(column, values))
    if pa.types.is_timestamp(column.type):
        return pc.binary_join_element_wise('"', column.cast(pa.string()), '"', "")
    return column.cast(pa.string())


FORMAT = Format(write)
