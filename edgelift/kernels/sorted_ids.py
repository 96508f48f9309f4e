"""Merge joins of sorted, distinct ids, which are ten times as quick as hashing a million of them."""

from typing import Any

import numpy as np
import pyarrow as pa

from edgelift.compute import kernel
from edgelift.kernels.csr import read_only


def find_in_sorted(ids: pa.Array, known: pa.Array) -> np.ndarray:
    """Each id's place in `known`, or -1."""
    return np.maximum(_places(ids, known), -1)


def sorted_union(known: pa.Array, ids: pa.Array) -> pa.Array:
    places = _places(ids, known)
    new = np.flatnonzero(places < 0)
    order = np.insert(np.arange(len(known)), ~places[new], len(known) + new)
    return pa.concat_arrays([known, ids]).take(order)


def _places(ids: pa.Array, known: pa.Array) -> np.ndarray:
    """Each id's place in `known` or, bitwise inverted, the place that it would be inserted at."""
    places = np.empty(len(ids), np.int32)
    _merge(*_bytes_of(ids), *_bytes_of(known), places)
    return places


def _bytes_of(ids: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    _, offsets, content = ids.cast(pa.string()).buffers()
    ends = np.frombuffer(offsets, np.uint32)[ids.offset : ids.offset + len(ids) + 1]
    return read_only(ends, np.uint32), read_only(np.frombuffer(content, np.uint8), np.uint8)


@kernel
def _merge(
    offsets: np.ndarray, content: np.ndarray, known_offsets: np.ndarray, known: np.ndarray, places: np.ndarray
) -> None:
    place = 0
    for row in range(len(places)):
        order: Any = 1
        while place < len(known_offsets) - 1:
            ours, our_end = np.int64(offsets[row]), np.int64(offsets[row + 1])
            theirs, their_end = np.int64(known_offsets[place]), np.int64(known_offsets[place + 1])
            while ours < our_end and theirs < their_end and content[ours] == known[theirs]:
                ours, theirs = ours + 1, theirs + 1
            # The first bytes that differ. An id that has ended comes first.
            order = (np.int64(content[ours]) if ours < our_end else -1) - (
                np.int64(known[theirs]) if theirs < their_end else -1
            )
            if order <= 0:
                break
            place += 1
        places[row] = place if order == 0 else ~place
