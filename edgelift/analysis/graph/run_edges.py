"""A run's edges in bounded memory: all of them, or the subgraph around a random sample of its users.

Every node draws a rank. An item takes the lowest of its own and its users', and an attribute value or entity
likewise from its items. A sample is the edges whose ends both rank below a threshold: the same shop with
fewer customers. Smaller samples nest inside larger ones, so the threshold can fall while edges are read.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from edgelift.analysis.graph.edge_list import EdgeList, slices
from edgelift.data.graph import Graph
from edgelift.data.schema import BUILT_IN_RELATIONS
from edgelift.errors import EdgeliftError

#: Relations that say two nodes do not belong together.
NOT_CONNECTIONS = ("negative",)
#: Read first, because they settle the items' ranks.
USER_TO_ITEM = ("interaction", "pseudo_label")
#: An attribute value is left out if this share of the items with attributes have it, and half of all items.
COMMON_SHARE = 0.9


@dataclass(frozen=True)
class NumberedEdges:
    """A block of one relation's edges, with the `Graph`'s numbers for their ends."""

    relation: str
    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class RunEdges:
    """`edge_list` has `interaction` first, and may be a sample. The counts are those of the whole run."""

    edge_list: EdgeList
    ranks: np.ndarray
    users: int
    threshold: float
    interactions: np.ndarray  # each node's training pairs
    labels: np.ndarray  # each node's pseudo-labels
    label_weights: np.ndarray  # their total weight
    #: The `relation`, `value` and `share` of items of each attribute value that was left out.
    common_values: list[dict[str, Any]]
    #: Gives all of the run's edges, a block at a time.
    blocks: Callable[[], Iterable[NumberedEdges]]

    @classmethod
    def read(cls, run: Graph, seed: int = 0, max_rows: int | None = None, lengths: str | None = None) -> Self:
        """With `lengths`, an edge's length is 1 / weight, and one with no weight above 0 is no connection."""
        if lengths not in (None, "weight"):
            raise EdgeliftError(
                f"A run has no column {lengths!r}. Give --lengths weight, for lengths of 1 / weight."
            )
        held = [block for relation in connections(run) for block in number_edges(run, relation)]
        return cls.of(run, lambda: held, seed, max_rows, lengths is not None)

    @classmethod
    def of(
        cls,
        run: Graph,
        blocks: Callable[[], Iterable[NumberedEdges]],
        seed: int,
        max_rows: int | None,
        has_lengths: bool = False,
    ) -> Self:
        """`blocks` gives the relations in the order of `connections`."""
        nodes, (users, items) = named_nodes(run), (run.manifest["nodes"][kind] for kind in ("user", "item"))
        ranks = np.random.default_rng(seed).random(len(nodes), np.float32)
        (interactions, labels, attributes), weights = (
            np.zeros((3, len(nodes)), np.int32),
            np.zeros(len(nodes)),
        )
        held, threshold = [], 1.0
        for numbered in blocks():
            name, sources, targets, weight = vars(numbered).values()
            inherits = slice(None) if name in USER_TO_ITEM else targets >= users + items
            np.minimum.at(ranks, targets[inherits], ranks[sources[inherits]])
            for ends in (sources, targets):
                if name == "interaction" or name not in BUILT_IN_RELATIONS:
                    np.add.at(interactions if name == "interaction" else attributes, ends, np.int32(1))
                elif name == "pseudo_label":
                    np.add.at(labels, ends[weight > 0], np.int32(1))
                    np.add.at(weights, ends, weight.astype(float))
            block = EdgeList(nodes, sources, targets, slices({name: len(sources)}))
            if has_lengths:
                block = replace(block, lengths=weight).filter(weight > 0)
            held.append(_below(block, ranks, threshold))
            if max_rows and sum(len(each.sources) for each in held) > max_rows:
                threshold = _threshold(held, ranks, max_rows * 3 // 4)
                held = [_below(each, ranks, threshold) for each in held]
        pa.default_memory_pool().release_unused()

        described = np.count_nonzero(attributes[users : users + items])
        is_common = attributes >= max(COMMON_SHARE * described, items / 2, 1)
        is_common[: users + items] = False
        common = [
            {"relation": row["type"], "value": row["id"], "share": int(count) / items}
            for row, count in zip(nodes.filter(is_common).to_pylist(), attributes[is_common], strict=True)
        ]
        held = [each.filter(~is_common[each.targets]) for each in held]
        edge_list = EdgeList.concatenate(held)
        if edge_list.lengths is None:
            edge_list = replace(edge_list, ignored_weights=("weight",))
        else:
            edge_list = replace(edge_list, lengths=1 / edge_list.lengths.astype(float))
        return cls(edge_list, ranks, users, threshold, interactions, labels, weights, common, blocks)

    @property
    def user_share(self) -> float:
        return float(np.mean(self.ranks[: self.users] <= self.threshold))

    @property
    def is_sample(self) -> bool:
        return self.threshold < 1

    def sample(self, max_rows: int) -> Self:
        """The largest sample of about `max_rows` rows at most."""
        if len(self.edge_list.sources) <= max_rows:
            return self
        threshold = _threshold([self.edge_list], self.ranks, max_rows)
        return replace(self, edge_list=_below(self.edge_list, self.ranks, threshold), threshold=threshold)


def named_nodes(run: Graph) -> pa.Table:
    return run.nodes().select(["type", "id", "title"])


def connections(run: Graph) -> list[str]:
    """The relations to read, in order."""
    return sorted(set(run.relations) - set(NOT_CONNECTIONS), key=[*USER_TO_ITEM, *run.relations].index)


def number_edges(run: Graph, relation: str, files: range | None = None) -> Iterator[NumberedEdges]:
    """One relation's edges, or those in some of its `files`."""
    tables = run.edge_blocks(relation, ["src_type", "src", "dst_type", "dst", "weight"], True, files)
    for block in _joined(tables, run.node_count):
        yield NumberedEdges(relation, *run.numbers(block), block["weight"].to_numpy())


def _joined(tables: Iterable[pa.Table], rows: int) -> Iterator[pa.Table]:
    """Tables of at least so many rows, but for the last. Numbering any table has to hash every node's id."""
    held: list[pa.Table] = []
    for table in tables:
        held.append(table)
        if sum(map(len, held)) >= rows:
            yield pa.concat_tables(held)
            held = []
    if held:
        yield pa.concat_tables(held)


def _row_ranks(edge_list: EdgeList, ranks: np.ndarray) -> np.ndarray:
    return np.maximum(ranks[edge_list.sources], ranks[edge_list.targets])


def _below(edge_list: EdgeList, ranks: np.ndarray, threshold: float) -> EdgeList:
    return edge_list.filter(_row_ranks(edge_list, ranks) <= threshold) if threshold < 1 else edge_list


def _threshold(parts: list[EdgeList], ranks: np.ndarray, rows: int) -> float:
    """The rank that keeps about `rows` rows, and at least one user's interactions."""
    found = np.concatenate([_row_ranks(part, ranks) for part in parts])
    first = found[: sum(part.relations.get("interaction", slice(0)).stop for part in parts)].min()
    found.partition(rows)
    return float(max(found[rows], first))
