"""Sparse matrix products by Gustavson's row-wise method, of which only the largest entries are kept."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp

from edgelift.compute import kernel
from edgelift.kernels.csr import Csr
from edgelift.kernels.prefetch import AHEAD, prefetch

Rows = TypeVar("Rows", bound=Any)
#: Sums are padded to this many terms, so that one compiled kernel serves them all.
MAX_TERMS = 6
#: Unit vectors are stored as int8, times this.
BYTE_SCALE = 127
INFINITY_BITS = 0x7F800000


def identity(size: int) -> sp.csr_array:
    places = np.arange(size + 1, dtype=np.int32)
    return sp.csr_array((np.ones(size, np.float32), places[:-1], places), (size, size))


def as_matrix(items: np.ndarray, scores: np.ndarray, item_count: int) -> sp.csr_array:
    """Padded lists as sparse rows."""
    filled = items >= 0
    offsets = np.concatenate([[0], np.cumsum(filled.sum(axis=1))]).astype(np.int32)
    return sp.csr_array((scores[filled], items[filled], offsets), (len(items), item_count), np.float32)


def stack_fields(parts: Sequence[Rows]) -> Rows:
    """Join dataclasses whose fields are arrays, sparse arrays or None, each of a block of rows."""
    joined = {}
    for name, first in vars(parts[0]).items():
        column = [getattr(part, name) for part in parts]
        if first is not None:
            joined[name] = sp.vstack(column, "csr") if sp.issparse(first) else np.concatenate(column)
    return replace(parts[0], **joined)


def to_bytes(vectors: np.ndarray) -> np.ndarray:
    """The directions of some vectors, as int8. Zero rows stay zero."""
    lengths = np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return np.rint(vectors * (BYTE_SCALE / lengths)).astype(np.int8)


def top_sums(
    terms: Sequence[tuple[sp.csr_array, sp.csr_array]], count: int, barred: sp.csr_array | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The `count` largest entries in each row of Σ left @ right, outside `barred`, in no set order.

    Values are not negative, and a row may list a column more than once. Returns columns, padded with -1, and
    values. Unlike `top_k_product` it sorts nothing, so hundreds of entries a row cost no more than a few.
    """
    rows, columns = terms[0][0].shape[0], terms[0][1].shape[1]
    arrays = [(Csr.of(left), Csr.of(right)) for left, right in terms]
    padded = (*arrays, *arrays[:1] * (MAX_TERMS - len(arrays)))
    items, sums = np.full((rows, count), -1, np.int32), np.zeros((rows, count), np.float32)
    totals, values = np.zeros((2, columns), np.float32)
    touched, chosen = np.empty(columns + 1, np.uint32), np.empty(count + 1, np.uint32)
    scratch = totals, touched, values, values.view(np.int32), chosen
    _top_sums(padded, len(terms), Csr.empty(rows) if barred is None else Csr.of(barred), scratch, items, sums)
    return items, sums


def heaviest(matrix: sp.csr_array, count: int) -> sp.csr_array:
    """Each row's `count` largest entries."""
    count = min(count, int(np.diff(matrix.indptr).max(initial=0)))
    return as_matrix(*top_sums([(identity(matrix.shape[0]), matrix)], count), matrix.shape[1])


@kernel
def accumulate(
    left: Csr, row: int, right: Csr, totals: np.ndarray, touched: np.ndarray, size: np.uint64
) -> np.uint64:
    """Add a row of left @ right to `totals`.

    A column whose total leaves 0 is appended to the `size` that are in `touched`. Returns their new number.
    """
    (offsets, middles, weights), (right_offsets, columns, right_weights) = left, right
    last = len(middles) - 1
    for place in range(offsets[row], offsets[row + 1]):
        soon, later = middles[min(place + AHEAD, last)], middles[min(place + 2 * AHEAD, last)]
        prefetch(right_offsets, later, later + 2)
        prefetch(columns, right_offsets[soon], right_offsets[soon + 1])
        prefetch(right_weights, right_offsets[soon], right_offsets[soon + 1])
        weight, middle = weights[place], middles[place]
        for entry in range(right_offsets[middle], right_offsets[middle + 1]):
            column, addend = columns[entry], weight * right_weights[entry]
            total = totals[column]
            touched[size] = column
            size += np.uint64((total == 0) & (addend != 0))
            totals[column] = total + addend
    return size


@kernel
def _top_sums(
    terms: tuple, term_count: int, barred: Csr, scratch: tuple, items: np.ndarray, sums: np.ndarray
) -> None:
    totals, touched, values, bits, chosen = scratch  # `bits` is `values` as int32
    for row in range(len(items)):
        for place in range(barred.offsets[row], barred.offsets[row + 1]):
            totals[barred.columns[place]] = -np.inf
        size = np.uint64(0)
        for term in range(term_count):
            size = accumulate(terms[term][0], row, terms[term][1], totals, touched, size)
        for place in range(barred.offsets[row], barred.offsets[row + 1]):
            totals[barred.columns[place]] = 0
        for place in range(size):
            values[place], totals[touched[place]] = totals[touched[place]], 0
        for place in range(_choose_largest(bits, size, items.shape[1], chosen)):
            items[row, place], sums[row, place] = touched[chosen[place]], values[chosen[place]]


@kernel
def _choose_largest(bits: np.ndarray, size: np.uint64, count: int, chosen: np.ndarray) -> np.uint64:
    """List the places of the `count` largest of `size` positive floats, which sort as their bits do."""
    low, high, above = -1, INFINITY_BITS if size > count else 0, np.int32(0)
    while high - low > 1 and above != count:  # For the least cut that leaves `count` or fewer above it.
        cut, above = (low + high) >> 1, np.int32(0)
        for place in range(size):
            above = np.int32(above + np.int32(bits[place] > np.int32(cut)))
        low, high = (cut, high) if above > count else (low, cut)
    filled = np.uint64(0)
    for place in range(size):
        chosen[filled] = place
        filled += np.uint64(bits[place] > high)
    for place in range(size):
        if filled == count:
            break
        chosen[filled] = place
        filled += np.uint64(bits[place] == high)
    return filled
