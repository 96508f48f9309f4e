"""An undirected, unweighted graph in the form that the geometry kernels read."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from edgelift.compute import kernel
from edgelift.errors import EdgeliftError

MOST_EDGES = 500_000_000  # so that the kernels' places fit 32 bits


@dataclass(frozen=True)
class Adjacency:
    """Node `v` has `neighbours[offsets[v]:offsets[v + 1]]`, in rising order.

    Nodes are numbered by rising degree, so an edge's *hub*, its end with more neighbours, is its larger
    number. An edge is one int64 (see `join_pairs`), so sorting edges brings each hub's together.
    """

    offsets: np.ndarray  # int64, nodes + 1
    neighbours: np.ndarray  # uint32, 2 × edges
    edges: np.ndarray  # int64, sorted
    labels: np.ndarray  # int32: the caller's number for each node

    @classmethod
    def from_ends(cls, sources: np.ndarray, targets: np.ndarray) -> Self:
        """Build from rows of small numbers. Directions, repeats, self-loops and lone nodes are dropped."""
        if len(sources) > MOST_EDGES:
            raise EdgeliftError(f"The graph has {len(sources):,} edges; geometry handles {MOST_EDGES:,}.")
        pairs = distinct_pairs(sources, targets)
        degrees = sum(
            np.bincount(ends, minlength=pairs.max(initial=0) // 2**32 + 1) for ends in split_pairs(pairs)
        )
        labels = np.argsort(degrees, kind="stable")[np.count_nonzero(degrees == 0) :].astype(np.int32)
        numbers = _inverse(labels)
        larger, smaller = (numbers[ends] for ends in split_pairs(pairs))
        del pairs
        edges = distinct_pairs(larger, smaller)
        del larger, smaller
        offsets = np.concatenate([[0], np.cumsum(np.take(degrees, labels))])
        neighbours = np.empty(2 * len(edges), np.uint32)
        _fill_neighbours(edges, offsets.copy(), neighbours)
        return cls(offsets, neighbours, edges, labels)

    @property
    def node_count(self) -> int:
        return len(self.labels)

    @cached_property
    def degrees(self) -> np.ndarray:
        return np.diff(self.offsets)

    @cached_property
    def volumes(self) -> np.ndarray:
        """The sum of the degrees of each node's neighbours."""
        return np.add.reduceat(
            self.degrees.astype(np.int32)[self.neighbours], self.offsets[:-1], dtype=np.int32
        )

    def nodes_of(self, labels: np.ndarray) -> np.ndarray:
        """The nodes that some of the caller's numbers became; -1 for those without an edge."""
        return self._numbers[np.minimum(labels, len(self._numbers) - 1)]

    @cached_property
    def _numbers(self) -> np.ndarray:
        return _inverse(self.labels)

    def around(self, node: int) -> np.ndarray:
        return self.neighbours[self.offsets[node] : self.offsets[node + 1]]

    def distances_from(self, node: int) -> np.ndarray:
        """Every node's distance from one node; -1 in other components."""
        return _search(self.offsets, self.neighbours, np.array([node], np.int32))[0]

    @cached_property
    def _forest(self) -> tuple[np.ndarray, np.ndarray, bool]:
        return _search(self.offsets, self.neighbours, np.arange(self.node_count, dtype=np.int32)[::-1].copy())

    @property
    def components(self) -> np.ndarray:
        """Each node's component, named by its node of highest degree."""
        return self._forest[1]

    @property
    def is_bipartite(self) -> bool:
        return self._forest[2]


def join_pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Spell each unordered pair of numbers as one int64, the larger in the upper half."""
    pairs = np.empty(len(first), np.int64)
    larger, smaller = split_pairs(pairs)
    np.maximum(first, second, out=larger)
    np.minimum(first, second, out=smaller)
    return pairs


def split_pairs(pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Views of the larger and the smaller number of each pair."""
    halves = pairs.view(np.int32)
    return (halves[1::2], halves[::2]) if np.little_endian else (halves[::2], halves[1::2])


def distinct_pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The pairs that some edges join, sorted, without self-loops, directions or repeats."""
    pairs, loops = join_pairs(first, second), first == second
    return distinct(pairs[~loops] if loops.any() else pairs)


def distinct(values: np.ndarray) -> np.ndarray:
    """`np.unique` for an array that may be sorted in place, which is several times faster and smaller."""
    values.sort()
    repeats = values[1:] == values[:-1]
    return values[np.concatenate([[True], ~repeats])] if repeats.any() else values


def _inverse(labels: np.ndarray) -> np.ndarray:
    numbers = np.full(labels.max(initial=-1) + 2, -1, np.int32)
    numbers[labels] = np.arange(len(labels), dtype=np.int32)
    return numbers


def _search(
    offsets: np.ndarray, neighbours: np.ndarray, roots: np.ndarray
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Search breadth first from each root not yet reached: depths, roots, and whether no cycle is odd."""
    depths, owners, queue = np.full((3, len(offsets) - 1), -1, np.int32)
    return depths, owners, _breadth_first(offsets, neighbours, roots, depths, owners, queue)


@kernel
def _fill_neighbours(edges: np.ndarray, places: np.ndarray, neighbours: np.ndarray) -> None:
    for edge in edges:
        hub, other = edge >> 32, edge & 0xFFFFFFFF
        neighbours[places[hub]], neighbours[places[other]] = other, hub
        places[hub] += 1
        places[other] += 1


@kernel
def _breadth_first(
    offsets: np.ndarray,
    neighbours: np.ndarray,
    roots: np.ndarray,
    depths: np.ndarray,
    owners: np.ndarray,
    queue: np.ndarray,
) -> bool:
    head = tail = 0
    bipartite = True
    for root in roots:
        if depths[root] >= 0:
            continue
        depths[root], queue[tail] = 0, root
        tail += 1
        while head < tail:
            node = queue[head]
            head += 1
            owners[node], depth = root, depths[node]
            for place in range(offsets[node], offsets[node + 1]):
                other = neighbours[place]
                bipartite &= depths[other] != depth
                if depths[other] < 0:
                    depths[other], queue[tail] = depth + 1, other
                    tail += 1
    return bipartite
