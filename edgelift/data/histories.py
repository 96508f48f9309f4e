"""Each user's items, oldest first."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp


@dataclass(frozen=True)
class Histories:
    """User `u` has `items[offsets[u]:offsets[u + 1]]`, with no repeats.

    `ordered` says whether that order came from the data (a time or a position) or is arbitrary.
    """

    offsets: np.ndarray  # int64, users + 1
    items: np.ndarray  # int32
    item_count: int
    ordered: bool

    @classmethod
    def from_pairs(cls, users: np.ndarray, items: np.ndarray, shape: tuple[int, int], ordered: bool) -> Self:
        """Group (user, item) rows by user, keeping the order of each user's rows."""
        offsets = np.concatenate([[0], np.cumsum(np.bincount(users, minlength=shape[0]))])
        return cls(offsets, items[np.argsort(users, kind="stable")].astype(np.int32), shape[1], ordered)

    @property
    def user_count(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def matrix(self) -> sp.csr_array:
        """The 0/1 users-by-items matrix, with sorted rows."""
        ones = np.ones(len(self.items), np.float32)
        offsets = self.offsets.astype(sp.get_index_dtype(maxval=len(self.items)))
        matrix = sp.csr_array((ones, self.items.copy(), offsets), shape=(self.user_count, self.item_count))
        matrix.sort_indices()
        return matrix
