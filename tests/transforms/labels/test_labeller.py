import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from edgelift.kernels.neighbours import Neighbours
from edgelift.transforms.labels.content import Content
from edgelift.transforms.labels.diagnostics import Gain
from edgelift.transforms.labels.new_items import best_per_item
from edgelift.transforms.semantic import top_k_cosine
from tests.transforms.labels import planted
from tests.transforms.labels.planted import ITEMS, TOPIC, TOPICS, USERS, content_of, histories_of, labeller_of


@pytest.fixture(scope="module")
def labeller():
    return labeller_of(planted.by_topic(), content_of(planted.topic_vectors()))


def sources(labeller):
    return {source["name"]: source for source in labeller.fitted.summary["sources"]}


def labels_of(labeller, count=10):
    return labeller.label(labeller.snapshot, count)[0]


def share_in_topic(labels):
    users, items, _ = labels.pairs()
    return np.mean(TOPICS[items] == users % 60)


def test_labels_are_unseen_items_of_the_planted_topic_with_falling_weights(labeller):
    labels = labels_of(labeller)
    users, items, weights = labels.pairs()
    assert len(set(zip(users, items, strict=True))) == 10 * USERS
    assert not labeller.snapshot.histories.matrix[users, items].any()
    assert share_in_topic(labels) > 0.95
    trust = labeller.fitted.summary["trust"]
    assert 0.8 * trust < weights.mean() < weights.max() <= trust and 0.25 <= trust <= 1
    assert (np.diff(labels.scores) <= 0).all()
    assert sources(labeller)["text"]["used"]


def test_blocks_and_workers_change_nothing(labeller):
    other = labeller_of(planted.by_topic(), labeller.content, workers=3)
    assert other.fitted.summary == labeller.fitted.summary
    parts = np.split(np.arange(USERS), [1, 338])
    choices, new = zip(*(other.label(other.snapshot.select(part), per_item=5) for part in parts), strict=True)
    new = [pairs._replace(users=part[pairs.users]) for pairs, part in zip(new, parts, strict=True)]
    np.testing.assert_equal(
        (Neighbours.stack(choices), best_per_item(new, 5)), labeller.label(labeller.snapshot, per_item=5)
    )


def test_a_knowledge_graph_helps_rows_that_have_no_order():
    labeller = labeller_of(planted.by_topic(length=3, ordered=False), content_of(None, planted.topic_graph()))
    assert sources(labeller)["knowledge graph"]["low"] > 0
    assert share_in_topic(labels_of(labeller)) > 0.95


def test_it_learns_which_way_histories_run_unless_the_split_is_random():
    starts = np.random.default_rng(0).integers(0, 200, USERS)
    histories = histories_of([(start + np.arange(5)) % 200 for start in starts], 200)

    def share_next(split):
        best = labels_of(labeller_of(histories, Content(), split=split), 1).indices[:, 0]
        return np.mean(best == (starts + 5) % 200)

    assert share_next("leave-last") > 0.95
    assert share_next("random") < 0.7


def test_with_dates_it_follows_the_calendar_and_forecasts_its_own_recall():
    log, split = planted.with_fads(user_count=4000), 18_700
    before = log.times < split
    events = planted.dated_events(log.users[before], log.items[before], log.times[before])
    seen = set(zip(events.users, events.items, strict=True))
    later = np.array(sorted(set(zip(log.users[~before], log.items[~before], strict=True)) - seen))
    later = later[np.isin(later[:, 0], events.users) & np.isin(later[:, 1], events.items)]

    def recall(labeller, count):
        return np.mean((labels_of(labeller, count).indices[later[:, 0]] == later[:, 1:]).any(axis=1))

    dated, ordered = (labeller_of(each, Content()) for each in (events, replace(events, times=None)))
    assert dated.fitted.summary["protocol"] == "date" and sources(dated)["trends"]["used"]
    assert recall(dated, 1) > 1.3 * recall(ordered, 1)
    assert dated.fitted.summary["recall"] == pytest.approx(recall(dated, 10), abs=0.05)


def test_the_rest_of_a_basket_is_not_taken_for_foresight():
    # Each basket is a random topic's, so one item gives away the others, and nothing about the next basket.
    random = np.random.default_rng(0)
    users, times, topics = (np.repeat(random.integers(0, size, 3000), 4) for size in (600, 10_000, 60))
    events = planted.dated_events(
        np.unique(users, return_inverse=True)[1], topics * TOPIC + np.arange(12_000) % 4, times
    )
    for split in (None, "leave-last"):
        summary = labeller_of(events, Content(), split=split).fitted.summary
        assert summary["recall"] < 0.08 and "no source helps" in summary["verdict"]


def test_with_repeats_a_users_staples_are_labels():
    random = np.random.default_rng(0)
    users, staples = np.arange(12_000) % USERS, random.integers(0, ITEMS, (USERS, 2))
    items = np.where(
        random.random(12_000) < 0.5,
        staples[users, random.integers(0, 2, 12_000)],
        random.integers(0, ITEMS, 12_000),
    )
    events = planted.dated_events(users, items, random.integers(0, 10**6, 12_000))
    labeller = labeller_of(events, Content(), repeats=True)
    assert sources(labeller)["repeats"]["used"] and labeller.fitted.summary["trust"] > 0.2
    assert np.mean((labels_of(labeller, 3).indices[:, :, None] == staples[:, None]).any(axis=1)) > 0.8
    rows, labelled, _ = labels_of(labeller_of(events, Content())).pairs()
    assert not labeller.snapshot.histories.matrix[rows, labelled].any()


def test_items_not_on_offer_teach_but_are_never_listed():
    offered = np.arange(ITEMS) % 3 > 0
    labeller = labeller_of(planted.by_topic(), content_of(planted.topic_vectors()), offered=offered)
    choices, new = labeller.label(labeller.snapshot, 10, 5)
    for lists in (choices.indices, new.items, labeller.recommend(labeller.snapshot, 400, 2).indices):
        assert lists.min() >= 0 and offered[lists].all()
    assert share_in_topic(choices.top(5)) > 0.95


def test_shuffled_text_is_turned_down_and_does_no_harm():
    shuffled = np.random.default_rng(0).permutation(planted.topic_vectors())
    labeller = labeller_of(planted.by_topic(), content_of(shuffled))
    assert sources(labeller)["co-occurrence"]["used"] and not sources(labeller)["text"]["used"]
    assert "text does not help" in labeller.fitted.summary["verdict"]
    without = labeller_of(planted.by_topic(), Content())
    assert share_in_topic(labels_of(labeller)) > share_in_topic(labels_of(without)) - 0.02


@pytest.mark.parametrize("dated", [False, True])
@pytest.mark.parametrize(("seed", "skew"), [(0, 0.0), (1, 0.6), (2, 1.0)])
def test_random_rows_get_almost_no_weight(seed, skew, dated):
    events = planted.events_of(planted.at_random(seed, skew))
    if dated:
        random = np.random.default_rng(seed)
        events = planted.dated_events(events.users, events.items, random.permutation(len(events.items)))
    labeller = labeller_of(events, content_of(planted.topic_vectors()))
    assert not any(source["used"] for source in sources(labeller).values())
    assert "no source helps" in labeller.fitted.summary["verdict"]
    choices, new = labeller.label(labeller.snapshot, per_item=10)
    assert 0 < choices.pairs()[2].max() <= 0.01 and new.weights.max() <= 0.01


def test_a_tiny_input_is_not_judged_and_gets_no_label_without_a_reason():
    labeller = labeller_of(histories_of([[0, 1], [0], [2]], 4), Content())
    assert "too few" in labeller.fitted.summary["verdict"]
    choices, new = labeller.label(labeller.snapshot, 2, 2)
    assert choices.indices.tolist() == [[-1, -1], [1, -1], [-1, -1]] and not len(new.items)
    assert labeller.recommend(labeller.snapshot, 3).indices.tolist() == [[2, 3, -1], [1, 2, 3], [0, 1, 3]]


def test_users_who_have_everything_or_nothing():
    lists = [*planted.lists_of(planted.by_topic()), list(range(ITEMS)), np.array([], int)]
    labeller = labeller_of(histories_of(lists, ITEMS), Content())
    assert (labeller.label(labeller.snapshot.select(np.array([USERS])))[0].indices == -1).all()
    everything, nothing = labeller.recommend(labeller.snapshot.select(np.arange(2) + USERS), 300).indices
    assert (everything == -1).all() and len(set(nothing)) == 300
    counts = labeller.snapshot.item_sums()
    assert counts[nothing[:30]].mean() > 1.3 * counts.mean()


def test_a_gains_error_counts_users_and_not_their_repeated_queries():
    hits = 1.0 * (np.random.default_rng(0).random(400) < 0.3)
    once = Gain.of(hits, np.arange(400))
    assert once == pytest.approx(
        (hits.mean(), stats.sem(hits) * stats.t.ppf(0.995, 399) / stats.norm.ppf(0.995)), rel=1e-3
    )
    assert Gain.of(hits.repeat(4), np.arange(1600) // 4) == pytest.approx(once)


@pytest.mark.parametrize("seed", range(36))
def test_odd_shapes_give_sound_labels(seed):
    random = np.random.default_rng(seed)
    users, items, longest = (int(random.choice(sizes)) for sizes in ([1, 15, 300], [1, 31, 5000], [1, 3, 90]))
    lists = [random.permutation(items)[: random.integers(1, longest + 1)] for _ in range(users)]
    histories = histories_of(lists, items, ordered=seed % 3 > 0)
    events = planted.events_of(histories)
    if seed % 3 == 2:
        times = random.integers(0, random.choice([1, 3, 1000]), len(events.items))
        events = planted.dated_events(events.users, events.items, times, items)
    vectors = random.integers(0, 2, (items, 2)).astype(np.float32) * (random.random((items, 1)) < 0.01 * seed)
    graph = planted.undirected(random.integers(0, items + 2, (seed + 1, 2)), items + 2)
    content = Content.of(items, vectors, top_k_cosine(vectors, 5, workers=1), adjacency=graph)
    labeller = labeller_of(events, content, listed=random.integers(0, 1200, items) if seed % 2 else None)
    choices, new = labeller.label(labeller.snapshot, 200, 3)
    rows, labelled, weights = map(np.concatenate, zip(choices.pairs(), new, strict=True))
    assert ((weights > 0) & (weights <= 1)).all() and len(set(zip(rows, labelled, strict=True))) == len(rows)
    assert not histories.matrix.toarray()[rows, labelled].any()
    listed = (labeller.recommend(labeller.snapshot, 40, seed % 5).indices >= 0).sum(axis=1)
    assert listed.tolist() == [min(40, items - len(seen)) for seen in lists]
    json.dumps(labeller.fitted.summary, allow_nan=False)
