"""What every kind of index has in common: its whole state is arrays, which workers can map from disk."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from edgelift.compute import blocks
from edgelift.kernels.neighbours import Neighbours
from edgelift.kernels.norms import row_norms

Arrays = dict[str, np.ndarray]
LATER_STEPS = range(2)
ROWS_AT_ONCE = 1024  # Their copy then stays in the cache.


class Index:
    """Over some rows of `vectors`. A subclass's `build` makes the `arrays`. Threads may share an index.

    This class itself is the index of no rows.
    """

    #: Whether it misses no neighbour.
    exact: ClassVar[bool] = True

    def __init__(self, vectors: Any, k: int, arrays: Arrays) -> None:
        self.vectors, self.k, self.arrays = vectors, k, arrays

    def neighbours(self, rows: np.ndarray) -> Neighbours:
        """The lists of some usable rows (int32), which need not be in the index."""
        return Neighbours.empty(len(rows), self.k)

    def jobs(self, step: int) -> list[Callable[[], Arrays]]:
        """What `build` left to one of its `LATER_STEPS`, in parts that any workers can do.

        Their arrays of one name, end to end, are added to the index's before the next step.
        """
        return []


def usable(vectors: Any, rows: range | np.ndarray | None = None) -> np.ndarray:
    """The rows, among `rows` or all, that have a direction: they are finite and not zero."""
    rows = range(vectors.shape[0]) if rows is None else rows
    rows = np.arange(rows.start, rows.stop, dtype=np.int32) if isinstance(rows, range) else rows
    kept = np.empty(len(rows), bool)
    for block in blocks(len(rows), ROWS_AT_ONCE):
        kept[block.start : block.stop] = row_norms(vectors[rows[block.start : block.stop]]) > 0
    return rows[kept]
