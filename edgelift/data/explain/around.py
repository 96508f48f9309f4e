"""The edges at a few nodes, found in one pass over a relation's files."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from edgelift.data import schema
from edgelift.data.explain.results import Node, Step
from edgelift.data.graph import Graph

COLUMNS = ("src_type", "src", "dst_type", "dst", "weight", "label")


class Hop(NamedTuple):
    """An edge seen from the node `start`. Nodes are numbers."""

    start: int
    end: int
    relation: str
    weight: float
    label: str | None
    forward: bool

    def reversed(self) -> "Hop":
        return self._replace(start=self.end, end=self.start, forward=not self.forward)


class Route(NamedTuple):
    """`paths` counts the parallel paths that `hops` stands for."""

    hops: tuple[Hop, ...]
    strength: float
    paths: int = 1


class Surroundings:
    """Reads a graph by node numbers. It holds one file at a time, however large the run."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._nodes = graph.nodes()

    def node(self, number: int) -> Node:
        return Node(*(self._nodes[column][number].as_py() for column in ("type", "id", "title")))

    def step(self, hop: Hop) -> Step:
        return Step(hop.relation, self.node(hop.end), hop.weight, hop.label, hop.forward)

    def edges(
        self,
        relation: str,
        nodes: Collection[int],
        ends: Sequence[str] = ("src", "dst"),
        columns: Sequence[str] = COLUMNS,
    ) -> tuple[pa.Table, np.ndarray, np.ndarray]:
        """The edges that have one of `nodes` at one of `ends`, with the numbers of both their ends."""
        wanted = np.fromiter(nodes, np.int64)
        ids = self._nodes["id"].take(wanted).combine_chunks()
        found = [schema.EDGES.empty_table().select(columns)]
        for block in self.graph.edge_blocks(relation, columns) if relation in self.graph.relations else []:
            found.append(block.filter(np.any([pc.is_in(block[end], ids) for end in ends], axis=0)))
        table = pa.concat_tables(found)
        numbers = dict(zip(("src", "dst"), self.graph.numbers(table), strict=True))
        # Nodes of different types may share an id.
        keep = np.any([np.isin(numbers[end], wanted) for end in ends], axis=0)
        return table.filter(keep), numbers["src"][keep], numbers["dst"][keep]

    def hops(self, relation: str, nodes: Collection[int]) -> Iterator[Hop]:
        """Each edge at one of `nodes`, seen from that node, whichever way it points."""
        table, sources, destinations = self.edges(relation, nodes)
        columns = (
            sources.tolist(),
            destinations.tolist(),
            table["weight"].to_pylist(),
            table["label"].to_pylist(),
        )
        for src, dst, weight, label in zip(*columns, strict=True):
            if src in nodes:
                yield Hop(src, dst, relation, weight, label, True)
            if dst in nodes:
                yield Hop(dst, src, relation, weight, label, False)
