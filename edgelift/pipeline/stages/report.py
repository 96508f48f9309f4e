"""`geometry.json` and `report.html`, made before the result is published."""

import json
from dataclasses import dataclass
from typing import Any

from edgelift.data.graph import Graph
from edgelift.pipeline.manifest import collect
from edgelift.pipeline.stage import Stage
from edgelift.pipeline.work import Output, Work

BYTES_PER_EDGE = 90


@dataclass(frozen=True)
class Report(Stage):
    title = "geometry and report"
    goals: list[Stage]
    #: What the manifest says before any stage has run.
    preface: dict[str, Any]

    def run(self, work: Work, block: None, out: Output) -> None:
        from edgelift.analysis.report import describe_run

        manifest, files = collect(work, self.goals, self.preface, with_effort=False)
        # Distances need the whole graph in one process, so this is the one stage that cannot be sharded.
        needed_gb = sum(manifest["edges"].values()) * BYTES_PER_EDGE / 2**30
        if needed_gb > 2 * manifest["settings"]["memory_gb"]:
            sentence = (
                f"There is no report: measuring this graph takes about {needed_gb:,.1f} GB in one worker, "
                "over twice --memory-gb. Raise that, or run `edgelift geometry` on a larger machine."
            )
            out.note(caps=[sentence])
            return
        graph = Graph(work.folder, manifest, files)
        geometry, page = describe_run(graph, self.preface["settings"]["seed"], work.threads)
        out.publish("geometry.json", (json.dumps(geometry, indent=2, allow_nan=False) + "\n").encode())
        out.publish("report.html", page.encode())
