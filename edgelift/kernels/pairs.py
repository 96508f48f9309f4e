"""Loops over pairs of rows of two tables. Each is one pass, where torch would gather the rows first."""

import numpy as np

from edgelift.compute import kernel
from edgelift.kernels.rows import add_row, dot_rows


@kernel
def pair_dots(left: np.ndarray, rows: np.ndarray, right: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """left[rows[k]] · right[columns[k]] for each k."""
    dots = np.empty(len(rows), np.float32)
    for pair in range(len(rows)):
        dots[pair] = dot_rows(left, rows[pair], right, columns[pair])
    return dots


@kernel
def add_rows(
    out: np.ndarray, rows: np.ndarray, table: np.ndarray, columns: np.ndarray, scales: np.ndarray
) -> None:
    """out[rows[k]] += scales[k] × table[columns[k]] for each k."""
    for pair in range(len(rows)):
        add_row(out, rows[pair], scales[pair], table, columns[pair])
