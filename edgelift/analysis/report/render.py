"""The report: one page on what a run made, or on the geometry of any graph."""

from pathlib import PurePath
from typing import Any

import numpy as np
from markupsafe import Markup

from edgelift.analysis.describe import AFTER, BEFORE, INPUT
from edgelift.analysis.graph.edge_list import EdgeList
from edgelift.analysis.graph.run_edges import RunEdges
from edgelift.analysis.report import charts, coverage, examples, findings, neighbourhood, page
from edgelift.analysis.report.charts import Bar
from edgelift.data import account
from edgelift.data.graph import Graph
from edgelift.data.schema import LINK_RELATIONS

MAX_RELATIONS = 16
TITLES = {BEFORE: "before", AFTER: "after"}
MEANINGS = {
    "semantic": "An item to those with the most similar text or vectors",
    "item_knn": "An item to those that share most of its users",
    "user_knn": "A user to those who share most of their items",
    "kg": "The knowledge graph's triples",
    **dict.fromkeys(LINK_RELATIONS, "An item to those that its metadata lists"),
    "pseudo_label": "Labels: a user to the items that they are likely to choose",
    "negative": "A user to items that they lack, as negative examples",
}
#: How the labeller chose the rows that it set aside.
PROTOCOLS = {
    "date": ", the latest by date",
    "order": ", the last of each user",
    "random": ", drawn at random",
}
RECALLS = {
    "recall": "the labels",
    "neighbour_recall": "item neighbours",
    "popularity_recall": "popular items",
}


def render_graph(geometry: dict[str, Any], edge_list: EdgeList) -> str:
    """The page for what `geometry.json` holds of a plain graph."""
    return page.render("report.html", run=None, **_geometry(geometry, edge_list, {INPUT: edge_list.degrees}))


def render_run(geometry: dict[str, Any], edges: RunEdges, run: Graph) -> str:
    """A run's page: what was read and added, who gained, the forecast and examples; then the geometry."""
    optional: dict[str, Any] = {
        "rows": {},
        "texts": {},
        "search": None,
        "caps": [],
        "labeller": {},
        "encoder": None,
    }
    manifest = optional | run.manifest
    labeller, edge_list = manifest["labeller"], edges.edge_list
    rows = edge_list.relations["interaction"]
    ends = np.concatenate([edge_list.sources[rows], edge_list.targets[rows]])
    degrees = {
        TITLES[BEFORE]: np.bincount(ends, minlength=len(edge_list.nodes)),
        TITLES[AFTER]: edge_list.degrees,
    }
    if not geometry["null_model"]:  # nothing was added
        geometry = geometry | {"graphs": {BEFORE: geometry["graphs"][BEFORE]}}
        del degrees[TITLES[AFTER]]
    recalls = [
        Bar(name, labeller[key], colour=int(key == "recall"))
        for key, name in RECALLS.items()
        if labeller.get(key) is not None
    ]
    sources = [
        Bar(
            each["name"] + " (not used)" * (not each["used"]),
            each["gain"],
            each["low"],
            each["high"],
            int(each["used"]),
        )
        for each in labeller.get("sources", [])
    ]
    return page.render(
        "run.html",
        run=manifest,
        read=account.describe(manifest),
        encoder=manifest["encoder"] and PurePath(manifest["encoder"]["name"]).name,
        added=sum(manifest["edges"].values()) - manifest["edges"]["interaction"],
        meanings=MEANINGS,
        labels=int(edges.labels[: edges.users].sum()),
        reach=coverage.reach(edges),
        gains=coverage.gains(edges),
        protocol=PROTOCOLS.get(labeller.get("protocol"), ""),
        recall_chart=recalls and charts.bars(recalls),
        source_chart=sources and charts.bars(sources, lambda gain: page.decimal(gain, 4)),
        examples=examples.choose(edges, geometry["settings"]["seed"]),
        **_geometry(geometry, edge_list, degrees),
    )


def _geometry(
    geometry: dict[str, Any], edge_list: EdgeList, degrees: dict[str, np.ndarray]
) -> dict[str, Any]:
    """What `templates/geometry.html` shows."""
    graphs, settings, null = geometry["graphs"], geometry["settings"], geometry.get("null_model")
    graphs = {TITLES.get(name, name): graph for name, graph in graphs.items()}
    last = list(graphs.values())[-1]
    if null and null["graph"]:
        graphs = graphs | {"rewired": null["graph"]}
    has_curvature = "curvature" in last
    return {
        "graphs": graphs,
        "settings": settings,
        "null": null,
        "finding_names": findings.FINDINGS,
        "findings": [" ".join(findings.headline(null))] * bool(null) + findings.sentences(geometry),
        "notes": findings.notes(geometry),
        "degrees": coverage.degree_charts(edge_list, degrees),
        "curvature": _curvature_charts(graphs, last["curvature"]) if has_curvature else None,
        "delta": _delta_chart(graphs) if "hyperbolicity" in last else None,
        "picture": neighbourhood.draw(edge_list, settings["alpha"], settings["seed"])
        if has_curvature
        else None,
    }


def _curvature_charts(graphs: dict[str, Any], last: dict[str, Any]) -> dict[str, Any]:
    wholes = {name: graph["curvature"] for name, graph in graphs.items()}
    relations = _largest({name: part for name, part in last["relations"].items() if part["edges"]})
    relations = relations if len(relations) > 1 else {}
    filled = [
        place
        for part in (*wholes.values(), *relations.values())
        for place, count in enumerate(part["histogram"]["counts"])
        if count
    ]
    first, stop = max(min(filled) - 1, 0), max(filled) + 2

    def histogram(parts: dict[str, Any]) -> Markup:
        series = {name: part["histogram"]["counts"][first:stop] for name, part in parts.items()}
        return charts.histogram(
            last["histogram"]["bounds"][first : stop + 1], series, "curvature", "share of edges"
        )

    means = [
        _bar(name, part["mean"], None if part["is_exact"] else part["interval"])
        for name, part in relations.items()
    ]
    return {
        "whole": histogram(wholes),
        "means": means and charts.bars(means),
        "relations": {name: histogram({name: part}) for name, part in relations.items()},
        "hidden": max(len(last["relations"]) - MAX_RELATIONS, 0),
    }


def _delta_chart(graphs: dict[str, Any]) -> Markup:
    counts = {name: graph["hyperbolicity"]["distribution"] for name, graph in graphs.items()}
    gaps = max(2, *map(len, counts.values()))
    width = -(-gaps // 40)  # gaps to a bar
    starts = range(0, gaps, width)
    series = {name: [sum(each[start : start + width]) for start in starts] for name, each in counts.items()}
    bounds = [start / 2 - 0.25 for start in (*starts, starts[-1] + width)]
    return charts.histogram(bounds, series, "δ", "share of quadruples")


def _bar(name: str, value: float, interval: list[float] | None) -> Bar:
    """Grey for what was there before, blue for what was added."""
    low, high = interval or (None, None)
    return Bar(name, value, low, high, int(name != "interaction"))


def _largest(relations: dict[str, Any]) -> dict[str, Any]:
    kept = sorted(relations, key=lambda name: -relations[name]["edges"])[:MAX_RELATIONS]
    return {name: part for name, part in relations.items() if name in kept}
