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

    def side(encode: Callable[[Nodes], Encoded], first: int, count: int, order: int) -> np.ndarray:
        parts = []
        for block in blocks(count, NODES_PER_BLOCK):
            vectors, *biases = encode(_nodes(network, first + np.arange(block.start, block.stop)[:, None]))
            ones = torch.ones_like(vectors[..., :1])
            columns = (sum(bias[..., None] for bias in biases) + 0 * ones, ones)[::order]
            parts.append(torch.cat([vectors, *columns], -1)[0, :, 0])
        return torch.cat(parts).numpy(force=True)

    data = network.data
    return Factors(
        side(network.query, 0, data.users, 1), side(network.target, network.first_item, data.items, -1)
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
