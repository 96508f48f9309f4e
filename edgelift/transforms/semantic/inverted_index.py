"""Exact search among sparse vectors, through an inverted index: each term's posting list of rows."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array, vstack

from edgelift.compute import map_threads
from edgelift.kernels.csr import Csr, read_only
from edgelift.kernels.neighbours import Neighbours
from edgelift.kernels.norms import row_norms, unit_rows
from edgelift.kernels.top_k import top_k_product
from edgelift.transforms.semantic.cosine import earlier_duplicates
from edgelift.transforms.semantic.index import Arrays, Index

ROWS_AT_ONCE = 16_384


class InvertedIndex(Index):
    """Rows that share no term are not neighbours. The lists hold places in `arrays["rows"]`."""

    def __init__(self, vectors: csr_array, k: int, arrays: Arrays) -> None:
        super().__init__(vectors, k, arrays)
        self.rows, self._numbers = read_only(arrays["rows"], np.int32), _numbered(arrays["terms"], vectors)

    @classmethod
    def build(cls, vectors: csr_array, rows: np.ndarray, k: int, workers: int = 1) -> "InvertedIndex":
        return cls.begin(vectors, rows, k).filled(workers)

    @classmethod
    def begin(cls, vectors: csr_array, rows: np.ndarray, k: int) -> "InvertedIndex":
        """With its rows and their norms, and its terms and their frequencies, but no lists yet."""
        frequencies, hashes, norms = np.zeros(vectors.shape[1], np.int32), [], []
        multipliers = np.random.default_rng(0).random(vectors.shape[1])
        for piece in _pieces(rows):
            np.add.at(frequencies, (part := vectors[piece]).indices, np.int32(1))
            norms.append(row_norms(part))
            hashes.append(part @ multipliers / norms[-1])
        # Of each group of equal rows, all but the first k + 1 lose every tie.
        kept = earlier_duplicates(np.concatenate(hashes)) <= k
        np.subtract.at(frequencies, vectors[rows[~kept]].indices, np.int32(1))
        terms = np.flatnonzero(frequencies)
        by_row = {"rows": rows[kept], "norms": np.concatenate(norms)[kept]}
        return InvertedIndex(vectors, k, by_row | {"terms": terms, "frequencies": frequencies[terms]})

    def filled(self, workers: int) -> "InvertedIndex":
        by_row = vstack(map_threads(self.numbered, _pieces(self.rows), workers), "csr")
        return InvertedIndex(self.vectors, self.k, self.arrays | csr_arrays(by_row.tocsc(), "by_term"))

    @cached_property
    def by_term(self) -> Csr:
        return stored_csr(self.arrays, "by_term")

    def neighbours(self, rows: np.ndarray) -> Neighbours:
        places = np.searchsorted(self.rows, rows).clip(max=len(self.rows) - 1)
        inside = self.rows[places] == rows
        selves = Csr.from_arrays(np.concatenate([[0], np.cumsum(inside)]), places[inside])
        places, scores = top_k_product(self.queries(rows), self.by_term, len(self.rows), self.k, selves)
        # Rounding may have carried a sum of products past 1.
        return Neighbours.best(np.where(places < 0, -1, self.rows[places]), scores.clip(-1, 1))

    def queries(self, rows: np.ndarray) -> Csr:
        return Csr.of(self.numbered(rows))

    def numbered(self, rows: np.ndarray) -> csr_array:
        """Some of the vectors at unit length, in float32 and with the terms' numbers for columns."""
        found = unit_rows(csr_array(self.vectors[rows], dtype=np.float32))
        parts = found.data, self._numbers[found.indices], found.indptr
        found = csr_array(parts, (len(rows), len(self.arrays["terms"]) + 1))
        found.eliminate_zeros()
        return found

    def entries_per_query(self) -> float:
        """How many entries an exact search reads for a query that is like the index's rows."""
        return float(np.square(self.arrays["frequencies"], dtype=float).sum()) / len(self.rows)


def csr_arrays(matrix: Any, name: str) -> Arrays:
    """A compressed matrix in a form in which consecutive parts of it can be joined."""
    parts = {"lengths": np.diff(matrix.indptr), "columns": matrix.indices, "values": matrix.data}
    return {f"{name}.{part}": array for part, array in parts.items()}


def stored_csr(arrays: Arrays, name: str) -> Csr:
    offsets = np.concatenate([[0], np.cumsum(arrays[f"{name}.lengths"])])
    return Csr.from_arrays(offsets, arrays[f"{name}.columns"], arrays[f"{name}.values"])


def _pieces(rows: np.ndarray) -> list[np.ndarray]:
    return np.array_split(rows, -(-len(rows) // ROWS_AT_ONCE))


def _numbered(terms: np.ndarray, vectors: csr_array) -> np.ndarray:
    """Of millions of hashed columns few are in use. Those are numbered from 1, and 0 stands for the rest."""
    numbers = np.zeros(vectors.shape[1], np.int32)
    numbers[terms] = np.arange(1, len(terms) + 1)
    return numbers
