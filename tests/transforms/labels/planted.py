"""Synthetic catalogues in which it is known what predicts a user's next item."""

import numpy as np
import scipy.sparse as sp

from edgelift.data.arrays import group_ranks, group_starts
from edgelift.data.events import Events
from edgelift.data.histories import Histories
from edgelift.transforms.labels.content import Content
from edgelift.transforms.labels.labeller import InMemoryLabeller
from edgelift.transforms.semantic import top_k_cosine

USERS, ITEMS, TOPIC = 900, 1200, 20
TOPICS = np.arange(ITEMS) // TOPIC


def histories_of(lists, item_count, ordered=True):
    users = np.repeat(np.arange(len(lists)), [len(items) for items in lists])
    return Histories.from_pairs(users, np.concatenate(lists), (len(lists), item_count), ordered)


def lists_of(histories):
    return [items.tolist() for items in np.split(histories.items, histories.offsets[1:-1])]


def by_topic(seed=0, length=4, ordered=True):
    """User `u` chooses within topic `u % 60`. Nobody chooses a topic's last item."""
    random = np.random.default_rng(seed)
    lists = [user % 60 * TOPIC + random.permutation(TOPIC - 1)[:length] for user in range(USERS)]
    return histories_of(lists, ITEMS, ordered)


def at_random(seed, skew):
    random = np.random.default_rng(seed)
    chances = np.arange(1, ITEMS + 1) ** -skew
    return histories_of(
        [random.choice(ITEMS, 6, False, chances / chances.sum()) for _ in range(USERS)], ITEMS
    )


def topic_vectors(seed=0, width=32, noise=0.5):
    random = np.random.default_rng(seed)
    vectors = random.standard_normal((ITEMS // TOPIC, width))[TOPICS]
    vectors += noise * random.standard_normal(vectors.shape)
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def undirected(pairs, node_count):
    matrix = sp.csr_array((np.ones(len(pairs)), tuple(np.transpose(pairs))), (node_count, node_count))
    return sp.csr_array((matrix + matrix.T > 0).astype(np.float32))


def topic_graph():
    return undirected(np.column_stack([np.arange(ITEMS), ITEMS + TOPICS]), ITEMS + TOPICS[-1] + 1)


def content_of(vectors=None, adjacency=None):
    neighbours = None if vectors is None else top_k_cosine(vectors, 50, workers=1)
    return Content.of(ITEMS, vectors, neighbours, adjacency=adjacency)


def events_of(histories):
    users = np.repeat(np.arange(histories.user_count), np.diff(histories.offsets))
    steps = group_ranks(users).astype(np.int32) if histories.ordered else None
    weights = np.ones(len(users), np.float32)
    return Events(histories.offsets, histories.items, histories.item_count, None, steps, weights, None)


def dated_events(users, items, times, item_count=ITEMS):
    """Rows of one user and time are a basket."""
    order = np.lexsort((times, users))
    users, items, times = (np.asarray(column)[order] for column in (users, items, times))
    offsets = np.concatenate([[0], np.cumsum(np.bincount(users))])
    running = np.cumsum(group_starts(users, times), dtype=np.int32)
    steps, weights = running - running[offsets[users]], np.ones(len(users), np.float32)
    return Events(offsets, items.astype(np.int32), item_count, times.astype(np.int64), steps, weights, None)


def with_fads(user_count=USERS, rows=9000, seed=0, days=200):
    """Each topic's item `d // 10` comes out on day `d`, and sells for about twenty days.

    User `u` keeps to topic `u % 10`, so items from 200 on never sell.
    """
    random = np.random.default_rng(seed)
    users, times = random.integers(0, user_count, rows), random.integers(0, days * 100, rows)
    editions = np.maximum(times // 1000 - random.geometric(0.6, rows) + 1, 0)
    return dated_events(users, users % 10 * TOPIC + editions, times)


def labeller_of(rows, content, workers=1, **options):
    events = rows if isinstance(rows, Events) else events_of(rows)
    return InMemoryLabeller.fit(events, content, workers=workers, **options)
