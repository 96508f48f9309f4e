"""A few users and items with their new edges, so that a reader can judge those by eye."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from edgelift.analysis.graph.run_edges import RunEdges
from edgelift.analysis.report.coverage import segments

ROWS = 4
EXAMPLES = {"user": 3, "item": 3}
RELATIONS = {"user": ("interaction", "pseudo_label"), "item": ("semantic", "item_knn")}


class Example(NamedTuple):
    name: str
    interactions: int
    #: For each relation, the best neighbours' names and weights; for `interaction`, the latest if known.
    neighbours: dict[str, list[tuple[str, float]]]


def choose(edges: RunEdges, seed: int) -> list[Example]:
    """Drawn at random from the cold, the tail and the rest in turn, never picked for looking good."""
    random, found, name = np.random.default_rng(seed), [], edges.edge_list.name
    candidates = {kind: _candidates(edges, kind, 8 * count, random) for kind, count in EXAMPLES.items()}
    lists = _lists(edges, np.concatenate(list(candidates.values())))
    for node_type, count in EXAMPLES.items():
        shown: list[Example] = []
        for node in candidates[node_type].tolist():
            own = {relation: rows for relation in RELATIONS[node_type] if (rows := lists[relation, node])}
            if own.keys() - {"interaction"} and len(shown) < count:
                named = {
                    relation: [(name(item), weight) for item, weight in rows]
                    for relation, rows in own.items()
                }
                shown.append(Example(name(node), int(edges.interactions[node]), named))
        found += sorted(shown, key=lambda example: example.interactions)
    return found


def _candidates(edges: RunEdges, node_type: str, count: int, random: np.random.Generator) -> np.ndarray:
    groups = segments(edges, node_type).values()
    drawn = [random.choice(group, min(count, len(group)), replace=False) for group in groups]
    turns = np.concatenate([np.arange(len(group)) for group in drawn])
    return np.concatenate(drawn)[np.argsort(turns, kind="stable")[:count]]


def _lists(edges: RunEdges, nodes: np.ndarray) -> dict[tuple[str, int], list[tuple[int, float]]]:
    """By relation and node, its first few items and weights. Interactions are stored oldest first."""
    is_wanted, found = np.bincount(nodes, minlength=len(edges.ranks)) > 0, defaultdict(list)
    for block in edges.blocks():
        if any(block.relation in relations for relations in RELATIONS.values()):
            rows = np.flatnonzero(is_wanted[block.sources])
            columns = (column[rows].tolist() for column in (block.sources, block.targets, block.weights))
            for node, item, weight in zip(*columns, strict=True):
                found[block.relation, node].append((item, weight))
    for (relation, _), pairs in found.items():
        pairs[:] = (pairs[::-1] if relation == "interaction" else sorted(pairs, key=lambda pair: -pair[1]))[
            :ROWS
        ]
    return found
