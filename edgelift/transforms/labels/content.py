"""What is known of the items apart from behaviour: their text and their place in the knowledge graph."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse as sp

from edgelift.compute import blocks, map_threads
from edgelift.kernels.neighbours import Neighbours
from edgelift.kernels.norms import unit_rows
from edgelift.kernels.sparse import as_matrix, heaviest, identity, stack_fields, to_bytes, top_sums
from edgelift.transforms.labels.config import CONFIG
from edgelift.transforms.projection import UNCHANGED, Projection

BLOCK_ITEMS = 4096


def table_width(item_count: int, wanted: int) -> int:
    return min(wanted, max(CONFIG.min_width, CONFIG.table_entries // item_count))


@dataclass(frozen=True)
class Content:
    """Per-item content features. Each has a row for every item, or is None if there is no such content."""

    vectors: np.ndarray | None = None  # int8 unit vectors
    terms: sp.csr_array | None = None  # unit TF-IDF rows, over the terms that items share
    similar: sp.csr_array | None = None  # the items of most similar text
    nodes: sp.csr_array | None = None  # unit rows over the knowledge graph's nodes, the rarer the heavier

    @classmethod
    def of(
        cls,
        item_count: int,
        vectors: np.ndarray | None = None,
        vector_neighbours: Neighbours | None = None,
        terms: sp.csr_array | None = None,
        term_neighbours: Neighbours | None = None,
        adjacency: sp.csr_array | None = None,
        hops: int | None = None,
        projection: Projection = UNCHANGED,
        workers: int | None = None,
    ) -> Self:
        """`adjacency` is symmetric, with the items first. Give a `projection` if `vectors` had none."""
        texts = (
            vectors,
            vector_neighbours,
            terms,
            term_neighbours,
            None if terms is None else shared_columns(terms),
        )
        parts = map_threads(
            lambda block: cls.of_text(block, item_count, *texts, projection),
            blocks(item_count, BLOCK_ITEMS),
            workers,
        )
        nodes = None if adjacency is None else nearby_nodes(adjacency, item_count, hops, workers)
        return stack_fields(parts).with_nodes(nodes)

    @classmethod
    def of_text(
        cls,
        block: range,
        item_count: int,
        vectors: np.ndarray | None,
        vector_neighbours: Neighbours | None,
        terms: sp.csr_array | None,
        term_neighbours: Neighbours | None,
        shared_terms: np.ndarray | None,
        projection: Projection,
    ) -> Self:
        """The text features of a block of items. `shared_terms` are the `shared_columns` of all `terms`."""
        rows, most = slice(block.start, block.stop), table_width(item_count, CONFIG.item_terms)
        lists = [(found, power) for found, power in ((vector_neighbours, 3), (term_neighbours, 2)) if found]
        return cls(
            None if vectors is None else to_bytes(projection.apply(vectors[rows])),
            None if terms is None or shared_terms is None else _pruned(terms[rows], shared_terms, most),
            _merge(lists, rows, item_count) if lists else None,
        )

    def with_nodes(self, nodes: sp.csr_array | None) -> Self:
        """The whole, from all items' text features and their `nearby_nodes`."""
        similar = self.similar if self.similar is not None and self.similar.nnz else None
        return replace(self, similar=similar, nodes=nodes)

    def without_text(self, items: np.ndarray, item_count: int) -> Self:
        """As if some items had no text."""
        if not len(items):
            return self
        blank = np.isin(np.arange(item_count), items)
        kept = sp.diags_array((~blank).astype(np.float32), format="csr")
        return replace(
            self,
            vectors=None if self.vectors is None else self.vectors * ~blank[:, None],
            terms=None if self.terms is None else kept @ self.terms,
            similar=None if self.similar is None else kept @ self.similar @ kept,
        )


def _merge(lists: list[tuple[Neighbours, int]], rows: slice, item_count: int) -> sp.csr_array:
    """Sum the cosines, each kind raised to a power that favours its closest neighbours."""
    terms = []
    for found, power in lists:
        items, cosines = (part[rows, : CONFIG.text_width] for part in found)
        terms.append((identity(len(items)), as_matrix(items, np.maximum(cosines, 0) ** power, item_count)))
    return as_matrix(*top_sums(terms, table_width(item_count, CONFIG.text_width)), item_count)


def nearby_nodes(
    adjacency: sp.csr_array, item_count: int, hops: int | None, workers: int | None
) -> sp.csr_array | None:
    """The nodes within half of `hops` of each item, itself included, so that items within `hops` overlap.

    By default that is one step, and up to three where most linked items would otherwise meet no other.
    """
    linked = np.count_nonzero(np.diff(adjacency.indptr[: item_count + 1]))
    if not linked:
        return None
    steps = adjacency + identity(adjacency.shape[0])
    reached = sp.csr_array(steps[:item_count], dtype=np.float32)
    for distance in range(1, 4 if hops is None else (hops + 1) // 2 + 1):
        if distance == 2:
            steps = heaviest(steps @ sp.diags_array(1 / np.diff(steps.indptr)), CONFIG.item_nodes)
        if distance > 1:
            reached = as_matrix(*top_sums([(reached, steps)], CONFIG.item_nodes), steps.shape[0])
        holders = np.bincount(reached.indices)[reached.indices]
        reached.data = np.log1p(item_count / holders, dtype=np.float32)
        nodes = _shared_part(reached, table_width(item_count, CONFIG.item_nodes), workers)
        if hops is None and nodes is not None and np.count_nonzero(np.diff(nodes.indptr)) * 2 >= linked:
            break
    return nodes


def shared_columns(matrix: sp.csr_array) -> np.ndarray | None:
    """Numbers from 1 for the columns that several rows have, and 0 for the rest; None if there are none."""
    counts = np.zeros(matrix.shape[1], np.int32)
    for part in blocks(matrix.nnz, 1 << 20):  # NumPy would make all indices 64 bits wide at once.
        np.add.at(counts, matrix.indices[part.start : part.stop], np.int32(1))
    shared = counts > 1
    return np.cumsum(shared, dtype=np.int32) * shared if shared.any() else None


def _shared_part(matrix: sp.csr_array, most: int, workers: int | None) -> sp.csr_array | None:
    if (numbers := shared_columns(matrix)) is None:
        return None
    parts = (matrix[block.start : block.stop] for block in blocks(matrix.shape[0], BLOCK_ITEMS * 8))
    return sp.vstack(map_threads(lambda rows: _pruned(rows, numbers, most), parts, workers), "csr")


def _pruned(rows: sp.csr_array, numbers: np.ndarray, most: int) -> sp.csr_array:
    """Unit rows of each row's `most` heaviest entries in the `shared_columns`, under their numbers."""
    columns, width = numbers[rows.indices], int(numbers.max()) + 1
    rows = sp.csr_array((rows.data * (columns > 0), columns, rows.indptr), (rows.shape[0], width))
    columns, weights = top_sums([(identity(rows.shape[0]), rows)], most)
    return as_matrix(columns, unit_rows(weights), width)
