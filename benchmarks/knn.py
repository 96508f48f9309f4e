"""ItemKNN on Gowalla against similaripy, on the same cores."""

import numpy as np
import scipy.sparse as sp
import similaripy

from benchmarks.timing import best_of, compare, data_folder
from edgelift.compute import available_cores
from edgelift.transforms.knn import cosine_knn


def gowalla_items_by_users():
    lines = [
        np.array(line.split(), int) for line in (data_folder() / "gowalla/train.txt").read_text().splitlines()
    ]
    users = np.concatenate([np.full(len(line) - 1, line[0]) for line in lines])
    items = np.concatenate([line[1:] for line in lines])
    return sp.csr_matrix((np.ones(len(users), np.float32), (items, users)))


def main():
    matrix = gowalla_items_by_users()
    for k in (10, 20):
        ours = best_of(lambda k=k: cosine_knn(matrix, k), 5)
        # similaripy counts an item as its own neighbour, so it is asked for one more.
        peer = best_of(
            lambda k=k: similaripy.cosine(
                matrix, k=k + 1, verbose=False, num_threads=available_cores(), format_output="csr"
            ),
            5,
        )
        theirs = peer.result.tolil()
        for row, scores in enumerate(ours.result.scores):
            expected = sorted(theirs.data[row], reverse=True)[1:]
            np.testing.assert_allclose(scores[scores > 0], expected, atol=1e-5)
        compare(f"ItemKNN, Gowalla, top {k}", ours.seconds, "similaripy", peer.seconds, 2.5)


if __name__ == "__main__":
    main()
