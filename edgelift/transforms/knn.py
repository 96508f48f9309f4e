"""NESCL's neighbours: rows of a 0/1 matrix, ranked by common columns / √(degree × degree).

Rows are items and columns users for `item_knn`, and the other way round for `user_knn`.
"""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from edgelift.compute import blocks, kernel, map_threads
from edgelift.data.arrays import group_ranks, group_starts, sort_order
from edgelift.transforms.neighbours import Neighbours, insert

#: A column with d rows costs d² steps. The search is exact while all columns together stay under the
#: larger of these two allowances.
EXACT_STEPS = 2_000_000_000
STEPS_PER_ENTRY = 500
#: Under a cap, this many candidates a neighbour are scored again exactly.
SHORTLIST_FACTOR = 4
BLOCK_ROWS = 2048


class Lists(NamedTuple):
    """List `i` is `values[offsets[i]:offsets[i + 1]]`."""

    offsets: np.ndarray  # int64
    values: np.ndarray  # uint32, which spares the kernels a test for negative indices

    @classmethod
    def of_rows(cls, matrix: sp.csr_array) -> "Lists":
        """Each row's columns, in ascending order."""
        matrix = matrix if matrix.has_sorted_indices else matrix.sorted_indices()
        return cls(matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32))


def hub_cap(matrix: sp.csr_array) -> int | None:
    """How many rows a column may propose if the search is to stay within its allowance; None for all."""
    degrees = np.bincount(matrix.indices).astype(np.int64)
    allowance = max(EXACT_STEPS, STEPS_PER_ENTRY * matrix.nnz)
    if degrees @ degrees <= allowance:
        return None
    degrees.sort()
    steps = np.cumsum(degrees**2) + degrees * (matrix.nnz - np.cumsum(degrees))
    exact = degrees[steps <= allowance]
    return int((allowance - exact @ exact) // (matrix.nnz - exact.sum()))


def shard_targets(matrix: sp.csr_array, memory_bytes: int) -> list[range | None]:
    """Ranges of rows whose `proposals` each take about half of the memory at most; `[None]` if all do."""
    shard = matrix.indptr[:-1].astype(np.int64) * np.dtype(np.uint32).itemsize // max(memory_bytes // 2, 1)
    bounds = [*np.flatnonzero(group_starts(shard)).tolist(), matrix.shape[0]]
    return [range(*each) for each in pairwise(bounds)] if len(bounds) > 2 else [None]


def proposals(matrix: sp.csr_array, cap: int | None, targets: range | None = None) -> Lists:
    """The rows that each column proposes as neighbours, among `targets` (one shard) or all.

    A column over the cap keeps its rows of least degree, because sharing it raises their cosine most.
    """
    columns = Lists.of_rows(matrix.T.tocsr())
    if cap is None and targets is None:
        return columns
    owners = np.repeat(np.arange(matrix.shape[1], dtype=np.int32), np.diff(columns.offsets))
    kept = np.ones(len(owners), bool)
    if cap is not None:
        kept[sort_order(owners, np.diff(matrix.indptr)[columns.values])] = group_ranks(owners) < cap
    if targets is not None:
        kept &= (columns.values >= targets.start) & (columns.values < targets.stop)
    counts = np.bincount(owners[kept], minlength=matrix.shape[1])
    return Lists(np.concatenate([[0], np.cumsum(counts)]), columns.values[kept])


def search_block(block: range, rows: Lists, shards: Iterable[Lists], k: int, capped: bool) -> Neighbours:
    """The top `k` of a block of rows. Under a cap, a true neighbour may be missed but every score is exact."""
    degrees = np.diff(rows.offsets)
    scales = (1 / np.sqrt(np.maximum(degrees, 1))).astype(np.float32)
    k = min(k, len(degrees))
    found = Neighbours.empty(len(block), k * SHORTLIST_FACTOR if capped else k)
    for shard in shards:
        _search(block.start, *rows, *shard, scales, *found)
    if not capped:
        return found
    rescored = Neighbours.empty(len(block), k)
    _rescore(block.start, *rows, found.indices, *rescored)
    return rescored


def cosine_knn(matrix: sp.sparray | sp.spmatrix, k: int, workers: int | None = None) -> Neighbours:
    """Every row's top `k` other rows. Any stored value counts as 1; rows that share nothing are no neighbours."""
    matrix = sp.csr_array(matrix)
    cap = hub_cap(matrix)
    rows, shards = Lists.of_rows(matrix), [proposals(matrix, cap)]
    work = blocks(matrix.shape[0], BLOCK_ROWS) or [range(0)]
    return Neighbours.stack(
        map_threads(lambda block: search_block(block, rows, shards, k, bool(cap)), work, workers)
    )


@kernel
def _cosine(common: int, offsets: np.ndarray, row: int, other: int) -> np.float32:
    # Squared first, so that equal fractions round to equal scores and ties are real ties.
    product = (offsets[row + 1] - offsets[row]) * (offsets[other + 1] - offsets[other])
    return np.float32(np.sqrt(common * common / product))


@kernel
def _search(
    start: int,
    offsets: np.ndarray,
    columns: np.ndarray,
    column_offsets: np.ndarray,
    proposed: np.ndarray,
    scales: np.ndarray,
    indices: np.ndarray,
    scores: np.ndarray,
) -> None:
    common = np.zeros(len(scales), np.int32)
    touched = np.empty(len(scales) + 1, np.uint32)
    for place in range(len(indices)):
        row = start + place
        count = np.uint32(0)
        for column in columns[offsets[row] : offsets[row + 1]]:
            for entry in range(np.uint64(column_offsets[column]), np.uint64(column_offsets[column + 1])):
                other = proposed[entry]
                touched[count] = other
                count += np.uint32(common[other] == 0)
                common[other] += 1
        common[row] = 0
        best, best_scores = indices[place], scores[place]
        floor = np.float32(1e-30)
        for entry in range(count):
            other = touched[entry]
            shared = common[other]
            common[other] = 0
            if np.float32(shared) * scales[other] >= floor:
                insert(
                    best,
                    best_scores,
                    np.int32(other),
                    _cosine(np.int64(shared), offsets, row, np.int64(other)),
                )
                floor = max(floor, best_scores[-1] / scales[row] * np.float32(0.99999))


@kernel
def _rescore(
    start: int,
    offsets: np.ndarray,
    columns: np.ndarray,
    shortlists: np.ndarray,
    indices: np.ndarray,
    scores: np.ndarray,
) -> None:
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
