"""`edgelift geometry`: measure a run or any graph, and write the results."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, get_args

import numpy as np
import pyarrow as pa

from edgelift.analysis.adjacency import Adjacency
from edgelift.analysis.describe import INPUT, Description, describe, run_networks
from edgelift.analysis.network import Network
from edgelift.analysis.settings import Settings
from edgelift.compute import available_cores, map_threads
from edgelift.data import storage
from edgelift.data.graph import MANIFEST, WORK, Graph, load
from edgelift.errors import EdgeliftError
from edgelift.pipeline import folder
from edgelift.pipeline.settings import RunnerName, parse_columns
from edgelift.pipeline.stages.geometry import GRAPHS, EdgeCurvature
from edgelift.pipeline.work import STAGES, Work

RESULT, PAGE = "geometry.json", "report.html"
TABLES = {"curvature.parquet": "edges", "node_curvature.parquet": "nodes"}


def geometry(
    graph: Any,
    out: storage.PathLike,
    *,
    exact: bool = False,
    only: str | None = None,
    alpha: float = 0.5,
    samples: int | None = None,
    time_limit: float | None = None,
    columns: Mapping[str, str | int] | str | None = None,
    bipartite: bool | None = None,
    report: bool = True,
    seed: int = 0,
    runner: RunnerName = "local",
    workers: int | None = None,
    beam_options: Sequence[str] = (),
    quiet: bool = False,
) -> dict[str, Any]:
    """Measure curvature and δ, write them to the folder `out`, and return what `geometry.json` holds.

    `graph` is a run or its folder, an edge list as a path or a table, a networkx graph or a SciPy matrix.
    The options are those of `edgelift geometry` (docs/geometry.md).
    """
    settings = Settings(alpha, exact, only, samples, time_limit, seed, workers)
    if not (out := os.fspath(out)):
        raise EdgeliftError("--out is empty. Give it a folder.")
    if runner not in get_args(RunnerName):
        raise EdgeliftError(f"--runner is one of {', '.join(get_args(RunnerName))}, not {runner!r}.")
    if (runner != "local" or beam_options) and not (exact and settings.wants("curvature")):
        raise EdgeliftError(
            "Beam only spreads the curvature of --exact. Add that, or drop the runner's options."
        )
    run = _as_run(graph)
    if run and (columns or bipartite is not None):
        raise EdgeliftError(f"{run.path} is a run, which needs no --columns.")
    networks = run_networks(run, workers) if run else {INPUT: Network.of(graph, _columns(columns), bipartite)}

    with folder.claim(out, "geometry"):
        root = out if storage.is_remote(out) else os.path.abspath(out)
        work = Work(storage.join(root, WORK), workers or available_cores())

        def solve(adjacency: Adjacency, quick: bool) -> np.ndarray | None:
            if quick and runner == "local" and not beam_options:  # done before Beam would have started
                return None
            from edgelift.pipeline import runners

            stage = EdgeCurvature(EdgeCurvature.upload(work, adjacency), float(alpha))
            runners.execute([stage], work, runner, workers, beam_options, quiet)
            return stage.values(work)

        description = describe(networks, settings, solve if exact else None)
        _write(out, description, run, report)
        for name in (GRAPHS, STAGES):
            storage.delete(work.path(name))
    return description.geometry


def _as_run(graph: Any) -> Graph | None:
    if not isinstance(graph, str | os.PathLike):
        return graph if isinstance(graph, Graph) else None
    path = os.path.expanduser(graph)
    marks = (storage.join(path, name) for name in (MANIFEST, folder.OWNER))
    return load(path) if any(map(storage.exists, marks)) else None


def _columns(columns: Mapping[str, str | int] | str | None) -> dict[str, str]:
    try:
        return parse_columns(columns or {})
    except ValueError:
        raise EdgeliftError(
            f"--columns is ROLE=COLUMN pairs, such as src=1,dst=2 or user=uid,item=sku, not {columns!r}."
        ) from None


def _write(out: str, description: Description, run: Graph | None, report: bool) -> None:
    """Replace the result. `geometry.json` goes first and comes last, so it never describes a mixture."""

    def content(name: str) -> bytes | pa.Buffer | None:
        if name in TABLES:
            return _table(description, TABLES[name])
        if not report:
            return None
        from edgelift.analysis.report import render_report

        return render_report(description, run).encode()

    names = [*TABLES, PAGE]
    contents = map_threads(content, names)
    storage.delete(storage.join(out, RESULT))
    for name, found in zip(names, contents, strict=True):
        if found is None:
            storage.delete(storage.join(out, name))
        else:
            storage.write_bytes(storage.join(out, name), found)
    storage.write_json(storage.join(out, RESULT), description.geometry)


def _table(description: Description, part: str) -> pa.Buffer | None:
    """Every graph's edges or nodes, told apart by a `graph` column."""
    tables = [
        table.append_column("graph", pa.repeat(name, len(table)))
        for name, curvature in description.curvatures.items()
        if (table := getattr(curvature, part)) is not None
    ]
    return storage.parquet_bytes(pa.concat_tables(tables)) if tables else None
