"""Storing a dataclass of arrays as a block's output, and mapping it back into memory."""

import dataclasses
from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp

from edgelift.pipeline.engine.block_store import Output, Work
from edgelift.pipeline.stage import Stage

Value = TypeVar("Value")


def store_fields(out: Output, name: str, value: Any, keep: bool = False) -> None:
    """Fields are arrays, sparse arrays or what JSON holds. `keep` is for later commands."""
    stored: dict[str, Any] = {"dense": [], "sparse": [], "plain": {}}
    for field in dataclasses.fields(value):
        part, path = getattr(value, field.name), f"{name}.{field.name}"
        if isinstance(part, np.ndarray) or sp.issparse(part):
            (out.sparse if sp.issparse(part) else out.array)(path, part, keep_as=path if keep else None)
            stored["sparse" if sp.issparse(part) else "dense"].append(field.name)
        else:
            stored["plain"][field.name] = part
    out.metadata[name] = stored


def read_fields(work: Work, stage: Stage, name: str, kind: type[Value], blocks: range) -> Value:
    """What some blocks gave to `store_fields`, their rows joined. It is mapped for as long as it is held."""
    stored = work.metadata(stage)[blocks.start][name]
    dense = {field: work.joined(stage, f"{name}.{field}", blocks) for field in stored["dense"]}
    sparse = {field: work.joined_sparse(stage, f"{name}.{field}", blocks) for field in stored["sparse"]}
    return kind(**stored["plain"], **dense, **sparse)


def load_fields(work: Work, stage: Stage, name: str, kind: type[Value]) -> Value:
    """The same for all of a stage's blocks, loaded once in each process."""
    everything = range(len(work.metadata(stage)))
    return work.shared((stage.key, name), lambda: read_fields(work, stage, name, kind, everything))
