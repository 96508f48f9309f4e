"""A few users and items with their new edges, so that a reader can judge those by eye."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from edgelift.analysis.coverage import TAIL, of_type
from edgelift.analysis.network import Network
from edgelift.data.graph import Graph

ROWS = 4
EXAMPLES = {"item": 6, "user": 3}
RELATIONS = {"item": ("semantic", "item_knn"), "user": ("interaction", "pseudo_label")}


class Example(NamedTuple):
    name: str
    interactions: int
    #: For each relation, the best neighbours' names and weights; for `interaction`, the latest if known.
    neighbours: dict[str, list[tuple[str, float]]]


def choose(run: Graph, before: Network, seed: int) -> list[Example]:
    """Drawn at random from the cold, the tail and the rest in turn, never picked for looking good."""
    random, found = np.random.default_rng(seed), []
    for node_type, count in EXAMPLES.items():
        relations = [relation for relation in RELATIONS[node_type] if relation in run.relations]
        if not set(relations) - {"interaction"}:
            continue
        nodes = random.permutation(np.flatnonzero(of_type(before, node_type)))
        segments = np.digitize(before.degrees[nodes], [1, TAIL + 1])
        turns = np.empty(len(nodes), np.int64)
        for segment in range(3):
            turns[segments == segment] = np.arange(np.count_nonzero(segments == segment))
        nodes = nodes[np.lexsort((segments, turns))[: 4 * count]]
        ids = before.nodes["id"].take(nodes).combine_chunks()
        edges = {relation: _edges_from(run, relation, ids) for relation in relations}
        shown = []
        for node, node_id in zip(nodes.tolist(), ids, strict=True):
            lists = {relation: _best(before, table, node_id) for relation, table in edges.items()}
            if lists := {relation: rows for relation, rows in lists.items() if rows}:
                shown.append(Example(before.name(node), int(before.degrees[node]), lists))
        found += sorted(shown[:count], key=lambda example: example.interactions)
    return found


def _edges_from(run: Graph, relation: str, ids: pa.Array) -> pa.Table:
    """Some nodes' edges to items, best first, with each item's `number`."""
    blocks = run.edge_blocks(relation, ["src", "dst", "weight", "position"])
    edges = pa.concat_tables(block.filter(pc.is_in(block["src"], ids)) for block in blocks)
    edges = edges.append_column("number", [run.index("item", edges["dst"]) + run.offsets["item"]])
    return edges.sort_by([("weight", "descending"), ("position", "descending")])


def _best(network: Network, edges: pa.Table, node_id: pa.Scalar) -> list[tuple[str, float]]:
    rows = edges.filter(pc.equal(edges["src"], node_id)).slice(0, ROWS).to_pylist()
    return [(network.name(row["number"]), row["weight"]) for row in rows]
