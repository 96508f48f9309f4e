"""The base of every PyTorch model. A subclass gives its examples and three steps of a formula.

`query` encodes heads and `target` encodes tails, each once, and `compare` scores them. Ids come shaped to
broadcast: heads (c, b, 1) meet their own tails (c, b, 1) or a list of them (c, 1, n). The same three steps
thus score a batch's positives, its negatives and, in ranking, the whole catalogue.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import softplus

from edgelift.compute import blocks
from edgelift.trainers import model
from edgelift.trainers.dataset import Dataset
from edgelift.trainers.model import Model, Monitor, Scorer
from edgelift.trainers.neural.layers import dot
from edgelift.trainers.neural.sampling import Examples, Sampler, pair_examples
from edgelift.trainers.neural.training import Training, seeded
from edgelift.trainers.store import Arrays

Encoded = tuple[Tensor, ...]
Share = Annotated[float, Field(ge=0, lt=1)]
Dimension = Annotated[int, Field(ge=2, le=4096, multiple_of=2)]
Loss = Literal["bce", "bpr", "hinge", "softmax"]
#: The most floats that intermediate results hold in ranking, so that they stay in the cache.
FLOATS_PER_TILE = 2**21

#: From the scores of positives (c, b, 1) and negatives (c, b, n). A positive's negatives together weigh 1.
LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "bce": lambda true, false: softplus(-true).mean() + softplus(false).mean(),
    "bpr": lambda true, false: softplus(false - true).mean(),
    "hinge": lambda true, false: (false - (true - 1)).relu().mean(),
    "softmax": lambda true, false: softplus(false.logsumexp(-1, keepdim=True) - true).mean(),
}


class Batch(NamedTuple):
    heads: Tensor  # (c, b, 1)
    relations: Tensor  # (c, 1, 1)
    tails: Tensor  # (c, b, 1)
    negatives: Tensor  # (c, 1, n)


class Nodes(NamedTuple):
    """Nodes to encode. In training, `partners` are their edges' other ends, which histories must hide."""

    ids: Tensor
    relations: Tensor
    partners: Tensor | None = None


class Settings(model.Settings, frozen=True):
    """Validation runs every `check_every` epochs, and training stops `patience` epochs after the best one.

    With `patience=0` nothing is selected: training takes exactly `epochs`.
    """

    dimension: Dimension = 64
    epochs: PositiveInt = 100
    patience: NonNegativeInt = 6
    check_every: PositiveInt = 2
    rate: PositiveFloat = 0.01
    l2: NonNegativeFloat = 0.0
    batch: PositiveInt = 4096


class SampledSettings(Settings, frozen=True):
    """For a network that learns from `Sampler`'s batches."""

    loss: Loss = "bpr"
    negatives: PositiveInt = 32
    shared_by: PositiveInt = 32


class Network(Model, nn.Module):
    """By default it trains on `Dataset.rows`, with that matrix's rows as heads and items as tails."""

    Settings: ClassVar[type[model.Settings]] = SampledSettings
    validation_users = 5000
    gradient_clip: ClassVar[float | None] = None
    #: The floats of intermediate results that scoring one pair holds at once.
    floats_per_pair: ClassVar[int] = 1
    #: The id that item 0 has as a tail.
    first_item = 0

    @abstractmethod
    def query(self, heads: Nodes) -> Encoded: ...

    @abstractmethod
    def target(self, tails: Nodes) -> Encoded: ...

    def compare(self, query: Encoded, target: Encoded) -> Tensor:
        """The dot product of the first parts, plus any further parts, which are biases."""
        return sum((*query[1:], *target[1:]), dot(query[0], target[0]))

    def prepare(self) -> None:
        """Compute what all nodes share, once before a step or a ranking."""

    def rate(self, parameter: str) -> float:
        """The learning rate of the parameter with this name."""
        return self.settings.rate

    def examples(self) -> list[Examples]:
        """The positives of each relation. Relation 0 leads from users to items."""
        return [pair_examples(self.data.rows(self.settings.side_share))]

    @cached_property
    def _sampler(self) -> Sampler:
        return Sampler(self.examples(), self.settings.batch, self.settings.negatives, self.settings.shared_by)

    def batches(self, rng: np.random.Generator) -> Iterator[Batch]:
        for columns in self._sampler.epoch(rng):
            yield Batch(*map(self.tensor, columns))

    def encode(self, batch: Batch) -> tuple[Encoded, Encoded, Encoded]:
        """A batch's heads, tails and negatives."""
        self.prepare()
        return (
            self.query(Nodes(batch.heads, batch.relations, batch.tails)),
            self.target(Nodes(batch.tails, batch.relations, batch.heads)),
            self.target(Nodes(batch.negatives, batch.relations)),
        )

    def loss(self, batch: Batch) -> Tensor:
        heads, tails, negatives = self.encode(batch)
        return LOSSES[self.settings.loss](self.compare(heads, tails), self.compare(heads, negatives))

    @classmethod
    def create(cls, data: Dataset, settings: Any, seed: int) -> Self:
        with seeded(seed, 0):
            return cls(data, settings, seed).to("cuda" if torch.cuda.is_available() else "cpu")

    @cached_property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    @classmethod
    def selects(cls, settings: Any) -> bool:
        return settings.patience > 0

    def fit(self, monitor: Monitor) -> None:
        epochs = Training(self, monitor).run()
        self.settings = self.settings.model_copy(update={"epochs": epochs, "patience": 0})

    @contextmanager
    def scoring(self) -> Iterator[Scorer]:
        # The caller spreads blocks of users over the cores, which beats spreading each operation.
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield NetworkScorer(self.eval())
        finally:
            torch.set_num_threads(threads)

    def state(self) -> Arrays:
        return {name: value.numpy(force=True).copy() for name, value in self.state_dict().items()}

    def restore(self, state: Arrays) -> None:
        self.load_state_dict({name: torch.from_numpy(value) for name, value in state.items()})

    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())


class NetworkScorer:
    """Encodes the catalogue once, and scores users against it in tiles that fit the cache."""

    @torch.no_grad()
    def __init__(self, network: Network) -> None:
        self._network, self._relation = network, network.tensor(np.zeros((1, 1, 1), np.int64))
        self._pairs_per_tile = FLOATS_PER_TILE // network.floats_per_pair
        self._tile_width = min(network.data.items, self._pairs_per_tile // 16)
        network.prepare()
        self._catalogue = [
            self._encode_items(np.arange(tile.start, tile.stop)[None])
            for tile in blocks(network.data.items, self._tile_width)
        ]

    @torch.no_grad()
    def __call__(self, users: np.ndarray, items: np.ndarray | None = None) -> np.ndarray:
        network, rows = self._network, []
        width = self._tile_width if items is None else items.shape[1]
        for block in blocks(len(users), max(1, self._pairs_per_tile // width)):
            ids = network.tensor(users[block.start : block.stop].astype(np.int64))[None, :, None]
            query = self._folded(network.query(Nodes(ids, self._relation)), 1)
            tiles = (
                self._catalogue if items is None else [self._encode_items(items[block.start : block.stop])]
            )
            rows.append(_joined([network.compare(query, tile)[0] for tile in tiles], 1))
        return _joined(rows, 0).numpy(force=True)

    def _encode_items(self, items: np.ndarray) -> Encoded:
        ids = self._network.tensor(items + self._network.first_item)[None]
        return self._folded(self._network.target(Nodes(ids, self._relation)), -1)

    def _folded(self, encoded: Encoded, order: int) -> Encoded:
        """Under the default `compare`, biases join the matrix product: [q, b, 1] · [t, 1, b′]."""
        if type(self._network).compare is not Network.compare:
            return encoded
        ones = torch.ones_like(encoded[0][..., :1])
        bias = sum((part[..., None] for part in encoded[1:]), 0 * ones)
        return (torch.cat([encoded[0], *(bias, ones)[::order]], -1),)


def _joined(parts: list[Tensor], dimension: int) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts, dimension)
