"""DELF (Cheng et al., IJCAI 2018): users and items each have a direct and a pooled embedding.

Departures from the authors' code: in training, a pair is hidden from both of its pooled histories, as it is
at test time; an empty history pools to zero; attention logits are held within ±5; `batch` counts positives; a
positive's negatives together weigh as much as it does; the default layers are half as wide as theirs, which
are `dimension=128:width=64`.
"""

import math
from abc import abstractmethod
from typing import Any, ClassVar

import scipy.sparse as sp
import torch
from pydantic import NonNegativeInt
from torch import Tensor, nn

from edgelift.trainers.dataset import Dataset
from edgelift.trainers.model import Count, Rate, Weight
from edgelift.trainers.neural.batches import Batch, Encoded, NodeIds
from edgelift.trainers.neural.layers import Buffers, SparseEmbedding, take
from edgelift.trainers.neural.network import LOSSES, Loss, Network, SampledSettings
from edgelift.trainers.neural.pooling import NeighbourSums
from edgelift.trainers.neural.training import Dimension
from edgelift.trainers.neural.user_histories import UserHistories

LOGIT_BOUND = 5


class DelfSettings(SampledSettings, frozen=True):
    """`width` is that of the hidden layers: of the attention, of a tower's first, and of the fusion."""

    width: Dimension = 32
    loss: Loss = "bce"
    negatives: Count = 4
    shared_by: Count = 1
    rate: Rate = 0.003
    patience: NonNegativeInt = 4


class DualEmbedding(nn.Module):
    """Users or items: a direct embedding, and Σ_j exp(a_j) y_j / (Σ_j exp(a_j))^β over linked nodes j."""

    def __init__(self, matrix: sp.csr_array, size: int, width: int, exponent: float) -> None:
        super().__init__()
        self.exponent = exponent
        self.direct, self.pooling = (
            SparseEmbedding(matrix.shape[0], size),
            SparseEmbedding(matrix.shape[1], size),
        )
        self.attention = nn.Sequential(nn.Linear(size, width), nn.ReLU(), nn.Linear(width, 1))
        # A tower's first layer is a sum over its two inputs, and each embedding enters two towers.
        self.from_direct, self.from_pooled = (
            nn.Linear(size, 2 * width),
            nn.Linear(size, 2 * width),
        )
        self.pool = NeighbourSums(matrix)
        self.counts = Buffers(degrees=matrix.sum(axis=1).astype("float32"))

    def prepare(self, wanted: float = math.inf) -> None:
        """The first layer is linear. So it is applied to the whole tables, unless few nodes are `wanted`."""
        directs, values = self.direct.weight, self.pooling.weight
        self.weights = self.attention(values)[:, 0].clamp(-LOGIT_BOUND, LOGIT_BOUND).exp()
        self.projected = len(directs) + len(values) <= 2 * wanted
        self.tables = (
            (self.from_direct(directs), values @ self.from_pooled.weight.T)
            if self.projected
            else (directs, values)
        )

    def forward(self, ids: Tensor, hidden: Tensor) -> Encoded:
        """What the direct and the pooled embedding add to their two towers' first layers, and the degree.

        `hidden` has a linked node to leave out of each node's pool, or -1.
        """
        directs, values = self.tables
        sums, totals = self.pool(ids.ravel(), hidden.ravel(), values, self.weights)
        degrees = self.counts.degrees[ids] - (hidden >= 0).float()
        scales = totals.clamp_min(1e-3) ** -self.exponent * (degrees.ravel() > 0)
        direct, pooled = take(directs, ids), (sums * scales[:, None]).view(*ids.shape, -1)
        if self.projected:
            pooled = pooled + self.from_pooled.bias
        else:
            direct, pooled = self.from_direct(direct), self.from_pooled(pooled)
        return *direct.chunk(2, -1), *pooled.chunk(2, -1), degrees


class Delf(Network):
    """Four ReLU towers, on [p; q], [m; q], [p; n] and [m; n], are fused and then pass one more layer."""

    Settings = DelfSettings
    gradient_clip = 0.1
    floats_per_pair = 512
    vectors_per_node, usual_batch, whole_graph = 24, 2048, True
    validation_users = 1000
    exponent: ClassVar[float]
    #: How many towers' outputs long the fused vector is.
    fused_towers: ClassVar[int]

    def __init__(self, data: Dataset, settings: Any, seed: int) -> None:
        super().__init__(data, settings, seed)
        self.histories, size, width = UserHistories(data), settings.dimension, settings.width
        self.users = DualEmbedding(self.histories.matrix, size, width, self.exponent)
        self.items = DualEmbedding(self.histories.matrix.T.tocsr(), size, width, self.exponent)
        self.towers = nn.ModuleList(nn.Linear(width, width // 2) for _ in range(4))
        self.output = nn.Sequential(
            nn.Linear(self.fused_towers * width // 2, width), nn.ReLU(), nn.Linear(width, 1)
        )

    @abstractmethod
    def fuse(self, outputs: list[Tensor], user_degrees: Tensor, item_degrees: Tensor) -> Tensor: ...

    def prepare(self) -> None:
        self.users.prepare()
        self.items.prepare()

    def query(self, heads: NodeIds) -> Encoded:
        return self.users(heads.ids, torch.full_like(heads.ids, -1))

    def target(self, tails: NodeIds) -> Encoded:
        return self.items(tails.ids, torch.full_like(tails.ids, -1))

    def loss(self, batch: Batch) -> Tensor:
        scores = self.training_scores(batch)
        return LOSSES[self.settings.loss](scores[..., :1], scores[..., 1:])

    def training_scores(self, batch: Batch) -> Tensor:
        """Each positive's score, then its negatives'. A repeated negative is encoded once."""
        heads, tails = batch.heads, batch.tails
        linked = self.histories.position(heads, tails) >= 0
        negatives, places = batch.negatives.unique(return_inverse=True)
        items = torch.cat([negatives, tails.ravel()])
        hidden = torch.cat([torch.full_like(negatives, -1), heads.where(linked, -1).ravel()])
        positives = torch.arange(len(negatives), len(items), device=self.device).view_as(tails)
        places = torch.cat([positives, places.expand(-1, tails.shape[1], -1)], -1)
        self.users.prepare(heads.numel())
        self.items.prepare(len(items))
        target = tuple(take(part, places) for part in self.items(items, hidden))
        return self.compare(self.users(heads, tails.where(linked, -1)), target)

    def compare(self, query: Encoded, target: Encoded) -> Tensor:
        (p1, p3, m2, m4, user_degrees), (q1, q2, n3, n4, item_degrees) = query, target
        inputs = (p1, q1), (m2, q2), (p3, n3), (m4, n4)
        outputs = [tower((a + b).relu_()).relu() for tower, (a, b) in zip(self.towers, inputs, strict=True)]
        return self.output(self.fuse(outputs, user_degrees, item_degrees))[..., 0]


class DelfMlp(Delf):
    """The towers are concatenated, and β is 0.5."""

    exponent, fused_towers = 0.5, 4

    def fuse(self, outputs: list[Tensor], user_degrees: Tensor, item_degrees: Tensor) -> Tensor:
        return torch.cat(outputs, -1)


class DelfEf(Delf):
    """Empirical fusion, with β = 1: the direct embedding weighs α = min(1, √degree / λ), the pooled 1 − α.

    The authors' λ of 2 trusts every node of degree 4 wholly, so the default here is 10.
    """

    class Settings(DelfSettings, frozen=True):
        user_lambda: Weight = 10.0
        item_lambda: Weight = 10.0

    exponent, fused_towers = 1.0, 1

    def fuse(self, outputs: list[Tensor], user_degrees: Tensor, item_degrees: Tensor) -> Tensor:
        user = (user_degrees.sqrt() / self.settings.user_lambda).clamp_max(1)[..., None]
        item = (item_degrees.sqrt() / self.settings.item_lambda).clamp_max(1)[..., None]
        return torch.lerp(
            torch.lerp(outputs[3], outputs[2], user), torch.lerp(outputs[1], outputs[0], user), item
        )
