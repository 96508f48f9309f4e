"""The order of the stages: which ones a run needs, and what each is given."""

import importlib
import pkgutil
from collections.abc import Iterator
from functools import partial

from edgelift.pipeline import stages
from edgelift.pipeline.inputs import Inputs
from edgelift.pipeline.settings import Settings
from edgelift.pipeline.stage import Stage, levels
from edgelift.pipeline.stages import knn, labels, semantic
from edgelift.pipeline.stages.catalogue import Catalogue
from edgelift.pipeline.stages.embed import Embed, PlacedEncoder
from edgelift.pipeline.stages.fold import FoldLog, LogRows
from edgelift.pipeline.stages.given_rows import GivenRows
from edgelift.pipeline.stages.prepare import Prepare
from edgelift.pipeline.stages.read import parallel_reads, reads
from edgelift.pipeline.stages.search import (
    BeginIndex,
    ExactSearch,
    IndexVectors,
    Nearest,
    Recall,
    SearchVectors,
)
from edgelift.pipeline.stages.sources import Sources
from edgelift.pipeline.stages.texts import ChooseTexts, ShortlistReviews, Texts
from edgelift.pipeline.stages.validation import SetAside
from edgelift.pipeline.stages.vectors import (
    GivenVectors,
    Pool,
    PooledVectors,
    TermFrequencies,
    Terms,
    TermVectors,
    Vectors,
)
from edgelift.transforms.labels.config import CONFIG


def plan(inputs: Inputs, settings: Settings, has_text: bool, model: PlacedEncoder | None) -> list[Stage]:
    """The stages that write the graph. Each brings along the stages that it needs."""
    read = partial(parallel_reads, inputs, settings)
    triples, links = read("kg"), read("links")
    linked = (links or triples) if settings.linked_only else ()
    rows = LogRows(read("interactions") + read("valid") + read("test"), linked, settings.rules)
    prepared = Prepare(FoldLog.of(rows), read("items"), read("exclude"))
    catalogue = Catalogue(prepared, triples, links, settings.relations, settings.labeller == "kgpl")
    aside = SetAside(prepared, settings.seed)
    sources = Sources(prepared, catalogue, aside, *_text(inputs, settings, aside, has_text, model))
    goals = [GivenRows(prepared), catalogue, *_relation_stages(sources, settings)]
    searches = [stage for level in levels(goals) for stage in level if isinstance(stage, Nearest)]
    return goals + [
        Recall(nearest, ExactSearch(nearest.search.index.begun, settings.seed)) for nearest in searches
    ]


def _relation_stages(sources: Sources, settings: Settings) -> Iterator[Stage]:
    """The built-in relations, then those of any other module in `stages` that has `relation_stages`."""
    modules = [knn, labels, semantic]
    for found in pkgutil.iter_modules(stages.__path__):
        module = importlib.import_module(f"{stages.__name__}.{found.name}")
        if hasattr(module, "relation_stages") and module not in modules:
            modules.append(module)
    for module in modules:
        yield from module.relation_stages(sources, settings)


def _text(
    inputs: Inputs, settings: Settings, aside: SetAside, has_text: bool, model: PlacedEncoder | None
) -> tuple[Nearest | None, Nearest | None, TermVectors | None]:
    """Neighbours by dense vectors, neighbours by TF-IDF rows, and those rows."""
    prepared, fitting = aside.prepared, aside if settings.recipe == "default" else None

    def nearest(vectors: Vectors, index: str = settings.index, name: str = "search") -> Nearest:
        # At least what the labeller needs, so that changing k, or the relations, searches nothing again.
        k = max(settings.k, CONFIG.text_width)
        begun = BeginIndex(prepared, vectors, k, index, settings.memory_bytes)
        return Nearest(SearchVectors(IndexVectors.after(begun)), name)

    texts = Texts(ChooseTexts(ShortlistReviews(prepared, settings.text, fitting)))
    embeds = model is not None and model.kind != "tfidf"
    terms = (
        TermVectors(TermFrequencies(Terms(texts), only=not inputs["vectors"] and not embeds))
        if has_text
        else None
    )
    if inputs["vectors"]:
        # These may come from images or prices, so the text gets a search of its own.
        given = GivenVectors(prepared, reads(inputs, settings, "vectors"))
        return nearest(given), nearest(terms, "auto", "lexical_search") if terms else None, terms
    if model is not None and embeds:
        pooled = PooledVectors(Pool(Embed(texts, model)), fitting)
        return nearest(pooled), None, terms
    return None, nearest(terms) if terms else None, terms
