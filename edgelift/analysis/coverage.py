"""Who has how many edges, and which starved users and items gained some."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
from markupsafe import Markup

from edgelift.analysis import charts
from edgelift.analysis.network import Network

#: A user or item with no training interaction is cold; one with up to this many is in the tail.
TAIL = 5


class Gain(NamedTuple):
    """What became of one segment, such as the cold items."""

    name: str
    size: int
    gained: int  # with any new neighbour
    by_relation: dict[str, int]  # with an edge of each added relation
    degree_before: float  # medians
    degree_after: float


def of_type(network: Network, node_type: str) -> np.ndarray:
    return np.asarray(pc.equal(network.nodes["type"], node_type))


def gains(before: Network, after: Network) -> list[Gain]:
    touched = {}
    for relation, rows in list(after.relations.items())[1:]:
        touched[relation] = np.zeros(len(after.nodes), bool)
        touched[relation][after.sources[rows]] = touched[relation][after.targets[rows]] = True
    segments = {"cold": before.degrees == 0, "tail": (before.degrees > 0) & (before.degrees <= TAIL)}
    segments["other"] = before.degrees > TAIL
    found = []
    for node_type in ("item", "user"):
        for segment, members in segments.items():
            if len(nodes := np.flatnonzero(members & of_type(before, node_type))):
                old, new = before.degrees[nodes], after.degrees[nodes]
                counts = {relation: int(marks[nodes].sum()) for relation, marks in touched.items()}
                medians = float(np.median(old)), float(np.median(new))
                found.append(
                    Gain(f"{segment} {node_type}s", len(nodes), int((new > old).sum()), counts, *medians)
                )
    return found


def degree_charts(networks: Mapping[str, Network]) -> dict[str, Markup]:
    """For users and for items, or else for all nodes: how many have at least each degree."""
    first = next(iter(networks.values()))
    typed = "type" in first.nodes.column_names
    groups = (
        {f"{kind}s": of_type(first, kind) for kind in ("item", "user")} if typed else {"nodes": slice(None)}
    )
    return {
        group: charts.scatter(
            {name: _at_least(network.degrees[members]) for name, network in networks.items()},
            "degree",
            f"{group} with at least that",
            log_x=True,
            log_y=True,
            joined=True,
        )
        for group, members in groups.items()
    }


def _at_least(degrees: np.ndarray) -> list[tuple[float, float]]:
    degrees = np.sort(degrees[degrees > 0])
    if not len(degrees):
        return []
    steps = np.unique(np.geomspace(1, degrees[-1], 32).round())
    return list(zip(steps.tolist(), (len(degrees) - np.searchsorted(degrees, steps)).tolist(), strict=True))
