"""Exact search among sparse vectors, through each term's list of the rows that have it."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from edgelift.compute import kernel
from edgelift.transforms.neighbours import Neighbours, insert


class Lists(NamedTuple):
    """A sparse matrix, by row or by term."""

    starts: np.ndarray  # int64
    members: np.ndarray  # uint32, which spares the compiled loops a test for negative indices
    weights: np.ndarray  # float32

    @classmethod
    def of(cls, matrix: csr_array) -> "Lists":
        members = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
        return cls(matrix.indptr.astype(np.int64), members, matrix.data)

    def lengths(self, lists: np.ndarray) -> np.ndarray:
        return self.starts[1:][lists] - self.starts[lists]


def unit_copy(rows: csr_array) -> csr_array:
    """A float32 copy at unit length, in which rows that are zero or not finite are empty."""
    rows = csr_array(rows, dtype=np.float32, copy=True)
    rows.sum_duplicates()
    counts = np.diff(rows.indptr)
    lengths = np.sqrt(np.add.reduceat(np.square(rows.data, dtype=np.float64), rows.indptr[:-1][counts > 0]))
    lengths[~np.isfinite(lengths) | (lengths == 0)] = np.nan
    rows.data[:] = np.nan_to_num(rows.data / np.repeat(lengths, counts[counts > 0]), copy=False)
    rows.eliminate_zeros()
    return rows


class PostingsIndex:
    """Rows that share no term are not neighbours."""

    def __init__(self, vectors: csr_array, shard: range, k: int) -> None:
        self.vectors, self.shard, self.k = vectors, shard, k
        rows = unit_copy(vectors[shard.start : shard.stop])
        self.by_row, self.by_term = Lists.of(rows), Lists.of(rows.tocsc())

    def neighbours(self, rows: np.ndarray) -> Neighbours:
        found = Neighbours.empty(len(rows), self.k)
        sums, touched = np.zeros(len(self.shard), np.float32), np.empty(len(self.shard), np.uint32)
        _search(self.queries(rows), rows, self.shard.start, self.by_term, sums, touched, found)
        return found

    def queries(self, rows: np.ndarray) -> Lists:
        return Lists.of(unit_copy(self.vectors[rows]))

    def exact_work(self) -> float:
        """How many entries an exact search of the whole catalogue reads, if all shards are like this."""
        lengths = np.diff(self.by_term.starts)
        return float(np.square(lengths[lengths > 0] * (self.vectors.shape[0] / len(self.shard))).sum())


@kernel
def offer(found: Neighbours, query: int, row: Any, score: Any) -> None:
    """Insert a sum of products, which rounding may have carried past 1."""
    row, score = np.int32(row), max(np.float32(-1), min(score, np.float32(1)))
    insert(found.indices[query], found.scores[query], row, score)


@kernel
def _search(
    queries: Lists,
    own: np.ndarray,
    first_row: int,
    by_term: Lists,
    sums: np.ndarray,
    touched: np.ndarray,
    found: Neighbours,
) -> None:
    """`own` is each query's row. `sums`, which is zero between queries, and `touched` are scratch space."""
    for query in range(len(own)):
        count = _accumulate(queries, query, by_term, sums, touched)
        floor = np.float32(-np.inf)
        for place in range(count):
            row = touched[place]
            score, sums[row] = sums[row], 0
            if score >= floor and score != 0 and first_row + row != own[query]:
                offer(found, query, first_row + row, score)
                floor = found.scores[query, -1]


@kernel
def _accumulate(queries: Lists, query: int, by_term: Lists, sums: np.ndarray, touched: np.ndarray) -> int:
    """Add up one query's products. Lists the rows that may have a sum in `touched`, and counts them."""
    entries, total, count = range(queries.starts[query], queries.starts[query + 1]), 0, 0
    for entry in entries:
        total += by_term.starts[queries.members[entry] + 1] - by_term.starts[queries.members[entry]]
    most_rows = 2 * total >= len(sums)  # Then looking at every row is cheaper than keeping track.
    for entry in entries:
        term, weight = queries.members[entry], queries.weights[entry]
        part = slice(by_term.starts[term], by_term.starts[term + 1])
        rows, weights = by_term.members[part], by_term.weights[part]
        if most_rows:
            for place in range(len(rows)):
                sums[rows[place]] += weight * weights[place]
        else:
            for place in range(len(rows)):
                touched[count] = rows[place]
                count += sums[rows[place]] == 0
                sums[rows[place]] += weight * weights[place]
    if most_rows:
        count = len(sums)
        for row in range(count):
            touched[row] = row
    return count
