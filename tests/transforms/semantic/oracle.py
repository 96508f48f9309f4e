import numpy as np


def brute_force(vectors, k, sparse=False):
    """Indices and scores from the whole float64 matrix of cosines."""
    vectors = np.asarray(vectors, np.float32).astype(np.float64)
    with np.errstate(all="ignore"):
        lengths = np.linalg.norm(vectors, axis=1)
        cosines = (np.einsum("id,jd->ij", vectors, vectors) / np.outer(lengths, lengths)).astype(np.float32)
    cosines[~np.isfinite(cosines) | np.eye(len(vectors), dtype=bool) | (sparse & (cosines == 0))] = -np.inf
    cosines = np.pad(cosines, ((0, 0), (0, k)), constant_values=-np.inf)
    indices = np.argsort(-cosines, axis=1, kind="stable")[:, :k]
    scores = np.take_along_axis(cosines, indices, axis=1)
    return np.where(scores > -np.inf, indices, -1), scores


def share_found(found, indices):
    return np.mean([np.isin(true, ours).mean() for true, ours in zip(indices, found.indices, strict=True)])


def clustered(count, dimension, seed=0):
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(40, dimension))
    return (centres[rng.zipf(1.3, count) % 40] + 0.8 * rng.normal(size=(count, dimension))).astype(np.float32)


def assert_same(found, other):
    np.testing.assert_array_equal(found.indices, other.indices)
    np.testing.assert_array_equal(found.scores, other.scores)
