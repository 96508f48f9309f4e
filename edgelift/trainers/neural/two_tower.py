"""Two-tower models, and their scores for ranking.

`query` encodes heads and `target` encodes tails, each once, and `compare` scores them. Ids come shaped to
broadcast: heads (c, b, 1) meet their own tails (c, b, 1) or a list of them (c, 1, n). The same three steps
thus score a batch's positives, its negatives and, in ranking, the whole catalogue.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from edgelift.compute import available_cores, blocks
from edgelift.trainers.model import Model
from edgelift.trainers.neural.batches import Encoded, NodeIds
from edgelift.trainers.neural.layers import dot
from edgelift.trainers.scorers import Factors, Scorer
from edgelift.trainers.store import Arrays

#: The most floats that intermediate results hold, so that they stay in the cache.
FLOATS_PER_TILE = 2**21
NODES_PER_BLOCK = 4096


class TwoTower(Model, nn.Module):
    #: The floats of intermediate results that scoring one pair holds at once.
    floats_per_pair: ClassVar[int] = 1
    #: The id that item 0 has as a tail.
    first_item = 0

    @abstractmethod
    def query(self, heads: NodeIds) -> Encoded: ...

    @abstractmethod
    def target(self, tails: NodeIds) -> Encoded: ...

    def compare(self, query: Encoded, target: Encoded) -> Tensor:
        """The dot product of the first parts, plus any further parts, which are biases."""
        return sum((*query[1:], *target[1:]), dot(query[0], target[0]))

    def prepare(self) -> None:
        """Compute what all nodes share, once before a step or a ranking."""

    @cached_property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    @contextmanager
    def scoring(self) -> Iterator[Scorer]:
        # The caller spreads blocks of users over the cores, which beats spreading each operation.
        with at_most_threads(1):
            with torch.no_grad():
                self.eval().prepare()
                scorer = factors(self) if type(self).compare is TwoTower.compare else PairScorer(self)
            yield scorer

    def state(self) -> Arrays:
        return {name: value.numpy(force=True).copy() for name, value in self.state_dict().items()}

    def restore(self, state: Arrays) -> None:
        self.load_state_dict({name: torch.from_numpy(value) for name, value in state.items()})

    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())


@contextmanager
def at_most_threads(count: int) -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(min(count, threads, available_cores()))
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _nodes(network: TwoTower, ids: np.ndarray) -> NodeIds:
    """Users or items, under the relation that leads from the ones to the others."""
    return NodeIds(network.tensor(ids.astype(np.int64))[None], network.tensor(np.zeros((1, 1, 1), np.int64)))


def factors(network: TwoTower) -> Factors:
    """Under the default `compare`, biases join the matrix product: [q, b, 1] · [t, 1, b′]."""

    def side(encode: Callable[[NodeIds], Encoded], ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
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

    def __init__(self, network: TwoTower) -> None:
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
