"""Measuring graphs, into what `geometry.json` holds."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np

from edgelift.analysis import hyperbolicity
from edgelift.analysis.adjacency import Adjacency
from edgelift.analysis.curvature import Curvature, Solver, measure_curvature
from edgelift.analysis.distances import Component
from edgelift.analysis.intervals import CONFIDENCE
from edgelift.analysis.network import Network
from edgelift.analysis.settings import Settings
from edgelift.compute import map_threads
from edgelift.data import schema
from edgelift.data.graph import Graph

BEFORE, AFTER, INPUT = "interactions", "augmented", "input"
#: δ by relation builds a graph for each, so it is left out where those have more edges in all.
MOST_EDGES_BY_RELATION = 30_000_000


class Description(NamedTuple):
    geometry: dict[str, Any]
    networks: Mapping[str, Network]
    curvatures: dict[str, Curvature]


def run_networks(run: Graph, workers: int | None) -> dict[str, Network]:
    """A run's training interactions, and those with every added relation but `negative`."""
    augmented = Network.of_run(run, workers)
    return {BEFORE: augmented.keeping("interaction"), AFTER: augmented}


def describe(
    networks: Mapping[str, Network], settings: Settings, solve: Solver | None = None, together: bool = False
) -> Description:
    """Measure each graph. Measuring them `together` keeps the cores busy, but Ctrl-C then waits for all."""
    same = AFTER in networks and len(networks[AFTER].relations) == 1  # nothing was added
    names = [name for name in networks if not (same and name == AFTER)]

    def measure(name: str) -> tuple[dict[str, Any], Curvature | None]:
        network, curvature = networks[name], None
        entry = _count(network)
        if settings.wants("curvature"):
            curvature = measure_curvature(network, settings, solve)
            entry["curvature"] = curvature.summary
        if settings.wants("hyperbolicity"):
            entry["hyperbolicity"] = asdict(hyperbolicity.measure_hyperbolicity(network.adjacency, settings))
            if name == AFTER:
                entry["hyperbolicity"]["relations"] = _delta_by_relation(network, settings)
        return entry, curvature

    results = map_threads(measure, names, settings.workers) if together else map(measure, names)
    measured = dict(zip(names, results, strict=True))
    if same:
        measured[AFTER] = measured[BEFORE]
    graphs = {name: entry for name, (entry, _) in measured.items()}
    curvatures = {name: curvature for name, (_, curvature) in measured.items() if curvature is not None}
    chosen = {name: value for name, value in asdict(settings).items() if name not in ("workers", "budget")}
    plain = {name: value.item() if isinstance(value, np.generic) else value for name, value in chosen.items()}
    geometry = {
        "format_version": schema.FORMAT_VERSION,
        "settings": plain | {"confidence": CONFIDENCE},
        "graphs": graphs,
    }
    return Description(geometry, networks, curvatures)


def _count(network: Network) -> dict[str, Any]:
    graph = network.adjacency
    loops = int(np.count_nonzero(network.sources == network.targets))
    return {
        "nodes": graph.node_count,
        "edges": len(graph.edges),
        "rows": len(network.sources),
        "self_loops": loops,
        "repeats": len(network.sources) - loops - len(graph.edges),
        "components": int(np.count_nonzero(np.bincount(graph.components))),
        "is_bipartite": graph.is_bipartite,
        "max_degree": int(graph.degrees[-1]),
    }


def _delta_by_relation(network: Network, settings: Settings) -> dict[str, Any]:
    """Sampled δ of the interactions with each other relation alone."""
    interactions, *added = network.relations
    if len(network.sources) + len(added) * network.relations[interactions].stop > MOST_EDGES_BY_RELATION:
        return {}

    def measure(name: str) -> dict[str, Any]:
        alone = network.keeping(interactions, name)
        component = Component.largest(Adjacency.from_ends(alone.sources, alone.targets))
        share = replace(settings, budget=settings.budget / len(added), workers=1)
        sample = hyperbolicity.sample_gaps(component, hyperbolicity.QUADRUPLES // 4, share)
        return {
            "delta_mean": sample.mean,
            "delta_mean_interval": sample.interval,
            "samples": sum(sample.distribution),
            "distribution": sample.distribution,
        }

    return dict(zip(added, map_threads(measure, added, settings.workers), strict=True))
