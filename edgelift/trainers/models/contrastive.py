"""LightGCN with a contrastive loss between two corrupted views of its graph: SGL and NESCL.

Departures in both: a corrupted graph serves two steps, once as each view; a node that corruption leaves with
no view drops out of the loss, where the authors' code compares zero vectors; and in a large batch a softmax
runs over only a part of the anchors.
"""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor

from edgelift.data.arrays import group_ranks
from edgelift.kernels.propagation import dropped
from edgelift.trainers.dataset import Dataset, RelationEdges
from edgelift.trainers.model import Amount, Share, SmallCount
from edgelift.trainers.models.lightgcn import LightGcn, LightGcnSettings
from edgelift.trainers.neural.batches import Batch
from edgelift.trainers.neural.layers import Buffers, take
from edgelift.trainers.neural.propagation import Adjacency
from edgelift.trainers.neural.softmax import softmax_shares


class ContrastiveSettings(LightGcnSettings, frozen=True):
    """`walk` drops edges anew in each layer. `alpha` weighs the contrast, and `ranking` the `loss` term.

    `contrasted` is the most distinct anchors in a softmax's denominator: see `softmax_shares`.
    """

    corruption: Literal["node", "edge", "walk"] = "edge"
    drop: Share = 0.1
    temperature: float = Field(0.2, ge=0.03)
    alpha: Amount = 0.02
    contrasted: PositiveInt = 2048
    layer_zero: bool = False
    ranking: Amount = 1.0


class Contrastive(LightGcn):
    vectors_per_node, usual_batch = 16, 2048

    @abstractmethod
    def contrast(self, users: Tensor, items: Tensor, first: Tensor, second: Tensor) -> Tensor:
        """The loss of a batch's pairs, given the two views (nodes × d, not yet normalised)."""

    def batches(self, rng: np.random.Generator) -> Iterator[Batch]:
        layers = self._corrupted_layers(rng)
        for batch in super().batches(rng):
            self.views = layers, (layers := self._corrupted_layers(rng))
            yield batch

    def _corrupted_layers(self, rng: np.random.Generator) -> list[Adjacency]:
        if self.settings.corruption == "walk":
            return [self._corrupted(rng) for _ in range(self.settings.layers)]
        return [self._corrupted(rng)] * self.settings.layers

    def _corrupted(self, rng: np.random.Generator) -> Adjacency:
        keys = rng.integers(2**32, size=self.data.nodes, dtype=np.uint32)
        return Adjacency.of(dropped(self.links, keys, self.settings.drop, self.settings.corruption == "node"))

    def loss(self, batch: Batch) -> Tensor:
        first, second = (self.propagate(layers) for layers in self.views)
        contrast = self.contrast(batch.heads.ravel(), batch.tails.ravel(), first, second)
        return self.settings.ranking * super().loss(batch) + self.settings.alpha * contrast

    def probabilities(self, positives: Tensor, anchors: Tensor, first: Tensor, second: Tensor) -> Tensor:
        return softmax_shares(
            first, positives, second, anchors, self.settings.temperature, self.settings.contrasted
        )


def _mean_negative_log(probabilities: Tensor) -> Tensor:
    """The mean of −log, over the entries that are not 0."""
    present = probabilities > 0
    return -torch.where(present, probabilities, 1).log().sum() / present.sum().clamp_min(1)


class Sgl(Contrastive):
    """Wu et al., 2021: −log P(i, i) among the batch's users, plus the same among its items.

    The denominator runs over the batch's distinct nodes rather than over all nodes, and by default layer 0 is
    left out of the average.
    """

    Settings = ContrastiveSettings

    def contrast(self, users: Tensor, items: Tensor, first: Tensor, second: Tensor) -> Tensor:
        sides = torch.unique(users), torch.unique(items)
        return torch.stack(
            [_mean_negative_log(self.probabilities(side[:, None], side, first, second)) for side in sides]
        ).sum()


class Nescl(Contrastive):
    """Sun et al., arXiv 2402.11523. Every user and item of a batch is an anchor i with three positives.

    They are i itself, its partner a in the interaction, and its nearest neighbours k. `contrast=in` is −⅓[log
    P(i, i) + log P(a, i) + log P(k, i)], and `out` is −log ⅓[P(i, i) + P(a, i) + P(k, i)]. By `strategy`,
    P(k, i) is that of one neighbour, drawn `uniform`ly or by `similarity`, or the sum over `all`, or that sum
    `weighted` by similarity.

    Neighbours come from `item_knn` and `user_knn`, and from `semantic` if that setting is on. Those edges are
    not propagated over. On the interactions alone, and for a node without neighbours, the third term falls
    away. Further departures: similarity weights are really applied, and the L2 penalty is squared and holds
    without BPR.
    """

    class Settings(ContrastiveSettings, frozen=True):
        contrast: Literal["in", "out"] = "out"
        strategy: Literal["uniform", "similarity", "all", "weighted"] = "uniform"
        neighbours: SmallCount = 10
        semantic: bool = False
        corruption: Literal["node", "edge", "walk"] = "node"
        drop: Share = 0.3
        alpha: Amount = 0.1
        l2: Amount = 1e-4

    def __init__(self, data: Dataset, settings: Any, seed: int) -> None:
        super().__init__(data, settings, seed)
        tables = [self._nearest(data.only(group).edges) for group in self._neighbour_relations()]
        ids, similarities = (np.hstack(parts) for parts in zip(*tables, strict=True))
        self.neighbours = Buffers(ids=ids, similarities=similarities)

    def _neighbour_relations(self) -> list[tuple[str, ...]]:
        return [("item_knn", "user_knn"), *[("semantic",)] * self.settings.semantic]

    def propagated_edges(self) -> list[RelationEdges]:
        taken = {relation for group in self._neighbour_relations() for relation in group}
        return [edges for edges in self.data.side_edges if edges.relation not in taken]

    def _nearest(self, parts: tuple[RelationEdges, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Each node's best neighbours and their similarities. An empty place holds the node itself and 0."""
        nodes, k = self.data.users + self.data.items, self.settings.neighbours
        ids, similarities = np.repeat(np.arange(nodes)[:, None], k, axis=1), np.zeros((nodes, k), np.float32)
        if parts:
            heads, tails, weights = map(np.concatenate, zip(*(edges[1:] for edges in parts), strict=True))
            order = np.lexsort([tails, -weights, heads])
            ranks = group_ranks(heads[order])
            order, ranks = order[ranks < k], ranks[ranks < k]
            ids[heads[order], ranks], similarities[heads[order], ranks] = tails[order], weights[order].clip(0)
        return ids, similarities

    def contrast(self, users: Tensor, items: Tensor, first: Tensor, second: Tensor) -> Tensor:
        anchors, partners = torch.cat([users, items]), torch.cat([items, users])
        neighbours, weights = self._positive_neighbours(anchors)
        probabilities = self.probabilities(
            torch.column_stack([anchors, partners, neighbours]), anchors, first, second
        )
        terms = torch.column_stack([probabilities[:, :2], (probabilities[:, 2:] * weights).sum(-1)])
        return _mean_negative_log(terms if self.settings.contrast == "in" else terms.mean(-1))

    def _positive_neighbours(self, anchors: Tensor) -> tuple[Tensor, Tensor]:
        ids, weights = take(self.neighbours.ids, anchors), take(self.neighbours.similarities, anchors)
        if self.settings.strategy in ("uniform", "all"):
            weights = weights.sign()
        if self.settings.strategy in ("all", "weighted"):
            return ids, weights
        running = weights.cumsum(-1)
        drawn = (running <= torch.rand_like(running[:, :1]) * running[:, -1:]).sum(-1, keepdim=True)
        drawn = drawn.clamp_max(ids.shape[1] - 1)
        return ids.gather(1, drawn), weights.gather(1, drawn).sign()
