"""The labeller's content features: what items share, and then each block of items' text."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from edgelift.compute import blocks
from edgelift.pipeline.engine.block_store import Output, Work
from edgelift.pipeline.stage import Stage
from edgelift.pipeline.stages.catalogue import Catalogue
from edgelift.pipeline.stages.fields import load_fields, store_fields
from edgelift.pipeline.stages.sources import Sources
from edgelift.pipeline.stages.validation import SetAside
from edgelift.pipeline.stages.vectors import GivenVectors, TermVectors
from edgelift.transforms.labels.content import Content, nearby_nodes, shared_columns
from edgelift.transforms.projection import UNCHANGED, Projection, fit_projection

BLOCK_ITEMS = 32_768


@dataclass(frozen=True)
class SharedContent(Stage):
    """The terms and nodes that several items have, and a projection for the user's own vectors."""

    title = "describe items"
    catalogue: Catalogue
    terms: TermVectors | None
    given: GivenVectors | None
    aside: SetAside
    hops: int | None

    def run(self, work: Work, block: None, out: Output) -> None:
        item_count, projection = work.value(self.aside.prepared, "items"), UNCHANGED
        if self.given:
            histories = self.aside.validation(work).base().histories
            projection = fit_projection(self.given.matrix(work), histories, self.aside.seed)
        shared = _Shared(
            nearby_nodes(self.catalogue.adjacency(work), item_count, self.hops, work.threads),
            shared_columns(self.terms.matrix(work)) if self.terms else None,
            projection.mean,
            projection.axes,
        )
        store_fields(out, "shared", shared)


@dataclass(frozen=True)
class _Shared:
    nodes: sp.csr_array | None
    terms: np.ndarray | None
    mean: np.ndarray
    axes: np.ndarray | None


@dataclass(frozen=True)
class DescribeItems(Stage):
    title = "describe items"
    sources: Sources
    shared: SharedContent

    @classmethod
    def of(cls, sources: Sources, hops: int | None) -> "DescribeItems":
        vectors = sources.dense and sources.dense.search.vectors
        given = vectors if isinstance(vectors, GivenVectors) else None
        return cls(sources, SharedContent(sources.catalogue, sources.terms, given, sources.aside, hops))

    def blocks(self, work: Work) -> Sequence[range]:
        return blocks(work.value(self.sources.prepared, "items"), BLOCK_ITEMS)

    def run(self, work: Work, block: range, out: Output) -> None:
        sources, shared = self.sources, load_fields(work, self.shared, "shared", _Shared)
        content = Content.of_text(
            block,
            work.value(sources.prepared, "items"),
            sources.dense.search.vectors.matrix(work) if sources.dense else None,
            sources.dense.neighbours(work) if sources.dense else None,
            sources.terms.matrix(work) if sources.terms else None,
            sources.lexical.neighbours(work) if sources.lexical else None,
            shared.terms,
            Projection(shared.mean, shared.axes),
        )
        store_fields(out, "content", content)

    def content(self, work: Work, for_validation: bool = False) -> Content:
        """`for_validation`, an item whose only text is in the rows set aside has none."""
        sources, shared = self.sources, load_fields(work, self.shared, "shared", _Shared)
        content = load_fields(work, self, "content", Content).with_nodes(shared.nodes)
        if not (for_validation and sources.terms):
            return content
        late, item_count = sources.terms.texts.chosen.late_items(work), work.value(sources.prepared, "items")
        return work.shared((self.key, "validation"), lambda: content.without_text(late, item_count))
