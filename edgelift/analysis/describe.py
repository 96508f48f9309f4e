"""Counts, curvature and δ of a graph or a run, as `geometry.json` holds them."""

import math
from typing import Any, NamedTuple, TypeVar

import numpy as np

from edgelift.analysis.curvature.ollivier_ricci import Curvature, Solver, measure_curvature
from edgelift.analysis.graph.edge_list import EdgeList
from edgelift.analysis.graph.run_edges import RunEdges
from edgelift.analysis.hyperbolicity.delta import measure_hyperbolicity
from edgelift.analysis.hyperbolicity.quadruples import QUADRUPLES, Sample
from edgelift.analysis.intervals import CONFIDENCE
from edgelift.analysis.null_model import compare_with_rewirings
from edgelift.analysis.settings import Settings
from edgelift.data import schema

Value = TypeVar("Value")
BEFORE, AFTER, INPUT, NULL = "interactions", "augmented", "input", "null model"
#: The error of a sample is told from one in so many of its rows.
SMALLER_SAMPLES = (3, 9)
#: The share of the work limit for the one rewired graph that gets every figure.
REWIRED_SHARE = 1 / 8
#: A trend among samples need not hold beyond them.
SAFETY_FACTOR = 2
MEANS = {"curvature": ("mean", "interval"), "hyperbolicity": ("delta_mean", "delta_mean_interval")}

Measured = tuple[dict[str, Any], Curvature | None]  # a graph's part of `geometry.json`, and its edges' values


class Description(NamedTuple):
    geometry: dict[str, Any]  # what `geometry.json` holds
    curvatures: dict[str, Curvature | None]  # each graph's values by edge and node


class Part(NamedTuple):
    """What can be measured of a run by itself: a graph, on one in so many of its rows, or the null model."""

    graph: str
    one_in: int = 1


def describe_graph(edge_list: EdgeList, settings: Settings, solve: Solver | None = None) -> Description:
    entry, curvature = _measure(edge_list, settings, solve)
    return Description(_geometry({INPUT: entry}, edge_list, settings), {INPUT: curvature})


def describe_run(run: RunEdges, settings: Settings, solve: Solver | None = None) -> Description:
    """The graphs before and after augmentation, the null model, and the error if `run` is a sample."""
    measured = {part: measure_part(run, part, settings, solve) for part in parts_of(run)}
    geometry = join_parts(run, {part: entry for part, (entry, _) in measured.items()}, settings)
    return Description(
        geometry, {name: curvature for name, (_, curvature) in _before_and_after(measured).items()}
    )


def parts_of(run: RunEdges) -> list[Part]:
    """Roughly the slowest first."""
    graphs = (AFTER, BEFORE) if len(run.edge_list.relations) > 1 else (BEFORE,)
    samples = [Part(graph, one_in) for one_in in (1, *SMALLER_SAMPLES * run.is_sample) for graph in graphs]
    return [Part(NULL)] * (AFTER in graphs) + samples


def measure_part(run: RunEdges, part: Part, settings: Settings, solve: Solver | None = None) -> Measured:
    if part.graph == NULL:
        return _null_model(run, settings), None
    sample = run.sample(len(run.edge_list.sources) // part.one_in)
    edge_list = sample.edge_list if part.graph == AFTER else sample.edge_list.select("interaction")
    entry, curvature = _measure(edge_list, settings, solve)
    return (entry | {"user_share": sample.user_share} if part.one_in > 1 else entry), curvature


def join_parts(run: RunEdges, entries: dict[Part, dict[str, Any]], settings: Settings) -> dict[str, Any]:
    """What `geometry.json` holds."""
    graphs, null = _before_and_after(entries), entries.get(Part(NULL))
    if null and settings.wants("hyperbolicity"):
        graphs[AFTER]["hyperbolicity"]["relations"] = null["delta_by_relation"]
    return _geometry(graphs, run.edge_list, settings) | {
        "common_values": run.common_values,
        "sample": _sample_error(run, entries) if run.is_sample else None,
        "null_model": null and null["entry"],
    }


def _before_and_after(by_part: dict[Part, Value], one_in: int = 1) -> dict[str, Value]:
    """Where nothing was added, they are the same."""
    before = by_part[Part(BEFORE, one_in)]
    return {BEFORE: before, AFTER: by_part.get(Part(AFTER, one_in), before)}


def _null_model(run: RunEdges, settings: Settings) -> dict[str, Any]:
    null, rewired = compare_with_rewirings(run, settings), None
    if null.is_whole and settings.lengths is None:
        quick = Settings(
            alpha=settings.alpha,
            only=settings.only,
            seed=settings.seed,
            workers=settings.workers,
            samples=QUADRUPLES // 4,
            work_limit=REWIRED_SHARE * settings.work_limit,
        )
        rewired = _measure(null.rewired, quick)[0]
    alone = null.by_relation if null.is_whole else {}
    deltas = {name: _delta(comparison.gaps) for name, comparison in alone.items() if comparison.gaps}
    return {"entry": null.entry | {"graph": rewired}, "delta_by_relation": deltas}


def _geometry(graphs: dict[str, Any], edge_list: EdgeList, settings: Settings) -> dict[str, Any]:
    return {
        "format_version": schema.FORMAT_VERSION,
        "settings": settings.model_dump() | {"confidence": CONFIDENCE},
        "ignored_weights": list(edge_list.ignored_weights),
        "graphs": graphs,
    }


def _measure(edge_list: EdgeList, settings: Settings, solve: Solver | None = None) -> Measured:
    entry, curvature = _count(edge_list), None
    if settings.wants("curvature"):
        curvature = measure_curvature(edge_list, settings, solve)
        entry["curvature"] = curvature.summary
    if settings.wants("hyperbolicity"):
        entry["hyperbolicity"] = dict(vars(measure_hyperbolicity(edge_list.adjacency, settings)))
    return entry, curvature


def _sample_error(run: RunEdges, entries: dict[Part, dict[str, Any]]) -> dict[str, Any]:
    """How far the whole run's means may be from a sample's.

    A sample is sparser than the whole, which biases them. Their steeper trend from a third and from a ninth
    of its rows, with the noise of both, is carried on in proportion to the logarithm of the share of users.
    """
    errors: dict[str, dict[str, float]] = {}
    graphs = _before_and_after(entries)
    for smaller in (_before_and_after(entries, one_in) for one_in in SMALLER_SAMPLES):
        if (share := smaller[BEFORE]["user_share"]) == run.user_share:
            continue
        factor = SAFETY_FACTOR * math.log(run.user_share) / math.log(share / run.user_share)
        for name, entry in smaller.items():
            for part, (mean, interval) in MEANS.items():
                near, far, found = graphs[name][part], entry[part], errors.setdefault(name, {})
                noise = [(ends[1] - ends[0]) / 2 if (ends := each[interval]) else 0 for each in (near, far)]
                error = factor * (abs(near[mean] - far[mean]) + math.hypot(*noise)) + noise[0]
                found[part] = max(found.get(part, 0), error)
    return {"user_share": run.user_share, "errors": errors or None}


def _count(edge_list: EdgeList) -> dict[str, Any]:
    graph = edge_list.adjacency
    loops = int(np.count_nonzero(edge_list.sources == edge_list.targets))
    return {
        "nodes": graph.node_count,
        "edges": len(graph.edges),
        "rows": len(edge_list.sources),
        "self_loops": loops,
        "repeats": len(edge_list.sources) - loops - len(graph.edges),
        "components": int(np.count_nonzero(graph.forest.depths == 0)),
        "is_bipartite": graph.forest.is_bipartite,
        "max_degree": int(graph.degrees[-1]),
    }


def _delta(sample: Sample) -> dict[str, Any]:
    return {
        "delta_mean": sample.mean,
        "delta_mean_interval": sample.interval if sample.distribution else [0.0, 0.0],
        "samples": sum(sample.distribution),
        "distribution": sample.distribution,
    }
