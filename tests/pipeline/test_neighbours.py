"""The stages behind `semantic` and `item_knn` edges, on synthetic catalogues."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from edgelift.errors import EdgeliftError
from edgelift.pipeline.stages import search
from edgelift.transforms import semantic
from edgelift.transforms.vectoriser import TextVectoriser
from tests.pipeline.helpers import run


@pytest.fixture(scope="module")
def catalogue():
    """Rows and items. A user keeps to one of ten topics, whose items share words."""
    random = np.random.default_rng(0)
    titles = [
        " ".join(
            [*(f"w{item % 10}x{word}" for word in random.integers(8, size=4)), f"<b>brand{item % 7}</b>"]
        )
        for item in range(150)
    ]
    items = pd.DataFrame({"id": [f"i{item:03}" for item in range(150)], "title": titles})
    rows = [
        (f"u{user}", items.id[10 * place + user % 10])
        for user in range(200)
        for place in random.choice(15, 5)
    ]
    return rows, items


def lists(graph, relation):
    return graph.edges(relation).to_pandas().groupby("src")["dst"].agg(list).to_dict()


def test_an_item_not_on_offer_is_no_target_but_keeps_its_own_list(catalogue, tmp_path):
    rows, items = catalogue
    available, options = items.index % 3 > 0, {"relations": "semantic,item_knn"}
    everything = run(rows, tmp_path / "all", items=items, k=30, **options)
    graph = run(rows, tmp_path / "some", items=items.assign(available=available), k=5, **options)
    offered = set(items.id[available])
    for relation in ("semantic", "item_knn"):
        whole = lists(everything, relation)
        assert lists(graph, relation) == {
            item: [each for each in whole[item] if each in offered][:5] for item in whole
        }
    assert len(graph.edges("semantic")) == 150 * 5


def test_each_shard_is_indexed_once(tmp_path, monkeypatch):
    built, begin = [], search.begin_index
    monkeypatch.setattr("edgelift.transforms.semantic.plan.MIN_BLOCK", 100)
    monkeypatch.setattr(search, "MERGED_ITEMS", 70)
    monkeypatch.setattr(
        search, "begin_index", lambda plan, shard, *rest: built.append(shard) or begin(plan, shard, *rest)
    )
    monkeypatch.setattr(semantic.search, "build_index", None)
    ids, vectors = [f"i{item:03}" for item in range(300)], np.random.default_rng(0).normal(size=(300, 8))
    given = pa.table({"item": ids, "vector": vectors.tolist()})
    graph = run([("u", item) for item in ids], tmp_path, vectors=given, relations="semantic", memory_gb=1e-6)
    assert sorted(built) == [0, 1, 2]
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    nearest = np.argsort(-unit @ unit.T)[:, 1:11]
    assert lists(graph, "semantic") == dict(zip(ids, np.array(ids)[nearest].tolist(), strict=True))


@pytest.mark.parametrize("memory_gb", [4, 1e-6])
def test_an_index_built_in_jobs_finds_what_brute_force_does(catalogue, tmp_path, monkeypatch, memory_gb):
    for name, value in {
        "transforms.semantic.search.EXACT_SPARSE_WORK": 0,
        "transforms.semantic.plan.MIN_BLOCK": 80,
        "transforms.semantic.pruned_index.ROW_JOB_ROWS": 30,
        "transforms.semantic.pruned_index.TERM_JOB_ENTRIES": 100,
        "pipeline.stages.search.MERGED_ITEMS": 70,
        "pipeline.stages.texts.TEXTS_PER_BLOCK": 10,
    }.items():
        monkeypatch.setattr(f"edgelift.{name}", value)
    graph = run(catalogue[0], tmp_path, items=catalogue[1], relations="semantic", memory_gb=memory_gb)
    assert len(list(tmp_path.glob("_work/stages/IndexVectors-*/*.by_term.values.npy"))) > 5
    assert len(graph.kept_files("terms.data")) > 2 and graph.manifest["search"]["recall"] == 1
    terms = graph.kept_sparse("terms")
    cosines, found = (terms @ terms.T).toarray(), graph.matrix("semantic", "item", "item")
    np.testing.assert_allclose(found.data, cosines[found.nonzero()], atol=1e-6)
    np.fill_diagonal(cosines, 0)
    np.testing.assert_allclose(np.sort(found.toarray())[:, -10:], np.sort(cosines)[:, -10:], atol=1e-6)


@pytest.fixture(scope="module")
def embedded(catalogue, tmp_path_factory):
    rows, items = catalogue
    return run(rows, tmp_path_factory.mktemp("run"), items=items, encoder="hybrid", relations="semantic")


def test_pooling_in_small_blocks_changes_no_vector(catalogue, embedded, tmp_path, monkeypatch):
    monkeypatch.setattr("edgelift.pipeline.stages.texts.TEXTS_PER_BLOCK", 40)
    graph = run(catalogue[0], tmp_path, items=catalogue[1], encoder="hybrid", relations="semantic")
    assert len(list(tmp_path.glob("_work/stages/Pool-*/*.vectors.npy"))) == 4
    np.testing.assert_array_equal(graph.item_vectors(), embedded.item_vectors())


def test_a_new_text_gets_the_dense_vector_that_the_run_would_give(catalogue, embedded, monkeypatch):
    dense, _ = TextVectoriser.of(embedded).encode([*catalogue[1].title, " "])
    assert dense.shape[1] < 384, "The projection was not fitted."
    np.testing.assert_allclose(dense[:-1], embedded.item_vectors(), atol=1e-4)
    assert not dense[-1].any()
    monkeypatch.setitem(embedded.manifest["encoder"], "revision", "another")
    with pytest.raises(EdgeliftError, match="has changed since"):
        TextVectoriser.of(embedded)


def test_a_new_text_gets_the_terms_that_the_run_would_give(catalogue, tmp_path):
    graph = run(catalogue[0], tmp_path, items=catalogue[1], relations="semantic")
    dense, terms = TextVectoriser.of(graph).encode(list(catalogue[1].title))
    kept = graph.kept_sparse("terms")
    assert dense is None
    assert kept.nnz
    assert abs(terms - kept).max() < 1e-6


def test_a_run_gives_its_prefix_to_the_encoder(tmp_path):
    items = pd.DataFrame({"id": ["a", "b"], "title": ["kettle", "teapot"]})
    options = {"encoder": "Xenova/all-MiniLM-L6-v2", "relations": "semantic"}
    graph = run([("u", "a")], tmp_path / "flag", items=items, encoder_prefix="query: ", **options)
    written = run(
        [("u", "a")], tmp_path / "text", items=items.assign(title="query: " + items.title), **options
    )
    np.testing.assert_array_equal(graph.item_vectors(), written.item_vectors())
    np.testing.assert_allclose(
        TextVectoriser.of(graph).encode(["kettle"])[0][0], graph.item_vectors()[0], atol=1e-6
    )
