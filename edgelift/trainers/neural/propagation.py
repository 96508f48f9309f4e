"""LightGCN's propagation: the sum of a table's products with the powers of a normalised adjacency matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from edgelift.compute import blocks, map_threads
from edgelift.kernels.csr import Csr
from edgelift.kernels.lanes import LANES
from edgelift.kernels.propagation import multiply_add, normalised_values
from edgelift.trainers.neural.layers import SparseMatrix
from edgelift.trainers.neural.recycling import recycled

ROWS_PER_BLOCK = 4096


@dataclass(frozen=True, eq=False)
class Adjacency:
    """D^(−1/2) A D^(−1/2) of a symmetric A."""

    matrix: Csr

    @classmethod
    def of(cls, graph: Csr) -> Self:
        return cls(Csr.from_arrays(graph.offsets, graph.columns, normalised_values(graph)))

    @cached_property
    def in_torch(self) -> SparseMatrix:
        offsets, columns, values = self.matrix
        shape = (len(offsets) - 1,) * 2
        return SparseMatrix(sp.csr_array((values, columns, offsets), shape), symmetric=True)

    def multiply_add(self, dense: np.ndarray, base: np.ndarray, out: np.ndarray) -> None:
        def multiply(block: range) -> None:
            rows = slice(block.start, block.stop)
            multiply_add(self.matrix.part(block), dense, base[rows], out[rows])

        if (threads := torch.get_num_threads()) > 1:
            map_threads(multiply, blocks(len(out), ROWS_PER_BLOCK), threads)
        else:
            multiply(range(len(out)))


def layer_sum(table: Tensor, layers: Sequence[Adjacency], layer_zero: bool) -> Tensor:
    """A₁x + A₂A₁x + …, and x itself with `layer_zero`."""
    if table.is_cpu and table.shape[1] % LANES == 0 and len(set(layers)) == 1:
        return _PowerSum.apply(table, layers[0], len(layers), layer_zero)
    terms = [table]
    for layer in layers:
        terms.append(layer.in_torch.to(table.device)(terms[-1]))
    return sum(terms[1 - layer_zero : -1], terms[-1])


class _PowerSum(torch.autograd.Function):
    """A(x + A(x + …)), with one pass over the table a layer. It is symmetric, so it is its own gradient."""

    @staticmethod
    def forward(context: Any, table: Tensor, adjacency: Adjacency, layers: int, layer_zero: bool) -> Tensor:
        context.constants = adjacency, layers, layer_zero
        current = base = table.detach().contiguous().numpy()
        outs = [recycled(table, len(table)) for _ in range(min(layers, 2))]
        for later in reversed(range(layers)):
            out = outs[later % 2].numpy()
            adjacency.multiply_add(current, base if later or layer_zero else base[:0], out)
            current = out
        return outs[0]

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None, None]:
        return _PowerSum.apply(gradients[0], *context.constants), None, None, None
