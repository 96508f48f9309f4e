"""Choosing an item's texts, pooling their vectors, and turning text neighbours into labelled edges."""

from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from edgelift.data.arrays import group_ranks, group_starts, sort_order
from edgelift.data.edges import Nodes
from edgelift.kernels.neighbours import Neighbours

REVIEWS_PER_ITEM = 10


def best_per_item(items: np.ndarray, keys: list[np.ndarray], count: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows that come first by `keys`, at most `count` for each item, and their ranks from 0."""
    order = sort_order(items, *keys)
    ranks = group_ranks(items[order])
    return order[ranks < count], ranks[ranks < count]


def polarity(ratings: np.ndarray, scale: list[float]) -> np.ndarray:
    """How far each rating is from the middle of the `scale`'s extremes; 0 where it is missing."""
    return np.nan_to_num(np.abs(ratings - (min(scale) + max(scale)) / 2))


def pooling_weights(items: np.ndarray) -> np.ndarray:
    """López et al.'s softmax(2, 1, …, 1) over each item's texts, before it is normalised.

    `items` is sorted, and an item's first text is its metadata or else its best review.
    """
    return np.where(group_starts(items), np.e, 1).astype(np.float32)


def pool(items: np.ndarray, texts: np.ndarray, weights: np.ndarray, vectors: Any, item_count: int) -> Any:
    """Each item's weighted sum of its texts' vectors, dense or sparse. `texts` are rows of `vectors`."""
    return sp.csr_array((weights, (items, texts)), shape=(item_count, vectors.shape[0])) @ vectors


def tertiles(found: Neighbours, min_cosine: float = -1) -> tuple[float, float]:
    """The cosines that part the edges into thirds."""
    cosines = found.scores[found.scores >= np.float32(min_cosine)]
    return tuple(np.quantile(cosines if len(cosines) else [0], [1 / 3, 2 / 3]).tolist())


def semantic_edges(
    items: Nodes, found: Neighbours, block: range, bands: tuple[float, float], min_cosine: float = -1
) -> dict[str, Any]:
    """The arguments of `edge_table` for a block of items' lists.

    The label is `low`, or from the first of `bands` on `medium`, or from the second on `high`.
    """
    rows, others, cosines = Neighbours(*(part[block.start : block.stop] for part in found)).pairs(block.start)
    kept = cosines >= np.float32(min_cosine)
    labels = pa.array(["low", "medium", "high"]).take(np.digitize(cosines[kept], np.array(bands, np.float32)))
    return {
        "src": items.at(rows[kept]),
        "dst": items.at(others[kept]),
        "weight": cosines[kept],
        "label": labels,
    }
