"""A trained network's scores for ranking. The network is in evaluation mode, and prepared."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from edgelift.compute import blocks
from edgelift.trainers.neural.batches import Encoded, Nodes
from edgelift.trainers.scorers import Factors

if TYPE_CHECKING:
    from edgelift.trainers.neural.network import Network

#: The most floats that intermediate results hold, so that they stay in the cache.
FLOATS_PER_TILE = 2**21
NODES_PER_BLOCK = 4096


def _nodes(network: "Network", ids: np.ndarray) -> Nodes:
    """Users or items, under the relation that leads from the ones to the others."""
    return Nodes(network.tensor(ids.astype(np.int64))[None], network.tensor(np.zeros((1, 1, 1), np.int64)))


def factors(network: "Network") -> Factors:
    """Under the default `compare`, biases join the matrix product: [q, b, 1] · [t, 1, b′]."""

    def side(encode: Callable[[Nodes], Encoded], ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        vectors, biases = [], []
        for block in blocks(len(ids), NODES_PER_BLOCK):
            encoded, *parts = encode(_nodes(network, ids[block.start : block.stop, None]))
            vectors.append(encoded[0, :, 0])
            biases.append(sum(parts, encoded.new_zeros(encoded.shape[:-1]))[0])
        return torch.cat(vectors).numpy(force=True), torch.cat(biases).numpy(force=True)

    users, user_biases = side(network.query, np.arange(network.data.users))
    items, item_biases = side(network.target, np.arange(network.data.items) + network.first_item)
    return Factors(
        np.hstack([users, user_biases, np.ones_like(user_biases)]),
        np.hstack([items, np.ones_like(item_biases), item_biases]),
    )


class PairScorer:
    """Encodes the catalogue once, and compares users with it in tiles that fit the cache."""

    def __init__(self, network: "Network") -> None:
        self._network = network
        self._pairs_per_tile = FLOATS_PER_TILE // network.floats_per_pair
        self._tile_width = min(network.data.items, self._pairs_per_tile // 16)
        self._catalogue = [
            self._encode_items(np.arange(tile.start, tile.stop)[None])
            for tile in blocks(network.data.items, self._tile_width)
        ]

    @torch.no_grad()
    def __call__(self, users: np.ndarray, items: np.ndarray | None = None) -> np.ndarray:
        network, rows = self._network, []
        width = self._tile_width if items is None else items.shape[1]
        for block in blocks(len(users), max(1, self._pairs_per_tile // width)):
            query = network.query(_nodes(network, users[block.start : block.stop, None]))
            tiles = (
                self._catalogue if items is None else [self._encode_items(items[block.start : block.stop])]
            )
            rows.append(_joined([network.compare(query, tile)[0] for tile in tiles], 1))
        return _joined(rows, 0).numpy(force=True)

    def _encode_items(self, items: np.ndarray) -> Encoded:
        return self._network.target(_nodes(self._network, items + self._network.first_item))


def _joined(parts: list[Tensor], dimension: int) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts, dimension)
