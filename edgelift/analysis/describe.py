"""Measuring graphs, into what `geometry.json` holds."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np

from edgelift.analysis import hyperbolicity
from edgelift.analysis.curvature import Curvature, Solver, measure_curvature
from edgelift.analysis.distances import Component
from edgelift.analysis.intervals import CONFIDENCE
from edgelift.analysis.network import Network
from edgelift.analysis.settings import Settings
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


def describe(networks: Mapping[str, Network], settings: Settings, solve: Solver | None = None) -> Description:
    graphs: dict[str, Any] = {}
    curvatures: dict[str, Curvature] = {}
    for name, network in networks.items():
        if name == AFTER and len(network.relations) == 1:  # nothing was added
            graphs[name] = graphs[BEFORE]
            if curvatures:
                curvatures[name] = curvatures[BEFORE]
            continue
        entry = graphs[name] = _count(network)
        if settings.wants("curvature"):
            curvatures[name] = measure_curvature(network, settings, solve)
            entry["curvature"] = curvatures[name].summary
        if settings.wants("hyperbolicity"):
            entry["hyperbolicity"] = asdict(hyperbolicity.measure_hyperbolicity(network.adjacency, settings))
            if name == AFTER:
                entry["hyperbolicity"]["relations"] = _delta_by_relation(network, settings)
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
    found = {}
    for name in added:
        component = Component.largest(network.keeping(interactions, name).adjacency)
        share = replace(settings, budget=settings.budget / len(added))
        sample = hyperbolicity.sample_gaps(component, hyperbolicity.QUADRUPLES // 4, share)
        found[name] = {
            "delta_mean": sample.mean,
            "delta_mean_interval": sample.interval,
            "samples": sum(sample.distribution),
            "distribution": sample.distribution,
        }
    return found
