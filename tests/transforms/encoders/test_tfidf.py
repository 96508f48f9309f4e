import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array, vstack
from sklearn.feature_extraction.text import TfidfVectorizer

from edgelift.transforms.encoders import TERM_COUNT, open_encoder, resolve, weigh_terms
from edgelift.transforms.encoders.tfidf import TERMS_PER_ITEM

encode = open_encoder(resolve("tfidf")).encode


def cosines(rows):
    dense = rows[:, np.unique(rows.indices)].toarray()
    return dense @ dense.T


def test_cosines_equal_scikit_learns():
    rng = np.random.default_rng(0)
    texts = [
        ", ".join(f"Wörd{word}" for word in rng.zipf(1.4, rng.integers(1, 60)) % 300) for _ in range(200)
    ]
    counts = encode(texts).vectors
    ours = weigh_terms(counts, np.bincount(counts.indices, minlength=TERM_COUNT), len(texts))
    np.testing.assert_allclose(
        cosines(ours), cosines(TfidfVectorizer(sublinear_tf=True).fit_transform(texts)), atol=1e-5
    )


@pytest.mark.parametrize(
    ("text", "other", "expected"),
    [
        ("Straße, CAFÉ!", "café strasse", 1),
        ("ＰＳ４ ｹﾞｰﾑ", "ps4ゲーム", 1),
        ("Красная помада", "помада", 0.5**0.5),
        ("किताब", "कातिब", 0),  # Vowel signs belong to their word.
        ("红色口罩", "红色", 3 / 21**0.5),  # Four characters and three pairs, against two and one.
        ("ab c", "a bc", 0),
    ],
)
def test_any_script_is_split_into_terms(text, other, expected):
    assert cosines(encode([text, other]).vectors)[0, 1] == pytest.approx(expected, abs=1e-6)


@given(st.lists(st.text(st.characters(), max_size=30), min_size=1, max_size=6))
def test_a_row_depends_on_its_text_alone(texts):
    together, alone = encode(texts).vectors, vstack([encode([text]).vectors for text in texts])
    np.testing.assert_array_equal(together.indptr, alone.indptr)
    np.testing.assert_array_equal(together.indices, alone.indices)
    np.testing.assert_array_equal(together.data, alone.data)


def test_empty_and_long_texts():
    vectors, truncated = encode(["", "?!", "word " * 10_000])
    assert np.diff(vectors.indptr).tolist() == [0, 0, 1]
    assert truncated.tolist() == [False, False, True]
    assert weigh_terms(encode([]).vectors, np.zeros(TERM_COUNT), 0).shape == (0, TERM_COUNT)


def test_an_item_keeps_its_heaviest_terms_and_ties_keep_the_first():
    pooled = np.random.default_rng(0).integers(1, 6, (30, 200)) * (
        np.arange(200) < np.arange(30)[:, None] * 7
    )
    expected = pooled.astype(float)
    np.put_along_axis(expected, np.argsort(-pooled, kind="stable")[:, TERMS_PER_ITEM:], 0, axis=1)
    expected[1:] /= np.linalg.norm(expected[1:], axis=1, keepdims=True)
    np.testing.assert_allclose(
        weigh_terms(csr_array(pooled), np.ones(200), 30).toarray(), expected, atol=1e-6
    )
