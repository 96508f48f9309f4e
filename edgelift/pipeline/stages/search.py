"""Searching the items' vectors for their nearest neighbours."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from edgelift.kernels.neighbours import Neighbours
from edgelift.pipeline.engine.block_store import Output, Work
from edgelift.pipeline.stage import Stage
from edgelift.pipeline.stages.prepare import Prepare
from edgelift.pipeline.stages.vectors import Vectors
from edgelift.transforms import semantic


@dataclass(frozen=True)
class IndexVectors(Stage):
    """A block builds the index of one shard of the items that are on offer. Every worker then maps it."""

    title = "index vectors"
    prepared: Prepare
    vectors: Vectors
    k: int
    index: str
    memory_bytes: int

    def plan(self, work: Work) -> semantic.SearchPlan:
        return semantic.plan_search(
            *self.vectors.shape(work), self.memory_bytes, self.index, self.vectors.sparse
        )

    def blocks(self, work: Work) -> Sequence[int]:
        return range(self.plan(work).shard_count if self.vectors.usable(work) > 1 else 0)

    def run(self, work: Work, block: int, out: Output) -> None:
        plan, offered = self.plan(work), self.prepared.offered(work)
        threads = max(work.threads // plan.shard_count, 1)
        built = semantic.build_index(plan, block, self.vectors.matrix(work), self.k, threads, offered)
        for name, array in built.arrays.items():
            out.array(name, array)
        out.metadata.update(kind=built.kind, exact=built.exact, arrays=list(built.arrays))

    def built(self, work: Work, shard: int) -> semantic.BuiltIndex:
        stored = work.metadata(self)[shard]
        arrays = work.shared(
            (self.key, shard), lambda: {name: work.array(self, name, shard) for name in stored["arrays"]}
        )
        return semantic.BuiltIndex(stored["kind"], arrays)


@dataclass(frozen=True)
class SearchVectors(Stage):
    """A block searches one shard of the index for some of the items."""

    title = "search"
    index: IndexVectors

    @property
    def vectors(self) -> Vectors:
        return self.index.vectors

    def blocks(self, work: Work) -> Sequence[semantic.SearchTask]:
        return self.index.plan(work).tasks() if work.metadata(self.index) else []

    def run(self, work: Work, block: semantic.SearchTask, out: Output) -> None:
        def prepare() -> semantic.Search:
            plan, indexes = self.index.plan(work), partial(self.index.built, work)
            return semantic.Search(plan, self.vectors.matrix(work), self.index.k, indexes=indexes)

        rows, found = work.shared(self.key, prepare).run(block)
        out.array("lists", np.column_stack([rows, found.indices, found.scores.view(np.int32)]))

    def results(self, work: Work) -> Iterator[tuple[np.ndarray, Neighbours]]:
        for block in range(len(work.metadata(self))):
            rows, indices, scores = np.hsplit(work.array(self, "lists", block), [1, 1 + self.index.k])
            yield rows[:, 0], Neighbours(indices, scores.view(np.float32))


@dataclass(frozen=True)
class Nearest(Stage):
    """Merges the blocks of a search."""

    title = "merge neighbours"
    search: SearchVectors
    #: What the manifest calls the search.
    name: str

    def run(self, work: Work, block: None, out: Output) -> None:
        search = self.search
        found = semantic.merge(search.vectors.shape(work)[0], search.index.k, search.results(work))
        for name, array in found._asdict().items():
            out.array(name, array, keep_as=f"{self.name}.{name}")

    def neighbours(self, work: Work) -> Neighbours:
        return work.shared(
            self.key, lambda: Neighbours(*(work.array(self, name) for name in Neighbours._fields))
        )


@dataclass(frozen=True)
class Recall(Stage):
    """Measures what an approximate search missed."""

    title = "check the search"
    nearest: Nearest
    seed: int

    def run(self, work: Work, block: None, out: Output) -> None:
        index, recall = self.nearest.search.index, 1.0
        if not all(metadata["exact"] for metadata in work.metadata(index)):
            vectors, offered = index.vectors.matrix(work), index.prepared.offered(work)
            recall = semantic.sampled_recall(vectors, self.nearest.neighbours(work), self.seed, offered)
        summary = {
            "index": index.plan(work).index,
            "recall": recall,
            "items": index.vectors.usable(work),
        }
        out.add_to_manifest(**{self.nearest.name: summary})
