"""Biconnected components. A graph's δ is the largest of theirs."""

from collections.abc import Iterator

import numpy as np

from edgelift.analysis.adjacency import Adjacency, split_pairs
from edgelift.compute import kernel


def biconnected_parts(graph: Adjacency, root: int) -> Iterator[tuple[int, np.ndarray]]:
    """The node count and edges of the parts of `root`'s component, largest first, but for complete ones."""
    order, low, parts, path, pending = np.zeros((5, graph.node_count), np.int32)
    _depth_first(
        graph.offsets, graph.neighbours, root, graph.offsets.copy(), order, low, parts, path, pending
    )
    hubs, others = split_pairs(graph.edges)
    homes = np.where(order[hubs] > order[others], parts[hubs], parts[others])  # the deeper end's
    sizes = np.bincount(parts) + 1
    counts = np.bincount(homes, minlength=len(sizes))
    edges, stops = graph.edges[np.argsort(homes, kind="stable")], np.cumsum(counts)
    open_parts = np.flatnonzero(counts < sizes * (sizes - 1) // 2)
    for part in open_parts[np.argsort(-sizes[open_parts], kind="stable")]:
        if part:
            yield int(sizes[part]), edges[stops[part] - counts[part] : stops[part]]


@kernel
def _depth_first(
    offsets: np.ndarray,
    neighbours: np.ndarray,
    root: int,
    places: np.ndarray,
    order: np.ndarray,
    low: np.ndarray,
    parts: np.ndarray,
    path: np.ndarray,
    pending: np.ndarray,
) -> None:
    """Hopcroft and Tarjan's search. Numbers, from 1, the part that holds the edge above each node."""
    path[0], order[root], low[root] = root, 1, 1
    depth, visited, waiting, part = 0, 1, 0, 0
    while depth >= 0:
        node = path[depth]
        if places[node] < offsets[node + 1]:
            other = neighbours[places[node]]
            places[node] += 1
            if order[other]:
                low[node] = min(low[node], order[other])
                continue
            depth, visited, waiting = depth + 1, visited + 1, waiting + 1
            path[depth], pending[waiting - 1], order[other], low[other] = other, other, visited, visited
            continue
        depth -= 1
        if depth >= 0:
            parent = path[depth]
            low[parent] = min(low[parent], low[node])
            if low[node] >= order[parent]:
                part += 1
                while not parts[node]:
                    waiting -= 1
                    parts[pending[waiting]] = part
