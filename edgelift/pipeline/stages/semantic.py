"""Searching vectors for their nearest neighbours, and the `semantic` edges."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgelift.compute import blocks
from edgelift.errors import EdgeliftError
from edgelift.pipeline.stage import Stage
from edgelift.pipeline.stages.edges import EDGES_PER_FILE, write_edges
from edgelift.pipeline.stages.prepare import Prepare
from edgelift.pipeline.stages.vectors import Vectors
from edgelift.pipeline.work import Output, Work
from edgelift.transforms import semantic
from edgelift.transforms.neighbours import Neighbours
from edgelift.transforms.texts import band_labels, thirds

#: Where `medium` and `high` begin for the Universal Sentence Encoder, and the least cosine, in López et al.
PAPER_BANDS, PAPER_THRESHOLD = (0.8, 0.9), 0.7


@dataclass(frozen=True)
class Search(Stage):
    """A block searches one shard of the index for some of the items."""

    title = "search"
    vectors: Vectors
    k: int
    index: str
    memory_bytes: int

    def plan(self, work: Work) -> semantic.SearchPlan:
        count, width = work.fact(self.vectors, "shape")
        return semantic.plan_search(
            count, width, self.memory_bytes, self.index, work.fact(self.vectors, "sparse")
        )

    def blocks(self, work: Work) -> Sequence[semantic.Task]:
        return self.plan(work).tasks() if work.fact(self.vectors, "usable") > 1 else []

    def run(self, work: Work, block: semantic.Task, out: Output) -> None:
        def prepare() -> semantic.Search:
            return semantic.Search(self.plan(work), self.vectors.matrix(work), self.k, work.threads)

        rows, found = work.shared(self.key, prepare).run(block)
        for name, array in {"rows": rows, **found._asdict()}.items():
            out.array(name, array)


@dataclass(frozen=True)
class Nearest(Stage):
    """Merges the blocks of a search, and measures what an approximate one missed."""

    title = "merge neighbours"
    search: Search
    seed: int
    #: What the manifest calls the search.
    name: str

    def run(self, work: Work, block: None, out: Output) -> None:
        search, plan = self.search, self.search.plan(work)
        results = (
            (
                work.array(search, "rows", block),
                Neighbours(*(work.array(search, n, block) for n in Neighbours._fields)),
            )
            for block in range(len(work.facts(search)))
        )
        found = semantic.merge(work.fact(search.vectors, "shape")[0], search.k, results)
        for name, array in found._asdict().items():
            out.array(name, array, keep_as=f"{self.name}.{name}")
        exact = plan.index == "exact" or not work.facts(search)
        recall = 1.0 if exact else semantic.sampled_recall(search.vectors.matrix(work), found, self.seed)
        out.note(
            **{
                self.name: {
                    "index": plan.index,
                    "recall": recall,
                    "items": work.fact(search.vectors, "usable"),
                }
            }
        )

    def neighbours(self, work: Work) -> Neighbours:
        return work.shared(
            self.key, lambda: Neighbours(*(work.array(self, name) for name in Neighbours._fields))
        )


@dataclass(frozen=True)
class SemanticEdges(Stage):
    title = "semantic"
    prepared: Prepare
    nearest: Nearest
    k: int
    threshold: float | None
    #: Where `medium` and `high` begin; None for the thirds of all scores.
    bands: tuple[float, float] | None
    #: Whether `--relations` asked for these edges, so that having no text is an error.
    named: bool

    def blocks(self, work: Work) -> Sequence[range]:
        if self.named and not work.fact(self.nearest.search.vectors, "usable"):
            raise no_text()
        return blocks(work.fact(self.prepared, "items"), EDGES_PER_FILE // self.k)

    def run(self, work: Work, block: range, out: Output) -> None:
        found = self.nearest.neighbours(work).top(self.k)
        rows, neighbours, scores = Neighbours(*(part[block.start : block.stop] for part in found)).pairs()
        kept = scores >= self._least
        if not kept.any():
            return
        bands = self.bands or work.shared(self.key, lambda: thirds(found.scores[found.scores >= self._least]))
        items = self.prepared.items(work)
        ends = items.at(rows[kept] + block.start), items.at(neighbours[kept])
        write_edges(out, "semantic", *ends, scores[kept], label=band_labels(scores[kept], bands))

    @property
    def _least(self) -> np.float32:
        return np.float32(-1 if self.threshold is None else self.threshold)


def no_text() -> EdgeliftError:
    return EdgeliftError(
        "--relations names `semantic`, but no item has text. Give --items or --vectors, or name the "
        "text with --columns review=NAME or --item-columns text=NAME."
    )
