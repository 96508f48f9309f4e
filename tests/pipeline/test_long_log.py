"""A log that is too long for one worker, made short by small limits: blocks, and validation on a sample."""

import numpy as np
import pandas as pd
import pytest

from edgelift.pipeline.stages import collaborative, content, fold, labels, read, report, texts
from edgelift.transforms.labels.config import CONFIG
from tests.pipeline.helpers import result_bytes, run, weights
from tests.transforms.labels import planted

SPLITS = ["none", "leave-last", "random"]  # which validate by date, by order and at random


@pytest.fixture(scope="module")
def shop():
    """User `u` keeps to topic `u % 10`. One user's rows have no time."""
    events = planted.with_fads()
    ids = np.array([f"{item:04}" for item in range(planted.ITEMS)])
    times = pd.to_datetime(events.times * 864 + 1_700_000_000, unit="s").where(events.users != 7)
    reviews = [f"topic{planted.TOPICS[item]} " + "good " * (row % 9) for row, item in enumerate(events.items)]
    rows = pd.DataFrame({"user": events.users, "item": ids[events.items], "time": times, "review": reviews})
    titles = [f"topic{topic} edition{item % planted.TOPIC}" for item, topic in enumerate(planted.TOPICS)]
    return rows, pd.DataFrame({"id": ids, "title": titles, "brand": planted.TOPICS})


def in_blocks(monkeypatch):
    for module, limits in {
        fold: {"ROWS_PER_BLOCK": 1500},
        read: {"SAMPLE_STEP": 7},
        texts: {"REVIEWS_PER_BLOCK": 1000},
        content: {"BLOCK_ITEMS": 700},
        collaborative: {"MIN_BLOCK_PAIRS": 2000},
        labels: {"BLOCK_USERS": 100, "BLOCK_PROPOSALS": 5000},
        report: {"BLOCK_EDGES": 1},
    }.items():
        for name, value in limits.items():
            monkeypatch.setattr(module, name, value)


@pytest.mark.parametrize("split", SPLITS)
def test_blocks_change_the_labels_only_by_rounding(shop, tmp_path, monkeypatch, split):
    options = {"items": shop[1], "split": split, "relations": "semantic,pseudo_label"}
    whole = run(shop[0], tmp_path / "whole", **options)
    in_blocks(monkeypatch)
    parts = run(shop[0], tmp_path / "parts", **options)
    for stage, name in [("IndexUsers", "sums.arrow"), ("CountCooccurrence", "collaborative.new.npy")]:
        assert len(list(tmp_path.glob(f"parts/_work/stages/{stage}-*/*.{name}"))) > 2
    assert parts.edges("semantic").equals(whole.edges("semantic"))
    ours, theirs = weights(parts, "pseudo_label"), weights(whole, "pseudo_label")
    shared = ours.keys() & theirs.keys()
    assert len(ours) == len(theirs) < 1.02 * len(shared)
    assert np.median([abs(ours[pair] / theirs[pair] - 1) for pair in shared]) < 1e-4


@pytest.mark.parametrize("split", SPLITS)
def test_a_sample_of_the_users_is_enough_to_learn_from(shop, tmp_path, monkeypatch, split):
    in_blocks(monkeypatch)
    monkeypatch.setitem(vars(CONFIG), "fold_rows", 9000)
    monkeypatch.setitem(vars(CONFIG), "min_queries", 50)
    rows, options = shop[0], {"items": shop[1], "split": split, "report": split == "none"}
    graph = run(rows, tmp_path / "first", **options)
    summary = graph.manifest["labeller"]
    assert summary["protocol"] == {"none": "date", "leave-last": "order", "random": "random"}[split]
    assert summary["recall"] > 2 * summary["popularity_recall"]
    assert len({path.parent for path in tmp_path.glob("first/_work/stages/IndexUsers-*/2.sums.arrow")}) == 2
    edges = graph.edges("pseudo_label").to_pandas().query("label == 'next_choice'")
    best = edges.sort_values("weight").groupby("src").tail(1)
    assert np.mean(planted.TOPICS[best.dst.astype(int)] == best.src.astype(int) % 10) > 0.95

    shuffled = rows.sample(frac=1, random_state=0)
    run([shuffled[:4000], shuffled[4000:]], tmp_path / "second", workers=1, **options)
    tops = "edges", "geometry.json"
    assert result_bytes(tmp_path / "second", *tops) == result_bytes(tmp_path / "first", *tops)


@pytest.mark.parametrize("split", SPLITS)
def test_rows_set_aside_do_not_reach_the_samples_tables(shop, tmp_path, monkeypatch, split):
    """Items are drawn at random, so any skill would come from a leak."""
    in_blocks(monkeypatch)
    monkeypatch.setitem(vars(CONFIG), "fold_rows", 9000)
    monkeypatch.setitem(vars(CONFIG), "min_queries", 50)
    rows = shop[0].assign(item=np.random.default_rng(0).integers(600, size=len(shop[0])))
    rows["review"] = "user" + rows.user.astype(str)
    summary = run(rows, tmp_path, split=split, relations="pseudo_label").manifest["labeller"]
    assert summary["rows"] >= 30 and summary["recall"] < 0.08
