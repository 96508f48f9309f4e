"""`geometry.json` and `report.html`, made before the result is published."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

from edgelift.analysis.describe import Part, join_parts, measure_part, parts_of
from edgelift.analysis.graph.edge_list import EdgeList, slices
from edgelift.analysis.graph.run_edges import NumberedEdges, RunEdges, connections, named_nodes, number_edges
from edgelift.analysis.report.render import render_run
from edgelift.analysis.report.run_report import row_limit, settings_for
from edgelift.compute import blocks
from edgelift.data import storage
from edgelift.data.graph import Graph
from edgelift.pipeline.engine.block_store import Output, Work
from edgelift.pipeline.manifest import collect
from edgelift.pipeline.stage import Stage
from edgelift.pipeline.stages.fields import read_fields, store_fields

#: A block numbers about this many edges, or as many as there are nodes, whose ids it has to hash.
BLOCK_EDGES = 2_000_000
_ARRAYS = "ranks", "interactions", "labels", "label_weights"


def report_stage(goals: list[Stage], run_metadata: dict[str, Any]) -> Stage:
    """`run_metadata` is what the manifest says before any stage has run."""
    return WriteReport(MeasureGeometry(SampleEdges(NumberEdges(goals, run_metadata))))


@dataclass(frozen=True)
class NumberEdges(Stage):
    title = "geometry and report"
    goals: list[Stage]
    run_metadata: dict[str, Any]

    def graph(self, work: Work) -> Graph:
        """The result as it will be published."""
        return work.shared(
            self.key,
            lambda: Graph(work.folder, *collect(work, self.goals, self.run_metadata, with_costs=False)),
        )

    def blocks(self, work: Work) -> Sequence[tuple[str, range]]:
        graph, found = self.graph(work), []
        for relation in connections(graph):
            files, edges = graph.file_count(relation), graph.manifest["edges"][relation]
            together = -(-files * max(BLOCK_EDGES, graph.node_count) // edges)
            found += [(relation, part) for part in blocks(files, together)]
        return found

    def run(self, work: Work, block: tuple[str, range], out: Output) -> None:
        for number, edges in enumerate(number_edges(self.graph(work), *block)):
            store_fields(out, str(number), edges)

    def numbered(self, work: Work) -> Iterator[NumberedEdges]:
        for block, names in enumerate(work.metadata(self)):
            yield from (
                read_fields(work, self, name, NumberedEdges, range(block, block + 1)) for name in names
            )


@dataclass(frozen=True)
class SampleEdges(Stage):
    """Counts each node's edges, and keeps as many as the memory allows."""

    title = "geometry and report"
    numbers: NumberEdges

    @property
    def seed(self) -> int:
        return self.numbers.run_metadata["settings"]["seed"]

    def run(self, work: Work, block: None, out: Output) -> None:
        graph = self.numbers.graph(work)
        limit = row_limit(graph, int(graph.manifest["settings"]["memory_gb"] * 2**30))
        edges = RunEdges.of(graph, partial(self.numbers.numbered, work), self.seed, limit)
        edge_list = edges.edge_list
        out.array("sources", edge_list.sources)
        out.array("targets", edge_list.targets)
        for name in _ARRAYS:
            out.array(name, getattr(edges, name))
        out.metadata.update(
            relations={name: rows.stop - rows.start for name, rows in edge_list.relations.items()},
            ignored_weights=edge_list.ignored_weights,
            plain={name: getattr(edges, name) for name in ("users", "threshold", "common_values")},
        )

    def edges(self, work: Work) -> RunEdges:
        def load() -> RunEdges:
            # Copies, because numba would compile every kernel again for read-only arrays.
            sources, targets = (work.array(self, name).copy() for name in ("sources", "targets"))
            nodes = named_nodes(self.numbers.graph(work))
            relations, ignored = slices(work.value(self, "relations")), work.value(self, "ignored_weights")
            fields = work.value(self, "plain") | {name: work.array(self, name) for name in _ARRAYS}
            edge_list = EdgeList(nodes, sources, targets, relations, None, ignored)
            return RunEdges(edge_list, blocks=partial(self.numbers.numbered, work), **fields)

        return work.shared(self.key, load)


@dataclass(frozen=True)
class MeasureGeometry(Stage):
    title = "geometry and report"
    sample: SampleEdges

    def blocks(self, work: Work) -> Sequence[Part]:
        return parts_of(self.sample.edges(work))

    def run(self, work: Work, block: Part, out: Output) -> None:
        edges = self.sample.edges(work)
        entry, _ = measure_part(edges, block, settings_for(edges, self.sample.seed, workers=1))
        out.metadata.update(part=block, entry=entry)


@dataclass(frozen=True)
class WriteReport(Stage):
    title = "geometry and report"
    measures: MeasureGeometry

    def run(self, work: Work, block: None, out: Output) -> None:
        sample = self.measures.sample
        edges = sample.edges(work)
        entries = {Part(*each["part"]): deepcopy(each["entry"]) for each in work.metadata(self.measures)}
        geometry = join_parts(edges, entries, settings_for(edges, sample.seed, work.threads))
        out.publish("geometry.json", storage.json_bytes(geometry))
        out.publish("report.html", render_run(geometry, edges, sample.numbers.graph(work)).encode())
