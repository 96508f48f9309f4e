"""The report's share of a default run, and how well a sample's stated error covers the whole run's figures.

Name data sets as arguments to measure only those.
"""

import sys
import tempfile
from pathlib import Path

import edgelift
from benchmarks.timing import data_folder, time_command
from edgelift.analysis.describe import MEANS, describe_run
from edgelift.analysis.graph.run_edges import RunEdges
from edgelift.analysis.settings import Settings

FILES = {
    "beauty": ("interactions.tsv.gz", "items.jsonl.gz"),
    "online-retail": ("interactions.parquet", "items.parquet"),
    "giftcards-2018": ("Gift_Cards_5.json.gz", "meta_Gift_Cards.json.gz"),
}


def share(name: str, out: str) -> None:
    interactions, items = (data_folder() / name / file for file in FILES[name])
    command = [Path(sys.executable).with_name("edgelift"), "run", interactions, "--items", items, "--quiet"]
    whole = time_command([*command, "--out", out])
    seconds = edgelift.load(out).manifest["seconds"]
    part = seconds["geometry and report"] / sum(seconds.values())
    verdict = "met" if part <= 1 / 4 else "MISSED"
    print(f"{name}: {part:.0%} of the worker-seconds of a run of {whole.seconds:.1f} s (25%, {verdict})")


def sample_errors(out: str) -> None:
    edges, settings = RunEdges.read(edgelift.load(out)), Settings(work_limit=2e8)
    whole = describe_run(edges, settings).geometry["graphs"]
    for part in (3, 10):
        sampled = describe_run(edges.sample(len(edges.edge_list.sources) // part), settings).geometry
        pairs = []
        for graph, errors in sampled["sample"]["errors"].items():
            for measure, (mean, _) in MEANS.items():
                error = abs(sampled["graphs"][graph][measure][mean] - whole[graph][measure][mean])
                pairs.append(f"{error:.3f}/{errors[measure]:.3f}")
        print(f"  {sampled['sample']['user_share']:.0%} of users, true/stated errors:", *pairs)


if __name__ == "__main__":
    for name in sys.argv[1:] or FILES:
        with tempfile.TemporaryDirectory() as folder:
            share(name, folder)
            sample_errors(folder)
