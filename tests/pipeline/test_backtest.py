"""`backtest` on a synthetic order log, against figures worked out with pandas."""

import json
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import edgelift
from edgelift.cli import app
from edgelift.errors import EdgeliftError
from edgelift.trainers.closed_form import Solved
from examples.make_catalogue import make_catalogue, make_orders

QUICK = {"encoder": "tfidf", "quiet": True}
#: Every `TrainingData` that `Spy` was fitted on.
GIVEN = []


class Spy:
    """Ranks items by their ids, the largest first."""

    def fit(self, data):
        GIVEN.append(data)
        self.scores = np.argsort(np.argsort(data.items))

    def score(self, users):
        return np.tile(self.scores, (len(users), 1))


SPY = f"{__name__}:Spy:half_life=0:label_weight=1"


@pytest.fixture(scope="module")
def orders(tmp_path_factory):
    folder = make_orders(tmp_path_factory.mktemp("orders"), users=400, items=120)
    log = pd.read_csv(folder / "orders.csv", parse_dates=["ordered_at"])
    return log[log.quantity > 0], pd.read_csv(folder / "products.csv")


@pytest.fixture(scope="module")
def found(orders, tmp_path_factory):
    out = tmp_path_factory.mktemp("backtest")
    return edgelift.backtest(orders[0], out, items=orders[1], windows=2, models=["default", SPY], **QUICK)


def test_the_figures_are_those_of_the_protocol(orders, found):
    log, products = orders
    dates = [*log.ordered_at.sort_values().iloc[[int(0.8 * len(log)), int(0.9 * len(log))]], pd.Timestamp.max]
    dates[-1], recalls = dates[-1].tz_localize("UTC"), []
    for start, stop in pairwise(dates):
        before, during = log[log.ordered_at < start], log[(log.ordered_at >= start) & (log.ordered_at < stop)]
        eligible = set(before.sku) - set(products.sku[~products.available])
        for user, seen in before.groupby("customer_id").sku.agg(set).items():
            if wanted := (set(during.sku[during.customer_id == user]) & eligible) - seen:
                recalls.append(len(wanted & set(sorted(eligible - seen)[-10:])) / min(len(wanted), 10))
    assert [pd.Timestamp(window["start"]) for window in found.summary["windows"]] == dates[:2]
    assert found.summary["users"] == len(recalls)
    assert found.models[SPY]["without"] == found.models[SPY]["with"] == pytest.approx(np.mean(recalls))
    assert np.mean(recalls) > 0


def test_the_conclusion_is_the_best_with_against_the_best_without(found):
    summary = json.loads(Path(found.out, "backtest.json").read_text())
    conclusion, models = summary["conclusion"], summary["models"]
    assert list(models) == ["popularity", "itemknn", "als", "als-trending", "transitions", "buy-again", SPY]
    for side in "without", "with":
        assert conclusion[side] == max(model[side] for model in models.values())
    for each in conclusion, *models.values():
        assert each["lift"] == pytest.approx(each["with"] / each["without"] - 1)
        assert each["low"] <= each["lift"] <= each["high"]
        assert each["decision"] == ("gain" if each["low"] > 0 else "loss" if each["high"] < 0 else "unclear")
    assert models["als"]["without"] > 1.5 * models["popularity"]["without"]
    repeats = summary["segments"]["repeats"]["models"]
    assert repeats["buy-again"]["without"] == 1 > repeats["popularity"]["without"]
    assert {"whole_catalogue", "tail_items", "light_users"} <= set(summary["segments"])
    assert str(found).replace("\n", " ").startswith(conclusion["sentence"])
    assert conclusion["sentence"] in Path(found.out, "report.html").read_text()


def test_a_trainer_gets_the_labels_in_its_matrix_and_not_in_its_mask(found):
    plain, augmented = GIVEN[:2]
    assert not plain.labels.nnz and augmented.labels.nnz
    assert (plain.seen != augmented.seen).nnz == 0
    assert (augmented.matrix - plain.matrix).toarray() == pytest.approx(augmented.labels.toarray())


def test_it_resumes(orders, found, monkeypatch):
    monkeypatch.setattr(Solved, "fit", None)
    monkeypatch.setattr("edgelift.pipeline.commands.run._build", None)
    Path(found.out, "_work/published").unlink()  # Its own files are replaced even without their receipt.
    again = edgelift.backtest(orders[0], found.out, items=orders[1], windows=2, **QUICK)
    assert again.models == {name: model for name, model in found.models.items() if name != SPY}


def test_no_row_after_a_date_changes_what_is_fitted_before_it(tmp_path):
    log = pd.read_csv(make_catalogue(tmp_path, users=300, items=100) / "reviews.csv").sort_values("timestamp")
    cut = log.timestamp.iloc[int(0.8 * len(log))]
    later = log[log.timestamp >= cut]
    changes = {"item_id": later.item_id.to_numpy()[::-1], "review": "zebra " + later.user_id, "rating": 1}
    newcomers = later.assign(user_id="A" + later.user_id, item_id=later.item_id.str.replace("P000", "A"))
    other = pd.concat([log[log.timestamp < cut], later.assign(**changes), newcomers])
    options = {"cut": pd.Timestamp(cut, unit="s").isoformat(), "horizon": "30d", "windows": 1, **QUICK}
    fitted = []
    for name, rows in {"a": log, "b": other}.items():
        GIVEN.clear()
        found = edgelift.backtest(
            rows, tmp_path / name, items=tmp_path / "items.csv", models=["als", SPY], **options
        )
        saved = [np.load(path) for path in tmp_path.glob(f"{name}/_work/runs/1/_work/models/*")]
        factors = sorted(each["state/users"].tobytes() + each["state/items"].tobytes() for each in saved)
        assert len(factors) == 2 and GIVEN[1].labels.nnz
        fitted.append((factors, GIVEN[1].matrix.toarray().tolist(), found.models["als"]["without"]))
    assert fitted[0][:2] == fitted[1][:2]
    assert fitted[0][2] != fitted[1][2]


def test_a_basket_that_spans_a_date_does_not_cost_its_window(orders, tmp_path):
    log, products = orders
    span = log.ordered_at.max() - log.ordered_at.min()
    slow = log.assign(ordered_at=log.ordered_at + log.groupby("order_id").cumcount() * (span / 50).round("s"))
    options = {"windows": 2, "models": "popularity", "relations": "item_knn", **QUICK}
    found = edgelift.backtest(slow, tmp_path, items=products, **options)
    first = edgelift.load(tmp_path / "_work/runs/1")
    assert first.events("test").times.min() < first.events().times.max()
    assert len(found.summary["windows"]) == 2


def test_new_items_compete_among_themselves_and_their_labels_beat_chance(tmp_path):
    """Each user keeps to one of ten topics, and in the last tenth of the rows takes a new item of it."""
    rng, topics = np.random.default_rng(0), np.arange(600) % 10
    titles = [f"topic{item % 10} kind{item % 10}" for item in range(300)]
    ranges = [(0, 20)] * 9 + [(20, 30)]
    rows = [
        (f"u{user}", f"i{10 * rng.integers(*ranges[day]) + topic}", 86_400 * day + user)
        for day in range(10)
        for user, topic in enumerate(topics)
    ]
    rows += [
        (f"u{user}", f"i{10 * rng.integers(20) + topics[user]}", 86_400 * 9 + user) for user in range(50)
    ]
    found = edgelift.backtest(
        pd.DataFrame(rows, columns=["user", "item", "time"]),
        tmp_path,
        items=pd.DataFrame({"item": [f"i{item}" for item in range(300)], "title": titles}),
        cut="1970-01-10",
        horizon="1d",
        windows=1,
        models="popularity:label_weight=0,als",
        **QUICK,
    )
    blind, als = found.summary["segments"]["new_items"]["models"].values()
    assert blind["without"] == blind["with"] == pytest.approx(10 / 100, abs=0.04)
    assert als["without"] == pytest.approx(10 / 100, abs=0.04) and als["with"] > 0.4


def test_with_the_items_shuffled_no_gain_is_found(orders, tmp_path):
    log, products = orders
    shuffled = log.assign(sku=np.random.default_rng(0).permutation(log.sku))
    found = edgelift.backtest(shuffled, tmp_path, items=products, windows=2, **QUICK)
    assert found.conclusion["decision"] != "gain"


def test_each_file_is_read_once_and_each_text_embedded_once(shop, tmp_path):
    options = {"items": shop / "items.csv", "text": "metadata", "relations": "semantic", "quiet": True}
    edgelift.backtest(shop / "reviews.csv", tmp_path, windows=1, models="popularity", **options)
    first, second = (edgelift.load(tmp_path / f"_work/runs/{n}").manifest["texts"] for n in range(2))
    assert (first["embedded"], second["embedded"]) == (first["distinct"], 0)
    assert "read" in edgelift.load(tmp_path / "_work/runs/1").manifest["reused"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"windows": 0}, "--windows"),
        ({"split": "leave-last"}, "by date itself"),
        ({"models": "nope"}, "no model `nope`"),
        ({"horizon": "200d"}, "too short for 4 such windows"),
        ({"cut": "2030-01-01"}, "too short"),
        ({"columns": "time="}, "needs each row's time"),
    ],
)
def test_what_cannot_be_backtested_is_refused(shop, tmp_path, options, message):
    with pytest.raises(EdgeliftError, match=message):
        edgelift.backtest(shop / "reviews.csv", tmp_path, **QUICK | options)
    assert not (tmp_path / "backtest.json").exists()


def test_the_command_takes_a_trainer_from_the_current_folder(shop, tmp_path, monkeypatch):
    code = "class Flat:\n def fit(self, data): pass\n def score(self, users): return [[1.0]] * len(users)"
    (tmp_path / "my_trainer.py").write_text(code)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [*sys.path])
    command = [
        "backtest",
        str(shop / "reviews.csv"),
        "--out",
        "out",
        "--windows",
        "1",
        "--relations",
        "item_knn",
    ]
    done = CliRunner().invoke(app, [*command, "--models", "itemknn", "--json"], catch_exceptions=False)
    assert json.loads(done.stdout) == json.loads((tmp_path / "out/backtest.json").read_text())
    with pytest.raises(EdgeliftError, match=r"`Flat.score` returned the shape \(\d+, 1\)"):
        CliRunner().invoke(app, [*command, "--models", "my_trainer:Flat"], catch_exceptions=False)
