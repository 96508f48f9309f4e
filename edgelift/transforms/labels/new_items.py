"""Regrouping the scored pairs of users and new items by item, so that each item keeps its likeliest users."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from edgelift.data.arrays import group_ranks, sort_order
from edgelift.transforms.labels.config import CONFIG


class Pairs(NamedTuple):
    users: np.ndarray
    items: np.ndarray
    weights: np.ndarray  # float32, above 0

    @classmethod
    def empty(cls) -> Self:
        return cls(np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0, np.float32))

    def take(self, places: np.ndarray) -> "Pairs":
        return Pairs(*(column[places] for column in self))


def best_per_item(parts: Iterable[Pairs], count: int) -> Pairs:
    """The `count` heaviest pairs of each item, by item and heaviest first. Ties go to the earlier pair."""
    pairs = Pairs(*map(np.concatenate, zip(Pairs.empty(), *parts, strict=True)))
    order = sort_order(pairs.items, -pairs.weights.view(np.int32))  # Positive floats sort as their bits do.
    return pairs.take(order[group_ranks(pairs.items[order]) < count])


def within_budget(weights: np.ndarray, share: float, interactions: int) -> np.ndarray:
    """Which pairs are the heaviest, as many as the `share` of choices that go to new items warrants."""
    budget = max(int(interactions * min(1, CONFIG.new_label_budget * max(share, CONFIG.min_new_share))), 1000)
    if budget >= len(weights):
        return np.ones(len(weights), bool)
    kept = weights > (least := np.partition(weights, -budget)[-budget])
    kept[np.flatnonzero(weights == least)[: budget - np.count_nonzero(kept)]] = True
    return kept
