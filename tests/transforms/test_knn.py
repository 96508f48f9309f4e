from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from edgelift.transforms import knn


def random_matrix(seed, rows=60, columns=25):
    random = np.random.default_rng(seed)
    return random.random((rows, columns)) < random.random((rows, 1)) ** 3 * random.random(columns)


def brute_force(dense, k):
    """Exact fractions, so that ties are ties."""
    common = (dense.astype(int) @ dense.T).tolist()
    lists = []
    for row, counts in enumerate(common):
        ranked = sorted(
            (-Fraction(count**2, counts[row] * common[other][other]), other)
            for other, count in enumerate(counts)
            if count and other != row
        )
        lists.append([(other, pytest.approx(float(-square) ** 0.5)) for square, other in ranked[:k]])
    return lists


def as_lists(found):
    return [
        [(index, score) for index, score in zip(*row, strict=True) if index >= 0]
        for row in zip(found.indices.tolist(), found.scores.tolist(), strict=True)
    ]


@given(st.integers(0, 10_000), st.sampled_from([1, 3, 10, 100]), st.sampled_from([60, 150]))
def test_equals_brute_force(seed, k, rows):
    dense = random_matrix(seed, rows)
    assert as_lists(knn.cosine_knn(sp.csr_array(dense), k)) == brute_force(dense, k)


@pytest.mark.parametrize("cap", [None, 4])
def test_shards_and_blocks_change_nothing(cap, monkeypatch):
    monkeypatch.setattr(knn, "hub_cap", lambda degrees: cap)
    matrix = sp.csr_array(random_matrix(1, 200))
    whole, sharded = knn.KnnIndex.of(matrix), knn.KnnIndex.of(matrix, memory_bytes=800)
    assert len(sharded.shards) > 2
    assert as_lists(sharded.search(range(70, 90), 5)) == as_lists(whole.search(range(200), 5))[70:90]


def test_only_targets_are_neighbours_and_lists_are_refilled():
    dense, targets = random_matrix(3, 150), np.arange(150) % 3 > 0
    index = knn.KnnIndex.of(sp.csr_array(dense), targets=targets)
    expected = [[pair for pair in pairs if targets[pair[0]]][:5] for pairs in brute_force(dense, 150)]
    assert as_lists(index.search(range(150), 5)) == expected
    assert not any(
        as_lists(knn.KnnIndex.of(sp.csr_array(dense), targets=targets & False).search(range(150), 5))
    )


def test_a_hub_is_capped_but_every_score_stays_exact(monkeypatch):
    dense = random_matrix(2, 400, 300)
    dense[:, 0] = True
    matrix = sp.csr_array(dense)
    degrees = dense.sum(axis=0)
    allowance = int(degrees[1:] @ degrees[1:]) + 400 * 100
    monkeypatch.setattr(knn, "EXACT_STEPS", allowance)
    monkeypatch.setattr(knn, "STEPS_PER_ENTRY", 0)
    cap = knn.hub_cap(np.bincount(matrix.indices))
    assert degrees @ np.minimum(degrees, cap) <= allowance < degrees @ np.minimum(degrees, cap + 1)

    found, truth = as_lists(knn.cosine_knn(matrix, 5)), brute_force(dense, 400)
    assert all(dict(truth[row])[other] == score for row in range(400) for other, score in found[row])
    hits = sum(len(dict(found[row]).keys() & dict(truth[row][:5]).keys()) for row in range(400))
    assert hits / 2000 > 0.9


def test_stored_zeros_and_repeats_are_not_counted():
    matrix = sp.csr_array(([1, 1, 0, 1], [0, 0, 1, 0], [0, 3, 4]), shape=(2, 2))
    assert as_lists(knn.cosine_knn(matrix, 1)) == [[(1, 1.0)], [(0, 1.0)]]
