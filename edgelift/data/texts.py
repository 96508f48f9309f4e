"""Changing only those texts of a column that need it, since most need nothing and Python is slow."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from edgelift.data.arrays import Column

Change = Callable[[pa.Array], pa.Array]


def whole(column: Column) -> pa.Array:
    """A column as one array, copied only if it is in pieces."""
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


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
