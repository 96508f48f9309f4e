"""Writing edges: the one place where indices become the user's ids again."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from edgelift.compute import blocks
from edgelift.data import schema
from edgelift.pipeline.work import Output
from edgelift.transforms.neighbours import Neighbours

EDGES_PER_FILE = 1_000_000


class Nodes(NamedTuple):
    """Ids, and their one type or a type for each."""

    type: str | pa.Array
    ids: pa.Array

    def at(self, indices: Any) -> "Nodes":
        return Nodes(
            self.type if isinstance(self.type, str) else self.type.take(indices), self.ids.take(indices)
        )


def edge_table(src: Nodes, dst: Nodes, weight: float | np.ndarray, **columns: Any) -> pa.Table:
    """Edges in the output's schema. `columns` may hold `label`, `rating`, `time` and `position`."""
    count = len(src.ids)
    columns["weight"] = np.full(count, weight, np.float32)
    for end, nodes in {"src": src, "dst": dst}.items():
        columns[f"{end}_type"] = pa.repeat(nodes.type, count) if isinstance(nodes.type, str) else nodes.type
        columns[end] = nodes.ids
    filled = [
        columns[field.name] if field.name in columns else pa.nulls(count, field.type)
        for field in schema.EDGES
    ]
    return pa.table(filled, schema=schema.EDGES)


def write_edges(
    out: Output, relation: str, src: Nodes, dst: Nodes, weight: float | np.ndarray, **columns: Any
) -> None:
    """Publish and count one block's edges of a relation."""
    table = edge_table(src, dst, weight, **columns)
    for part in blocks(len(table), EDGES_PER_FILE):
        out.publish_table(f"edges/relation={relation}", table.slice(part.start, len(part)))
    out.note(edges={relation: len(table)})


def write_neighbours(
    out: Output, relation: str, src: Nodes, block: range, dst: Nodes, found: Neighbours
) -> None:
    """Publish the lists of the sources in `block`, with their scores as weights."""
    rows, neighbours, scores = found.pairs()
    write_edges(out, relation, src.at(rows + block.start), dst.at(neighbours), scores)
