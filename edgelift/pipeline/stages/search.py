"""Searching the items' vectors for their nearest neighbours."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from edgelift.compute import blocks
from edgelift.kernels.neighbours import Neighbours
from edgelift.pipeline.engine.block_store import Output, Work
from edgelift.pipeline.stage import Stage
from edgelift.pipeline.stages.prepare import Prepare
from edgelift.pipeline.stages.vectors import Vectors
from edgelift.transforms import semantic
from edgelift.transforms.semantic.index import LATER_STEPS, Arrays
from edgelift.transforms.semantic.recall import sample_of
from edgelift.transforms.semantic.search import begin_index, exact_among, recall_of

#: The items whose lists are merged together.
MERGED_ITEMS = 65_536


@dataclass(frozen=True)
class BeginIndex(Stage):
    """A block builds the index of one shard of the items that are on offer, or begins to."""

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
        return range(self.plan(work).shard_count if len(self.vectors.usable(work)) > 1 else 0)

    def run(self, work: Work, block: int, out: Output) -> None:
        plan, usable, offered = self.plan(work), self.vectors.usable(work), self.prepared.offered(work)
        threads = max(work.threads // plan.shard_count, 1)
        built = begin_index(plan, block, self.vectors.matrix(work), self.k, usable, threads, offered)
        _store(out, block, built.arrays)
        out.metadata.update(kind=built.kind, exact=built.exact)

    def built(self, work: Work, shard: int) -> semantic.BuiltIndex:
        return semantic.BuiltIndex(work.metadata(self)[shard]["kind"], _stored(work, self, shard))

    def is_exact(self, work: Work) -> bool:
        return all(each["exact"] for each in work.metadata(self))


@dataclass(frozen=True)
class IndexVectors(Stage):
    """A later step of each shard's build, in jobs. After the last, every worker maps the index."""

    title = "index vectors"
    begun: BeginIndex
    earlier: "BeginIndex | IndexVectors"
    step: int

    @classmethod
    def after(cls, begun: BeginIndex) -> "IndexVectors":
        """The last step."""
        return reduce(partial(cls, begun), LATER_STEPS[1:], cls(begun, begun, LATER_STEPS[0]))

    def _jobs(self, work: Work, shard: int) -> list[Callable[[], Arrays]]:
        def load() -> list[Callable[[], Arrays]]:
            built = self.earlier.built(work, shard)
            return built.open(self.begun.vectors.matrix(work), self.begun.k).jobs(self.step)

        return work.shared((self.key, shard, "jobs"), load)

    def blocks(self, work: Work) -> Sequence[tuple[int, int]]:
        shards = (shard for shard, each in enumerate(work.metadata(self.begun)) if not each["exact"])
        return [(shard, job) for shard in shards for job in range(len(self._jobs(work, shard)))]

    def run(self, work: Work, block: tuple[int, int], out: Output) -> None:
        _store(out, block[0], self._jobs(work, block[0])[block[1]]())

    def built(self, work: Work, shard: int) -> semantic.BuiltIndex:
        kind, arrays = self.earlier.built(work, shard)
        return semantic.BuiltIndex(kind, arrays | _stored(work, self, shard))


def _store(out: Output, shard: int, arrays: Arrays) -> None:
    for name, array in arrays.items():
        out.array(name, array)
    out.metadata.update(shard=shard, arrays=list(arrays))


def _stored(work: Work, stage: Stage, shard: int) -> Arrays:
    """A shard's arrays. The blocks that have one of a name are consecutive."""
    holders = defaultdict(list)
    for number, each in enumerate(work.metadata(stage)):
        for name in each["arrays"] if each["shard"] == shard else ():
            holders[name].append(number)
    return {
        name: work.joined(stage, name, range(numbers[0], numbers[-1] + 1))
        for name, numbers in holders.items()
    }


@dataclass(frozen=True)
class SearchVectors(Stage):
    """A block searches one shard of the index for some of the items."""

    title = "search"
    index: IndexVectors

    @property
    def vectors(self) -> Vectors:
        return self.index.begun.vectors

    def blocks(self, work: Work) -> Sequence[semantic.SearchTask]:
        return self.index.begun.plan(work).tasks() if work.metadata(self.index.begun) else []

    def run(self, work: Work, block: semantic.SearchTask, out: Output) -> None:
        def prepare() -> semantic.Search:
            begun, indexes = self.index.begun, partial(self.index.built, work)
            return semantic.Search(begun.plan(work), self.vectors.matrix(work), begun.k, indexes=indexes)

        rows, found = work.shared(self.key, prepare).run(block)
        out.array("lists", np.column_stack([rows, found.indices, found.scores.view(np.int32)]))
        out.metadata["rows"] = [int(rows[0]), int(rows[-1]) + 1] if len(rows) else [0, 0]

    def results(self, work: Work, items: range) -> Iterator[tuple[np.ndarray, Neighbours]]:
        """What each block found for some items, which are numbered from 0."""
        for block, each in enumerate(work.metadata(self)):
            if max(each["rows"][0], items.start) < min(each["rows"][1], items.stop):
                lists = work.array(self, "lists", block)
                lists = lists[slice(*(bisect_left(lists[:, 0], end) for end in (items.start, items.stop)))]
                rows, indices, scores = np.hsplit(lists, [1, 1 + self.index.begun.k])
                yield rows[:, 0] - items.start, Neighbours(indices, scores.view(np.float32))


@dataclass(frozen=True)
class Nearest(Stage):
    """Merges the blocks of a search, for a block of items."""

    title = "merge neighbours"
    search: SearchVectors
    #: What the manifest calls the search.
    name: str

    def blocks(self, work: Work) -> Sequence[range]:
        return blocks(self.search.vectors.shape(work)[0], MERGED_ITEMS)

    def run(self, work: Work, block: range, out: Output) -> None:
        found = semantic.merge(len(block), self.search.index.begun.k, self.search.results(work, block))
        for name, array in found._asdict().items():
            out.array(name, array, keep_as=f"{self.name}.{name}")

    def neighbours(self, work: Work) -> Neighbours:
        return work.shared(
            self.key, lambda: Neighbours(*(work.joined(self, name) for name in Neighbours._fields))
        )


@dataclass(frozen=True)
class ExactSearch(Stage):
    """Where the index is approximate: a sample's true neighbours among each block of items."""

    title = "check the search"
    begun: BeginIndex
    seed: int

    def blocks(self, work: Work) -> Sequence[range]:
        return [] if self.begun.is_exact(work) else blocks(self.begun.vectors.shape(work)[0], MERGED_ITEMS)

    def sample(self, work: Work) -> np.ndarray:
        return sample_of(self.begun.vectors.usable(work), self.seed)

    def run(self, work: Work, block: range, out: Output) -> None:
        begun, vectors = self.begun, self.begun.vectors
        rows = vectors.usable(work), self.sample(work)
        truth = exact_among(block, vectors.matrix(work), *rows, begun.k, begun.prepared.offered(work))
        for name, array in truth._asdict().items():
            out.array(name, array)


@dataclass(frozen=True)
class Recall(Stage):
    """Measures what an approximate search missed."""

    title = "check the search"
    nearest: Nearest
    exact: ExactSearch

    def run(self, work: Work, block: None, out: Output) -> None:
        exact, begun = self.exact, self.exact.begun
        truths = [
            Neighbours(*(work.array(exact, name, number) for name in Neighbours._fields))
            for number in range(len(work.metadata(exact)))
        ]
        summary = {
            "index": begun.plan(work).index,
            "recall": recall_of(self.nearest.neighbours(work), exact.sample(work), truths) if truths else 1.0,
            "items": len(begun.vectors.usable(work)),
        }
        out.add_to_manifest(**{self.nearest.name: summary})
