"""The limits on the geometry that a run measures as a by-product. Equal runs get equal ones."""

from edgelift.analysis.graph.run_edges import RunEdges
from edgelift.analysis.settings import Settings
from edgelift.data.graph import Graph

#: The work follows the run's size, up to a fraction of what `edgelift geometry` does.
STEPS_PER_ROW, MIN_WORK, MAX_WORK = 480, 6e7, 5e8
#: A larger run is measured on a sample, which gets half of the memory that a worker may use.
MIN_ROWS, MAX_ROWS = 100_000, 5_000_000
BYTES_PER_NODE, BYTES_PER_ROW = 150, 80


def row_limit(run: Graph, memory_bytes: int) -> int:
    fitting = (memory_bytes // 2 - BYTES_PER_NODE * run.node_count) // BYTES_PER_ROW
    return min(max(fitting, MIN_ROWS), MAX_ROWS)


def settings_for(edges: RunEdges, seed: int, workers: int) -> Settings:
    work_limit = min(max(STEPS_PER_ROW * len(edges.edge_list.sources), MIN_WORK), MAX_WORK)
    return Settings(seed=seed, workers=workers, work_limit=work_limit)
