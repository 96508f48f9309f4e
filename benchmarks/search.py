"""Top-10 cosine search beside FAISS: `exact` on 25,000 real vectors, `million` on a million synthetic ones.

`exact` is wall time on two threads. `million` and `sparse` are CPU seconds on one thread. FAISS's indexes are
built in full and set to the least effort that reaches recall 0.95; their search is timed on 5,000 queries
and scaled to all. The real vectors are embedded once and kept in `--cache`.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import faiss
import numpy as np
from scipy.sparse import csr_array, vstack

from benchmarks.embedding import THREADS, embed, item_texts
from benchmarks.timing import best_of, compare
from edgelift.compute import blocks
from edgelift.transforms.encoders import TERM_COUNT, open_encoder, resolve, weigh_terms
from edgelift.transforms.semantic import sampled_recall, top_k_cosine
from edgelift.transforms.semantic.exact import ExactIndex
from edgelift.transforms.texts import unit_rows

K = 10
RECALL = 0.95


def real_texts() -> list[str]:
    return item_texts("beauty") + item_texts("videogames")


def real_vectors(cache: Path) -> np.ndarray:
    if not cache.exists():
        cache.parent.mkdir(parents=True, exist_ok=True)
        np.save(cache, embed(open_encoder(resolve("minilm")), real_texts()))
    return np.load(cache)


def grow(real: np.ndarray, count: int) -> np.ndarray:
    """Synthetic vectors with the real ones' clusters and local directions.

    Each lies between a real item and two of its 50 nearest, moved by the differences between two other pairs
    of near items: a familiar kind of product, changed in ways that products really differ.
    """
    rng, near = np.random.default_rng(0), top_k_cosine(real, 50).indices

    def differences(items: np.ndarray) -> np.ndarray:
        return real[near[items, rng.integers(50, size=len(items))]] - real[items]

    grown = np.empty((count, real.shape[1]), np.float32)
    for block in blocks(count, 10_000):
        items, *others = rng.integers(len(real), size=(3, len(block)))
        shares = rng.dirichlet([1, 1, 1], len(block)).astype(np.float32)
        between = real[items] + shares[:, :1] * differences(items) + shares[:, 1:2] * differences(items)
        grown[block.start : block.stop] = unit_rows(between + 0.4 * sum(map(differences, others)))
    return grown


def grow_terms(count: int) -> csr_array:
    """Synthetic TF-IDF rows: most of a real item's terms, some of a near item's and a few of any other's."""
    rng, counts = np.random.default_rng(0), open_encoder(resolve("tfidf")).encode(real_texts()).vectors

    def weigh(rows: csr_array) -> csr_array:
        frequencies = np.bincount(rows.indices, minlength=TERM_COUNT)
        parts = blocks(rows.shape[0], 50_000)
        return vstack(
            [weigh_terms(rows[part.start : part.stop], frequencies, rows.shape[0]) for part in parts]
        )

    def some_terms(items: np.ndarray, share: float) -> csr_array:
        rows = counts[items]
        rows.data *= rng.random(rows.nnz, np.float32) < share
        return rows

    items, others = rng.integers(counts.shape[0], size=(2, count))
    near = top_k_cosine(weigh(counts), 50).indices[items, rng.integers(50, size=count)]
    return weigh(some_terms(items, 0.7) + some_terms(near, 0.4) + some_terms(others, 0.1))


def cpu_seconds(function: Callable[[], Any]) -> tuple[float, Any]:
    start = time.process_time()
    result = function()
    return time.process_time() - start, result


def exact(real: np.ndarray) -> None:
    vectors = real[:25_000]
    faiss.omp_set_num_threads(THREADS)

    def flat() -> np.ndarray:
        index = faiss.IndexFlatIP(vectors.shape[1])
        index.add(vectors)
        return index.search(vectors, K + 1)[0][:, 1:]

    ours, theirs = best_of(lambda: top_k_cosine(vectors, K, THREADS)), best_of(flat, 2)
    np.testing.assert_allclose(ours.result.scores, theirs.result, atol=2e-6)
    compare("Top-10 cosine, 25,000 vectors", ours.seconds, "FAISS IndexFlatIP", theirs.seconds, 2.5)


def stock(vectors: np.ndarray, name: str, setting: str, effort: int) -> float:
    """Seconds to build a FAISS index and to search it for every vector."""
    index = faiss.index_factory(vectors.shape[1], name, faiss.METRIC_INNER_PRODUCT)
    building, _ = cpu_seconds(lambda: (index.train(vectors), index.add(vectors)))
    sample = np.random.default_rng(1).choice(len(vectors), 5000, replace=False).astype(np.int32)
    floors = ExactIndex(vectors, range(len(vectors)), K).neighbours(sample).scores[:, -1:] - 1e-6
    while True:
        faiss.ParameterSpace().set_index_parameter(index, setting, effort)
        seconds, (scores, found) = cpu_seconds(lambda: index.search(vectors[sample], K + 1))
        recall = np.minimum(((scores >= floors) & (found != sample[:, None])).sum(axis=1), K).mean() / K
        if recall >= RECALL:
            searching = seconds * len(vectors) / len(sample)
            print(f"{name}, {setting} {effort}: {building:.0f} + {searching:.0f} s, recall {recall:.3f}")
            return building + searching
        effort = max(effort + 1, round(effort * 1.2))


def ours_alone(vectors: Any) -> float:
    top_k_cosine(vectors[:100], K)  # Compiles.
    seconds, found = cpu_seconds(lambda: top_k_cosine(vectors, K, workers=1))
    recall = sampled_recall(vectors, found, seed=1)
    print(f"edgelift: {seconds:.1f} s, recall {recall:.3f}")
    return seconds


def million(vectors: np.ndarray) -> None:
    vectors.flags.writeable = False
    faiss.omp_set_num_threads(1)
    ours = ours_alone(vectors)
    lists = 2 ** round(np.log2(len(vectors)) / 2 + 1)
    for name, setting, effort in [(f"IVF{lists},Flat", "nprobe", 1), ("HNSW32", "efSearch", K + 1)]:
        compare(
            f"Top-10 cosine, {len(vectors):,} vectors", ours, name, stock(vectors, name, setting, effort), 2
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", nargs="?", choices=["exact", "million", "sparse"], default="exact")
    parser.add_argument("--count", type=int, default=1_000_000)
    parser.add_argument("--cache", type=Path, default=Path("out/benchmarks/minilm.npy"))
    options = parser.parse_args()
    if options.job == "exact":
        exact(real_vectors(options.cache))
    elif options.job == "million":
        million(grow(real_vectors(options.cache), options.count))
    else:
        ours_alone(grow_terms(options.count))


if __name__ == "__main__":
    main()
