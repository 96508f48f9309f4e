"""Per-item collaborative features, computed from one snapshot of the training rows.

`Totals` holds the little that needs all users or all items. The rest is computed a block of items at a time.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

from edgelift.compute import blocks, map_threads, weighted_blocks
from edgelift.kernels.sparse import heaviest, stack_fields, to_bytes
from edgelift.transforms.labels import cooccurrence, popularity
from edgelift.transforms.labels.config import CONFIG
from edgelift.transforms.labels.content import BLOCK_ITEMS, Content, table_width
from edgelift.transforms.labels.cooccurrence import Postings
from edgelift.transforms.labels.popularity import ItemSums
from edgelift.transforms.labels.snapshots import Snapshot

#: An item's own text vector counts this much in its `context`.
OWN_WEIGHT = 0.2
#: The pairs of a block of items, where threads share the work.
BLOCK_PAIRS = 50_000


def item_sums(snapshot: Snapshot) -> ItemSums:
    """What `Totals` needs of a snapshot's users."""
    return popularity.item_sums(snapshot) | cooccurrence.weight_sums(snapshot)


@dataclass(frozen=True)
class Totals:
    """What the features of any block of items draw on."""

    counts: np.ndarray
    known: np.ndarray
    new: np.ndarray
    statistics: np.ndarray
    summaries: np.ndarray
    dampings: np.ndarray
    #: What an item's terms and attributes foretell, centred: whether it sells now, and whether at all.
    outcomes: np.ndarray
    term_totals: np.ndarray | None
    node_totals: np.ndarray | None
    #: The known and the new items that each knowledge-graph node leads to.
    members: sp.csr_array | None
    new_members: sp.csr_array | None
    #: For each item, the new items that have it among their most similar.
    similar_from_new: sp.csr_array | None

    @classmethod
    def of(cls, sums: ItemSums, content: Content, offered: np.ndarray, arrivals: np.ndarray) -> Self:
        """`offered` masks the items that may be labels, and `arrivals` those that may be labels as new."""
        counts, statistics = sums["count"], popularity.item_statistics(sums)
        sold, trend = counts > 0, statistics[:, popularity.TREND]
        known, new = offered & sold, arrivals & (counts <= CONFIG.new_item_users)
        outcomes = np.column_stack([trend, sold.astype(np.float32)])
        outcomes -= outcomes.mean(axis=0, dtype=float).astype(np.float32)
        term_totals, node_totals = (
            None if rows is None else popularity.column_totals(rows, outcomes)
            for rows in (content.terms, content.nodes)
        )
        members = new_members = from_new = None
        if content.nodes is not None:
            appeals = (np.exp(trend / 4) * pool for pool in (known, new))
            members, new_members = cooccurrence.best_members(content.nodes, appeals)
        if content.similar is not None:
            columns = np.flatnonzero(new).astype(np.int32)
            lists = content.similar[columns].T.tocsr()
            from_new = sp.csr_array((lists.data, columns[lists.indices], lists.indptr), content.similar.shape)
        by_item = statistics, popularity.sold_summaries(statistics, sold), cooccurrence.dampings(sums)
        return cls(
            counts, known, new, *by_item, outcomes, term_totals, node_totals, members, new_members, from_new
        )


@dataclass(frozen=True)
class Collaborative:
    """Every array and table has a row for each item. One is None where the data has no such thing."""

    #: Masks of the items that may be a user's next choice, and of those that may be labelled as new.
    known: np.ndarray
    new: np.ndarray
    #: `popularity.item_statistics`, and those of its neighbours by behaviour, text and the knowledge graph.
    statistics: np.ndarray
    behaviour_statistics: np.ndarray
    text_statistics: np.ndarray | None
    graph_statistics: np.ndarray | None
    #: What its terms and attributes add to the popularity that an item may expect, on a log scale.
    predicted_trend: np.ndarray
    #: Neighbours by behaviour: over the whole log, and weighted to its latest rows.
    cooccurring: sp.csr_array
    recently_cooccurring: sp.csr_array | None
    #: Known and new items that share its knowledge-graph nodes, and new items of similar text.
    related: sp.csr_array | None
    related_new: sp.csr_array | None
    similar_new: sp.csr_array | None
    #: int8 unit vectors: the mean text vector of the item and what co-occurs with it.
    context: np.ndarray | None

    @classmethod
    def of(
        cls,
        snapshot: Snapshot,
        content: Content,
        offered: np.ndarray,
        arrivals: np.ndarray,
        workers: int | None = None,
    ) -> Self:
        """All items' features, from a snapshot of all users."""
        totals, postings = Totals.of(item_sums(snapshot), content, offered, arrivals), [Postings.of(snapshot)]
        parts = weighted_blocks(totals.counts, BLOCK_PAIRS, BLOCK_ITEMS)
        return stack_fields(
            map_threads(lambda block: cls.of_block(block, totals, content, postings), parts, workers)
        )

    @classmethod
    def of_block(cls, block: range, totals: Totals, content: Content, postings: Iterable[Postings]) -> Self:
        """The rows of some items. `postings` cover all users, and are read one at a time."""
        rows = slice(block.start, block.stop)
        cooccurring, *recent = cooccurrence.cooccurrence(block, postings, totals.counts, totals.dampings)
        by_terms, by_nodes = (
            None
            if matrix is None or columns is None
            else popularity.target_encoding(matrix[rows], totals.outcomes[rows], columns)
            for matrix, columns in ((content.terms, totals.term_totals), (content.nodes, totals.node_totals))
        )
        related, related_new = (
            None
            if content.nodes is None or members is None
            else cooccurrence.shared_nodes(block, content.nodes, members)
            for members in (totals.members, totals.new_members)
        )
        by_similar = similar_new = None
        if content.similar is not None and totals.similar_from_new is not None:
            similar = content.similar[rows]
            by_similar = popularity.neighbour_means(similar, totals.summaries)
            similar_new = _similar_new(similar, totals.similar_from_new[rows], totals.new)
        by_text = [part for part in (by_similar, by_terms) if part is not None]
        trends = (part[:, 0] for part in (by_terms, by_nodes) if part is not None)
        return cls(
            known=totals.known[rows],
            new=totals.new[rows],
            statistics=totals.statistics[rows],
            behaviour_statistics=popularity.neighbour_means(cooccurring, totals.summaries),
            text_statistics=np.hstack(by_text) if by_text else None,
            graph_statistics=by_nodes,
            predicted_trend=sum(trends, np.zeros(len(block), np.float32)),
            cooccurring=cooccurring,
            recently_cooccurring=recent[0] if recent else None,
            related=related,
            related_new=related_new,
            similar_new=similar_new,
            context=None if content.vectors is None else _context(block, cooccurring, content.vectors),
        )


def _similar_new(similar: sp.csr_array, from_new: sp.csr_array, new: np.ndarray) -> sp.csr_array:
    """Links in both directions, so that a new item is reached even if it is in no other item's list."""
    to_new = sp.csr_array(
        (similar.data * new[similar.indices], similar.indices, similar.indptr), similar.shape
    )
    return heaviest(to_new + from_new, table_width(len(new), CONFIG.text_width))


def _context(block: range, cooccurring: sp.csr_array, vectors: np.ndarray) -> np.ndarray:
    def mean(part: range) -> np.ndarray:
        rows = cooccurring[part.start : part.stop]
        met = np.bincount(rows.indices, minlength=len(vectors)) > 0  # Only these are made into floats.
        columns = np.cumsum(met, dtype=np.int32)[rows.indices] - 1
        rows = sp.csr_array((rows.data, columns, rows.indptr), (len(part), np.count_nonzero(met)))
        own = vectors[block.start + part.start : block.start + part.stop] * np.float32(OWN_WEIGHT)
        return to_bytes(rows @ vectors[met].astype(np.float32) + own)

    return np.vstack([mean(part) for part in blocks(len(block), BLOCK_ITEMS)])
