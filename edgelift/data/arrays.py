"""Sorting, grouping, hashing and id numbering over whole columns."""

from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

Column: TypeAlias = pa.Array | pa.ChunkedArray


def number_ids(ids: Column) -> tuple[pa.Array, np.ndarray]:
    """The distinct ids in byte order, and each row's place among them."""
    encoded = pc.dictionary_encode(ids)
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    order = pc.sort_indices(encoded.dictionary)
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order))
    return encoded.dictionary.take(order), places[encoded.indices]


def find_ids(ids: Column, known: Column) -> np.ndarray:
    """Each id's place in `known`, or -1."""
    if pa.types.is_dictionary(ids.type):  # look up each distinct id once
        ids = ids.combine_chunks() if isinstance(ids, pa.ChunkedArray) else ids
        return find_ids(ids.dictionary, known)[ids.indices.to_numpy()]
    return np.array(pc.index_in(ids, known).fill_null(-1), np.int32)


def hash_texts(texts: Column, seed: int = 0) -> np.ndarray:
    """A 64-bit hash of every text, the same on every machine. A null counts as empty."""
    digest = xxhash.xxh3_64_intdigest
    contents = texts.cast(pa.large_binary()).fill_null(b"").to_pylist()
    return np.fromiter((digest(content, seed) for content in contents), np.uint64, len(contents))


def mix(first: np.ndarray, second: np.ndarray | int) -> np.ndarray:
    """Combine two 64-bit hashes into one (the SplitMix64 finaliser)."""
    mixed = first * np.uint64(0x9E3779B97F4A7C15) + np.asarray(second, np.uint64)
    mixed = (mixed ^ (mixed >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> 27)) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> 31)


def sort_order(*keys: np.ndarray) -> np.ndarray:
    """The stable order by the first key, then the second, and so on. Keys hold no NaN.

    Several times faster than `np.lexsort`: each pass packs a key's rank above the row's current place,
    and sorts plain integers.
    """
    order = places = np.arange(len(keys[0]), dtype=np.int64)
    for key in reversed(keys):
        if not len(key) or (low := key.min()) == (high := key.max()):
            continue
        if key.dtype.kind == "i" and int(high) - int(low) < 2**31:
            ranks = key.astype(np.int64) - low
        else:
            ranks = np.unique(key, return_inverse=True)[1]
        packed = ranks[order] << 32 | places
        packed.sort()
        order = order[packed & 0xFFFFFFFF]
    return order


def group_starts(keys: np.ndarray) -> np.ndarray:
    """Whether each row is the first of its run of equal keys."""
    starts = np.ones(len(keys), bool)
    starts[1:] = keys[1:] != keys[:-1]
    return starts


def group_ranks(keys: np.ndarray) -> np.ndarray:
    """Each row's place, from 0, within its run of equal keys."""
    places = np.arange(len(keys))
    return places - np.maximum.accumulate(np.where(group_starts(keys), places, 0))
