"""Building a plan's indexes, running its tasks, joining their results and measuring their recall."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, issparse

from edgelift.compute import available_cores, blocks, map_threads
from edgelift.errors import EdgeliftError
from edgelift.kernels.csr import read_only
from edgelift.kernels.neighbours import Neighbours
from edgelift.transforms.semantic.exact import ExactIndex
from edgelift.transforms.semantic.faiss_index import FaissIndex
from edgelift.transforms.semantic.index import LATER_STEPS, Arrays, Index, usable
from edgelift.transforms.semantic.inverted_index import InvertedIndex
from edgelift.transforms.semantic.ivf import IvfIndex
from edgelift.transforms.semantic.plan import MAX_BLOCK, SearchPlan, SearchTask, plan_search
from edgelift.transforms.semantic.pruned_index import PrunedIndex
from edgelift.transforms.semantic.recall import RECALL_AT, recall, sample_of

EXACT_SPARSE_WORK = 4e9  # Entries of posting lists that an exact search may read: a few seconds' worth.
KINDS = {
    kind.__name__: kind for kind in (Index, ExactIndex, IvfIndex, InvertedIndex, PrunedIndex, FaissIndex)
}


class BuiltIndex(NamedTuple):
    """One shard's index, in a form that can be stored or sent."""

    kind: str  # among KINDS
    #: With `order`, if there is one: the order in which the shard's own rows are best taken as queries.
    arrays: Arrays

    @property
    def exact(self) -> bool:
        return KINDS[self.kind].exact

    def open(self, vectors: Any, k: int) -> Index:
        return KINDS[self.kind](vectors, k, dict(self.arrays))


def build_index(
    plan: SearchPlan, shard: int, vectors: Any, k: int, workers: int = 1, targets: np.ndarray | None = None
) -> BuiltIndex:
    """Index a shard's rows, or only those that the mask `targets` allows as neighbours. It is seeded."""
    vectors = _as_vectors(vectors)
    built = begin_index(plan, shard, vectors, k, usable(vectors), workers, targets)
    for step in LATER_STEPS:
        parts = map_threads(lambda job: job(), built.open(vectors, k).jobs(step), workers)
        for name in {name for part in parts for name in part}:
            built.arrays[name] = np.concatenate([part.pop(name) for part in parts if name in part])
    return built


def begin_index(
    plan: SearchPlan,
    shard: int,
    vectors: Any,
    k: int,
    usable_rows: np.ndarray,
    workers: int,
    targets: np.ndarray | None,
) -> BuiltIndex:
    """What one worker must do of that, before the index's `jobs`."""
    own = plan.shard(shard)
    rows, index = _targets(usable_rows, own, targets), Index(vectors, k, {})
    if not len(rows):
        pass
    elif plan.index == "exact":
        index = ExactIndex.build(vectors, rows, k, workers)
    elif plan.index == "clustered":
        index = IvfIndex.build(vectors, rows, k, workers)
        listed = index.arrays["rows"]
        others = np.setdiff1d(np.arange(own.start, own.stop, dtype=np.int32), listed, assume_unique=True)
        index.arrays["order"] = np.concatenate([listed, others])
    elif issparse(vectors):
        index = InvertedIndex.begin(vectors, rows, k)
        work = index.entries_per_query() * len(usable_rows) * plan.count / len(own)
        is_pruned = plan.index == "postings" and work > EXACT_SPARSE_WORK
        index = PrunedIndex.of(index, usable_rows) if is_pruned else index.filled(workers)
    else:
        index = FaissIndex.build(vectors, rows, k, plan.index)
    return BuiltIndex(type(index).__name__, index.arrays)


class Search:
    """One process's part in a plan. Threads may share it.

    `vectors` is an array of rows × dimensions, which may be memory-mapped, or a sparse array. `indexes` gives
    what `build_index` made of a shard, and tasks may then come in any order. Without it, a shard's index is
    built on `workers` threads when a task needs it, and only the latest is kept.
    """

    def __init__(
        self,
        plan: SearchPlan,
        vectors: Any,
        k: int,
        workers: int = 1,
        indexes: Callable[[int], BuiltIndex] | None = None,
    ) -> None:
        self._plan, self._vectors, self._k = plan, _as_vectors(vectors), k
        self._indexes = indexes or (lambda shard: build_index(plan, shard, self._vectors, k, workers))
        self._lock = threading.Lock()
        self._latest: dict[int, Index] = {}

    def run(self, task: SearchTask) -> tuple[np.ndarray, Neighbours]:
        """Ascending rows, and their neighbours as far as this task sees. No pair comes from two tasks."""
        index, shard = self._open(task.shard), self._plan.shard(task.shard)
        rows = np.arange(task.start, task.stop, dtype=np.int32)
        if "order" in index.arrays:
            inside = (rows >= shard.start) & (rows < shard.stop)
            rows[inside] = index.arrays["order"][rows[inside] - shard.start]
        rows = usable(self._vectors, np.sort(rows))
        return rows, index.neighbours(rows)

    def _open(self, shard: int) -> Index:
        with self._lock:
            if shard not in self._latest:
                self._latest.clear()
                self._latest[shard] = self._indexes(shard).open(self._vectors, self._k)
            return self._latest[shard]


def merge(count: int, k: int, results: Iterable[tuple[np.ndarray, Neighbours]]) -> Neighbours:
    """Join what `Search.run` gave for each task of a plan, in any order."""
    merged = Neighbours.empty(count, k)
    for rows, found in results:
        if (merged.indices[rows, 0] >= 0).any():
            found = found.absorb(Neighbours(merged.indices[rows], merged.scores[rows]))
        merged.indices[rows], merged.scores[rows] = found
    return merged


def top_k_cosine(vectors: Any, k: int, workers: int | None = None, index: str = "auto") -> Neighbours:
    """Each row's `k` nearest others, dense or sparse. Zero and non-finite rows have none and are nobody's.

    `index` is `auto` (exact for a small catalogue), `exact`, `clustered` or a FAISS factory string.
    """
    if k < 1:
        raise EdgeliftError(f"k must be at least 1, not {k}.")
    vectors = _as_vectors(vectors)
    count, dimension = vectors.shape
    plan = plan_search(count, dimension, 1 << 62, index, issparse(vectors))
    plan = replace(plan, block_size=max(plan.block_size, min(count // 8, MAX_BLOCK)))  # For one machine.
    search = Search(plan, vectors, k, workers or available_cores())
    return merge(count, k, map_threads(search.run, plan.tasks(), workers))


def sampled_recall(
    vectors: Any, neighbours: Neighbours, seed: int, targets: np.ndarray | None = None
) -> float:
    """Recall@10 (or @k, if k is less) of 1,000 random rows' lists, against exact search."""
    vectors = _as_vectors(vectors)
    rows, k = usable(vectors), neighbours.indices.shape[1]
    sample, parts = sample_of(rows, seed), blocks(vectors.shape[0], MAX_BLOCK)
    return recall_of(
        neighbours, sample, (exact_among(part, vectors, rows, sample, k, targets) for part in parts)
    )


def exact_among(
    block: range,
    vectors: Any,
    usable_rows: np.ndarray,
    sample: np.ndarray,
    k: int,
    targets: np.ndarray | None,
) -> Neighbours:
    """As many of a sample's true neighbours as recall is measured on, among one block of the rows."""
    rows, k = _targets(usable_rows, block, targets), min(k, RECALL_AT)
    if not len(rows):
        return Neighbours.empty(len(sample), k)
    return (InvertedIndex if issparse(vectors) else ExactIndex).build(vectors, rows, k).neighbours(sample)


def recall_of(neighbours: Neighbours, sample: np.ndarray, truths: Iterable[Neighbours]) -> float:
    """Of a sample's lists, given what `exact_among` found in each block."""
    truth = reduce(Neighbours.absorb, truths)
    return recall(Neighbours(neighbours.indices[sample], neighbours.scores[sample]), truth)


def _targets(usable_rows: np.ndarray, block: range, targets: np.ndarray | None) -> np.ndarray:
    rows = usable_rows[slice(*np.searchsorted(usable_rows, [block.start, block.stop]))]
    return rows if targets is None else rows[targets[rows]]


def _as_vectors(vectors: Any) -> Any:
    """A CSR array with no column twice in a row, or a read-only float32 view, for one compiled signature."""
    vectors = csr_array(vectors) if issparse(vectors) else read_only(vectors, np.float32)
    if vectors.ndim != 2:
        raise EdgeliftError(f"Vectors must be rows × dimensions, not of shape {vectors.shape}.")
    if issparse(vectors) and not vectors.has_canonical_format:
        (vectors := vectors.copy()).sum_duplicates()
    return vectors
