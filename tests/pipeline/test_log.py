"""A shop's log through a whole run: its meaning, its splits, and the account of what was read."""

import json
import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import edgelift
from edgelift import EdgeliftError
from edgelift.data import account
from edgelift.data.events import Events
from edgelift.data.metadata import UNKNOWN_TIME
from edgelift.pipeline.stages import fold, given_rows, read
from examples.make_catalogue import make_orders
from tests.pipeline.helpers import command, result_bytes, run, weights

TABLES = ("nodes", "edges", "heldout", "events")
CUT = "2024-09-01"


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    return make_orders(tmp_path_factory.mktemp("orders"), users=150, items=60)


@pytest.fixture(scope="module")
def orders(export):
    return pd.read_csv(export / "orders.csv", parse_dates=["ordered_at"])


def bare(rows, out, **options):
    return run(rows, out, **{"relations": "interaction", **options})


def told(graph):
    return "\n".join(account.describe(graph.manifest))


def pairs(rows):
    return set(zip(rows.customer_id, rows.sku, strict=True))


def id_pairs(graph, histories):
    users, items = (graph.nodes(kind)["id"].to_pylist() for kind in ("user", "item"))
    return {(users[user], items[item]) for user, item in zip(*histories.matrix.nonzero(), strict=True)}


def test_edges_and_events_equal_pandas_without_the_work_folder(orders, tmp_path):
    bare(orders, tmp_path)
    shutil.rmtree(tmp_path / "_work")
    graph, bought = edgelift.load(tmp_path), orders[orders.quantity > 0]
    expected = bought.groupby(["customer_id", "sku"]).ordered_at.agg(["size", "min", "max"])
    edges = graph.edges("interaction").to_pandas().set_index(["src", "dst"]).sort_index()
    assert edges[["count", "time", "last_time"]].to_numpy().tolist() == expected.to_numpy().tolist()
    assert (edges.weight == 1).all()

    events = graph.events()
    bought = bought.sort_values(["customer_id", "ordered_at"])
    assert events.times.tolist() == bought.ordered_at.dt.as_unit("us").astype("int64").tolist()
    assert events.steps.tolist() == (bought.groupby("customer_id").ordered_at.rank("dense") - 1).tolist()
    found = zip(
        events.users, events.steps, graph.nodes("item")["id"].take(events.items).to_pylist(), strict=True
    )
    assert sorted(found) == sorted(zip(events.users, events.steps, bought.sku, strict=True))
    assert f"{(orders.quantity < 0).sum()} with a quantity of 0 or less" in told(graph)


def test_later_stages_get_the_events_that_are_published(orders, tmp_path, monkeypatch):
    seen, write = [], given_rows.GivenRows.run

    def looking(self, work, *rest):
        shape = work.value(self.prepared, "users"), work.value(self.prepared, "items")
        seen.append(Events.from_table(pa.concat_tables(self.prepared.events(work, range(shape[0]))), shape))
        write(self, work, *rest)

    monkeypatch.setattr(given_rows.GivenRows, "run", looking)
    graph = bare(
        orders.assign(event=np.where(orders.channel == "web", "view", "buy")),
        tmp_path,
        events="buy=3",
        cut=CUT,
    )
    ours, published = seen[0], graph.events()
    assert ours.user_count == len(set(published.users)) < published.user_count
    for name in ("items", "times", "steps", "weights", "kinds"):
        assert np.array_equal(getattr(ours, name), getattr(published, name))
    assert ours.kind_names == ("buy", "view")
    assert np.array_equal(ours.weights, np.where(ours.kinds == 0, 3, 1))


@pytest.mark.parametrize(
    "options",
    [
        {"split": "leave-last", "events": "return=-1"},
        {"split": "temporal", "k_core": 3},
        {"split": "random", "k_core": 2},
    ],
)
def test_the_blocks_of_users_change_no_byte(orders, tmp_path, monkeypatch, options):
    rows = orders.assign(review=orders.channel + " " + orders.sku)
    monkeypatch.setattr(given_rows, "EDGES_PER_FILE", 500)
    whole = run(rows, tmp_path / "whole", relations="semantic", **options)
    monkeypatch.setattr(fold, "ROWS_PER_BLOCK", 300)
    monkeypatch.setattr(read, "SAMPLE_STEP", 7)
    rows = rows.sample(frac=1, random_state=0)
    blocked = run([rows[:700], rows[700:]], tmp_path / "blocked", relations="semantic", **options)
    assert len(list(tmp_path.glob("blocked/_work/stages/FoldLog-*/*.events.arrow"))) > 3
    assert result_bytes(tmp_path / "blocked", *TABLES) == result_bytes(tmp_path / "whole", *TABLES)
    assert told(blocked) == told(whole)


def test_a_cut_holds_out_its_window_and_tells_repeats_from_new_pairs(orders, export, tmp_path):
    graph = bare(orders, tmp_path, items=export / "products.csv", cut=f"2024-08-01,{CUT}", horizon="4w")
    bought = orders[orders.quantity > 0]
    train, valid, test, later = (
        bought[bought.ordered_at.between(start, stop, "left")]
        for start, stop in [
            ("2000", "2024-08-01"),
            ("2024-08-01", CUT),
            (CUT, "2024-09-29"),
            ("2024-09-29", "2100"),
        ]
    )
    assert set(weights(graph, "interaction")) == pairs(train)
    assert id_pairs(graph, graph.histories("valid")) == pairs(valid) - pairs(train)
    assert id_pairs(graph, graph.histories("test")) == pairs(test) - pairs(train) - pairs(valid)
    repeats = pd.read_parquet(tmp_path / "events/split=test").query("repeat")
    users, items = (
        graph.nodes(kind)["id"].take(repeats[f"{kind}_index"].to_numpy()).to_pylist()
        for kind in ("user", "item")
    )
    assert set(zip(users, items, strict=True)) == pairs(test) & (pairs(train) | pairs(valid)) != set()
    both = graph.events("train", "valid")
    assert (len(both.items), len(graph.events("test").items)) == (len(train) + len(valid), len(test))
    assert (np.diff(both.times)[np.diff(both.users) == 0] >= 0).all()
    assert graph.manifest["rows"]["interactions"]["dropped"]["after_horizon"] == len(later)


@pytest.mark.parametrize("how", ["cut", "test"])
def test_nothing_held_out_changes_an_edge(orders, tmp_path, how):
    """Not a return of an earlier purchase, an item of its own, a column of its own, or the k-core."""
    past = orders[orders.ordered_at < CUT]
    returns = past[:200].assign(quantity=-1, ordered_at=orders.ordered_at.max())
    future = pd.concat(
        [orders[orders.ordered_at >= CUT], returns, returns.assign(sku="NEW", quantity=1, order_id="X")]
    )
    options = {"events": "return=-1", "k_core": 3, "relations": "item_knn,pseudo_label,negative"}
    if how == "cut":
        run(past, tmp_path / "past", cut=CUT, **options)
        graph = run(pd.concat([past, future]), tmp_path / "all", cut=CUT, **options)
    else:
        run(past, tmp_path / "past", test=past[:1], **options)
        graph = run(past, tmp_path / "all", test=future.assign(position=range(len(future))), **options)
    assert graph.edges().equals(edgelift.load(tmp_path / "past").edges())
    assert graph.manifest["heldout"]["test"] > 0


def test_the_catalogue_of_a_given_split_is_the_metadata_and_the_training_rows(tmp_path):
    test = pd.DataFrame({"user": ["u", "u", "w"], "item": ["cold", "unknown", "unknown"]})
    graph = bare(
        [("u", "a"), ("v", "b")], tmp_path, test=test, items=pd.DataFrame({"id": ["a", "cold"], "title": "x"})
    )
    assert graph.nodes()["id"].to_pylist() == ["u", "v", "a", "b", "cold"]
    assert graph.heldout("test")["item"].to_pylist() == ["cold"]
    assert "dropped 2 outside catalogue" in told(graph)


def test_a_test_file_among_the_interactions_is_not_trained_on(tmp_path):
    for name, row in {"data/train": "u,a\nv,b", "data/test": "u,b", "test/1": "u,b", "test/2": "v,a"}.items():
        (path := tmp_path / f"{name}.csv").parent.mkdir(exist_ok=True)
        path.write_text(f"user,item\n{row}\n")
    graph = bare(tmp_path / "data", tmp_path / "out", test=tmp_path / "data/test.csv")
    assert set(weights(graph, "interaction")) == {("u", "a"), ("v", "b")}
    with pytest.raises(EdgeliftError, match="none would train"):
        bare(tmp_path / "test", tmp_path / "out", test=tmp_path / "test")
    with pytest.raises(EdgeliftError, match="pattern in quotes"):
        bare(
            [tmp_path / "data/train.csv", tmp_path / "test/2.csv"],
            tmp_path / "out",
            test=tmp_path / "test/1.csv",
        )


def test_leave_last_says_how_many_test_rows_are_tied_unless_it_knows_the_baskets(orders, tmp_path):
    assert "share their time" not in told(bare(orders, tmp_path, split="leave-last"))
    graph = bare(orders, tmp_path, split="leave-last", columns="basket=", k_core=2)
    train, test = graph.events(), graph.heldout("test").to_pandas()
    times = set(zip(graph.nodes("user")["id"].take(train.users).to_pylist(), train.times, strict=True))
    tied = sum((row.user, row.time.value // 1000) in times for row in test.itertuples())
    assert tied > 0 and f"{tied} test rows" in told(graph)
    assert "k-core was taken before the split" in told(graph)


def test_lines_are_in_order_across_files(tmp_path):
    (tmp_path / "1.csv").write_text("user,item\nu,z\nu,y\nu,x\n")
    (tmp_path / "2.csv").write_text("user,item\nu,a\n")
    graph = bare(tmp_path / "*.csv", tmp_path / "out", columns="position=line", split="leave-last")
    assert [graph.heldout(split)["item"].to_pylist() for split in ("valid", "test")] == [["x"], ["a"]]


def test_unoffered_items_keep_their_rows_and_are_no_links_target(tmp_path):
    items = pd.DataFrame(
        {
            "id": ["a", "fee", "gone", "mixed", "mixed"],
            "available": [None, True, False, False, True],
            "listed": [None, None, None, "2024-02-01", "2024-01-01"],
            "also_buy": [["fee", "gone", "mixed"], ["a"], ["a"], [], []],
        }
    )
    (tmp_path / "fees.txt").write_text("fee\nGONE\n")
    rows = [("u", item) for item in ("a", "fee", "gone")]
    graph = run(rows, tmp_path / "out", items=items, exclude=tmp_path / "fees.txt", relations="also_bought")
    assert graph.offered().tolist() == [True, False, False, True]
    assert graph.listed().tolist() == [UNKNOWN_TIME] * 3 + [pd.Timestamp("2024-01-01").value // 1000]
    assert set(weights(graph, "also_bought")) == {("a", "mixed"), ("fee", "a"), ("gone", "a")}
    assert set(weights(graph, "interaction")) == set(rows)
    assert "1 would match but for letter case, as 'GONE' and 'gone'" in told(graph)


def test_an_item_has_its_commonest_title(tmp_path):
    titles = ["tea pot", "wrongly marked cake in box", "tea pot", "tea cup", "cake tin"]
    graph = run(
        [("u", "a")],
        tmp_path,
        items=pd.DataFrame({"id": list("aaabc"), "title": titles}),
        relations="semantic",
    )
    assert graph.nodes("item")["title"][0].as_py() == "tea pot"
    assert {pair for pair in weights(graph, "semantic") if pair[0] == "a"} == {("a", "b")}


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("user_id:token\titem_id:token\tlabel:float\nu\tA\t1\nu\tB\t0\nv\tB\t1\nv\tC\t0", {}, {"uA", "vB"}),
        ("InvoiceNo,StockCode,Quantity,CustomerID\n1,A,2,u\nC2,B,-1,u\n3,B,3,v", {}, {"uA", "vB"}),
        (
            "user,item,seen,time\nu,A,0,1700000000\nu,A,1,1700000600\nv,B,0,1700000000",
            {"columns": "rating=seen", "min_rating": 1},
            {"uA"},
        ),
    ],
)
def test_rows_that_say_no_go_before_repeats_are_folded(tmp_path, text, options, expected):
    (tmp_path / "log.txt").write_text(text)
    assert (
        set(map("".join, weights(bare(tmp_path / "log.txt", tmp_path / "out", **options), "interaction")))
        == expected
    )


def test_the_account_names_columns_files_joins_and_odd_ids(tmp_path):
    (tmp_path / "log").mkdir()
    (tmp_path / "log/README.md").write_text("About")
    lines = [
        "ann,011,2024-03-01,view,1",
        "NULL,012,2024-03-02,Refund,1",
        "NULL,X,2024-03-05,view,1",
        "7,y,2024-03-02,view,1",
        "7.0,012,2024-03-02,view,1",
    ]
    (tmp_path / "log/day.csv").write_text("\n".join(["customer_id,sku,date,event,price", *lines]))
    items = pd.DataFrame({"id": ["11", "12", "X", "Y"], "title": "tea"})
    vectors = pd.DataFrame({"item_id": ["X", "y"], "vector": [[1.0, 0], [0, 1.0]]})
    kg = {
        "kg": pd.DataFrame([["e", "f", "r"]], columns=list("abc")),
        "kg_columns": "head=a,tail=b,relation=c",
        "links": pd.DataFrame({"item": ["X", "y"], "entity": ["e", "g"]}),
    }
    graph = run(
        tmp_path / "log",
        tmp_path / "out",
        items=items,
        vectors=vectors,
        events="view=2,buy=3",
        relations="semantic,kg",
        **kg,
    )
    for words in (
        "user=customer_id, item=sku",
        "ignored columns: price",
        "dates: 2024-03-01 00:00:00 to 2024-03-05 00:00:00",
        "events: view 4 (weight 2); Refund 1 (not a positive)",
        "--events names buy, which no row has",
        "the user `NULL` (2 rows) looks like a placeholder",
        "1 user ids differ from another only by a final .0",
        "1 of the 4 items in the interactions have metadata; 1 would match but for letter case",
        "2 would match but for leading zeros, as '011' and '11'",
        "2 of the 4 items in the interactions have a vector",
        "2 of the 4 items in the interactions are linked",
        "1 of the 4 items in the interactions are in a triple",
        "README.md",
    ):
        assert words in told(graph)
    assert graph.edges("kg")["label"].to_pylist() == ["r"]
    assert "ann" not in json.dumps({key: graph.manifest[key] for key in ("log", "joins", "notes", "columns")})


@pytest.mark.parametrize("damage", ["cut short", "no users"])
def test_a_broken_export_does_not_replace_the_last_result(orders, tmp_path, damage):
    bare(orders, tmp_path)
    shutil.rmtree(tmp_path / "_work")
    before = result_bytes(tmp_path, *TABLES, "manifest.json")
    broken = orders[:43] if damage == "cut short" else orders.assign(customer_id=orders.customer_id[:20])
    with pytest.raises(EdgeliftError, match=r"under half .* --force"):
        bare(broken, tmp_path)
    assert result_bytes(tmp_path, *TABLES, "manifest.json") == before
    other = {"force": True} if damage == "cut short" else {"seed": 1}
    assert bare(broken, tmp_path, **other).manifest["edges"]["interaction"] <= 43


def test_the_summary_shows_what_changed_as_text_and_as_json(orders, export, tmp_path):
    earlier = bare(orders[:-100], tmp_path).manifest["edges"]["interaction"]
    arguments = (
        "run",
        export / "orders.csv",
        "--relations",
        "interaction",
        "--no-report",
        "--quiet",
        "--out",
        tmp_path,
    )
    text, summary = command(*arguments).stdout, json.loads(command(*arguments, "--json").stdout)
    assert f"+{summary['edges']['interaction'] - earlier} interaction edges" in text
    assert "the log ends at" in text
    assert summary["previous"]["edges"] == summary["edges"]


def test_a_dry_run_gives_the_runs_account_and_writes_nothing(export, tmp_path):
    done = command(
        "run",
        export / "orders.csv",
        "--items",
        export / "products.csv",
        "--dry-run",
        "--out",
        tmp_path / "out",
    )
    assert (done.returncode, list(tmp_path.iterdir())) == (0, [])
    lines = told(bare(export / "orders.csv", tmp_path, items=export / "products.csv")).splitlines()
    assert [line for line in lines if line not in done.stdout and not line.startswith("offered")] == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "leave-last"}, "time=NAME"),
        ({"split": "temporal"}, "position=line"),
        ({"cut": CUT}, "--cut needs the rows' times"),
        ({"cut": "soon"}, "such as 2024-11-01"),
        ({"cut": CUT, "split": "random"}, "leave out `--split random`"),
        ({"horizon": "14d"}, "--horizon needs --cut"),
        ({"cut": CUT, "horizon": 14}, "such as 36h"),
        ({"split": "given"}, "needs --test"),
        ({"min_rating": 3}, "rating=NAME"),
        ({"events": "buy=2"}, "event=NAME"),
        ({"events": "buy"}, "EVENT=NUMBER"),
        ({"encoding": "zip"}, "text encoding"),
        ({"k_core": 2}, "--k-core 2 keeps no row"),
        ({"split": "random", "shares": (0, 0.5, 0.5)}, "no training row"),
        ({"exclude": pd.DataFrame({"item": ["a", "b"]})}, "No item can be offered"),
    ],
)
def test_rules_that_cannot_apply_are_errors(tmp_path, options, message):
    with pytest.raises(EdgeliftError, match=message):
        bare([("u", "a"), ("u", "b")], tmp_path, **options)


def test_a_random_split_has_exact_shares(tmp_path):
    graph = bare([(f"u{number % 37}", f"i{number}") for number in range(1000)], tmp_path, split="random")
    assert (graph.manifest["edges"]["interaction"], graph.manifest["heldout"]) == (
        640,
        {"valid": 160, "test": 200},
    )


def test_online_retail_needs_no_flags(data, tmp_path):
    rows = pd.read_parquet(data / "online-retail/interactions.parquet")
    edges = bare(rows, tmp_path).edges("interaction").to_pandas()
    expected = rows[rows.event == "purchase"].groupby(["user_id", "item_id"]).size()
    assert edges.set_index(["src", "dst"])["count"].sort_index().tolist() == expected.tolist()
