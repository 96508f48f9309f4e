"""Search among sparse vectors, through each term's list of the rows that have it.

Reading whole lists is exact, but a term that half the catalogue has makes it quadratic. So in a large
catalogue a query reads a budget of entries, the heaviest of each list, and scores its best finds exactly.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from edgelift.compute import kernel
from edgelift.transforms.neighbours import Neighbours, insert
from edgelift.transforms.semantic.recall import RECALL_AT, TUNING_TARGET, recall, sample_of

EXACT_WORK = 4e9  # Entries that an exact search of the whole catalogue may read: a few seconds' worth.
UNLIMITED = 1 << 62
BUDGETS = [1 << power for power in range(10, 16)]
ENTRIES_PER_SCORING = 32  # A query scores one find exactly for so many entries of its budget.
SHORT_LIST = 16  # Lists up to this long are always read whole, so they need no order.
BINS = 1024


class Lists(NamedTuple):
    """A sparse matrix, by row or by term."""

    starts: np.ndarray  # int64
    members: np.ndarray  # uint32, which spares the compiled loops a test for negative indices
    weights: np.ndarray  # float32

    @classmethod
    def of(cls, matrix: csr_array) -> "Lists":
        return cls(
            matrix.indptr.astype(np.int64),
            matrix.indices.astype(np.int32, copy=False).view(np.uint32),
            matrix.data,
        )


def unit_rows(rows: csr_array) -> csr_array:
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

    def __init__(self, vectors: csr_array, shard: range, k: int, exact: bool) -> None:
        self._vectors, self._shard, self._k = vectors, shard, k
        rows = unit_rows(vectors[shard.start : shard.stop])
        self._by_row, self._by_term = Lists.of(rows), Lists.of(rows.tocsc())
        self._budget = UNLIMITED
        lengths = np.diff(self._by_term.starts)
        if not exact and np.square(lengths[lengths > 0] * (vectors.shape[0] / len(shard))).sum() > EXACT_WORK:
            self._sort_heaviest_first(np.flatnonzero(lengths > SHORT_LIST))
            self._tune()

    def neighbours(self, rows: np.ndarray) -> Neighbours:
        queries = unit_rows(self._vectors[rows])
        found = Neighbours.empty(len(rows), self._k)
        depths = self._depths(queries)
        scorings = max(min(self._budget, BUDGETS[-1]) // ENTRIES_PER_SCORING, 2 * self._k)
        sums, touched = np.zeros(len(self._shard), np.float32), np.empty(len(self._shard), np.uint32)
        spread, bins = np.zeros(queries.shape[1], np.float32), np.zeros(BINS + 1, np.int64)
        own = rows.astype(np.int64) - self._shard.start
        _search(
            Lists.of(queries),
            own,
            depths,
            self._by_term,
            self._by_row,
            scorings,
            sums,
            touched,
            spread,
            bins,
            *found,
        )
        found.indices[found.indices >= 0] += self._shard.start
        return found

    def _depths(self, queries: csr_array) -> np.ndarray:
        """How far each term of each query reads its list: the budget, shared in proportion to squared weights."""
        lengths = self._by_term.starts[1:][queries.indices] - self._by_term.starts[queries.indices]
        if self._budget == UNLIMITED:
            return lengths
        depths = np.empty_like(lengths)
        _share_budget(Lists.of(queries), lengths, self._budget, depths)
        return depths

    def _sort_heaviest_first(self, terms: np.ndarray) -> None:
        starts, members, weights = self._by_term
        for start, stop in zip(starts[terms].tolist(), starts[terms + 1].tolist(), strict=True):
            # Positive floats sort as their bits do, and integers sort several times faster than a stable argsort.
            keys = (~np.abs(weights[start:stop]).view(np.int32)).astype(np.int64) << 32 | np.arange(
                start, stop
            )
            order = np.sort(keys) & 0xFFFFFFFF
            members[start:stop], weights[start:stop] = members[order], weights[order]

    def _tune(self) -> None:
        """Take the least budget that reaches the recall target on a sample, or else the largest."""
        sample = sample_of(np.arange(self._vectors.shape[0]))
        truth = self.neighbours(sample).top(RECALL_AT)
        for self._budget in BUDGETS:
            if recall(self.neighbours(sample), truth) >= TUNING_TARGET:
                break


@kernel
def _share_budget(queries: Lists, lengths: np.ndarray, budget: int, depths: np.ndarray) -> None:
    """What short lists leave of their share goes to the longer ones, over a few rounds."""
    for query in range(len(queries.starts) - 1):
        rate = float(budget)  # Entries for a unit of squared weight.
        for _ in range(4):
            spare, open_weight = budget, 1e-9
            for entry in range(queries.starts[query], queries.starts[query + 1]):
                share = queries.weights[entry] * queries.weights[entry]
                depths[entry] = min(lengths[entry], max(int(rate * share), SHORT_LIST))
                if depths[entry] == lengths[entry]:
                    spare -= lengths[entry]
                else:
                    open_weight += share
            rate = max(spare, 0) / open_weight


@kernel
def _search(
    queries: Lists,
    own: np.ndarray,
    depths: np.ndarray,
    by_term: Lists,
    by_row: Lists,
    scorings: int,
    sums: np.ndarray,
    touched: np.ndarray,
    spread: np.ndarray,
    bins: np.ndarray,
    indices: np.ndarray,
    scores: np.ndarray,
) -> None:
    """`sums` (by row), `spread` (by term) and `bins` are scratch space, zero between queries."""
    for query in range(len(own)):
        entries = range(queries.starts[query], queries.starts[query + 1])
        count, whole = _accumulate(queries, entries.start, entries.stop, depths, by_term, sums, touched)
        least_bin, room = (0, count) if whole else _cut(sums, touched, count, scorings, bins)
        for entry in entries:
            spread[queries.members[entry]] = queries.weights[entry]
        floor = np.float32(-np.inf)
        for place in range(count):
            row = touched[place]
            score, sums[row] = sums[row], 0
            if not whole:
                level = int(abs(score) * BINS)
                if score == 0 or level < least_bin or (level == least_bin and room == 0):
                    continue
                room -= level == least_bin
                score = np.float32(0)
                for entry in range(by_row.starts[row], by_row.starts[row + 1]):
                    score += by_row.weights[entry] * spread[by_row.members[entry]]
            if score >= floor and score != 0 and row != own[query]:
                insert(
                    indices[query],
                    scores[query],
                    np.int32(row),
                    max(np.float32(-1), min(score, np.float32(1))),
                )
                floor = scores[query, -1]
        for entry in entries:
            spread[queries.members[entry]] = 0


@kernel
def _accumulate(
    queries: Lists,
    first: int,
    last: int,
    depths: np.ndarray,
    by_term: Lists,
    sums: np.ndarray,
    touched: np.ndarray,
) -> tuple[int, bool]:
    """Add up one query's products. Returns how many rows are in `touched`, and whether every list was read whole."""
    total, whole = 0, True
    for entry in range(first, last):
        term = queries.members[entry]
        total += depths[entry]
        whole &= depths[entry] == by_term.starts[term + 1] - by_term.starts[term]
    count, most_rows = 0, 2 * total >= len(sums)
    for entry in range(first, last):
        start, weight = by_term.starts[queries.members[entry]], queries.weights[entry]
        rows, weights = (
            by_term.members[start : start + depths[entry]],
            by_term.weights[start : start + depths[entry]],
        )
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
    return count, whole


@kernel
def _cut(sums: np.ndarray, touched: np.ndarray, count: int, wanted: int, bins: np.ndarray) -> tuple[int, int]:
    """Where the `wanted` largest sums end: the lowest of their bins, and how many come from that bin."""
    for place in range(count):
        bins[min(int(abs(sums[touched[place]]) * BINS), BINS)] += sums[touched[place]] != 0
    level = BINS
    while level and bins[level] < wanted:
        wanted -= bins[level]
        level -= 1
    bins[:] = 0
    return level, wanted
