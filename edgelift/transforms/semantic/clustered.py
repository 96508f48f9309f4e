"""An inverted file for large catalogues, over clusters from FAISS's k-means.

A stock inverted file takes queries one by one and so waits on memory. Here every vector is also a query, so
all the queries that probe a cluster meet it in one matrix product. A query probes each cluster whose centroid
is within a gap of its nearest, and the gap is the least that reaches the recall target on a sample.
"""

import numpy as np

from edgelift.compute import map_threads
from edgelift.transforms.neighbours import Neighbours
from edgelift.transforms.semantic.codes import Coded, centre_of, encode, products
from edgelift.transforms.semantic.cosine import directions, usable
from edgelift.transforms.semantic.recall import RECALL_AT, TUNING_TARGET, sample_of
from edgelift.transforms.semantic.scan import scan, scan_all, tiles

CLUSTERS_PER_ROOT = 2  # Times the square root of the number of vectors.
TRAINING_ROWS_PER_CLUSTER = 24
TRAINING_ROUNDS = 5
CAUTION = (
    0.2  # Rounding errors are nearly independent, so this share of their worst case is almost never passed.
)
LEAST_GAP = 1e-4
PROBES_AT_ONCE = 1 << 23  # Bounds memory on data so shapeless that queries probe most clusters.


class ClusteredIndex:
    def __init__(self, vectors: np.ndarray, shard: range, k: int, workers: int) -> None:
        self._vectors, self._k = vectors, k
        rows = usable(vectors, shard)
        self._centre = centre_of(vectors, rows)
        members = self._encode(rows)
        members = members if members.listable.all() else members.take(members.listable)
        self._clusters: list[tuple[Coded, np.ndarray]] = []
        if not len(rows):
            return
        self._centroids = self._train(members.rows)
        self._centroid_columns = self._centroids.columns()
        nearest = map_threads(
            lambda tile: self._closeness(members.take(tile)).argmax(axis=1), tiles(len(members.rows)), workers
        )
        homes = np.concatenate(nearest)
        self._gap = self._tune(members, homes, workers)
        for places in _grouped(homes, len(self._centroids.rows)):
            cluster = members.take(places)
            self._clusters.append((cluster._replace(codes=cluster.codes[:0].copy()), cluster.columns()))

    def search(self, block: range) -> tuple[np.ndarray, Neighbours]:
        queries = self._encode(usable(self._vectors, block))
        found = Neighbours.empty(len(queries.rows), self._k)
        if self._clusters:
            gap, short = self._gap, np.arange(len(queries.rows))
            while len(
                short
            ):  # A query whose clusters hold fewer than k vectors looks further, until it has seen all.
                found.indices[short], found.scores[short] = -1, -np.inf
                self._probe(queries, short, gap, found)
                short = short[(found.indices[short, -1] < 0) & (gap <= 2)]
                gap *= 2
        return queries.rows, found

    def _encode(self, rows: np.ndarray) -> Coded:
        return encode(self._vectors, rows, self._centre, self._k, CAUTION)

    def _train(self, rows: np.ndarray) -> Coded:
        import faiss

        faiss.omp_set_num_threads(1)
        count = max(1, min(int(CLUSTERS_PER_ROOT * len(rows) ** 0.5), len(rows) // TRAINING_ROWS_PER_CLUSTER))
        kmeans = faiss.Kmeans(
            len(self._centre), count, niter=TRAINING_ROUNDS, spherical=True, min_points_per_centroid=1
        )
        kmeans.train(directions(self._vectors, sample_of(rows, size=count * TRAINING_ROWS_PER_CLUSTER)))
        centroids = kmeans.centroids
        centroids[~centroids.any(axis=1), 0] = (
            1  # Opposite vectors can cancel, and a centroid needs a direction.
        )
        centroids.flags.writeable = False
        return encode(centroids, np.arange(count, dtype=np.int32), self._centre, self._k, caution=0.0)

    def _closeness(self, queries: Coded) -> np.ndarray:
        """Cosines with the centroids (queries × clusters), apart from a constant in each row."""
        closeness = products(queries.codes, self._centroid_columns).astype(np.float32)
        closeness *= queries.steps[:, None]
        closeness *= self._centroids.steps
        closeness += self._centroids.offsets
        return closeness

    def _tune(self, members: Coded, homes: np.ndarray, workers: int) -> float:
        """The gap within which the clusters of enough of a sample's true neighbours lie."""
        sample = self._encode(sample_of(usable(self._vectors, range(len(self._vectors)))))
        truth = Neighbours.empty(len(sample.rows), min(self._k, RECALL_AT))
        halves = tiles(len(sample.rows))
        map_threads(
            lambda half: scan_all(
                self._vectors, sample.take(half), members, Neighbours(*(each[half] for each in truth))
            ),
            halves,
            workers,
        )
        asked, neighbours, _ = truth.pairs()
        closeness = self._closeness(sample)
        gaps = (
            closeness.max(axis=1)[asked] - closeness[asked, homes[np.searchsorted(members.rows, neighbours)]]
        )
        return (
            float(np.quantile(gaps, TUNING_TARGET, method="higher")) + LEAST_GAP if len(gaps) else LEAST_GAP
        )

    def _probe(self, queries: Coded, places: np.ndarray, gap: float, found: Neighbours) -> None:
        """Search for the queries at `places`, gathering their probes so that each cluster is visited seldom."""
        askers, probed = [], []
        for tile in tiles(len(places)):
            closeness = self._closeness(queries.take(places[tile]))
            near = np.flatnonzero(closeness >= closeness.max(axis=1, keepdims=True) - np.float32(gap))
            askers.append(places[tile][near // len(self._clusters)])
            probed.append((near % len(self._clusters)).astype(np.int32))
            if tile.stop == len(places) or sum(map(len, probed)) > PROBES_AT_ONCE:
                self._visit(queries, np.concatenate(askers), np.concatenate(probed), found)
                askers, probed = [], []

    def _visit(self, queries: Coded, askers: np.ndarray, probed: np.ndarray, found: Neighbours) -> None:
        for (members, columns), probes in zip(
            self._clusters, _grouped(probed, len(self._clusters)), strict=True
        ):
            for tile in tiles(len(probes) if len(members.rows) else 0):
                places = askers[probes[tile]]
                scan(self._vectors, queries.take(places), members, columns, found, places)


def _grouped(labels: np.ndarray, count: int) -> list[np.ndarray]:
    """The places that hold each label from 0 to `count`, ascending."""
    order = np.argsort(
        labels.astype(np.min_scalar_type(count)), kind="stable"
    )  # Narrow integers get a radix sort.
    return np.split(order, np.cumsum(np.bincount(labels, minlength=count))[:-1])
