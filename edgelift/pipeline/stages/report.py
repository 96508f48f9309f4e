"""`geometry.json` and `report.html`, made before the result is published."""

import json
from dataclasses import dataclass
from typing import Any

from edgelift.data.graph import Graph
from edgelift.pipeline.manifest import collect
from edgelift.pipeline.stage import Stage
from edgelift.pipeline.work import Output, Work


@dataclass(frozen=True)
class Report(Stage):
    title = "geometry and report"
    goals: list[Stage]
    #: What the manifest says before any stage has run.
    preface: dict[str, Any]

    def run(self, work: Work, block: None, out: Output) -> None:
        from edgelift.analysis.report import describe_run

        manifest, files = collect(work, self.goals, self.preface, with_effort=False)
        graph = Graph(work.folder, manifest, files)
        geometry, page = describe_run(graph, self.preface["settings"]["seed"], work.threads)
        out.publish("geometry.json", (json.dumps(geometry, indent=2, allow_nan=False) + "\n").encode())
        out.publish("report.html", page.encode())
