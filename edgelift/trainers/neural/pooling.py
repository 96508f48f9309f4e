"""Pooling a node's neighbours: compiled on a CPU, and in plain torch on any other device."""

from typing import Any

import scipy.sparse as sp
import torch
from torch import Tensor, nn

from edgelift.kernels import pooling
from edgelift.kernels.csr import Csr
from edgelift.trainers.neural.batches import as_arrays
from edgelift.trainers.neural.layers import SparseMatrix, take


class NeighbourSums(nn.Module):
    """Σ_j w_j v_j and Σ_j w_j over the columns j of some rows of a 0/1 matrix."""

    def __init__(self, matrix: sp.csr_array) -> None:
        super().__init__()
        self.graph, self.add_up = Csr.of(matrix), SparseMatrix(matrix)

    def forward(
        self, nodes: Tensor, hidden: Tensor, values: Tensor, weights: Tensor
    ) -> tuple[Tensor, Tensor]:
        """For each of `nodes`, `hidden` has a column of its row to leave out, or -1."""
        if values.is_cpu:
            return _NeighbourSums.apply(values, weights, (self.graph, nodes.numpy(), hidden.numpy()))
        return self.in_torch(nodes, hidden, values, weights)

    def in_torch(
        self, nodes: Tensor, hidden: Tensor, values: Tensor, weights: Tensor
    ) -> tuple[Tensor, Tensor]:
        terms = torch.cat([values * weights[:, None], weights[:, None]], 1)
        sums = take(self.add_up(terms), nodes) - take(terms, hidden.clamp_min(0)) * (hidden >= 0)[:, None]
        return sums[:, :-1], sums[:, -1]


class _NeighbourSums(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, weights: Tensor, structure: tuple) -> tuple[Tensor, Tensor]:
        (graph, nodes, hidden), inputs = structure, as_arrays(values, weights)
        context.arguments = graph, nodes, hidden, inputs
        out = values.new_zeros(len(nodes), values.shape[1]), values.new_zeros(len(nodes))
        pooling.sum_neighbours(graph, nodes, hidden, inputs, as_arrays(*out))
        return out

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        graph, nodes, hidden, inputs = context.arguments
        out = [gradients[0].new_zeros(array.shape) for array in inputs]
        pooling.sum_neighbours_gradients(graph, nodes, hidden, inputs, as_arrays(*gradients), as_arrays(*out))
        return *out, None
