"""Runs every `sh` and `python` block of the docs, a page at a time, and follows every link."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import edgelift
from edgelift.data import schema
from edgelift.pipeline import stages
from examples.make_catalogue import make_catalogue

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """What the README's first commands leave behind."""
    folder = tmp_path_factory.mktemp("docs")
    make_catalogue(folder / "demo")
    shutil.copytree(ROOT / "examples", folder / "examples")
    inputs = {"interactions": folder / "demo/reviews.csv", "items": folder / "demo/items.csv"}
    edgelift.run(**inputs, out=folder / "out/demo", split="leave-last", quiet=True)
    return folder


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name
)
def test_the_examples_run(page, demo, tmp_path):
    folder = shutil.copytree(demo, tmp_path / "work")
    # One script, so that a page's Python blocks share their names and pay for imports once.
    steps = [
        code
        if language == "python"
        else f"__import__('subprocess').run(['bash', '-ec', {code!r}], check=True)"
        for language, code in BLOCK.findall(page.read_text())
    ]
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    options = {"cwd": folder, "env": os.environ | {"PATH": path}, "timeout": 600}
    done = subprocess.run([sys.executable, "-c", "\n".join(steps)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr[-3000:]


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```$|`[^`\n]*`", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), f"{target}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name}" not in PAGES[0].read_text()] == []


def test_the_contributors_relation_works_as_written(shop, tmp_path, monkeypatch):
    (code,) = (code for _, code in BLOCK.findall((ROOT / "docs/contributing.md").read_text()))
    (tmp_path / "followed.py").write_text(code)
    monkeypatch.setattr(stages, "__path__", [*stages.__path__, str(tmp_path)])
    monkeypatch.setattr(schema, "BUILT_IN_RELATIONS", (*schema.BUILT_IN_RELATIONS, "followed_by"))
    options = {"relations": "followed_by", "split": "leave-last", "quiet": True}
    graph = edgelift.run(shop / "reviews.csv", tmp_path / "out", **options)
    rows = graph.edges("interaction").to_pandas()
    expected = rows.assign(following=rows.groupby("src").dst.shift(-1)).dropna(subset="following")
    found = graph.edges("followed_by").to_pandas()
    assert set(zip(found.src, found.dst, strict=True)) == set(
        zip(expected.dst, expected.following, strict=True)
    )
