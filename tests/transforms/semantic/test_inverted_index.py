import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array, csr_array, random_array

from edgelift.transforms.semantic import (
    Search,
    SearchPlan,
    build_index,
    merge,
    pruned_index,
    sampled_recall,
    search,
    top_k_cosine,
)
from tests.transforms.semantic.oracle import assert_same, brute_force


def catalogue(count):
    """Synthetic TF-IDF rows: words of a topic, Zipf-distributed words, and one word that all items have."""
    rng = np.random.default_rng(0)
    topical = 1000 + rng.integers(40, size=(count, 1)) * 25 + rng.integers(25, size=(count, 6))
    terms = np.hstack([topical, rng.zipf(1.2, (count, 10)) % 1000, np.zeros((count, 1), int)])
    rows = coo_array((np.ones(terms.size), (np.repeat(np.arange(count), 17), terms.ravel()))).tocsr()
    rows.data = 1 + np.log(count / np.bincount(rows.indices)[rows.indices])
    return rows


@given(st.integers(0, 99), st.integers(2, 200), st.floats(0.01, 0.6), st.integers(1, 30), st.booleans())
def test_exact_search_equals_brute_force(seed, count, density, k, signed):
    rows = random_array((count, 40), density=density, format="csr", rng=seed)
    rows.data -= 0.5 * signed
    found, (_, scores) = top_k_cosine(rows, k), brute_force(rows.toarray(), k, sparse=True)
    np.testing.assert_allclose(found.scores, scores, atol=1e-6)
    first, second, found_scores = found.pairs()
    a, b = rows.toarray()[first], rows.toarray()[second]
    cosines = (a * b).sum(axis=1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)
    np.testing.assert_allclose(found_scores, cosines, atol=1e-6)


def test_rows_that_share_no_term_are_not_neighbours():
    found = top_k_cosine(csr_array([[1, 0, 0], [1, 1, 0], [0, 0, 1]]), 2)
    assert found.indices.tolist() == [[1, -1], [0, -1], [-1, -1]]


def test_shards_and_blocks_change_nothing():
    rows, plan = catalogue(900), SearchPlan(900, "postings", 250, 170)
    assert_same(merge(900, 20, map(Search(plan, rows, 20).run, plan.tasks())), top_k_cosine(rows, 20))


def test_a_large_catalogue_reads_a_budget_and_keeps_its_recall(monkeypatch):
    monkeypatch.setattr(search, "EXACT_SPARSE_WORK", 0)
    monkeypatch.setattr(pruned_index, "BUDGETS", (64, 128, 256, 512, 1024))
    rows = catalogue(6000)
    found, exact = top_k_cosine(rows, 10), top_k_cosine(rows, 10, index="exact")
    recall = (found.scores >= exact.scores[:, -1:] - 1e-6).mean()
    assert 0.95 <= recall < 1
    assert sampled_recall(rows, found, 0) == pytest.approx(recall, abs=0.01)
    same = found.indices == exact.indices
    np.testing.assert_array_equal(found.scores[same], exact.scores[same])


@pytest.mark.parametrize("exact_work", [0, 1e9])
def test_a_large_group_of_twins(monkeypatch, exact_work):
    monkeypatch.setattr(search, "EXACT_SPARSE_WORK", exact_work)
    rows = catalogue(1000)[np.r_[np.arange(1000), np.full(4000, 7)]]
    found = top_k_cosine(rows, 3)
    assert (found.indices[1002:] == [7, 1000, 1001]).all()
    assert found.indices[1000].tolist() == [7, 1001, 1002]


@pytest.mark.parametrize("signed", [False, True])
def test_a_budgeted_search_is_the_same_for_any_workers_and_blocks(monkeypatch, signed):
    monkeypatch.setattr(search, "EXACT_SPARSE_WORK", 0)
    monkeypatch.setattr(pruned_index, "BUDGETS", (128, 512))
    monkeypatch.setattr(pruned_index, "TERM_JOB_ENTRIES", 700)
    monkeypatch.setattr(pruned_index, "ROW_JOB_ROWS", 300)
    rows = catalogue(3000)
    rows.data[::3] *= -1 if signed else 1
    plan, finer = SearchPlan(3000, "postings", 1600, 3000), SearchPlan(3000, "postings", 1600, 700)
    first, second = Search(plan, rows, 10, workers=3), Search(finer, rows, 10)
    found = merge(3000, 10, map(first.run, plan.tasks()))
    assert_same(found, merge(3000, 10, map(second.run, finer.tasks())))
    assert sampled_recall(rows, found, 0) >= 0.95
    assert not build_index(plan, 1, rows, 10).exact
