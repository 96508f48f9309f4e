"""The default labeller of a finished run, put together again from what the run stored."""

import logging
from dataclasses import fields
from typing import get_args

import numpy as np
import scipy.sparse as sp

from edgelift.compute import source_hash
from edgelift.data import storage
from edgelift.data.arrays import group_ranks, sort_order
from edgelift.data.graph import WORK, Graph
from edgelift.kernels.neighbours import Neighbours
from edgelift.transforms.labels.availability import Availability
from edgelift.transforms.labels.candidates import Kind
from edgelift.transforms.labels.content import Content
from edgelift.transforms.labels.fit import Fitted
from edgelift.transforms.labels.labeller import InMemoryLabeller
from edgelift.transforms.labels.ranker import Ranker
from edgelift.transforms.labels.snapshots import Clock, Timeline
from edgelift.transforms.labels.validation import Validation
from edgelift.transforms.projection import UNCHANGED, fit_projection

#: Relations that are computed from the others, and so say nothing new about the items.
DERIVED = ("interaction", "semantic", "item_knn", "user_knn", "pseudo_label", "negative")


def restore_labeller(graph: Graph) -> InMemoryLabeller:
    """Its tables are counted from the training and validation rows.

    Its rankers are the run's own or, if the run kept none that suit this version, learnt afresh.
    """
    settings, summary = graph.manifest["settings"], graph.manifest.get("labeller", {})
    events, seed, repeats = graph.events("train", "valid"), settings["seed"], settings.get("repeats", False)
    has_work = _has_work(graph)
    content = _kept_content(graph) if has_work else _content_from_edges(graph)
    if not (has_work and summary.get("code") == source_hash()):
        return InMemoryLabeller.fit(
            events, content, settings["split"], graph.offered(), graph.listed(), repeats, seed
        )
    clock = Clock.of(events, summary["protocol"], seed)
    snapshot = Timeline.of(events, clock).snapshot()
    availability = Availability.of(clock, snapshot.item_sums() > 0, graph.offered(), graph.listed())
    rankers = {
        kind: Ranker(*(graph.kept_array(f"ranker.{kind}.{field.name}") for field in fields(Ranker)))
        for kind in get_args(Kind)
        if f"ranker.{kind}.linear" in graph.manifest["kept"]
    }
    return InMemoryLabeller.of(snapshot, content, availability, Fitted(rankers, summary), repeats)


def _has_work(graph: Graph) -> bool:
    entries = (entry for name in graph.manifest.get("kept", {}) for entry in graph.kept_files(name))
    files = (storage.join(graph.path, WORK, entry["file"]) for entry in entries)
    if any(map(storage.exists, files)):
        return True
    logging.getLogger("edgelift").warning(
        "%s has lost its %s folder, so items are described by their edges alone, which ranks less well.",
        graph.path,
        WORK,
    )
    return False


def _kept_content(graph: Graph) -> Content:
    """The items as the labeller sees them, from the vectors and neighbours that the run kept."""
    kept, settings = graph.manifest["kept"], graph.manifest["settings"]

    def neighbours(name: str) -> Neighbours | None:
        parts = [f"{name}.{part}" for part in Neighbours._fields]
        return Neighbours(*map(graph.kept_array, parts)) if parts[0] in kept else None

    vectors, projection = graph.item_vectors(), UNCHANGED
    if vectors is not None and "projection.mean" not in kept:
        validation = Validation.of(graph.events(), settings["split"], settings["seed"])
        projection = fit_projection(vectors, validation.base().histories, settings["seed"])
    # The run's main search is the lexical one when it has no dense vectors.
    dense = None if vectors is None else neighbours("search")
    lexical = neighbours("lexical_search") or (neighbours("search") if vectors is None else None)
    lists = dense, graph.kept_sparse("terms"), lexical
    adjacency = graph.kept_sparse("adjacency")
    return Content.of(graph.shape[1], vectors, *lists, adjacency, settings.get("hops"), projection)


def _content_from_edges(graph: Graph) -> Content:
    item_count, hops = graph.shape[1], graph.manifest["settings"].get("hops")
    similar = adjacency = None
    if "semantic" in graph.relations:
        edges = graph.matrix("semantic", "item", "item").tocoo()
        order = sort_order(edges.row, -edges.data)
        places = edges.row[order], group_ranks(edges.row[order])
        similar = Neighbours.empty(item_count, int(places[1].max()) + 1)
        similar.indices[places], similar.scores[places] = edges.col[order], edges.data[order]
    if given := [relation for relation in graph.relations if relation not in DERIVED]:
        ends = np.array(graph.numbers(graph.edges(*given))) - graph.offsets["item"]
        size = graph.node_count - graph.offsets["item"]
        both_ways = np.ones(ends.size, np.float32), (ends.ravel(), ends[::-1].ravel())
        adjacency = sp.csr_array(both_ways, (size, size)).sign()
    return Content.of(item_count, vector_neighbours=similar, adjacency=adjacency, hops=hops)
