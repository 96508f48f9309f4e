from dataclasses import astuple

import numpy as np
import pytest
import scipy.sparse as sp

from edgelift.transforms.labels import collaborative, popularity, stand_in
from edgelift.transforms.labels.collaborative import Collaborative, Totals, item_sums
from edgelift.transforms.labels.config import CONFIG
from edgelift.transforms.labels.content import Content
from edgelift.transforms.labels.cooccurrence import Postings
from edgelift.transforms.labels.population import Population
from edgelift.transforms.labels.snapshots import Clock, Timeline
from tests.transforms.labels import planted
from tests.transforms.labels.planted import dated_events, events_of, histories_of, undirected

LISTS = [np.random.default_rng(user).permutation(40)[: user % 23] for user in range(60)]
DAMPED = np.bincount(np.concatenate(LISTS), minlength=40) + 3.0
DAMPING = np.outer(DAMPED**-0.5, DAMPED**-0.25)


def snapshot_of(histories):
    events = events_of(histories)
    return Timeline.of(events, Clock.of(events, "order" if histories.ordered else "random", 0)).snapshot()


def dated_snapshot(events):
    return Timeline.of(events, Clock.of(events, "date", 0)).snapshot()


def tables_of(snapshot, content=None):
    everything = np.ones(snapshot.item_count, bool)
    return Collaborative.of(snapshot, content or Content(), everything, everything, 1)


def caps(snapshot):
    return Population.of(snapshot).caps(snapshot.item_sums())


@pytest.mark.parametrize("block_pairs", [50, 100_000])
def test_the_ordered_table_equals_a_count_of_pairs(monkeypatch, block_pairs):
    monkeypatch.setattr(collaborative, "BLOCK_PAIRS", block_pairs)
    after = np.zeros((40, 40))
    for items in LISTS:
        for place, item in enumerate(items):
            for gap, other in enumerate(items[place + 1 : place + 1 + CONFIG.sequence_window]):
                after[item, other] += CONFIG.sequence_decay**gap
    found = tables_of(snapshot_of(histories_of(LISTS, 40))).cooccurring
    np.testing.assert_allclose(found.toarray(), (after + after.T / 2) * DAMPING, rtol=1e-4)


def test_the_items_of_one_basket_are_not_ordered_among_themselves():
    events = dated_events([0, 0, 0], [2, 0, 1], [5, 5, 5], item_count=3)
    table = tables_of(dated_snapshot(events)).cooccurring.toarray()
    assert len(set(table[~np.eye(3, dtype=bool)])) == 1 and table[0, 1] > 0


def test_the_unordered_table_equals_a_dense_product():
    histories = histories_of(LISTS, 40, ordered=False)
    seen = histories.matrix.toarray()
    expected = seen.T / np.sqrt(np.maximum(seen.sum(axis=1), 1)) @ seen * DAMPING * (1 - np.eye(40))
    np.testing.assert_allclose(tables_of(snapshot_of(histories)).cooccurring.toarray(), expected, rtol=1e-4)


@pytest.mark.parametrize("protocol", ["date", "order", "random"])
def test_blocks_of_users_add_up_to_the_tables_of_all(protocol):
    random, count = np.random.default_rng(0), planted.ITEMS
    events = dated_events(*(random.integers(0, size, 3000) for size in (150, count - 20, 500)), count)
    snapshot = Timeline.of(events, Clock.of(events, protocol, 0)).snapshot()
    graph = undirected([(item, count + item % 7) for item in range(count)], count + 7)
    content, everything = planted.content_of(planted.topic_vectors(), graph), np.ones(count, bool)
    parts = [snapshot.select(users) for users in np.split(np.arange(snapshot.user_count), [1, 60])]
    sums = item_sums(parts[0])
    for part in parts[1:]:
        popularity.add_sums(sums, np.arange(count), item_sums(part))
    totals = Totals.of(sums, content, everything, everything)
    found = Collaborative.of_block(range(5, count), totals, content, map(Postings.of, parts))
    for name, whole in vars(tables_of(snapshot, content)).items():
        if whole is None:
            assert getattr(found, name) is None
        else:
            ours, theirs = (
                each.toarray() if sp.issparse(each) else each for each in (getattr(found, name), whole)
            )
            np.testing.assert_allclose(ours, theirs[5:], 1e-3, 1 if name == "context" else 1e-4, err_msg=name)
    joined, whole = Population.joined([Population.of(part) for part in parts]), Population.of(snapshot)
    assert astuple(joined) == pytest.approx(astuple(whole))


@pytest.mark.parametrize("ordered", [True, False])
def test_a_hub_is_counted_from_a_sample_that_stands_for_all_its_users(configure, ordered):
    random = np.random.default_rng(0)
    lists = [[0, 1 + random.choice(3, p=[0.6, 0.3, 0.1])] for _ in range(6000)]
    snapshot = snapshot_of(histories_of(lists, 4, ordered=ordered))
    exact = tables_of(snapshot).cooccurring.toarray()
    configure(cooccurrence_users=2000)
    sampled = tables_of(snapshot).cooccurring.toarray()
    assert (sampled[0] != exact[0]).any() and (sampled[3] == exact[3]).all()
    np.testing.assert_allclose(sampled, exact, rtol=0.15)
    assert "more than 2,000 users (2 of them)" in caps(snapshot)[0]


def test_a_large_catalogue_gets_narrower_tables_and_says_so(configure):
    snapshot = snapshot_of(histories_of(LISTS, 40))
    assert caps(snapshot) == []
    configure(table_entries=40 * 20)
    assert np.diff(tables_of(snapshot).cooccurring.indptr).max() == 20
    assert "keeps 20 neighbours" in caps(snapshot)[0]


def test_items_four_hops_apart_are_related_unless_hops_forbids_it():
    # Item, genre, wider genre, genre, item; and an item by itself.
    graph = undirected([(0, 3), (3, 5), (5, 4), (4, 1)], 6)
    nodes = Content.of(3, adjacency=graph).nodes
    assert ((nodes @ nodes.T).toarray() > 0).tolist() == [[1, 1, 0], [1, 1, 0], [0, 0, 0]]
    assert Content.of(3, adjacency=graph, hops=2).nodes is None
    assert Content.of(3, adjacency=sp.csr_array((3, 3), dtype=np.float32)).nodes is None


def test_target_encoding_leaves_an_items_own_value_out():
    random = np.random.default_rng(0)
    rows, values = random.random((9, 4)) * (random.random((9, 4)) < 0.6), random.random((9, 2))
    shared = rows / (rows.sum(axis=0) + 1) @ rows.T * (1 - np.eye(9))
    rows, centred = sp.csr_array(rows), values - values.mean(axis=0)
    found = popularity.target_encoding(rows[3:], centred[3:], popularity.column_totals(rows, centred))
    np.testing.assert_allclose(found, (shared @ centred)[3:], atol=1e-6)


def test_the_stand_ins_sweeps_reach_the_least_squares_solution(monkeypatch):
    monkeypatch.setattr(stand_in, "SWEEPS", 150)
    random = np.random.default_rng(0)
    confidence = (random.random((30, 40)) * 9 * (random.random((30, 40)) < 0.3)).astype(np.float32)
    users, items = stand_in._als(sp.csr_array(confidence), 2, 0)
    for item, column in enumerate(confidence.T):
        weighted = users.T * (1 + column)
        solved = np.linalg.solve(weighted @ users + 2 * np.eye(stand_in.FACTORS), weighted @ (column > 0))
        np.testing.assert_allclose(items[item], solved, atol=0.01)
