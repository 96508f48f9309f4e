"""The few products that the scorer needs, computed only where they are wanted.

Candidates are `rows × count` int32 arrays of items, padded with -1. A profile is a sparse row over items
with three weights an entry, so one pass over a table gives three features.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from edgelift.compute import kernel

#: Sums are padded to this many terms, so that one compiled kernel serves them all.
MOST_TERMS = 6
#: Unit vectors are stored as int8, times this. Integer sums are exact, so they vectorise.
BYTE_SCALE = 127


class Profiles(NamedTuple):
    """Row `r` has `items[offsets[r]:offsets[r + 1]]`."""

    offsets: np.ndarray
    items: np.ndarray
    weights: np.ndarray  # entries × 3


def identity(size: int) -> sp.csr_array:
    places = np.arange(size + 1, dtype=np.int32)
    return sp.csr_array((np.ones(size, np.float32), places[:-1], places), (size, size))


def as_matrix(items: np.ndarray, scores: np.ndarray, item_count: int) -> sp.csr_array:
    """Padded lists as sparse rows."""
    filled = items >= 0
    offsets = np.concatenate([[0], np.cumsum(filled.sum(axis=1))]).astype(np.int32)
    return sp.csr_array((scores[filled], items[filled], offsets), (len(items), item_count), np.float32)


def to_bytes(vectors: np.ndarray) -> np.ndarray:
    """The directions of some vectors, as int8. Zero rows stay zero."""
    lengths = np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return np.rint(vectors * (BYTE_SCALE / lengths)).astype(np.int8)


def top_sums(
    terms: Sequence[tuple[sp.csr_array, sp.csr_array]], count: int, barred: sp.csr_array | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The `count` largest entries in each row of Σ left @ right, outside `barred`, in no set order.

    Values are not negative, and a row may list a column more than once. Returns columns and values.
    """
    rows, columns = terms[0][0].shape[0], terms[0][1].shape[1]
    arrays = [(*_parts(left), *_parts(right)) for left, right in terms]
    padded = (*arrays, *arrays[:1] * (MOST_TERMS - len(arrays)))
    barred = sp.csr_array((rows, columns), dtype=np.float32) if barred is None else barred
    items, sums = np.full((rows, count), -1, np.int32), np.zeros((rows, count), np.float32)
    scratch = np.zeros(columns, np.float32), np.empty(columns + 1, np.uint32), np.empty(columns, np.float32)
    _top_sums(padded, len(terms), *_parts(barred)[:2], *scratch, items, sums)
    return items, sums


def heaviest(matrix: sp.csr_array, count: int, barred: sp.csr_array | None = None) -> sp.csr_array:
    """Each row's `count` largest entries."""
    count = min(count, int(np.diff(matrix.indptr).max(initial=0)))
    return as_matrix(*top_sums([(identity(matrix.shape[0]), matrix)], count, barred), matrix.shape[1])


def look_up(profiles: Profiles, table: sp.csr_array, candidates: np.ndarray) -> np.ndarray:
    """profiles @ table at the candidates: rows × 3 × count."""
    out = np.zeros((len(candidates), 3, candidates.shape[1]), np.float32)
    _look_up(*_entries(profiles), *_parts(table), candidates, np.zeros(table.shape[1], np.uint16), out)
    return out


def overlaps(profiles: Profiles, rows: sp.csr_array, candidates: np.ndarray) -> np.ndarray:
    """profiles @ rows @ rows.T at the candidates: rows × 3 × count."""
    out = np.zeros((len(candidates), 3, candidates.shape[1]), np.float32)
    _overlaps(*_entries(profiles), *_parts(rows), candidates, np.zeros((rows.shape[1], 3), np.float32), out)
    return out


def cosines(profiles: Profiles, vectors: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """The cosines of profiles @ vectors with the candidates' int8 vectors: rows × 3 × count."""
    out = np.zeros((len(candidates), 3, candidates.shape[1]), np.float32)
    width = vectors.shape[1]
    scratch = np.empty(width, np.float32), np.empty((3, width), np.int16)
    _cosines(*_entries(profiles), _frozen(vectors, np.int8), candidates, *scratch, out)
    return out


def _frozen(array: np.ndarray, dtype: Any) -> np.ndarray:
    """A read-only view, as arrays mapped from disk are: a writable one would be compiled for again."""
    same_bits = array.dtype == np.int32 and dtype == np.uint32  # unsigned indices spare a test for sign
    view = np.ascontiguousarray(array.view(dtype) if same_bits else array, dtype).view()
    view.flags.writeable = False
    return view


def _parts(matrix: sp.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return _entries(Profiles(matrix.indptr, matrix.indices, matrix.data))


def _entries(rows: Profiles) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return _frozen(rows.offsets, np.uint32), _frozen(rows.items, np.uint32), _frozen(rows.weights, np.float32)


@kernel
def _top_sums(
    terms: tuple,
    term_count: int,
    barred_offsets: np.ndarray,
    barred: np.ndarray,
    totals: np.ndarray,
    touched: np.ndarray,
    values: np.ndarray,
    items: np.ndarray,
    sums: np.ndarray,
) -> None:
    count = items.shape[1]
    for row in range(len(items)):
        for place in range(barred_offsets[row], barred_offsets[row + 1]):
            totals[barred[place]] = -np.inf
        size = np.uint64(0)
        for term in range(term_count):
            offsets, middles, weights, right_offsets, columns, right_weights = terms[term]
            for place in range(offsets[row], offsets[row + 1]):
                weight, middle = weights[place], middles[place]
                for entry in range(right_offsets[middle], right_offsets[middle + 1]):
                    column, addend = columns[entry], weight * right_weights[entry]
                    total = totals[column]
                    touched[size] = column
                    size += np.uint64((total == 0) & (addend > 0))
                    totals[column] = total + addend
        for place in range(barred_offsets[row], barred_offsets[row + 1]):
            totals[barred[place]] = 0
        for place in range(size):
            values[place], totals[touched[place]] = totals[touched[place]], 0
        # Positive floats sort as their bits do. Bisect for the least cut that leaves `count` or fewer above.
        bits = values.view(np.int32)
        low, high, above = -1, 0x7F800000 if size > count else 0, 0
        while high - low > 1 and above != count:
            cut, above = (low + high) // 2, 0
            for place in range(size):
                above += bits[place] > np.int32(cut)
            low, high = (cut, high) if above > count else (low, cut)
        filled = 0
        for place in range(size):
            if bits[place] > high:
                items[row, filled], sums[row, filled] = touched[place], values[place]
                filled += 1
        for place in range(size):
            if filled == count:
                break
            if bits[place] == high:
                items[row, filled], sums[row, filled] = touched[place], values[place]
                filled += 1


@kernel
def _look_up(
    offsets: np.ndarray,
    items: np.ndarray,
    weights: np.ndarray,
    table_offsets: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    candidates: np.ndarray,
    slots: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(len(candidates)):
        for slot in range(candidates.shape[1]):
            if candidates[row, slot] >= 0:
                slots[candidates[row, slot]] = slot + 1
        for place in range(offsets[row], offsets[row + 1]):
            for entry in range(table_offsets[items[place]], table_offsets[items[place] + 1]):
                found = slots[columns[entry]]
                if found:
                    for channel in range(3):
                        out[row, channel, found - 1] += weights[place, channel] * values[entry]
        for slot in range(candidates.shape[1]):
            slots[candidates[row, slot]] = 0


@kernel
def _overlaps(
    offsets: np.ndarray,
    items: np.ndarray,
    weights: np.ndarray,
    row_offsets: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    candidates: np.ndarray,
    profile: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(len(candidates)):
        for place in range(offsets[row], offsets[row + 1]):
            for entry in range(row_offsets[items[place]], row_offsets[items[place] + 1]):
                for channel in range(3):
                    profile[columns[entry], channel] += weights[place, channel] * values[entry]
        for slot in range(candidates.shape[1]):
            item = candidates[row, slot]
            if item >= 0:
                first = second = third = np.float32(0)
                for entry in range(row_offsets[item], row_offsets[item + 1]):
                    column, value = columns[entry], values[entry]
                    first += profile[column, 0] * value
                    second += profile[column, 1] * value
                    third += profile[column, 2] * value
                out[row, 0, slot], out[row, 1, slot], out[row, 2, slot] = first, second, third
        for place in range(offsets[row], offsets[row + 1]):
            for entry in range(row_offsets[items[place]], row_offsets[items[place] + 1]):
                for channel in range(3):
                    profile[columns[entry], channel] = 0


@kernel
def _cosines(
    offsets: np.ndarray,
    items: np.ndarray,
    weights: np.ndarray,
    vectors: np.ndarray,
    candidates: np.ndarray,
    total: np.ndarray,
    profile: np.ndarray,
    out: np.ndarray,
) -> None:
    width, unit = vectors.shape[1], np.float32(1 / (BYTE_SCALE * 16_000))
    for row in range(len(candidates)):
        for channel in range(3):
            for axis in range(width):
                total[axis] = 0
            for place in range(offsets[row], offsets[row + 1]):
                weight, item = weights[place, channel], items[place]
                for axis in range(width):
                    total[axis] += weight * np.float32(vectors[item, axis])
            square = np.float32(1e-12)
            for axis in range(width):
                square += total[axis] * total[axis]
            scale = np.float32(16_000 / square**0.5)
            for axis in range(width):
                profile[channel, axis] = total[axis] * scale
        for slot in range(candidates.shape[1]):
            if candidates[row, slot] >= 0:
                item = np.uint32(candidates[row, slot])
                first = second = third = np.int32(0)
                for axis in range(width):
                    value = vectors[item, axis]
                    first = np.int32(first + value * profile[0, axis])
                    second = np.int32(second + value * profile[1, axis])
                    third = np.int32(third + value * profile[2, axis])
                out[row, 0, slot], out[row, 1, slot], out[row, 2, slot] = (
                    first * unit,
                    second * unit,
                    third * unit,
                )
