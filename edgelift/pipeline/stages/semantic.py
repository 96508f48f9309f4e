"""The `semantic` edges."""

from collections.abc import Sequence
from dataclasses import dataclass

from edgelift.compute import blocks
from edgelift.errors import EdgeliftError
from edgelift.pipeline.engine.block_store import Output, Work
from edgelift.pipeline.settings import Settings
from edgelift.pipeline.stage import Stage
from edgelift.pipeline.stages.edges import EDGES_PER_FILE, write_edges
from edgelift.pipeline.stages.prepare import Prepare
from edgelift.pipeline.stages.search import Nearest
from edgelift.pipeline.stages.sources import Sources
from edgelift.pipeline.stages.vectors import PooledVectors
from edgelift.transforms.texts import semantic_edges, tertiles

#: Where `medium` and `high` begin for the Universal Sentence Encoder, and the least cosine, in López et al.
PAPER_BANDS, PAPER_THRESHOLD = (0.8, 0.9), 0.7


def relation_stages(sources: Sources, settings: Settings) -> list[Stage]:
    nearest, named = sources.dense or sources.lexical, settings.wants("semantic", by_default=False)
    if nearest is None and named:
        raise _no_text()
    if nearest is None or not settings.wants("semantic"):
        return []
    # The paper's bands and threshold belong to its encoder; other encoders' cosines lie elsewhere.
    vectors = nearest.search.vectors
    is_use = isinstance(vectors, PooledVectors) and vectors.pooled.embedded.model.kind == "use"
    bands = PAPER_BANDS if is_use and settings.recipe == "paper" else None
    threshold = PAPER_THRESHOLD if bands and settings.threshold is None else settings.threshold
    return [SemanticEdges(sources.prepared, nearest, settings.k, threshold, bands, named)]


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
        if self.named and not len(self.nearest.search.vectors.usable(work)):
            raise _no_text()
        return blocks(work.value(self.prepared, "items"), EDGES_PER_FILE // self.k)

    def run(self, work: Work, block: range, out: Output) -> None:
        found, least = (
            self.nearest.neighbours(work).top(self.k),
            -1 if self.threshold is None else self.threshold,
        )
        bands = self.bands or work.shared(self.key, lambda: tertiles(found, least))
        edges = semantic_edges(self.prepared.items(work), found, block, bands, least)
        if len(edges["weight"]):
            write_edges(out, "semantic", **edges)


def _no_text() -> EdgeliftError:
    return EdgeliftError(
        "--relations names `semantic`, but no item has text. Give --items or --vectors, or name the "
        "text with --columns review=NAME or --item-columns text=NAME."
    )
