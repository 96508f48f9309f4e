"""Shortest paths from 256 nodes at once, one bit each, and the diameter."""

from typing import NamedTuple, Self

import numpy as np

from edgelift.analysis.adjacency import Adjacency
from edgelift.analysis.flow import count_bits
from edgelift.compute import blocks, kernel, map_threads

BATCH = 256
SWEEPS = 3


class Component(NamedTuple):
    """A connected part of a graph, seen from near its middle."""

    graph: Adjacency
    nodes: np.ndarray  # int32, rising
    depths: np.ndarray  # each of those nodes' distance from a central one
    longest: int  # the longest distance met while looking for it

    @classmethod
    def largest(cls, graph: Adjacency) -> Self:
        """Find a centre by sweeps: each starts from the node that is nearest to all the far ones so far."""
        nodes = np.flatnonzero(graph.components == np.bincount(graph.components).argmax()).astype(np.int32)
        best = depths = graph.distances_from(nodes[-1])[nodes]
        farthest = np.zeros_like(best)
        for _ in range(SWEEPS):
            farthest = np.maximum(farthest, graph.distances_from(nodes[depths.argmax()])[nodes])
            centre = np.flatnonzero(farthest == farthest.min())[-1]
            if depths[centre] == 0:
                break
            depths = graph.distances_from(nodes[centre])[nodes]
            best = depths if depths.max() < best.max() else best
        return cls(graph, nodes, best, int(farthest.max()))

    @property
    def radius(self) -> int:
        """The true radius or a little more."""
        return int(self.depths.max())

    @property
    def is_long(self) -> bool:
        """Bits share work only where they arrive together, so here one search for each source is quicker."""
        return self.radius > 48

    def steps(self, batch: int = BATCH) -> int:
        """About how much work one call of `distances` takes."""
        passes = batch if self.is_long else 2 * (self.radius + 1)
        return passes * (len(self.graph.neighbours) + 4 * self.graph.node_count)

    def distances(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The distances (targets × sources) from at most BATCH distinct nodes to any distinct others."""
        table = np.empty((len(targets), len(sources)), np.int32)
        self._search(sources, targets, table)
        return table

    def diameter(self, known: int, budget: float, workers: int | None) -> tuple[int, int]:
        """Bounds on the diameter, given a distance that is `known` to occur; equal if `budget` steps suffice.

        A pair that is farther apart than the longest known has an end deeper than half of that, so only
        the deepest nodes need searching from (Crescenzi et al.'s iFUB).
        """
        order = np.argsort(-self.depths, kind="stable")
        nodes, depths = self.nodes[order], self.depths[order]
        low, done = max(known, self.longest), 0
        affordable = BATCH * int(min(budget / self.steps(), len(nodes)))

        def farthest(batch: range) -> int:
            targets = nodes[: np.count_nonzero(depths + depths[done] > low)]
            return self._search(nodes[done:][batch.start : batch.stop], targets, np.empty((0, 0), np.int32))

        while count := min(int(np.count_nonzero(2 * depths[done:] > low)), affordable - done, 8 * BATCH):
            low = max(low, *map_threads(farthest, blocks(count, BATCH), workers))
            done += count
        return low, max(low, 2 * int(depths[done]))

    def _search(self, sources: np.ndarray, targets: np.ndarray, table: np.ndarray) -> int:
        """Fill `table`, unless it is empty, and return the longest distance from a source to a target."""
        if self.is_long:
            longest = 0
            for column, source in enumerate(sources):
                distances = self.graph.distances_from(source)[targets]
                longest = max(longest, int(distances.max()))
                if len(table):
                    table[:, column] = distances
            return longest
        seen, fresh = np.empty((2, self.graph.node_count, BATCH // 64), np.int64)
        seen[:] = np.packbits(np.arange(BATCH) >= len(sources), bitorder="little").view("<i8")
        rows, marks, changed, near = np.full((4, self.graph.node_count), -1, np.int32)
        rows[targets] = np.arange(len(targets))
        places = np.arange(len(sources))
        changed[places], fresh[places] = sources, seen[0]
        fresh[places, places // 64] |= 1 << places % 64
        scratch = seen, fresh, changed, near, marks
        # No shortest path leads through a leaf, and leaves come first.
        inner = np.searchsorted(self.nodes, np.int32(np.searchsorted(self.graph.degrees, 2)))
        needed = np.concatenate([self.nodes[:inner][rows[self.nodes[:inner]] >= 0], self.nodes[inner:]])
        graph = self.graph.offsets, self.graph.neighbours, needed
        return _spread(*graph, len(sources), len(targets), rows, table, *scratch)


@kernel
def _spread(
    offsets: np.ndarray,
    neighbours: np.ndarray,
    nodes: np.ndarray,
    count: int,
    waiting: int,
    rows: np.ndarray,
    table: np.ndarray,
    seen: np.ndarray,
    fresh: np.ndarray,
    changed: np.ndarray,
    near: np.ndarray,
    marks: np.ndarray,
) -> int:
    """Grow the set of sources that each node has `seen`, a level at a time, until the targets have all.

    A level starts with the new sets (`fresh`) of `count` nodes (`changed`). Targets are the `waiting` nodes
    that have `rows` in `table`, which is filled unless it is empty. Returns the longest distance to one.
    """
    level = 0
    while True:
        volume = 0
        for place in range(count):
            node = changed[place]
            volume += offsets[node + 1] - offsets[node]
            if rows[node] >= 0:
                waiting -= fresh[place, 0] & fresh[place, 1] & fresh[place, 2] & fresh[place, 3] == -1
                for word in range(4 if len(table) else 0):
                    bits = fresh[place, word] ^ seen[node, word]
                    while bits:
                        table[rows[node], 64 * word + count_bits(~bits & (bits - 1))] = level
                        bits &= bits - 1
            for word in range(4):
                seen[node, word] = fresh[place, word]
        if not waiting or not count:
            return level
        level += 1

        candidates = nodes
        if volume < len(nodes):  # a thin front: only its neighbours can change
            size = 0
            for node in changed[:count]:
                for other in neighbours[offsets[node] : offsets[node + 1]]:
                    if marks[other] != level:
                        marks[other], near[size] = level, other
                        size += 1
            candidates = near[:size]
        count = 0
        for node in candidates:
            a, b, c, d = seen[node, 0], seen[node, 1], seen[node, 2], seen[node, 3]
            place = offsets[node + 1]
            while place > offsets[node] and a & b & c & d != -1:  # hubs first: they have seen most
                place -= 1
                other = neighbours[place]
                a, b, c, d = a | seen[other, 0], b | seen[other, 1], c | seen[other, 2], d | seen[other, 3]
            changed[count], fresh[count, 0], fresh[count, 1], fresh[count, 2], fresh[count, 3] = (
                node,
                a,
                b,
                c,
                d,
            )
            count += (a ^ seen[node, 0]) | (b ^ seen[node, 1]) | (c ^ seen[node, 2]) | (
                d ^ seen[node, 3]
            ) != 0
