"""KGPL as the pipeline's pseudo-labeller: a function over arrays."""

import numpy as np

from edgelift.compute import blocks
from edgelift.data.histories import Histories
from edgelift.trainers.dataset import Dataset, RelationEdges
from edgelift.trainers.fitting import Fitter
from edgelift.trainers.registry import choose


def kgpl_labels(
    histories: Histories,
    triples: np.ndarray,
    candidates: np.ndarray,
    seed: int,
    model: str = "kgpl:epochs=40",
) -> np.ndarray:
    """Train KGPL and return its soft label, in (0, 1], for each of `candidates`.

    `triples` is an n × 3 array of head, relation and tail, with the items as the first nodes. `candidates`
    has a row of items for every user; where it holds -1, the label is 0. The number of epochs is selected on
    a slice of `histories`, unless `model` fixes it, as in `kgpl:epochs=10:patience=0`.
    """
    users = histories.user_count
    ordered = triples[np.argsort(triples[:, 1], kind="stable")]
    parts = np.split(ordered, np.flatnonzero(np.diff(ordered[:, 1])) + 1) if len(ordered) else []
    edges = [
        RelationEdges("kg", part[:, 0] + users, part[:, 2] + users, np.ones(len(part), np.float32))
        for part in parts
    ]
    fitted = Fitter().fit(choose(model), Dataset(histories, tuple(edges)), None, seed)
    items = candidates.clip(0).astype(np.int64)
    with fitted.scoring() as score:
        logits = np.vstack(
            [score(np.array(block), items[block.start : block.stop]) for block in blocks(users, 1024)]
        )
    return np.where(candidates >= 0, 1 / (1 + np.exp(-logits.clip(-30, 30))), 0).astype(np.float32)
