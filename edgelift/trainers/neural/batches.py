"""The tensors that a network is given, shaped to broadcast: c chunks of b positives and n negatives."""

from typing import NamedTuple

import numpy as np
from torch import Tensor

#: The representation of some nodes, which `compare` scores.
Encoded = tuple[Tensor, ...]


class Batch(NamedTuple):
    heads: Tensor  # (c, b, 1)
    relations: Tensor  # (c, 1, 1)
    tails: Tensor  # (c, b, 1)
    negatives: Tensor  # (c, 1, n)


class NodeIds(NamedTuple):
    """Nodes to encode. In training, `partners` are their edges' other ends, to leave out of histories."""

    ids: Tensor
    relations: Tensor
    partners: Tensor | None = None


def as_arrays(*tensors: Tensor) -> tuple[np.ndarray, ...]:
    """For a kernel. An array shares the memory of a tensor that is contiguous."""
    return tuple(tensor.detach().contiguous().numpy() for tensor in tensors)
