"""Text files, written a column at a time, and ids spelt so that any parser leaves them alone."""

import re
from typing import BinaryIO, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from edgelift.compute import blocks

Column: TypeAlias = pa.Array | pa.ChunkedArray
ROWS_PER_WRITE = 1 << 16

# What pandas reads as a missing value, and RecBole's padding.
RESERVED_WORDS = (
    "#N/A", "#NA", "1.#IND", "1.#QNAN", "<NA>", "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null",
    "[PAD]",
)  # fmt: skip
_RESERVED = "|".join(map(re.escape, RESERVED_WORDS))
# Separators, quotes and the escape itself; the start of a formula or of a reserved word; and the
# underscore of a final `_inverse`, since PyKEEN drops relations that end so.
_UNSAFE = re.compile(rf'[%"\s\x00-\x1f\x7f-\x9f]|\A[=+\-@]|\A(?=(?:{_RESERVED})\Z).|_(?=inverse\Z)')


def token(text: str) -> str:
    """Percent-encode the few characters that a consumer would misread. `urllib.parse.unquote` undoes it."""
    return _UNSAFE.sub(lambda found: "".join(f"%{byte:02X}" for byte in found[0].encode()), text)


def tokens(column: Column) -> pa.Array:
    return pa.array([token(text) for text in column.to_pylist()], pa.string())


def inert(column: Column) -> Column:
    """Put an apostrophe before text that a spreadsheet would run.

    Text that starts with an apostrophe gets one too, so removing one leading apostrophe always undoes it.
    """
    # Most columns have only a few distinct first bytes, and none that needs the slower search.
    starts = pc.unique(pc.binary_slice(column.cast(pa.binary()), 0, 1)).drop_null()
    if all(start.isalnum() for start in starts.to_pylist()):
        return column
    return pc.replace_substring_regex(column, r"^(['\t\r\n]|[\s\pZ]*[=+\-@＝＋－＠])", r"'\1")


def joined(*parts: Column | str, separator: str = "") -> Column:
    """Join columns and constants, row by row. Numbers are spelt out, and a null is empty."""
    texts = [part if isinstance(part, str) else part.cast(pa.string()) for part in parts]
    return pc.binary_join_element_wise(*texts, separator, null_handling="replace")


def write_rows(file: BinaryIO, *parts: Column | str, separator: str = "\t", end: str = "\n") -> None:
    """Write a line for each row of the columns. Nothing is quoted."""
    count = next(len(part) for part in parts if not isinstance(part, str))
    for rows in blocks(count, ROWS_PER_WRITE):
        block = [part if isinstance(part, str) else part[rows.start : rows.stop] for part in parts]
        lines = joined(joined(*block, separator=separator), end)
        for chunk in lines.chunks if isinstance(lines, pa.ChunkedArray) else [lines]:
            whole = pa.ListArray.from_arrays(np.array([0, len(chunk)], np.int32), chunk)
            file.write(pc.binary_join(whole, "")[0].as_buffer())
