"""Graph convolutions against dense matrices."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch

from edgelift.kernels.csr import Csr
from edgelift.kernels.propagation import dropped
from edgelift.trainers.neural import propagation
from edgelift.trainers.neural.propagation import Adjacency, layer_sum
from edgelift.trainers.neural.recycling import recycled

NODES = 50


def graph(seed, density=0.03):
    links = sp.random_array((NODES, NODES), density=density, rng=seed)
    return (links + links.T).tocsr()


def normalised(matrix):
    roots = np.sqrt(matrix.sum(axis=1))
    return torch.tensor(np.divide(matrix, np.outer(roots, roots), out=matrix, where=matrix > 0)).float()


@pytest.mark.parametrize("seeds", [[0], [0, 0], [0, 0, 0], [0, 1, 2]])
@pytest.mark.parametrize("layer_zero", [False, True])
@pytest.mark.parametrize(("width", "threads"), [(6, 1), (64, 1), (128, 2)])
def test_layer_sums_and_their_gradients(seeds, layer_zero, width, threads, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    monkeypatch.setattr(propagation, "ROWS_PER_BLOCK", 16)
    table = torch.randn(NODES, width, generator=torch.Generator().manual_seed(0), requires_grad=True)
    layers = {seed: Adjacency.of(Csr.of(graph(seed))) for seed in seeds}
    found = layer_sum(table, [layers[seed] for seed in seeds], layer_zero)
    current, expected = table, table * layer_zero
    for seed in seeds:
        current = normalised(graph(seed).toarray()) @ current
        expected = expected + current
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(sums.sin().sum(), table) for sums in (found, expected)))


@pytest.mark.parametrize("whole_nodes", [False, True])
def test_dropping_keeps_the_graph_symmetric_and_treats_edges_alike(whole_nodes):
    whole, rng, masks = graph(0, 0.2), np.random.default_rng(0), []
    for keys in rng.integers(2**32, size=(1000, NODES), dtype=np.uint32):
        offsets, columns, values = dropped(Csr.of(whole), keys, 0.3, whole_nodes)
        left = sp.csr_array((values, columns, offsets), whole.shape).toarray()
        kept, alive = left > 0, left.any(axis=1)
        assert np.array_equal(left, whole.toarray().astype(np.float32) * kept.T)
        assert np.array_equal(kept, (whole.toarray() > 0) & np.outer(alive, alive)) == whole_nodes
        masks.append(kept[sp.triu(whole, 1).nonzero()])
    assert np.abs(np.mean(masks, axis=0) - (0.49 if whole_nodes else 0.7)).max() < 0.07


def test_a_table_is_recycled_only_when_no_view_of_it_is_left():
    like = torch.zeros(1, 3)
    first = recycled(like, 5)
    address, view = first.data_ptr(), first[2:].numpy()
    del first
    second = recycled(like, 5)
    assert second.data_ptr() != address
    del view
    assert recycled(like, 5).data_ptr() == address
