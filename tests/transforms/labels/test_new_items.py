from dataclasses import replace

import numpy as np
import pytest

from edgelift.data.metadata import UNKNOWN_TIME
from edgelift.transforms.labels.new_items import Pairs, best_per_item, within_budget
from tests.transforms.labels import planted
from tests.transforms.labels.planted import ITEMS, TOPIC, TOPICS, USERS, content_of, labeller_of

CONTENT = content_of(planted.topic_vectors())


def unsold_labels(labeller, per_item=10):
    new = labeller.label(labeller.snapshot, per_item=per_item)[1]
    return new.take(labeller.snapshot.item_sums()[new.items] == 0)


@pytest.mark.parametrize("ordered", [True, False])
def test_each_item_with_no_row_gets_the_users_of_its_topic(ordered):
    labeller = labeller_of(planted.by_topic(length=6, ordered=ordered), CONTENT)
    new = unsold_labels(labeller)
    assert (np.bincount(new.items, minlength=ITEMS)[TOPIC - 1 :: TOPIC] == 10).all()
    assert np.mean(TOPICS[new.items] == new.users % 60) > 0.95 and np.median(new.weights) > 0.2
    assert labeller.fitted.summary["new_items"]["recall"] > 5 * labeller.fitted.summary["new_items"]["chance"]


def test_a_share_of_the_places_goes_to_new_arrivals():
    labeller = labeller_of(planted.by_topic(length=12), CONTENT)
    usual, mixed, arrivals = (
        labeller.recommend(labeller.snapshot, 5, places).indices for places in (0, 1, 5)
    )
    np.testing.assert_array_equal(mixed[:, :4], usual[:, :4])
    assert labeller.collaborative.new[mixed[:, 4]].all() and labeller.collaborative.new[arrivals].all()
    assert np.mean(TOPICS[arrivals[:, 0]] == np.arange(USERS) % 60) > 0.95


def test_a_catalogue_that_is_mostly_unsold_is_taken_for_dead_stock_unless_listing_times_say_otherwise():
    random = np.random.default_rng(0)
    lists = [user % 60 * TOPIC + random.permutation(5)[:3] for user in range(USERS)]
    histories, is_arrival = planted.histories_of(lists, ITEMS, ordered=False), np.arange(ITEMS) % TOPIC == 7
    blind = unsold_labels(labeller_of(histories, CONTENT))
    told = unsold_labels(
        labeller_of(histories, CONTENT, listed=np.where(is_arrival, 2000, np.arange(ITEMS) % 5 * 50))
    )
    assert is_arrival[told.items].mean() > 0.2
    assert np.median(told.weights[is_arrival[told.items]]) > 5 * np.median(blind.weights)
    assert blind.weights.max() < 0.3


def test_with_dates_only_items_listed_about_now_are_arrivals():
    log = planted.with_fads()
    before = log.times < 18_990
    events = planted.dated_events(log.users[before], log.items[before], log.times[before])
    listed = np.where(np.arange(ITEMS) < 200, np.arange(ITEMS) % TOPIC * 1000, 0)
    listed[200], listed[201] = UNKNOWN_TIME, 10**9
    new = unsold_labels(labeller_of(events, CONTENT, listed=listed))
    assert set(new.items) == {*range(TOPIC - 1, 200, TOPIC), 200}
    arrivals = new.take(new.items < 200)
    assert np.mean(TOPICS[arrivals.items] == arrivals.users % 10) > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_text_that_foretells_nothing_gives_new_items_almost_no_weight(seed):
    content = content_of(np.random.default_rng(seed).permutation(planted.topic_vectors()))
    labeller = labeller_of(replace(planted.by_topic(length=12), ordered=False), content)
    assert "no better than by chance" in labeller.fitted.summary["new_items"]["verdict"]
    assert unsold_labels(labeller).weights.max() < 0.01


def test_regrouping_equals_a_sort_and_the_budget_keeps_the_heaviest():
    random = np.random.default_rng(0)
    pairs = Pairs(np.arange(9000), random.integers(0, 700, 9000), random.random(9000, np.float32))
    found = best_per_item([best_per_item([pairs.take(part)], 4) for part in np.split(np.arange(9000), 3)], 4)
    expected = [
        user
        for item in range(700)
        for user in sorted(np.flatnonzero(pairs.items == item), key=lambda user: -pairs.weights[user])[:4]
    ]
    assert found.users.tolist() == expected
    kept = found.take(within_budget(found.weights, share=1, interactions=1500))
    assert sorted(kept.weights) == sorted(found.weights)[-1500:]
