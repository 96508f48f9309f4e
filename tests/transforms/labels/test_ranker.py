import numpy as np
from scipy.optimize import approx_fprime
from scipy.special import log_softmax

from edgelift.transforms.labels.ranker import Examples, Ranker


def test_the_gradient_is_that_of_the_cross_entropy():
    random = np.random.default_rng(0)
    batch = Examples(random.standard_normal((5, 3, 4)), random.random((5, 4)))
    batch.offsets[2, 3] = -np.inf
    weights = random.standard_normal((6, 4))

    def loss(flat):
        hidden, output = flat.reshape(6, 4)[:, :3], flat.reshape(6, 4)[:, 3]
        scores = np.einsum("h,ehc->ec", output, np.einsum("hf,efc->ehc", hidden, batch.features).clip(0))
        return -log_softmax(scores + batch.offsets, axis=1)[:, 0].mean()

    found = np.column_stack(Ranker(weights[:, :3], weights[:, 3]).gradient(batch))
    np.testing.assert_allclose(found.ravel(), approx_fprime(weights.ravel(), loss), atol=1e-5)


def test_it_learns_a_rule_that_no_line_can_and_ignores_columns_left_out():
    random = np.random.default_rng(0)
    values = random.standard_normal((3000, 8))
    values = np.take_along_axis(values, np.argsort(-np.abs(values), axis=1), axis=1)
    giveaway = np.broadcast_to(np.arange(8), values.shape)
    features = np.stack([np.ones_like(values), 50 + 10 * values, giveaway], axis=1, dtype=np.float32)
    examples = Examples(features, np.zeros(values.shape, np.float32))
    ranker = Ranker.train(examples, np.arange(2000), np.array([0, 1]), steps=300, seed=0)
    assert not ranker.hidden[:, 2].any()
    assert (ranker.score(features[2000:]).argmax(axis=1) == 0).mean() > 0.9
