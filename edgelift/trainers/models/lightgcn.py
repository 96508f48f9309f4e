"""LightGCN (He et al., 2020)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from pydantic import Field
from torch import Tensor

from edgelift.kernels.csr import Csr
from edgelift.trainers.dataset import Dataset, RelationEdges
from edgelift.trainers.model import Amount, Rate
from edgelift.trainers.neural.batches import Batch, Encoded, NodeIds
from edgelift.trainers.neural.layers import SparseEmbedding, take
from edgelift.trainers.neural.network import Network, SampledSettings
from edgelift.trainers.neural.propagation import Adjacency, layer_sum
from edgelift.trainers.neural.sampling import Examples, pair_examples


class LightGcnSettings(SampledSettings, frozen=True):
    """`layer_zero` says whether a node's own embedding is averaged in with the propagated ones."""

    layers: int = Field(2, ge=1, le=16)
    layer_zero: bool = True
    rate: Rate = 0.02
    l2: Amount = 1e-3


class LightGcn(Network):
    """The dot product of embeddings averaged over layers of D^(−1/2) A D^(−1/2).

    A holds every edge, undirected, and the positives are the interactions and pseudo-labels. Unlike in the
    paper, a chunk of positives shares many negatives (`negatives=1:shared_by=1` gives each its own), and the
    rate is higher.
    """

    Settings = LightGcnSettings
    vectors_per_node, usual_batch, whole_graph = 12, 8192, True

    def __init__(self, data: Dataset, settings: Any, seed: int) -> None:
        super().__init__(data, settings, seed)
        self.first_item = data.users
        self.nodes = SparseEmbedding(data.nodes, settings.dimension)
        links = self._links(self.propagated_edges())
        self.links = Csr.of((links + links.T).tocsr())
        self.adjacency = Adjacency.of(self.links)

    def propagated_edges(self) -> list[RelationEdges]:
        return self.data.side_edges

    def _links(self, side_edges: Sequence[RelationEdges]) -> sp.coo_array:
        """Every edge once, in one direction."""
        data = self.data
        weight = data.side_weight(sum(len(edges.heads) for edges in side_edges), self.settings.side_share)
        parts = [self.examples()[0][:3]]
        parts += [
            (heads, tails, np.full(len(heads), weight, np.float32)) for _, heads, tails, _ in side_edges
        ]
        heads, tails, weights = map(np.concatenate, zip(*parts, strict=True))
        return sp.coo_array((weights, (heads, tails)), shape=(data.nodes, data.nodes))

    def examples(self) -> list[Examples]:
        return [pair_examples(self.data.positives, self.data.users)]

    def propagate(self, layers: Sequence[Adjacency]) -> Tensor:
        """Nodes × d: the sum over the layers. Dividing is left to the few rows that a step takes."""
        return layer_sum(self.nodes.weight, layers, self.settings.layer_zero)

    def prepare(self) -> None:
        self.sums = self.propagate([self.adjacency] * self.settings.layers)

    def query(self, heads: NodeIds) -> Encoded:
        if self.training:
            self.nodes(heads.ids)  # The L2 penalty falls on the rows that are looked up.
        return (take(self.sums, heads.ids) / (self.settings.layers + self.settings.layer_zero),)

    def target(self, tails: NodeIds) -> Encoded:
        return self.query(tails)

    def encode(self, batch: Batch) -> tuple[Encoded, Encoded, Encoded]:
        """In one look-up, since the gradient of each is a table of all nodes."""
        self.prepare()
        parts = batch.heads, batch.tails, batch.negatives
        (vectors,) = self.query(NodeIds(torch.cat([ids.ravel() for ids in parts]), batch.relations))
        heads, tails, negatives = (
            rows.view(*ids.shape, -1)
            for ids, rows in zip(parts, vectors.split([ids.numel() for ids in parts]), strict=True)
        )
        return (heads,), (tails,), (negatives,)
