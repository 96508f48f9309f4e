"""The compiled layers against autograd: on dense formulas, and on the plain torch that other devices run."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch

from edgelift.trainers.models.kgpl import Kgpl
from edgelift.trainers.neural.kg_network import KgNetwork
from edgelift.trainers.neural.pooling import NeighbourSums

NODES, RELATIONS, SIZE = 30, 4, 20


def graph():
    """Entries are 1 + a relation. Node 0 has no neighbour."""
    rng = np.random.default_rng(0)
    dense = rng.integers(1, RELATIONS + 1, (NODES, NODES)) * (rng.random((NODES, NODES)) < 0.2)
    dense[0] = 0
    return dense.astype(np.float32)


@pytest.mark.parametrize("method", ["forward", "in_torch"])
def test_neighbour_sums_and_their_gradients(method):
    torch.manual_seed(0)
    links = torch.tensor(graph()[:12] > 0).float()
    nodes, masks = torch.tensor([3, 0, 7, 3, 3, 11]), links[[3, 0, 7, 3, 3, 11]]
    hidden = torch.where(torch.tensor([1, 0, 1, 0, 1, 0]) > 0, masks.argmax(1), -1)
    masks[hidden >= 0, hidden[hidden >= 0]] = 0
    values, weights = torch.randn(NODES, SIZE, requires_grad=True), torch.rand(NODES, requires_grad=True)

    def with_gradients(sums, totals):
        return sums, totals, torch.autograd.grad(sums.sin().sum() + totals.cos().sum(), (values, weights))

    found = getattr(NeighbourSums(sp.csr_array(links.numpy())), method)(nodes, hidden, values, weights)
    torch.testing.assert_close(
        with_gradients(*found), with_gradients(masks * weights @ values, masks @ weights)
    )


def network():
    torch.manual_seed(0)
    made = KgNetwork(5, sp.csr_array(graph()), RELATIONS, Kgpl.Settings(dimension=SIZE, neighbours=2))
    for parameter in made.parameters():
        parameter.data.normal_(0, 0.4)
    return made


def gradients(made, method, rate):
    """A loss, and its gradient by the users' vectors, the relations, the entities and the layer."""
    torch.manual_seed(1)
    items = torch.cat([torch.zeros(5, 1, dtype=torch.int64), torch.randint(NODES, (5, 3))], 1)
    made.zero_grad()
    made.entities.lookups.clear()
    loss = getattr(made, method)(made.users.weight, made.relations, items, rate).sin().sum()
    loss.backward()
    found = {name: parameter.grad for name, parameter in made.named_parameters()}
    found["entities.weight"] = sum(
        torch.zeros(NODES, SIZE).index_add(0, ids, rows.grad) for ids, rows in made.entities.lookups
    )
    return loss.item(), found


def test_compiled_kg_network_matches_autograd():
    found, expected = (gradients(network(), method, 0) for method in ("compiled", "in_torch"))
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    "name", ["users.weight", "relations", "entities.weight", "layer.weight", "layer.bias"]
)
def test_gradients_under_dropout_match_finite_differences(name):
    made, losses = network(), []
    gradient, parameter = gradients(made, "compiled", 0.4)[1][name], made.get_parameter(name)
    start = parameter.detach().clone()
    for step in 0.003, -0.003:
        parameter.data = start + step * gradient / gradient.norm()
        losses.append(gradients(made, "compiled", 0.4)[0])
    assert (losses[0] - losses[1]) / 0.006 == pytest.approx(gradient.norm().item(), rel=0.01)


@pytest.mark.parametrize("method", ["compiled", "in_torch"])
@torch.no_grad()
def test_dropout_takes_an_item_and_its_neighbours_independently(method):
    """Column 3 alone reaches the score, where the item adds 0.1 and its neighbours 0.2, before scaling."""
    made, item = network(), int(np.flatnonzero(graph().any(axis=1) & (graph().diagonal() == 0))[0])
    made.layer.weight.copy_(torch.eye(SIZE))
    made.layer.bias.zero_()
    made.entities.weight.fill_(0.4)[item] = 0.1
    scores = getattr(made, method)(torch.eye(SIZE)[[3]], made.relations, torch.full((1, 20_000), item), 0.25)
    tenths, counts = (scores.atanh() * 7.5).round(decimals=2).unique(return_counts=True)
    assert tenths.tolist() == [0, 1, 2, 3]
    assert (counts / 20_000).tolist() == pytest.approx([1 / 16, 3 / 16, 3 / 16, 9 / 16], abs=0.015)
