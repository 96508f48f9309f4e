"""Times one of Sage's δ functions on an edge list's largest component. Runs in Sage's own environment."""

import csv
import json
import sys
import time

import sage.all__sagemath_graphs  # noqa: F401
from sage.graphs.graph import Graph
from sage.graphs.hyperbolicity import hyperbolicity, hyperbolicity_distribution


def read(path: str) -> Graph:
    numbers: dict[str, int] = {}
    with open(path, newline="") as file:
        rows = [[numbers.setdefault(end, len(numbers)) for end in row] for row in csv.reader(file)][1:]
    graph = Graph([row for row in rows if row[0] != row[1]], format="list_of_edges", multiedges=False)
    return graph.subgraph(max(graph.connected_components(sort=False), key=len))


def delta(graph: Graph, samples: int) -> float:
    """The mean of a sample, or with no `samples` the exact δ."""
    if not samples:
        return float(hyperbolicity(graph, algorithm="BCCM")[0])
    shares = hyperbolicity_distribution(graph, algorithm="sampling", sampling_size=samples)
    return sum(float(value) * float(share) for value, share in shares.items())


if __name__ == "__main__":
    graph, timings = read(sys.argv[1]), []
    while len(timings) < 3 and sum(timings) < 1:  # the best of three, as for edgelift, where that is quick
        start = time.perf_counter()
        found = delta(graph, int(sys.argv[2]))
        timings.append(time.perf_counter() - start)
    print(json.dumps({"seconds": min(timings), "delta": found}))
