"""What each format holds. tests/consumers reads the same exports with the trainers themselves."""

import csv
import json
from urllib.parse import unquote

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from edgelift.data import storage
from edgelift.data.exports import export
from tests.data.exports import runs
from tests.data.exports.runs import (
    AWKWARD_IDS,
    edge_set,
    heldout_pairs,
    id_map,
    node,
    positive_edges,
    triple_set,
)
from tests.folders import write_run


@pytest.fixture(params=["tiny", "awkward"])
def graph(request):
    return request.getfixturevalue(request.param)


def atomic(folder, suffix):
    """An atomic file, read with the defaults of pandas, as RecBole reads it."""
    table = pd.read_csv(folder / "edgelift" / f"edgelift.{suffix}", sep="\t", dtype=str, engine="python")
    return table.rename(columns=lambda name: name.removesuffix(":token"))


def adjacency(path):
    """Lines read as strictly as LightGCN reads them: any empty word fails."""
    lines = [[int(word) for word in line.split(" ")] for line in path.read_bytes().decode().split("\n")[:-1]]
    assert all(len(line) > 1 for line in lines)
    return [(user, item) for user, *items in lines for item in items]


def test_recbole_pairs_keep_their_ids(graph, tmp_path):
    export(graph, "recbole", tmp_path)
    expected = {split: heldout_pairs(graph, split) for split in ("valid", "test")}
    for name, relation in {"train": "interaction", "pseudo_label": "pseudo_label"}.items():
        expected[name] = [(user, item) for (_, user), _, (_, item) in edge_set(graph, relation)]
    for name, pairs in expected.items():
        table = atomic(tmp_path, f"{name}.inter")
        assert sorted(zip(table.user_id.map(unquote), table.item_id.map(unquote), strict=True)) == pairs
    assert list(atomic(tmp_path, "item").item_id.map(unquote)) == graph.nodes("item")["id"].to_pylist()
    ids = pd.read_parquet(tmp_path / "ids.parquet")
    assert list(ids.token.map(unquote)) == list(ids.id)


def test_recbole_knowledge_is_the_item_graph_and_links_only_what_it_mentions(tiny, tmp_path):
    result = export(tiny, "recbole", tmp_path)
    assert triple_set(atomic(tmp_path, "kg").values) == edge_set(tiny, "semantic", "item_knn", "brand", "kg")
    assert atomic(tmp_path, "link").values.tolist() == [
        [name, f"item:{name}"] for name in ("a", "b", "c", "cold")
    ]
    assert "no place for user_knn" in str(result)


def test_recbole_keeps_weights_ratings_times_and_attributes(tiny, tmp_path):
    export(tiny, "recbole", tmp_path)
    assert atomic(tmp_path, "train.inter").values[0].tolist() == ["u1", "a", "1", "4.5", "1600000000.123"]
    assert list(atomic(tmp_path, "pseudo_label.inter")["weight:float"]) == ["0.5", "0.25", "0.125"]
    assert atomic(tmp_path, "negative.inter").values.tolist() == [["u1", "cold", "0"]]
    assert atomic(tmp_path, "item").values[0].tolist() == ["a", "Red kettle", "Acme%20Ltd"]


def test_recbole_titles_stay_in_their_cells(awkward, tmp_path):
    export(awkward, "recbole", tmp_path)
    titles = atomic(tmp_path, "item").set_index("item_id")["title:token_seq"]
    expected = ['"Quoted" start', "A tab", "A newline", '\'=HYPERLINK("x")']
    assert list(titles[["007", "7", "1028", "10280"]]) == expected


def test_recbole_attribute_cannot_take_the_name_of_another_field(tmp_path):
    graph = write_run(tmp_path / "run", {"interaction": [("u", "a")], "weight": [("a", "2kg"), ("a", "4lb")]})
    export(graph, "recbole", tmp_path, unsplit=True)
    assert list(atomic(tmp_path, "item")["weight_attribute:token_seq"]) == ["2kg 4lb"]


def test_pykeen_triples_keep_types_ids_and_labels_apart(graph, tmp_path):
    export(graph, "pykeen", tmp_path)
    train, test = (pd.read_csv(tmp_path / f"{name}.tsv", sep="\t", header=None) for name in ("train", "test"))
    assert triple_set(train.values) == positive_edges(graph)
    assert not train.duplicated().any()
    assert not train[1].str.endswith("_inverse").any()
    assert triple_set(test.values) == [
        (("user", u), "interaction", ("item", i)) for u, i in heldout_pairs(graph, "test")
    ]
    entities = (tmp_path / "entities.txt").read_text("utf-8").split()
    assert list(map(node, entities)) == [(row["type"], row["id"]) for row in graph.nodes().to_pylist()]


def test_lightgcn_lines_map_back_to_the_ids(awkward, tmp_path):
    export(awkward, "lightgcn", tmp_path)
    ids = id_map(tmp_path)
    pairs = sorted((ids["user", user], ids["item", item]) for user, item in adjacency(tmp_path / "test.txt"))
    assert pairs == heldout_pairs(awkward, "test")
    listed = pd.read_csv(tmp_path / "item_list.txt", sep=" ", dtype={"org_id": str})
    assert [unquote(name) for name in listed.org_id] == [ids["item", n] for n in listed.remap_id]
    assert len(listed) == len(AWKWARD_IDS)


def test_lightgcn_has_pseudo_labels_only_in_the_augmented_lines(tiny, tmp_path):
    result = export(tiny, "lightgcn", tmp_path)
    u1_c = (0, 2)
    assert adjacency(tmp_path / "train.txt") == [(0, 0), (1, 0), (1, 1), (2, 2)]
    assert adjacency(tmp_path / "augmented/train.txt") == [
        (0, 0),
        u1_c,
        (0, 4),
        (1, 0),
        (1, 1),
        (2, 0),
        (2, 2),
    ]
    assert adjacency(tmp_path / "test.txt") == adjacency(tmp_path / "augmented/test.txt") == [u1_c, (2, 5)]
    assert adjacency(tmp_path / "negative.txt") == [(0, 3)]
    assert "test.txt leaves out 1 " in str(result)


def test_lightgcn_numbers_only_users_with_training_rows(tmp_path):
    edges = {"interaction": [("0", "0"), ("0", "1"), ("3", "1")]}
    export(write_run(tmp_path / "run", edges, test=[("1", "0"), ("3", "0")]), "lightgcn", tmp_path)
    assert (tmp_path / "train.txt").read_bytes() == b"0 0 1\n1 1\n"
    assert (tmp_path / "test.txt").read_bytes() == b"1 0\n"
    assert (tmp_path / "user_list.txt").read_bytes() == b"org_id remap_id\n0 0\n3 1\n"
    assert id_map(tmp_path)["user", 1] == "3"


def test_scipy_matrices_map_back_to_the_ids(graph, tmp_path):
    export(graph, "scipy", tmp_path)
    ids, test = id_map(tmp_path), sp.load_npz(tmp_path / "test.npz")
    assert test.shape == (len(graph.nodes("user")), len(graph.nodes("item")))
    pairs = sorted((ids["user", user], ids["item", item]) for user, item in np.transpose(test.nonzero()))
    assert pairs == heldout_pairs(graph, "test")


def test_scipy_weights(tiny, tmp_path):
    export(tiny, "scipy", tmp_path)

    def dense(name):
        return sp.load_npz(tmp_path / f"{name}.npz").toarray().tolist()

    assert dense("train")[0] == [1, 0, 0, 0, 0, 0]
    assert dense("augmented")[0] == [1, 0, 0.5, 0, 0.25, 0]
    assert dense("negative")[0] == [0, 0, 0, 1, 0, 0]
    assert dense("relations/semantic")[3] == [0.25, 0, 0, 0, 0, 0]
    assert dense("relations/brand") == [[1], [1], [0], [0], [0], [0]]
    assert dense("relations/kg.item.entity")[0] == [2, 0]
    assert dense("relations/kg.entity.entity") == [[0, 1], [0, 0]]


def test_pyg_file_loads_without_running_code(graph, tmp_path):
    torch = pytest.importorskip("torch")
    export(graph, "pyg", tmp_path)
    stores, ids = torch.load(tmp_path / "graph.pt", weights_only=True), id_map(tmp_path)
    assert {
        key: store["num_nodes"] for key, store in stores.items() if isinstance(key, str)
    } == graph.manifest["nodes"]
    edges = [
        ((key[0], ids[key[0], src]), key[1], (key[2], ids[key[2], dst]))
        for key, store in stores.items()
        if isinstance(key, tuple)
        for src, dst in store["edge_index"].T.tolist()
    ]
    assert sorted(edges) == positive_edges(graph)
    test = torch.load(tmp_path / "test.pt", weights_only=True)
    assert test.dtype == stores["user", "interaction", "item"]["edge_index"].dtype == torch.long
    assert sorted((ids["user", u], ids["item", i]) for u, i in test.T.tolist()) == heldout_pairs(
        graph, "test"
    )


def test_pyg_edge_attributes(tiny, tmp_path):
    torch = pytest.importorskip("torch")
    export(tiny, "pyg", tmp_path)
    stores, labels = torch.load(tmp_path / "graph.pt"), json.loads((tmp_path / "labels.json").read_text())
    assert stores["user", "pseudo_label", "item"]["edge_weight"].tolist() == [0.5, 0.25, 0.125]
    assert [labels["kg"][n] for n in stores["item", "kg", "entity"]["edge_type"]] == ["genre", "made_inverse"]
    assert [labels["kg"][n] for n in stores["entity", "kg", "entity"]["edge_type"]] == ["is"]
    interactions = stores["user", "interaction", "item"]
    np.testing.assert_equal(interactions["rating"].numpy(), [4.5, np.nan, 3, 5])
    assert interactions["time"].tolist() == [1_600_000_000_123_000] * 4


def test_pyg_items_have_their_vectors_while_the_run_keeps_them(tmp_path):
    torch = pytest.importorskip("torch")
    graph = write_run(tmp_path / "run", {"interaction": [("u", "a"), ("u", "b")]})
    kept = tmp_path / "run/_work/vectors.npy"
    kept.parent.mkdir()
    np.save(kept, np.array([[3, 4], [np.nan, 1]], np.float32))
    graph.manifest["kept"] = {
        "vectors": {"file": kept.name, "checksum": storage.array_checksum(np.load(kept))}
    }
    export(graph, "pyg", tmp_path, unsplit=True)
    assert torch.load(tmp_path / "graph.pt")["item"]["x"].tolist() == [[3, 4], [0, 1]]
    kept.unlink()
    assert "Items have no `x`" in str(export(graph, "pyg", tmp_path, unsplit=True))


def node_link(path):
    return nx.node_link_graph(json.loads(path.read_bytes()), edges="edges")


def test_networkx_reads_every_node_and_edge(graph, tmp_path):
    export(graph, "networkx", tmp_path)
    loaded = node_link(tmp_path / "graph.json")
    assert sorted((u, relation, v) for u, v, relation in loaded.edges(data="relation")) == positive_edges(
        graph
    )
    assert dict(loaded.nodes(data="title")) == {
        (n["type"], n["id"]): n["title"] for n in graph.nodes().to_pylist()
    }
    assert sorted((u[1], v[1]) for u, v in node_link(tmp_path / "test.json").edges()) == heldout_pairs(
        graph, "test"
    )


def test_networkx_edge_attributes(tiny, tmp_path):
    export(tiny, "networkx", tmp_path)
    loaded = node_link(tmp_path / "graph.json")
    assert loaded["item", "a"]["item", "c"][0] == {"relation": "semantic", "weight": 0.75, "label": "high"}
    rated, unrated = (loaded["user", user]["item", "a"][0] for user in ("u1", "u2"))
    assert (rated["rating"], runs.WHEN.fromisoformat(rated["time"])) == (4.5, runs.WHEN)
    assert "rating" not in unrated


def cells(path):
    with path.open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert not [cell for row in rows for cell in row.values() if cell.startswith(tuple("=+-@\t\r"))]
    return [{name: cell.removeprefix("'") for name, cell in row.items()} for row in rows]


def test_csv_holds_no_formula_and_loses_no_text(graph, tmp_path):
    export(graph, "csv", tmp_path)
    nodes = [(row["type"], row["id"], row["title"] or None) for row in cells(tmp_path / "nodes.csv")]
    assert nodes == [(row["type"], row["id"], row["title"]) for row in graph.nodes().to_pylist()]
    edges = [
        ((r["src_type"], r["src"]), r["relation"], (r["dst_type"], r["dst"]))
        for r in cells(tmp_path / "edges.csv")
    ]
    assert sorted(edges) == positive_edges(graph)
    assert sorted((row["user"], row["item"]) for row in cells(tmp_path / "test.csv")) == heldout_pairs(
        graph, "test"
    )


def test_csv_leaves_negative_numbers_as_numbers(tmp_path):
    graph = write_run(tmp_path / "run", {"interaction": [("u", "a")], "semantic": [("a", "b", -0.5)]})
    export(graph, "csv", tmp_path, unsplit=True)
    assert list(pd.read_csv(tmp_path / "edges.csv").weight) == [1, -0.5]
