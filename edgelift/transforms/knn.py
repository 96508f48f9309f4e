"""ItemKNN and UserKNN, as in NESCL: the nearest rows of a 0/1 matrix by cosine.

Rows are items and columns users for `item_knn`, and the other way round for `user_knn`.
"""

from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from edgelift.compute import blocks, kernel, map_threads
from edgelift.data.arrays import group_starts, sort_order
from edgelift.kernels.csr import Csr, read_only
from edgelift.kernels.neighbours import Neighbours, group_count, insert, threshold
from edgelift.kernels.prefetch import AHEAD, prefetch

#: A column with d rows costs d² steps. The search is exact while all columns together stay under the
#: larger of these two allowances.
EXACT_STEPS = 2_000_000_000
STEPS_PER_ENTRY = 500
#: Under a cap, this many candidates a neighbour are scored again exactly.
SHORTLIST_FACTOR = 4
BLOCK_ROWS = 2048
#: More counts than this outgrow the cache, so each is asked for so many entries before it is raised.
CACHED_COUNTS, COUNTS_AHEAD = 250_000, 32


class KnnIndex(NamedTuple):
    """A matrix by rows, and its inverted index in shards of rows."""

    rows: Csr
    shards: list[Csr]
    cap: int | None  # the most rows that a column proposes

    @classmethod
    def of(
        cls, matrix: sp.sparray | sp.spmatrix, memory_bytes: int = 2**62, targets: np.ndarray | None = None
    ) -> Self:
        """Any value but 0 counts as 1. Only rows in the mask `targets` are neighbours, but all have lists."""
        matrix = sp.csr_array(matrix)
        if not (matrix.has_canonical_format and matrix.data.all()):
            matrix = matrix != 0
            matrix.sort_indices()
        return cls.of_lists(
            Csr.from_arrays(matrix.indptr, matrix.indices), matrix.shape[1], memory_bytes, targets
        )

    @classmethod
    def of_lists(cls, rows: Csr, width: int, memory_bytes: int, targets: np.ndarray | None) -> Self:
        """From each row's sorted columns. It takes four more bytes an entry, and no others."""
        numbers = np.arange(len(rows.offsets) - 1)
        cap = hub_cap(_column_counts(rows, numbers, width))
        shards, room = [], np.full(width, cap or len(numbers))
        for shard in _shards(rows, numbers if targets is None else np.flatnonzero(targets), memory_bytes):
            shards.append(transposed(rows, width, shard, room))
            room -= shards[-1].lengths()
        return cls(rows, shards, cap)

    def search(self, block: range, k: int) -> Neighbours:
        """The top `k` of a block of rows. Under a cap a neighbour may be missed, but every score is exact."""
        scales = (1 / np.sqrt(np.maximum(self.rows.lengths(), 1))).astype(np.float32)
        k = min(k, len(scales))
        width = k * SHORTLIST_FACTOR if self.cap else k
        found, (counts, repeated) = (
            Neighbours.empty(len(block), width),
            np.empty((2, len(scales) + 1), np.uint32),
        )
        scratch = counts, repeated, np.empty_like(scales), np.empty(group_count(width), np.float32)
        for shard in self.shards:
            counts[:] = 0
            _search(block.start, self.rows, shard, scales, scratch, found)
        if not self.cap:
            return found
        rescored = Neighbours.empty(len(block), k)
        _rescore(block.start, self.rows, found.indices, rescored)
        return rescored


def hub_cap(degrees: np.ndarray) -> int | None:
    """How many rows a column may propose if the search is to stay within its allowance; None for all."""
    entries = int(degrees.sum())
    allowance = max(EXACT_STEPS, STEPS_PER_ENTRY * entries)
    if degrees @ degrees <= allowance:
        return None
    degrees = np.sort(degrees)
    steps = np.cumsum(degrees**2) + degrees * (entries - np.cumsum(degrees))
    exact = degrees[steps <= allowance]
    return int((allowance - exact @ exact) // (entries - exact.sum()))


def _shards(matrix: Csr, rows: np.ndarray, memory_bytes: int) -> list[np.ndarray]:
    """The rows by degree and then index, in runs whose inverted lists take about half of the memory at most.

    That is the order in which a column proposes them, since sharing it raises a small row's cosine most.
    """
    degrees = matrix.lengths()
    rows = rows[sort_order(degrees[rows])].astype(np.uint16 if len(degrees) < 2**16 else np.uint32)
    shard = (
        np.cumsum(degrees[rows], dtype=np.int64) * np.dtype(np.uint32).itemsize // max(memory_bytes // 2, 1)
    )
    return np.split(rows, np.flatnonzero(group_starts(shard))[1:])


def transposed(rows: Csr, width: int, order: np.ndarray | None = None, room: np.ndarray | None = None) -> Csr:
    """For each column, the rows that have it: all, or as many as its `room` of those in `order`.

    They keep the type of `order`, which has 16 bits if those suffice.
    """
    order = np.arange(len(rows.offsets) - 1, dtype=np.uint32) if order is None else order
    counts = _column_counts(rows, order, width)
    offsets = np.concatenate([[0], np.cumsum(counts if room is None else np.minimum(counts, room))])
    listed = np.empty(offsets[-1], order.dtype)
    _list_rows(rows, order.astype(np.int64), offsets[:-1].copy(), offsets[1:], listed)
    return Csr.from_arrays(offsets)._replace(columns=read_only(listed, listed.dtype))


def _column_counts(rows: Csr, order: np.ndarray, width: int) -> np.ndarray:
    counts = np.zeros(width, np.int64)
    _list_rows(rows, order.astype(np.int64), counts, np.zeros(width, np.int64), np.empty(0, np.uint32))
    return counts


def cosine_knn(matrix: sp.sparray | sp.spmatrix, k: int, workers: int | None = None) -> Neighbours:
    """Every row's top `k` other rows. Any value but 0 counts as 1. Neighbours share a column at least."""
    index, work = KnnIndex.of(matrix), blocks(matrix.shape[0], BLOCK_ROWS) or [range(0)]
    return Neighbours.stack(map_threads(lambda block: index.search(block, k), work, workers))


@kernel
def _list_rows(
    rows: Csr, order: np.ndarray, places: np.ndarray, ends: np.ndarray, listed: np.ndarray
) -> None:
    """A counting sort. Every entry moves its column's place on, but only those before its end are listed."""
    for row in order:
        for column in rows.columns[rows.offsets[row] : rows.offsets[row + 1]]:
            if places[column] < ends[column]:
                listed[places[column]] = row
            places[column] += 1


@kernel
def _cosine(common: Any, offsets: np.ndarray, row: int, other: Any) -> np.float32:
    # Squared first, so that equal fractions round to equal scores and ties are real ties.
    product = (offsets[row + 1] - offsets[row]) * (offsets[other + 1] - offsets[other])
    return np.float32(np.sqrt(common * common / product))


@kernel
def _search(start: int, rows: Csr, shard: Csr, scales: np.ndarray, scratch: tuple, lists: Neighbours) -> None:
    (offsets, columns, _), (column_offsets, proposed, _) = rows, shard
    counts, repeated, rough, maxima = scratch
    base = np.uint32(0)  # A row's counts start here, above all earlier rows', so that none has to be cleared.
    for place in range(len(lists.indices)):
        row = start + place
        first, end = offsets[row], offsets[row + 1]
        best, best_scores = lists.indices[place], lists.scores[place]
        found, twice = np.uint64(0), np.uint32(base + np.uint32(2))
        for own in range(first, end):
            column, soon = columns[own], columns[min(int(np.int64(own)) + AHEAD, len(columns) - 1)]
            prefetch(proposed, column_offsets[soon], column_offsets[soon + 1])
            for entry in range(column_offsets[column], column_offsets[column + 1]):
                if len(counts) > CACHED_COUNTS and entry + COUNTS_AHEAD < column_offsets[column + 1]:
                    ahead = proposed[entry + COUNTS_AHEAD]
                    prefetch(counts, ahead, ahead + 1)
                other = proposed[entry]
                counts[other] = count = np.uint32(max(counts[other], base) + np.uint32(1))
                repeated[found] = other
                found += np.uint64(count == twice)
        counts[row] = base

        # Rows that share several columns. The margin covers the rounding of the rough scores.
        for entry in range(found):
            rough[entry] = np.float32(counts[repeated[entry]] - base) * scales[repeated[entry]]
        floor = max(threshold(rough[:found], len(best), maxima) * np.float32(0.99999), np.float32(0))
        for entry in range(found):
            if rough[entry] > floor:
                index = np.int64(repeated[entry])
                shared = np.int64(counts[index] - base)
                insert(best, best_scores, np.int32(index), _cosine(shared, offsets, row, index))

        # Rows that share one column. A column lists them best first, so its first loser ends it.
        least = best_scores[-1] / scales[row] * np.float32(0.9999)
        for own in range(first, end):
            column = columns[own]
            for entry in range(column_offsets[column], column_offsets[column + 1]):
                other = proposed[entry]
                if scales[other] < least:
                    break
                if counts[other] - base == 1:
                    score = _cosine(np.int64(1), offsets, row, np.int64(other))
                    if score < best_scores[-1] or (score == best_scores[-1] and other > best[-1]):
                        break
                    insert(best, best_scores, np.int32(other), score)
                    least = best_scores[-1] / scales[row] * np.float32(0.9999)
        base = np.uint32(base + end - first)


@kernel
def _rescore(start: int, rows: Csr, shortlists: np.ndarray, found: Neighbours) -> None:
    (offsets, columns, _), (indices, scores) = rows, found
    for place in range(len(indices)):
        row = start + place
        for other in shortlists[place]:
            if other < 0:
                break
            few, many = columns[offsets[row] : offsets[row + 1]], columns[offsets[other] : offsets[other + 1]]
            if len(few) > len(many):
                few, many = many, few
            shared, low = 0, 0
            for column in few:
                high = len(many)
                while low < high:
                    middle = (low + high) // 2
                    low, high = (middle + 1, high) if many[middle] < column else (low, middle)
                shared += low < len(many) and many[low] == column
            insert(indices[place], scores[place], other, _cosine(shared, offsets, row, np.int64(other)))
