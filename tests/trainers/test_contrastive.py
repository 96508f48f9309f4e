import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy, normalize

from edgelift.trainers.neural import softmax
from edgelift.trainers.registry import choose
from tests.trainers.planted import USERS, planted

DATA = planted()[0]
BATCH_USERS, BATCH_ITEMS = torch.tensor([4, 9, 4, 2, 30]), USERS + torch.tensor([0, 1, 8, 1, 45])


def build(name):
    choice = choose(name)
    generator = torch.Generator().manual_seed(0)
    views = [torch.randn(DATA.nodes, 6, generator=generator, requires_grad=True) for _ in range(2)]
    return choice.kind.create(DATA, choice.settings, 0), views


def assert_same(found, expected, views):
    assert found.item() == pytest.approx(expected.item(), rel=1e-4)
    for ours, theirs in zip(
        torch.autograd.grad(found, views), torch.autograd.grad(expected, views), strict=True
    ):
        torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("contrast", ["in", "out"])
@pytest.mark.parametrize("strategy", ["all", "weighted"])
@pytest.mark.parametrize("semantic", [False, True])
def test_nescl_loss_and_gradient_match_the_definition(contrast, strategy, semantic):
    model, views = build(f"nescl:contrast={contrast}:strategy={strategy}:semantic={semantic}:temperature=0.5")
    first, second = (normalize(view) for view in views)
    anchors, partners = torch.cat([BATCH_USERS, BATCH_ITEMS]), torch.cat([BATCH_ITEMS, BATCH_USERS])
    sources = DATA.only(["item_knn", "user_knn", *["semantic"] * semantic]).edges

    def share(positive, anchor):
        return (first[positive] @ second[anchor] / 0.5).exp() / (
            second[anchors] @ first[positive] / 0.5
        ).exp().sum()

    losses = []
    for anchor, partner in zip(anchors.tolist(), partners.tolist(), strict=True):
        near = [
            (float(weight) if strategy == "weighted" else 1) * share(tail, anchor)
            for edges in sources
            for head, tail, weight in zip(*edges[1:], strict=True)
            if head == anchor
        ]
        terms = [share(anchor, anchor), share(partner, anchor), *([sum(near)] if near else [])]
        losses += [-term.log() for term in terms] if contrast == "in" else [-(sum(terms) / 3).log()]
    assert_same(model.contrast(BATCH_USERS, BATCH_ITEMS, *views), torch.stack(losses).mean(), views)


def test_sgl_is_infonce_among_users_plus_among_items():
    model, views = build("sgl")
    first, second = (normalize(view) for view in views)
    sides = BATCH_USERS.unique(), BATCH_ITEMS.unique()
    expected = sum(
        cross_entropy(first[side] @ second[side].T / 0.2, torch.arange(len(side))) for side in sides
    )
    assert_same(model.contrast(BATCH_USERS, BATCH_ITEMS, *views), expected, views)


def test_a_node_without_a_view_leaves_the_loss():
    model, views = build("sgl")
    gone = (torch.arange(DATA.nodes) != 30)[:, None]
    found = model.contrast(BATCH_USERS, BATCH_ITEMS, views[0] * gone, views[1] * gone)
    assert_same(found, model.contrast(BATCH_USERS[:-1], BATCH_ITEMS, *views), views)


@pytest.mark.parametrize(("strategy", "share"), [("uniform", 1 / 2), ("similarity", 2 / 3)])
def test_one_neighbour_is_drawn_by_the_strategy(strategy, share):
    model, _ = build(f"nescl:strategy={strategy}")
    torch.manual_seed(0)
    ids, weights = model._positive_neighbours(torch.tensor([USERS] * 4000 + [0]))
    assert set(ids[:-1, 0].tolist()) == {USERS + 8, USERS + 12}
    assert (ids[:-1] == USERS + 8).float().mean().item() == pytest.approx(share, abs=0.03)
    assert weights[:, 0].tolist() == [1] * 4000 + [0]


@pytest.mark.parametrize(
    ("corruption", "kept", "graphs"), [("edge", 0.7, 1), ("walk", 0.7, 2), ("node", 0.49, 1)]
)
def test_corruptions(corruption, kept, graphs):
    model, _ = build(f"sgl:corruption={corruption}:drop=0.3")
    draws = [model._corrupted_layers(np.random.default_rng(seed)) for seed in range(30)]
    sizes = [len(layers[0].matrix.values) for layers in draws]
    assert np.mean(sizes) / len(model.adjacency.matrix.values) == pytest.approx(kept, abs=0.04)
    assert len({tuple(layer.matrix.columns.tolist()) for layer in draws[0]}) == graphs


def test_every_step_has_a_new_view_and_two_different_ones():
    model, _ = build("sgl")
    views = [[layers[0] for layers in model.views] for _ in model.batches(np.random.default_rng(0))]
    assert len({graph.matrix.columns.tobytes() for pair in views for graph in pair}) == len(views) + 1
    assert all(first is not second for first, second in views)


@pytest.mark.parametrize(("most", "groups"), [(40, 1), (39, 2), (7, 6)])
@pytest.mark.parametrize("rounded", [False, True])
def test_a_large_batch_is_contrasted_in_groups(most, groups, rounded, monkeypatch):
    generator = torch.Generator().manual_seed(0)
    views = [torch.randn(40, 16, generator=generator, requires_grad=True) for _ in range(2)]
    anchors = torch.cat([torch.arange(40), torch.randint(40, (25,), generator=generator)])
    positives = torch.column_stack([anchors, torch.randint(40, (65,), generator=generator)])
    monkeypatch.setattr(torch, "randperm", lambda count, device: torch.arange(count).flip(0))
    monkeypatch.setattr(softmax, "TERMS_PER_TILE", 30)
    monkeypatch.setattr(softmax, "MIN_ROUNDED_TERMS", 0)
    monkeypatch.setattr(softmax, "_has_bfloat16", lambda: rounded)
    found = softmax.softmax_shares(views[0], positives, views[1], anchors, 0.2, most)

    terms = (normalize(views[0]) @ normalize(views[1]).T / 0.2).exp()
    expected = []
    for anchor, row in zip(anchors.tolist(), positives.tolist(), strict=True):
        for positive in row:
            group = [other for other in anchors.tolist() if (other - positive) % groups == 0]
            expected.append(
                terms[positive, anchor] / terms[positive, group + [anchor] * (anchor not in group)].sum()
            )
    expected, error = torch.stack(expected).view(65, 2), 0.03 if rounded else 1e-5
    torch.testing.assert_close(found, expected, rtol=error, atol=0)
    gradients = (torch.autograd.grad(shares.log().sum(), views) for shares in (found, expected))
    for ours, theirs in zip(*gradients, strict=True):
        assert (ours - theirs).norm() < error * theirs.norm()


def test_a_batch_without_any_view_has_no_loss():
    model, views = build("nescl")
    loss = model.contrast(BATCH_USERS, BATCH_ITEMS, views[0], views[1] * 0)
    assert [loss.item(), *(part.abs().sum().item() for part in torch.autograd.grad(loss, views))] == [0, 0, 0]


def test_plain_torch_as_on_a_gpu_agrees_with_the_kernels(monkeypatch):
    model, _ = build("nescl:contrasted=8")
    batch = next(model.batches(np.random.default_rng(0)))
    torch.manual_seed(0)
    compiled = model.loss(batch)
    (expected,) = torch.autograd.grad(compiled, model.nodes.weight)
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    monkeypatch.setattr(torch.Tensor, "numpy", None)
    torch.manual_seed(0)
    plain = model.loss(batch)
    torch.testing.assert_close(plain, compiled)
    torch.testing.assert_close(torch.autograd.grad(plain, model.nodes.weight)[0], expected)
