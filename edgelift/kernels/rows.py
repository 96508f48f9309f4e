"""Arithmetic on rows of matrices, named by index: making a view of one would cost more than the work."""

from functools import partial

import numpy as np

from edgelift.compute import kernel
from edgelift.kernels.prefetch import prefetch

#: For work so small that a call would double it. Sums may be reordered, so that they can be vectorised.
inlined_kernel = partial(kernel, forceinline=True, fastmath={"reassoc", "contract"})
ONE = np.float32(1)
#: An unsigned one spares numba a test for sign.
Index = int | np.uint32


@inlined_kernel
def add_row(totals: np.ndarray, total: Index, weight: np.float32, rows: np.ndarray, row: Index) -> None:
    for column in range(totals.shape[1]):
        totals[total, column] += weight * rows[row, column]


@inlined_kernel
def dot_rows(lefts: np.ndarray, left: Index, rights: np.ndarray, right: Index) -> np.float32:
    total = np.float32(0)
    for column in range(lefts.shape[1]):
        total += lefts[left, column] * rights[right, column]
    return total


@inlined_kernel
def prefetch_row(rows: np.ndarray, row: Index) -> None:
    prefetch(rows, row * rows.shape[1], (row + 1) * rows.shape[1])
