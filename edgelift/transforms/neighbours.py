"""Top-k lists: what every kind of neighbour search returns."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from edgelift.compute import kernel


class Neighbours(NamedTuple):
    """Each row's neighbours, best first, ties going to the smaller index. Empty places hold -1 and -inf."""

    indices: np.ndarray  # int32, rows × k
    scores: np.ndarray  # float32, rows × k

    @classmethod
    def empty(cls, rows: int, k: int) -> Self:
        return cls(np.full((rows, k), -1, np.int32), np.full((rows, k), -np.inf, np.float32))

    @classmethod
    def stack(cls, parts: Sequence["Neighbours"]) -> Self:
        """Join the lists of consecutive blocks of rows."""
        return cls(np.vstack([part.indices for part in parts]), np.vstack([part.scores for part in parts]))

    def top(self, k: int) -> "Neighbours":
        return Neighbours(self.indices[:, :k], self.scores[:, :k])

    def absorb(self, other: "Neighbours") -> None:
        """Keep the best of these lists and `other`: the same rows, searched among other candidates."""
        _absorb(self.indices, self.scores, other.indices, other.scores)

    def pairs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The filled places as rows, neighbours and scores."""
        filled = self.indices >= 0
        return np.nonzero(filled)[0], self.indices[filled], self.scores[filled]


@kernel
def insert(indices: np.ndarray, scores: np.ndarray, index: Any, score: Any) -> None:
    """Put a candidate in one row's list if it belongs there. Hot loops test `scores[-1]` before calling."""
    place = len(scores)
    while place and (
        score > scores[place - 1] or (score == scores[place - 1] and index < indices[place - 1])
    ):
        if place < len(scores):
            indices[place], scores[place] = indices[place - 1], scores[place - 1]
        place -= 1
    if place < len(scores):
        indices[place], scores[place] = index, score


@kernel
def _absorb(indices: np.ndarray, scores: np.ndarray, new_indices: np.ndarray, new_scores: np.ndarray) -> None:
    for row in range(len(indices)):
        for place in range(new_indices.shape[1]):
            if new_indices[row, place] < 0 or new_scores[row, place] < scores[row, -1]:
                break
            insert(indices[row], scores[row], new_indices[row, place], new_scores[row, place])
