"""Times one of Sage's δ functions on an edge list's largest component. Runs in Sage's own environment."""

import csv
import json
import sys
import time

import sage.all__sagemath_graphs  # noqa: F401
from sage.graphs.graph import Graph
from sage.graphs.hyperbolicity import hyperbolicity, hyperbolicity_distribution

if __name__ == "__main__":
    path, samples = sys.argv[1], int(sys.argv[2])
    numbers: dict[str, int] = {}
    with open(path, newline="") as file:
        rows = [[numbers.setdefault(end, len(numbers)) for end in row] for row in csv.reader(file)][1:]
    graph = Graph([row for row in rows if row[0] != row[1]], format="list_of_edges", multiedges=False)
    graph = graph.subgraph(max(graph.connected_components(sort=False), key=len))
    start = time.perf_counter()
    if samples:
        shares = hyperbolicity_distribution(graph, algorithm="sampling", sampling_size=samples)
        delta = sum(float(value) * float(share) for value, share in shares.items())
    else:
        delta = float(hyperbolicity(graph, algorithm="BCCM")[0])
    print(json.dumps({"seconds": time.perf_counter() - start, "delta": delta}))
