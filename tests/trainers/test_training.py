"""The parts that networks share: sampler, layers, optimiser and loop."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch

from edgelift.data.histories import Histories
from edgelift.errors import EdgeliftError
from edgelift.trainers.dataset import Dataset
from edgelift.trainers.model import Monitor
from edgelift.trainers.neural import layers, training
from edgelift.trainers.neural.optimiser import LazyAdam
from edgelift.trainers.neural.sampling import Examples, Sampler, pair_examples
from edgelift.trainers.registry import choose
from edgelift.trainers.store import Slot
from tests.trainers.planted import ITEMS, USERS, planted

DATA = planted()[0]


def network(name):
    choice = choose(name)
    return choice.kind.create(DATA, choice.settings, 0)


def joined(sampler, seed):
    return [
        np.concatenate(column) for column in zip(*sampler.epoch(np.random.default_rng(seed)), strict=True)
    ]


def test_an_epoch_shuffles_every_positive_and_gives_each_a_true_negative():
    sampler = Sampler([pair_examples(DATA.histories.matrix)], batch=64, negatives=3, shared_by=1)
    heads, _, tails, negatives = joined(sampler, 0)
    assert sorted(zip(heads.ravel(), tails.ravel(), strict=True)) == list(
        zip(*DATA.histories.matrix.nonzero(), strict=True)
    )
    assert not DATA.histories.matrix.toarray()[heads, negatives].any()
    assert not np.array_equal(heads, joined(sampler, 1)[0])


def test_an_edge_comes_as_often_as_its_weight_even_in_a_tiny_relation():
    common = Examples(np.arange(640), np.zeros(640, int), np.repeat([1, 0.25], 320), range(5))
    rare = Examples(np.array([700, 701]), np.ones(2, int), np.ones(2), range(5, 9))
    epochs = [joined(Sampler([common, rare], 64, 4, shared_by=8), seed) for seed in range(300)]
    heads, relations, _, negatives = map(np.concatenate, zip(*epochs, strict=True))
    counts = np.bincount(heads.ravel()) / 300
    assert [counts[:320].mean(), counts[320:640].mean()] == pytest.approx([1, 0.25], abs=0.02)
    assert counts[700:].mean() == pytest.approx(1, abs=0.25)
    assert ((negatives >= 5) == (relations == 1)).all()


@pytest.mark.parametrize(
    ("name", "positives", "batch"),
    [
        ("lightgcn", 1600, 100),
        ("lightgcn", 200_000, 8192),
        ("lightgcn", 6_400_000, 100_000),
        ("lightgcn:batch=2048", 6_400_000, 2048),
        ("bpr", 1_000_000, 4096),
        ("bpr", 51_200_000, 100_000),
    ],
)
def test_a_batch_suits_the_graph_unless_it_is_given(name, positives, batch):
    choice = choose(name)
    assert choice.kind.batch_size(positives, choice.settings) == batch


def test_triple_models_get_inverses_and_negatives_of_the_right_type():
    examples = network("mur").examples()
    assert len(examples) == 12
    assert [examples[k].negatives for k in (0, 6)] == [range(USERS, USERS + ITEMS), range(USERS)]
    assert [examples[k].negatives for k in (5, 11)] == [
        range(USERS + ITEMS, DATA.nodes),
        range(USERS, USERS + ITEMS),
    ]
    assert np.array_equal(examples[5].heads, examples[11].tails)


@pytest.mark.parametrize("compiled", [True, False])
def test_lazy_adam_matches_torch_sparse_adam(compiled):
    ours = torch.nn.ModuleDict({"table": layers.SparseEmbedding(20, 5)})
    theirs = torch.nn.Embedding.from_pretrained(ours.table.weight.detach().clone(), freeze=False, sparse=True)
    optimiser, peer = (
        LazyAdam(ours, lambda _: 0.1, l2=0.6, clip=None),
        torch.optim.SparseAdam(theirs.parameters(), 0.1),
    )
    optimiser.compiled = compiled
    for left, right in torch.randint(20, (8, 2, 6), generator=torch.Generator().manual_seed(0)):
        (ours.table(left) * ours.table(right)).sin().sum().backward()
        optimiser.step(batch_size=6)
        peer.zero_grad()
        a, b = theirs(left), theirs(right)
        ((a * b).sin().sum() + 0.6 / 2 * (a.square().sum() + b.square().sum()) / 6).backward()
        peer.step()
    torch.testing.assert_close(ours.table.weight, theirs.weight, rtol=1e-3, atol=1e-4)


def test_own_gradients_match_autograd():
    matrix = sp.random_array((7, 5), density=0.4, format="csr", rng=0)
    ours, theirs = (torch.arange(15.0).view(5, 3).requires_grad_() for _ in range(2))
    layers.squared_norm(layers.SparseMatrix(matrix)(ours)).sin().sum().backward()
    (torch.tensor(matrix.toarray()).float() @ theirs).square().sum(-1).sin().sum().backward()
    torch.testing.assert_close(ours.grad, theirs.grad, rtol=1e-2, atol=1e-2)


def test_weighted_sums_step_as_plain_look_ups_do():
    ids, starts = torch.tensor([3, 1, 3, 3, 0]), torch.tensor([0, 2, 2])
    ours, theirs = (torch.nn.ModuleDict({"table": layers.SparseEmbedding(5, 4)}) for _ in range(2))
    theirs.load_state_dict(ours.state_dict())
    weights = [torch.linspace(-1, 2, 5).requires_grad_() for _ in range(2)]
    ours.table.weighted_sums(ids, starts, weights[0]).sin().sum().backward()
    terms = theirs.table(ids) * weights[1][:, None]
    torch.stack([terms[:2].sum(0), terms[2:].sum(0)]).sin().sum().backward()
    optimisers = [LazyAdam(module, lambda _: 0.1, l2=0, clip=None) for module in (ours, theirs)]
    for optimiser in optimisers:
        optimiser.step(batch_size=1)
    torch.testing.assert_close(optimisers[0].state, optimisers[1].state)
    torch.testing.assert_close(weights[0].grad, weights[1].grad)


@pytest.mark.parametrize("width", [7, 1024, 1025])
def test_largest_matches_topk(width):
    values = 1.01 ** torch.rand(9, width, generator=torch.Generator().manual_seed(0)).argsort()
    (found, columns), expected = layers.largest(values, 5), values.topk(5)
    assert torch.equal(columns.sort().values, expected.indices.sort().values)
    assert torch.equal(found, values.gather(1, columns))


def test_dropout_drops_its_share_of_every_column_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = layers.dropout(torch.ones(20_000, 8), 0.3, training=True)
    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([0.3] * 8, abs=0.015)
    assert dropped.mean().item() == pytest.approx(1, abs=0.01)


def test_training_stops_after_its_patience_and_keeps_the_best_epoch():
    model, scores = network("mur:check_every=1:patience=2"), iter([0.1, 0.3, 0.2, 0.3, 0.9])
    model.fit(Monitor(lambda _: next(scores)))
    assert (model.settings.epochs, list(scores)) == (2, [0.9])
    refitted = network("mur:epochs=2:patience=0")
    refitted.fit(Monitor())
    np.testing.assert_equal(model.state(), refitted.state())


def test_the_rate_decays_after_each_epoch():
    decaying, by_hand = network("mur:rate=0.08:rate_decay=0.5:epochs=3:patience=0"), network("mur")
    decaying.fit(Monitor())
    loop = training.Training(by_hand, Monitor())
    for rate in 0.08, 0.04, 0.02:
        by_hand.settings = by_hand.settings.model_copy(update={"rate": rate})
        loop.train_epoch()
    np.testing.assert_equal(decaying.state(), by_hand.state())


@pytest.mark.parametrize("name", ["murp", "nescl:rate_decay=0.5", "kgpl:repeats=3"])
def test_a_resumed_run_ends_as_an_unbroken_one(name, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    name, slot, started = (
        f"{name}:epochs=3:check_every=1:dimension=8",
        Slot(str(tmp_path / "checkpoint.npz")),
        [],
    )

    def interrupt(done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        network(name).fit(Monitor(lambda _: 0.1, slot, interrupt))
    resumed, unbroken = network(name), network(f"{name}:patience=0")
    resumed.fit(Monitor(lambda _: 0.2, slot, lambda done, total: started.append(done)))
    unbroken.fit(Monitor())
    assert started[0] == 2
    np.testing.assert_equal(resumed.state(), unbroken.state())


def test_bpr_is_regularised_more_on_short_histories():
    choice, everything = choose("bpr"), Histories.from_pairs(*np.ones((2, 60)).nonzero(), (2, 60), False)
    assert choice.kind.create(Dataset(everything), choice.settings, 0).settings.l2 == 0.01
    assert (network("bpr").settings.l2, network("bpr:l2=0").settings.l2) == (0.05, 0)


def test_divergence_names_the_rate():
    model = network("distmult")
    model.settings = model.settings.model_copy(update={"rate": 1e30})
    with pytest.raises(EdgeliftError, match=r"diverged.*rate=VALUE"):
        model.fit(Monitor())


@pytest.mark.parametrize(
    ("name", "threads"), [("kgpl:repeats=1", 1), ("murp", 1), ("prehash:negatives=40", 2)]
)
def test_only_large_steps_get_threads(name, threads, monkeypatch):
    model, asked = network(f"{name}:epochs=1"), []
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    monkeypatch.setattr(torch, "set_num_threads", asked.append)
    monkeypatch.setattr(model, "batches", lambda rng: [])
    model.fit(Monitor())
    assert asked == [threads, 2]


def test_training_leaves_the_callers_random_state_alone():
    before = torch.get_rng_state()
    network("mur:epochs=1").fit(Monitor())
    assert torch.equal(before, torch.get_rng_state())
