"""KGPL (Togashi et al., arXiv 2011.05061): two networks that label unseen items for each other."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp
import torch
from pydantic import Field, NonNegativeInt, PositiveInt
from threadpoolctl import threadpool_limits
from torch import Tensor, nn
from torch.nn import functional

from edgelift.compute import blocks, map_threads
from edgelift.trainers.dataset import Dataset
from edgelift.trainers.model import Count, Monitor, Rate, Share
from edgelift.trainers.neural.batches import Batch, Encoded, NodeIds
from edgelift.trainers.neural.kg_network import KgNetwork
from edgelift.trainers.neural.network import Network
from edgelift.trainers.neural.training import NetworkSettings
from edgelift.transforms import walks

#: Past this many users × items, walk counts are not held for every pair: each user gets a pool drawn by them.
MAX_WALK_COUNTS, POOL = 50_000_000, 100


class Kgpl(Network):
    """Each step takes `batch` / 3 users, with a positive, a negative and a softly labelled item for each.

    With `labels=co`, two networks train on each other's labels and the first one predicts; with `self`, one
    labels for itself; with `none`, there are no labels. `candidates` are drawn by `walks`^a or at `random`,
    and negatives by popularity^b. An epoch is `repeats` × ⌊positives / batch⌋ steps.

    The knowledge graph is every side edge that touches no user. The run's own pseudo-labels are not used.
    Departures from the authors' code: an item with fewer than S neighbours has each once, rather than drawn
    with replacement; candidates keep their own weights and exclude the user's items; popularity counts
    training rows only; updates are lazy; and the best epoch on validation is kept, as in the paper.
    """

    class Settings(NetworkSettings, frozen=True):
        labels: Literal["co", "self", "none"] = "co"
        candidates: Literal["walks", "random"] = "walks"
        neighbours: Count = walks.NEIGHBOURS
        hops: int = Field(walks.HOPS, ge=1, le=16)
        a: float = Field(walks.COUNT_EXPONENT, ge=0, le=2)
        b: float = Field(walks.POPULARITY_EXPONENT, ge=0, le=2)
        dropout: Share = 0.5
        rate: Rate = 3e-3
        batch: PositiveInt = 3333
        repeats: Count = 25
        epochs: PositiveInt = 200
        patience: NonNegativeInt = 8
        check_every: PositiveInt = 4

    floats_per_pair, vectors_per_node = 256, 16
    validation_users = 1000

    def __init__(self, data: Dataset, settings: Any, seed: int) -> None:
        super().__init__(data, settings, seed)
        labelled = _knowledge_graph(data)
        self.adjacency = walks.sample_neighbours(labelled, settings.neighbours, seed)
        graph = labelled.multiply(self.adjacency).tocsr()
        relations = max(1, len(data.side_edges))
        self.networks = nn.ModuleList(
            KgNetwork(data.users, graph, relations, settings) for _ in range(1 + (settings.labels == "co"))
        )

    @classmethod
    def floats_per_batch(cls, data: Dataset, settings: Any) -> int:
        return min(settings.batch, 3 * data.users) * cls.floats_per_pair

    def fit(self, monitor: Monitor) -> None:
        with threadpool_limits(1, "blas"):  # NumPy's products here are so small that threads would only wait.
            super().fit(monitor)

    def query(self, heads: NodeIds) -> Encoded:
        return (heads.ids[0],)

    def target(self, tails: NodeIds) -> Encoded:
        return (tails.ids[0],)

    def compare(self, query: Encoded, target: Encoded) -> Tensor:
        return self.networks[0](query[0], target[0].expand(len(query[0]), -1))[None]

    @cached_property
    def _by_popularity(self) -> walks.UnseenItems:
        return walks.UnseenItems.of(self.data.histories, self.settings.b)

    @cached_property
    def _draw_candidates(self) -> Callable[[np.ndarray, np.random.Generator], np.ndarray]:
        data, settings = self.data, self.settings
        if settings.candidates == "random" or settings.labels == "none":
            uniform = walks.UnseenItems.of(data.histories, 0)
            return lambda users, rng: uniform.draw(users, rng.random((len(users), 1)))[:, 0]
        paths = walks.Walks(data.histories, self.adjacency, settings.hops)
        if data.users * data.items <= MAX_WALK_COUNTS:
            return walks.Candidates.of(paths, self._by_popularity, settings.a).draw
        pool = partial(paths.draw, count=POOL, seed=self.seed, exponent=settings.a)
        pools = np.vstack([drawn.indices for drawn in map_threads(pool, blocks(data.users, 256))])
        sizes = (pools >= 0).sum(axis=1)

        def draw(users: np.ndarray, rng: np.random.Generator) -> np.ndarray:
            pooled = pools[users, (rng.random(len(users)) * sizes[users]).astype(int)]
            return np.where(
                pooled >= 0, pooled, self._by_popularity.draw(users, rng.random((len(users), 1)))[:, 0]
            )

        return draw

    def batches(self, rng: np.random.Generator) -> Iterator[Batch]:
        """One chunk for each network. `negatives` holds a user's negative, then the item to label."""
        histories, settings = self.data.histories, self.settings
        lengths = np.diff(histories.offsets)
        eligible = np.flatnonzero((lengths > 0) & (lengths < self.data.items))
        shape = len(self.networks), min(len(eligible), max(1, settings.batch // 3)), -1
        for _ in range(
            settings.repeats * max(1, len(histories.items) // settings.batch) if len(eligible) else 0
        ):
            users = np.concatenate(
                [np.sort(rng.choice(eligible, shape[1], replace=False, shuffle=False)) for _ in self.networks]
            )
            positives = histories.items[histories.offsets[users] + rng.integers(lengths[users])]
            negatives = self._by_popularity.draw(users, rng.random((len(users), 1)))
            unseen = np.column_stack([negatives, self._draw_candidates(users, rng)])
            columns = users, np.zeros_like(users), positives, unseen
            yield Batch(*(self.tensor(column.astype(np.int64).reshape(shape)) for column in columns))

    def loss(self, batch: Batch) -> Tensor:
        losses = []
        for turn, (learner, teacher) in enumerate(zip(self.networks, reversed(self.networks), strict=True)):
            users, items = batch.heads[turn], torch.cat([batch.tails[turn], batch.negatives[turn]], -1)
            labels = [torch.ones_like(users), torch.zeros_like(users)]
            if self.settings.labels != "none":
                with torch.no_grad():
                    labels.append(teacher(users, items[:, 2:]).sigmoid())
            logits = learner(users, items[:, : len(labels)], noisy=True)
            targets = torch.cat(labels, -1).to(logits.dtype)
            losses.append(functional.binary_cross_entropy_with_logits(logits, targets, reduction="sum"))
        return torch.stack(losses).sum()


def _knowledge_graph(data: Dataset) -> sp.csr_array:
    """Symmetric, over items and entities, holding 1 + the relation. Of parallel edges, the last is kept."""
    size = data.nodes - data.users
    triples = [np.zeros((3, 0), np.int64)]
    for relation, (_, heads, tails, _) in enumerate(data.side_edges, start=1):
        for ends in (heads, tails), (tails, heads):
            triples.append(np.stack([*ends, np.full(len(heads), relation + data.users)]) - data.users)
    heads, tails, relations = np.hstack(triples)[:, ::-1]
    places = np.flatnonzero((heads >= 0) & (tails >= 0))
    places = places[np.unique(heads[places] * size + tails[places], return_index=True)[1]]
    return sp.csr_array(
        (relations[places].astype(np.float32), (heads[places], tails[places])), shape=(size, size)
    )
