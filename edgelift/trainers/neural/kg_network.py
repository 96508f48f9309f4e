"""KGPL's network: compiled on a CPU, and in plain torch on any other device."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from edgelift.kernels import kg_attention
from edgelift.kernels.csr import Csr
from edgelift.trainers.neural.batches import as_arrays
from edgelift.trainers.neural.layers import Buffers, SparseEmbedding, dropout, take


class KgNetwork(nn.Module):
    """u · tanh(W (e_i + Σ_j π_j e_j / S) + b), where π = softmax_j(u · r_j / d) over i's neighbours j.

    The entries of `graph` are 1 + their relation.
    """

    def __init__(self, users: int, graph: sp.csr_array, relations: int, settings: Any) -> None:
        super().__init__()
        size = settings.dimension
        offsets, neighbours, labels = (
            array.astype(np.int64) for array in (graph.indptr, graph.indices, graph.data - 1)
        )
        self.settings, self.graph = settings, Csr.from_arrays(offsets, neighbours, labels)
        self.edges = Buffers(offsets=offsets, neighbours=neighbours, labels=labels)
        self.users, self.entities = SparseEmbedding(users, size), SparseEmbedding(graph.shape[0], size)
        self.relations = nn.Parameter(nn.init.xavier_uniform_(torch.empty(relations, size)))
        self.layer = nn.Linear(size, size)
        nn.init.xavier_uniform_(self.layer.weight)
        nn.init.zeros_(self.layer.bias)

    def forward(self, users: Tensor, items: Tensor, noisy: bool = False) -> Tensor:
        """The logits of users (n, 1) against items (n, m). Dropout acts on u, e_i and the neighbours' sum."""
        rate = self.settings.dropout * noisy
        vectors = dropout(self.users(users.ravel()), rate, noisy)
        method = self.compiled if items.is_cpu else self.in_torch
        return method(vectors, self.relations / self.settings.dimension, items, rate)

    def compiled(self, vectors: Tensor, relations: Tensor, items: Tensor, rate: float) -> Tensor:
        """Only the distinct entities in these neighbourhoods get a gradient."""
        lists = kg_attention.neighbourhoods(self.graph, items.ravel().numpy())
        rows = self.entities.weight.detach()
        if torch.is_grad_enabled():
            rows = self.entities(torch.from_numpy(kg_attention.renumber(lists.columns, len(rows))))
        key, threshold = int(torch.randint(2**32, ())) if rate else 0, int(rate * 2**16)
        scale = 1 / (1 - threshold / 2**16)
        noise = (
            np.uint32(key),
            np.uint16(threshold),
            np.float32(scale),
            np.float32(scale / self.settings.neighbours),
        )
        return _KgLogits.apply(lists, noise, vectors, relations, rows, self.layer.weight, self.layer.bias)

    def in_torch(self, vectors: Tensor, relations: Tensor, items: Tensor, rate: float) -> Tensor:
        """Most items have few neighbours, so they are laid end to end, not padded to S."""
        flat, offsets = items.reshape(-1), self.edges.offsets
        degrees = offsets[flat + 1] - offsets[flat]
        starts, pairs = degrees.cumsum(0) - degrees, torch.repeat_interleave(degrees)
        edges = take(offsets[flat] - starts, pairs) + torch.arange(len(pairs), device=pairs.device)
        affinities = (vectors @ relations.T).softmax(-1).ravel()
        weights = take(affinities, pairs // items.shape[1] * len(relations) + take(self.edges.labels, edges))
        totals = weights.new_zeros(len(flat)).index_add(0, pairs, weights).clamp_min(1e-30)
        sums = self.entities.weighted_sums(take(self.edges.neighbours, edges), starts, weights)
        pooled = sums / (totals[:, None] * self.settings.neighbours)
        inputs = dropout(self.entities(flat), rate, True) + dropout(pooled, rate, True)
        return (self.layer(inputs).tanh().view(*items.shape, -1) * vectors[:, None]).sum(-1)


class _KgLogits(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, lists: Csr, noise: tuple, *tensors: Tensor) -> Tensor:
        (users, relations, rows, weight, bias), pairs = as_arrays(*tensors), len(lists.offsets) - 1
        tables = users, relations, rows
        inputs, outputs = as_arrays(*tensors[0].new_empty(2, pairs, len(bias)))
        affinities = np.zeros((len(users), len(relations)), np.float32)
        kg_attention.attend(lists, tables, noise, (inputs, affinities))
        np.matmul(inputs, weight.T, out=outputs)
        outputs += bias
        logits = tensors[0].new_empty(len(users), pairs // len(users))
        kg_attention.paired_dots(users, np.tanh(outputs, out=outputs), logits.numpy())
        context.saved = lists, tables, noise, inputs, affinities, outputs, weight
        return logits

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        lists, tables, noise, inputs, affinities, outputs, weight = context.saved
        out = [gradients[0].new_zeros(table.shape) for table in tables]
        # Each array of the forward pass gives way to a gradient, while it is still in the cache.
        kg_attention.tanh_dot_gradients(tables[0], outputs, gradients[0].contiguous().numpy(), out[0].numpy())
        to_layer = outputs.T @ inputs, np.ones(len(outputs), np.float32) @ outputs
        np.matmul(outputs, weight, out=inputs)
        kg_attention.attend_gradients(lists, tables, noise, (inputs, affinities), as_arrays(*out))
        return None, None, *out, *map(torch.from_numpy, to_layer)
