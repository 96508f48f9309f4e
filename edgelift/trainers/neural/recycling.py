"""Tables of all nodes, which a step needs a dozen of. Fresh memory would cost a quarter of its time."""

import weakref

import torch
from torch import Tensor


class _Spares(list[Tensor]):
    """Tables of one shape that are not in use. They are freed once none of that shape is in use either."""


_SPARES: weakref.WeakValueDictionary[object, _Spares] = weakref.WeakValueDictionary()


def recycled(like: Tensor, rows: int) -> Tensor:
    """`like.new_empty(rows, width)`. On a CPU its memory serves again, once the last view of it has gone."""
    shape = rows, like.shape[1]
    if not like.is_cpu:
        return like.new_empty(shape)
    spares = _SPARES.setdefault((shape, like.dtype), _Spares())
    try:
        table = spares.pop()
    except IndexError:
        table = like.new_empty(shape)
    lent = table.numpy()
    weakref.finalize(lent, spares.append, table)
    return torch.from_numpy(lent)
