import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import networkx as nx
import numpy as np
import pyarrow as pa
import pytest

import edgelift
from edgelift.analysis import delta_hyperbolicity, describe, ricci_curvature
from edgelift.analysis.graph.run_edges import RunEdges
from edgelift.analysis.report.render import render_run
from edgelift.analysis.report.run_report import row_limit, settings_for
from tests.analysis.graphs import TREE, purchases
from tests.folders import write_run

HOSTILE = '<script>document.title="x"</script><img src=x> & "{{ 7 * 7 }}" ' + "W" * 300
USERS, ITEMS = [f"u{number}@example.org" for number in range(12)], [f"i{number}" for number in range(12)]
#: A ring, and a cold item.
RING = [(user, ITEMS[(number + step) % 12]) for number, user in enumerate(USERS) for step in (0, 1)]
EDGES = {
    "interaction": RING,
    "semantic": [("cold", "i0", 0.91), ("cold", "i1", 0.52), ("i0", "i6", 0.5), ("i6", "i0", 0.5)],
    "<b>kind": [(item, "<i>some") for item in ITEMS[::2]],
    "shelf": [(item, "everything") for item in ITEMS],
    "pseudo_label": [(USERS[0], "i5", 0.25), (USERS[0], "cold", 0.5), (USERS[1], "i6", 0.0)],
    "negative": [(USERS[0], "i7")],
}
TITLES = {"cold": "Unsold soap", **dict.fromkeys(ITEMS, HOSTILE)}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, text):
        self.text += " " + text


def describe_run(run, seed, workers, memory_bytes=2**32):
    edges = RunEdges.read(run, seed, row_limit(run, memory_bytes))
    geometry = describe.describe_run(edges, settings_for(edges, seed, workers)).geometry
    return geometry, render_run(geometry, edges, run)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    graph = write_run(
        tmp_path_factory.mktemp("run"), EDGES, test=[(USERS[1], "i9"), ("new", "i0")], titles=TITLES
    )
    graph.manifest |= {
        "rows": {"interactions": {"read": 1031, "kept": 26, "dropped": {"low_rating": 1005}}},
        "encoder": {"name": "/home/someone/models/tiny", "revision": "1"},
        "search": {"index": "HNSW32", "recall": 0.984},
        "caps": ["A cap was met."],
        "labeller": {
            "verdict": "Text helps.",
            **{"rows": 7, "recall": 0.321, "popularity_recall": 0.111, "neighbour_recall": 0.222},
            "protocol": "date",
            "new_items": {"labels": 1, "verdict": "New items do well."},
            "sources": [{"name": "text", "gain": 0.0123, "low": 0.01, "high": 0.02, "used": True}],
        },
    }
    return graph


@pytest.fixture(scope="module")
def described(run):
    return describe_run(run, 0, 2)


def test_augmented_is_every_relation_but_negative_and_without_a_value_that_all_items_have(described):
    added = [row[:2] for name in ("semantic", "<b>kind", "pseudo_label") for row in EDGES[name]]
    for name, rows in {"interactions": RING, "augmented": RING + added}.items():
        measured, graph = described[0]["graphs"][name], nx.Graph(rows)
        assert (measured["nodes"], measured["edges"]) == (len(graph), len(graph.edges))
        assert measured["curvature"]["mean"] == pytest.approx(ricci_curvature(graph).mean)
        assert measured["hyperbolicity"]["delta_max"] == delta_hyperbolicity(graph).delta_max
    alone = delta_hyperbolicity(nx.Graph(RING + EDGES["<b>kind"])).delta_mean
    assert measured["hyperbolicity"]["relations"]["<b>kind"]["delta_mean"] == pytest.approx(alone, abs=0.01)


def test_equal_runs_get_equal_bytes_with_no_path(run, described):
    geometry, html = describe_run(run, 0, 1)
    assert (json.dumps(geometry, allow_nan=False), html) == (json.dumps(described[0]), described[1])
    assert run.path not in html and "/home/someone" not in html


def test_the_page_opens_with_the_answer_and_ends_with_geometry(described):
    text, start = Page(described[1]).text, 0
    for expected in (
        "Labels reach 1 of 13 users and 2 of 13 items.",
        "Of the items with no training pair, they reach 1 of 1.",
        "Text helps. New items do well.",
        *("What was read", "1,031 read, 26 kept; dropped 1,005 low rating"),
        *("What was added", "similar text or vectors 4", "98.4%", "A cap was met."),
        *("Who gained", "Users with 1 to 5 12 1 8% 2 weight 0.75", "Items with 1 to 5 12 1 8% 1 weight 0.25"),
        *("The forecast", "the latest by date", "0.321", "0.222", "0.111", "0.0123"),
        *("Examples", "Unsold soap 0 training pairs Similar text <script>", "0.91"),
        *("Geometry", "too few edges", "The shelf “everything” is left out, because 92% of items have it"),
    ):
        start = text.index(expected, start)


def test_the_page_says_what_each_relation_adds_beyond_chance(tmp_path):
    random = np.random.default_rng(0)
    brands = [(f"i{item}", f"b{random.integers(20)}") for item in range(243)]
    run = write_run(tmp_path, {"interaction": purchases(random, 0.8), "category": TREE, "brand": brands})
    text = Page(describe_run(run, 0, 2)[1]).text
    assert "category adds a hierarchy" in text and "random edges was found for brand" in text
    assert re.search(r"Nesting 1.000 vs 0\.\d+ \+0\.\d+ ± 0\.\d+", text) and "before after rewired" in text


def test_no_page_names_a_user(run, described, tmp_path):
    edgelift.geometry(
        pa.table({"user": [user for user, _ in RING], "item": [item for _, item in RING]}), tmp_path / "log"
    )
    edgelift.geometry(f"{run.path}/edges/relation=interaction", tmp_path / "edges")
    for html in (
        described[1],
        *((tmp_path / name / "report.html").read_text("utf-8") for name in ("log", "edges")),
    ):
        assert "a user" in html and "example.org" not in html
    assert "example.org" not in json.dumps(described[0])


def test_a_run_too_large_for_its_memory_gets_a_sample_and_exact_counts(tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    pairs = {(f"u{user}", f"i{item}") for user in range(600) for item in random.integers(200, size=6)}
    labels = [(f"u{user}", "new", 0.5) for user in range(0, 600, 2)]
    run = write_run(tmp_path, {"interaction": sorted(pairs), "pseudo_label": labels})
    whole = describe_run(run, 0, 1)[0]
    monkeypatch.setattr("edgelift.analysis.report.run_report.MIN_ROWS", 1500)
    geometry, html = describe_run(run, 0, 1, memory_bytes=1)
    assert whole["sample"] is None and 0.2 < geometry["sample"]["user_share"] < 0.4
    assert geometry["graphs"]["augmented"]["rows"] <= 1500
    for name, errors in geometry["sample"]["errors"].items():
        for part, mean in {"curvature": "mean", "hyperbolicity": "delta_mean"}.items():
            assert (
                abs(geometry["graphs"][name][part][mean] - whole["graphs"][name][part][mean])
                < errors[part]
                < 1
            )
    for expected in ("Labels reach 300 of 600 users", "too large to measure whole", "may differ by"):
        assert expected in Page(html).text


def test_a_run_of_one_edge_with_nothing_added(tmp_path):
    geometry, html = describe_run(write_run(tmp_path, {"interaction": [("u", "i")]}), 0, 1)
    assert geometry["graphs"]["augmented"] == geometry["graphs"]["interactions"]
    assert "Mean curvature is 1.000" in Page(html).text


def test_titles_stay_text_and_nothing_is_fetched(described):
    page = Page(described[1])
    assert HOSTILE[:60] in page.text and "<b>kind" in page.text
    assert not page.tags & {"script", "img", "link", "iframe"}
    assert not page.attributes & {"src", "href"}
    assert "url(" not in described[1]


def test_in_a_browser_nothing_runs_and_nothing_spills(described, tmp_path):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if not browser:
        pytest.skip("Chromium is not installed")
    (tmp_path / "run.html").write_text(described[1], "utf-8")
    edgelift.geometry(nx.karate_club_graph(), tmp_path / "graph")
    frames = [(page, width) for page in ("run.html", "graph/report.html") for width in (360, 1280)]
    (tmp_path / "frames.html").write_text(
        "".join(f'<iframe src="{page}" width="{width}"></iframe>' for page, width in frames)
        + """<script>onload = () => document.body.textContent = JSON.stringify(
            [...document.querySelectorAll("iframe")].map(({contentDocument: page}) => ({
                title: page.title,
                spill: page.documentElement.scrollWidth - page.documentElement.clientWidth,
                narrowest: Math.min(...[...page.querySelectorAll(".plot")].map(plot => plot.clientWidth)),
            })))</script>"""
    )
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-sync"
    flags += " disable-component-update allow-file-access-from-files dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [browser, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path / 'profile'}"]
    shown = subprocess.run(
        [*command, (tmp_path / "frames.html").as_uri()], capture_output=True, text=True, timeout=120
    )
    found = json.loads(re.search(r"<body>(\[.*\])", shown.stdout)[1])
    assert len(found) == len(frames)
    for page in found:
        assert page["title"].startswith("edgelift: ")
        assert page["spill"] == 0
        assert page["narrowest"] > 220
