"""What every model must do."""

from functools import cache

import numpy as np
import pytest

from edgelift.trainers.dataset import Dataset
from edgelift.trainers.fitting import Fitter
from edgelift.trainers.metrics import METRICS, user_metrics
from edgelift.trainers.ranking import RankingTask, rank
from edgelift.trainers.registry import MODELS, choose
from edgelift.trainers.store import Store
from tests.trainers.planted import EMPTY_USER, ITEMS, USERS, planted

DATA, VALID, TEST = planted()
VARIANTS = [
    "mur:features=true",
    "bpr:negatives=1:shared_by=1:inverses=false",
    "biasedmf:loss=softmax",
    "nescl:contrast=in:strategy=similarity:corruption=edge:ranking=0",
    "nescl:strategy=weighted:corruption=walk:semantic=true",
    "kgpl:labels=self:candidates=random",
    "kgpl:labels=none",
    "prehash:base=neumf",
    "delf-ef:shared_by=4:width=16",
]
SMALL = {"dimension": 16, "rate": 0.03, "repeats": 10, "parents": 4, "siblings": 4, "top": 8}


def small_name(name, epochs=1):
    values = SMALL | {"epochs": epochs} | ({"regularisation": 5.0} if name.startswith("als") else {})
    known = choose(name).kind.Settings.model_fields
    return ":".join([name, *(f"{key}={value}" for key, value in values.items() if key in known)])


def small(name, epochs):
    return choose(small_name(name, epochs))


def scores(model, items=None):
    with model.scoring() as score:
        return score(np.arange(USERS), items)


@cache
def trained(name):
    return Fitter().fit(small(name, epochs=8), DATA, VALID, seed=0)


def assert_learned(name, model, data, recall):
    """A random ranking has a recall of 0.24. Two models cannot tell the groups apart, and only count."""
    if name == "popularity":
        weights = data.histories.matrix + model.settings.label_weight * data.labels
        assert scores(model)[0] == pytest.approx(weights.toarray().sum(axis=0))
        return
    if name == "buy-again":
        assert scores(model) == pytest.approx(data.histories.matrix.toarray(), abs=1e-5)
        return
    task = RankingTask.of(data.histories.matrix + VALID, TEST)
    recalls = user_metrics(rank(model, task, 10).indices, task.targets)[:, METRICS.index("recall@10")]
    assert recalls.mean() > recall


@pytest.mark.parametrize("name", [*MODELS, *VARIANTS])
class TestEveryModel:
    def test_learns_planted_preferences(self, name):
        assert_learned(name, trained(name), DATA, recall=0.85)

    def test_scores_an_empty_history_and_a_cold_item(self, name):
        found = scores(trained(name))
        assert (found.shape, found.dtype) == ((USERS, ITEMS), np.float32)
        assert not DATA.histories.matrix[[EMPTY_USER]].nnz
        assert np.isfinite(found).all()

    def test_chosen_items_score_as_in_the_catalogue(self, name):
        items = np.random.default_rng(0).integers(ITEMS, size=(USERS, 7))
        expected = np.take_along_axis(scores(trained(name)), items, axis=1)
        assert scores(trained(name), items) == pytest.approx(expected, rel=1e-3, abs=1e-3)

    def test_is_seeded_and_saves_and_loads(self, name, tmp_path, monkeypatch):
        choice, keeper = small(name, epochs=1), Fitter(store=Store(str(tmp_path), "a", "b"))
        first = keeper.fit(choice, DATA, VALID, seed=1)
        again, other = (Fitter().fit(choice, DATA, VALID, seed) for seed in (1, 2))
        assert np.array_equal(scores(first), scores(again))
        assert np.array_equal(scores(first), scores(other)) != choice.kind.seeded

        monkeypatch.setattr(choice.kind, "fit", None)
        loaded = keeper.fit(choice, DATA, VALID, seed=1)
        assert loaded.settings == first.settings
        assert not choice.kind.selects(loaded.settings)
        assert np.array_equal(scores(loaded), scores(first))
        assert loaded.parameter_count() == first.parameter_count() > 0

    def test_learns_from_the_interactions_alone(self, name):
        alone = Dataset(DATA.histories, vectors=np.zeros_like(DATA.vectors))
        assert_learned(name, Fitter().fit(small(name, epochs=8), alone, VALID, seed=0), alone, recall=0.6)
