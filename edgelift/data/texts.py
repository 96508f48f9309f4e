"""Changing only those texts of a column that need it, since most need nothing and Python is slow."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from edgelift.data.arrays import Column

Change = Callable[[pa.Array], pa.Array]


def whole(column: Column) -> pa.Array:
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def where(texts: Column, pattern: str, change: Change) -> pa.Array:
    """Apply `change` to the texts that hold `pattern`, which is in RE2's syntax."""
    texts = whole(texts)
    found = pc.match_substring_regex(texts, pattern)
    if not found.true_count:
        return texts
    if found.true_count == len(texts):
        return change(texts)
    return pc.replace_with_mask(texts, found, change(texts.filter(found)))


def each(function: Callable[[str], str]) -> Change:
    return lambda texts: pa.array([function(text) for text in texts.to_pylist()], texts.type)
