"""Internal validation: folds of the training rows, each with a past to look at and a future to predict.

With dates this is rolling-origin validation: the log is cut at several dates. Without them each user's last
rows are set aside, or random rows if there is no order, and some items are hidden to stand for new ones.
A long log is validated on a sample of its users.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

from edgelift.data.arrays import mix
from edgelift.data.events import Events
from edgelift.transforms.labels.config import CONFIG
from edgelift.transforms.labels.snapshots import Clock, Protocol, Snapshot, Timeline


@dataclass(frozen=True)
class Fold:
    """`past` and `future` are masks over a timeline's rows."""

    past: np.ndarray
    future: np.ndarray
    #: The age at which the past ends, under the `date` protocol.
    now: float = 0
    #: Under the others: the steps of each user that lie in the past, and a mask of the items that do not.
    kept_steps: np.ndarray | None = None
    hidden: np.ndarray | None = None


def sample_users(user_count: int, row_count: int, seed: int) -> np.ndarray:
    """The users to validate on, ascending: all of them, unless the log is too long for several folds."""
    wanted = -(-user_count * (CONFIG.fold_rows // 2) // row_count)
    if wanted >= user_count:
        return np.arange(user_count)
    return np.sort(np.random.default_rng(seed).choice(user_count, wanted, replace=False))


@dataclass(frozen=True)
class Validation:
    """The folds, latest first. There are none if the log is too small to learn from."""

    clock: Clock
    timeline: Timeline
    folds: list[Fold]
    #: Each item's rows in the whole log.
    item_rows: np.ndarray

    @classmethod
    def of(
        cls,
        events: Events,
        split: str | None,
        seed: int,
        numbers: np.ndarray | None = None,
        item_rows: np.ndarray | None = None,
    ) -> Self:
        """By the first protocol that the rows and the run's `split` allow, and that gives queries enough.

        If `events` are those of `sample_users`, give those users' `numbers` and the whole log's `item_rows`.
        """
        item_rows = np.bincount(events.items, minlength=events.item_count) if item_rows is None else item_rows
        count, tried = int(np.clip(CONFIG.fold_rows // item_rows.sum(), 1, CONFIG.max_folds)), []
        for protocol in _protocols(events, split):
            clock = Clock.of(events, protocol, seed)
            timeline = Timeline.of(events, clock, numbers)
            is_dated = protocol == "date"
            folds = list(
                _by_date(timeline, count) if is_dated else _by_user(timeline, count, item_rows, seed)
            )
            queries = sum(_query_count(timeline, fold) for fold in folds)
            if queries >= CONFIG.min_queries and events.item_count >= CONFIG.min_items:
                return cls(clock, timeline, folds, item_rows)
            tried.append(cls(clock, timeline, [], item_rows))
        return tried[0]

    @property
    def is_sample(self) -> bool:
        return len(self.timeline.items) < int(self.item_rows.sum())

    def in_base(self, timeline: Timeline) -> np.ndarray:
        """Which rows lie in every fold's past, for any of the log's users."""
        if not self.folds:
            return np.ones(len(timeline.items), bool)
        fold, sampled = self.folds[-1], self.timeline.numbers
        if fold.kept_steps is None or fold.hidden is None:
            assert timeline.ages is not None
            return timeline.ages > fold.now
        places = np.searchsorted(sampled, timeline.numbers).clip(max=len(sampled) - 1)
        kept = np.where(sampled[places] == timeline.numbers, fold.kept_steps[places], len(timeline.steps))
        return (timeline.steps < kept[timeline.users]) & ~fold.hidden[timeline.items]

    def base(self, timeline: Timeline | None = None) -> Snapshot:
        """The snapshot of those rows. Whatever is fitted once for all folds may see nothing else."""
        timeline = timeline or self.timeline
        return timeline.snapshot(self.in_base(timeline), self.folds[-1].now if self.folds else 0)

    def is_set_aside(self, timeline: Timeline, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Whether each pair, of a user in `timeline`, has a row outside the base."""
        aside = ~self.in_base(timeline)
        keys = timeline.numbers[timeline.users[aside]].astype(np.int64) << 32 | timeline.items[aside]
        return np.isin(users.astype(np.int64) << 32 | items, keys)

    def targets(self, fold: Fold, repeats: bool) -> sp.csr_array:
        """The 0/1 matrix of the pairs in a fold's future: all of them, or those that its past lacks."""
        timeline = self.timeline
        rows = fold.future if repeats else fold.future & ~fold.past[timeline.first]
        pairs = timeline.users[rows], timeline.items[rows]
        return sp.csr_array(
            (np.ones(len(pairs[0]), np.float32), pairs), (timeline.user_count, timeline.item_count)
        ).sign()


def _protocols(events: Events, split: str | None) -> list[Protocol]:
    """A `random` split leaves gaps anywhere in a history, and `leave-last` asks for a user's next step."""
    ordered = events.steps is not None and split != "random"
    allowed: dict[Protocol, bool] = {
        "date": ordered and events.times is not None and split != "leave-last",
        "order": ordered,
        "random": True,
    }
    return [protocol for protocol, is_allowed in allowed.items() if is_allowed]


def _query_count(timeline: Timeline, fold: Fold) -> int:
    """The users who have rows in both the past and the future."""
    in_past, in_future = (
        np.bincount(timeline.users[rows], minlength=timeline.user_count) for rows in (fold.past, fold.future)
    )
    return int(np.count_nonzero(in_past * in_future))


def _by_date(timeline: Timeline, count: int) -> Iterator[Fold]:
    """One cut at the start of each of the last windows."""
    ages, last_cut = timeline.ages, 0.0
    assert ages is not None
    for _ in range(count):
        earlier = ages[ages > last_cut]
        cut = float(earlier.max(where=earlier <= last_cut + 1, initial=earlier.min()))
        if cut == earlier.max():
            return
        yield Fold(ages > cut, (ages <= cut) & (ages > last_cut), cut)
        last_cut = cut


def _by_user(timeline: Timeline, count: int, item_rows: np.ndarray, seed: int) -> Iterator[Fold]:
    """Peel steps off the end of some users' histories, a fold at a time, until there are queries enough."""
    users, steps = timeline.users, timeline.steps
    left = np.zeros(timeline.user_count, np.int32)
    left[users] = steps + 1
    peeled = np.ones_like(left)
    if timeline.protocol == "random":
        peeled = np.maximum(peeled, np.rint(left * CONFIG.random_share).astype(np.int32))
    askable = np.random.default_rng(seed).permutation(np.flatnonzero(left > 1))
    peeled[askable[CONFIG.max_queries :]] = 0
    wanted = CONFIG.max_queries // 2 // max(len(askable), 1) if timeline.protocol == "order" else 1
    hidden = _hidden_items(item_rows, len(users), seed)
    is_hidden = hidden[timeline.items]
    for _ in range(np.clip(wanted, 1, count)):
        before, left = left, np.where(left > 1, left - peeled, left)
        past = (steps < left[users]) & ~is_hidden
        yield Fold(past, ~past & (steps < before[users]) | is_hidden, kept_steps=left, hidden=hidden)
        # Short histories give one query only, or the earliest fold would have little left to look at.
        peeled = peeled * (left > CONFIG.min_steps_left)


def _hidden_items(counts: np.ndarray, row_count: int, seed: int) -> np.ndarray:
    """Without dates no item arrives by itself, so some are hidden, if the catalogue has items with no row."""
    share = min(CONFIG.hidden_share, np.sum(counts == 0) / np.sum(counts > 0), CONFIG.hidden_rows / row_count)
    draws = mix(np.arange(len(counts), dtype=np.uint64), seed + 1) / 2.0**64
    return (draws < share) & (counts > 0)
