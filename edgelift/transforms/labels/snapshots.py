"""A log's rows on one clock, and what was known of each user and item at any point of it."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
import scipy.sparse as sp

from edgelift.data.arrays import group_ranks, group_starts, mix, run_numbers, sort_order
from edgelift.data.events import Events
from edgelift.data.histories import Histories
from edgelift.transforms.labels.config import CONFIG

#: What tells earlier rows from later ones: the calendar, each user's own order, or nothing.
Protocol = Literal["date", "order", "random"]
#: Without dates, a window is this many steps of a user's history.
WINDOW_STEPS = 2


@dataclass(frozen=True)
class Snapshot:
    """The user-item pairs up to some moment. User `u` has `offsets[u]:offsets[u + 1]`, the latest last."""

    offsets: np.ndarray
    items: np.ndarray
    first_ages: np.ndarray  # float32 windows since the pair's first row
    last_ages: np.ndarray  # and since its last
    steps_back: np.ndarray  # how many baskets or steps of the user's come after that
    strengths: np.ndarray  # log2(1 + the summed weight of its rows), which is 1 for one usual row
    item_count: int
    protocol: Protocol

    @property
    def user_count(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets).astype(np.int32)

    @property
    def histories(self) -> Histories:
        return Histories(self.offsets, self.items, self.item_count, self.protocol != "random")

    def matrix(self, values: np.ndarray | None = None) -> sp.csr_array:
        """Users × items, with one value for each pair, or 1."""
        values = (
            np.ones(len(self.items), np.float32) if values is None else values.astype(np.float32, copy=False)
        )
        parts = values, self.items, self.offsets.astype(sp.get_index_dtype(maxval=len(self.items)))
        return sp.csr_array(parts, (self.user_count, self.item_count))

    def per_pair(self, user_values: np.ndarray) -> np.ndarray:
        return np.repeat(user_values, self.lengths, axis=0)

    def item_sums(self, values: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(self.items, values, self.item_count).astype(np.float32)

    def by_user(self, reduction: np.ufunc, values: np.ndarray) -> np.ndarray:
        """Reduce the pairs' `values` over each user, as float32. A user with no pair gets 0."""
        reduced = np.zeros((self.user_count, *values.shape[1:]), np.float32)
        reduced[self.lengths > 0] = reduction.reduceat(values, self.offsets[:-1][self.lengths > 0])
        return reduced

    def select(self, users: np.ndarray, latest: int | None = None) -> Self:
        """Some users' pairs, or the `latest` of each."""
        lengths = self.lengths[users] if latest is None else np.minimum(self.lengths[users], latest)
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        places = np.repeat(self.offsets[users + 1] - offsets[1:], lengths) + np.arange(offsets[-1])
        columns = {field.name: getattr(self, field.name)[places] for field in fields(self)[1:-2]}
        return replace(self, offsets=offsets, **columns)

    def canonical(self) -> Self:
        """With unordered pairs in one fixed shuffle, so that users with equal histories are scored alike."""
        if self.protocol != "random":
            return self
        draws = (mix(self.items.astype(np.uint64), 0) >> 34).astype(np.int32)
        order = sort_order(self.per_pair(np.arange(self.user_count)), draws)
        return replace(self, items=self.items[order], strengths=self.strengths[order])


@dataclass(frozen=True)
class Clock:
    """What a log's rows are measured against, so that any of its users can be measured by themselves.

    Ages are in windows. Under the `date` protocol the clock ticks with the log's rows and a window is a fixed
    share of them, so a holiday, a growing shop or one stray date does not distort it. Under `order` each user
    has their own clock, and under `random` nothing has an age and a user's rows are shuffled.
    """

    protocol: Protocol
    times: np.ndarray | None  # of the log's rows, sorted, under `date`
    usual_weight: float
    seed: int

    @classmethod
    def of(cls, events: Events, protocol: Protocol, seed: int) -> Self:
        """From a log, or a sample of its users."""
        times = np.sort(events.times) if protocol == "date" and events.times is not None else None
        return cls(protocol, times, float(np.median(events.weights)), seed)


@dataclass(frozen=True)
class Timeline:
    """Some users' rows, grouped by user and oldest first, with what is needed to take a snapshot."""

    users: np.ndarray  # places in `numbers`
    items: np.ndarray
    steps: np.ndarray
    ages: np.ndarray | None  # at the end of the log, under `date`
    first: np.ndarray  # the first row of the same pair
    following: np.ndarray  # its next row, or -1
    totals: np.ndarray  # its weight up to this row, in usual rows
    numbers: np.ndarray  # each user's in the whole log, ascending
    item_count: int
    protocol: Protocol

    @classmethod
    def of(cls, events: Events, clock: Clock, numbers: np.ndarray | None = None) -> Self:
        """Give the users' `numbers` unless `events` are the whole log."""
        users, items, steps, weights = events.users, events.items, events.steps, events.weights
        numbers = np.arange(events.user_count) if numbers is None else numbers
        if clock.protocol == "random" or steps is None:
            draws = mix(mix(numbers.astype(np.uint64), clock.seed)[users], items)
            order = sort_order(users, (draws >> 34).astype(np.int32))
            items, weights = items[order], weights[order]
            steps = run_numbers(users, items)
        ages = None
        if clock.times is not None and events.times is not None:
            # A basket takes the time of its first row, so that no date cuts through it.
            starts = group_starts(users, steps)
            ages = window_ages(clock.times, events.times[starts])[np.cumsum(starts) - 1]
        links = _link_repeats(users, items, weights / clock.usual_weight)
        return cls(users, items, steps, ages, *links, numbers, events.item_count, clock.protocol)

    @property
    def user_count(self) -> int:
        return len(self.numbers)

    def snapshot(self, past: np.ndarray | None = None, now: float = 0) -> Snapshot:
        """Of the rows where `past` is true, or of all, as they look at the age `now`."""
        past = np.ones(len(self.items), bool) if past is None else past
        rows = np.flatnonzero(past & ~(past[self.following] & (self.following >= 0)))
        users, firsts = self.users[rows], self.first[rows]
        offsets = np.concatenate([[0], np.cumsum(np.bincount(users, minlength=self.user_count))])
        last_steps = self.steps[rows[offsets[users + 1] - 1]] * (self.protocol != "random")
        steps_back = np.maximum(last_steps - self.steps[rows], 0)
        if self.ages is None:
            since_first = np.maximum(last_steps - self.steps[firsts], 0)
            ages = [(steps / WINDOW_STEPS).astype(np.float32) for steps in (since_first, steps_back)]
        else:
            ages = [self.ages[places] - np.float32(now) for places in (firsts, rows)]
        pairs = self.items[rows], ages[0], ages[1], steps_back, np.log2(1 + self.totals[rows])
        return Snapshot(offsets, *pairs, self.item_count, self.protocol)


def window_ages(log_times: np.ndarray, times: np.ndarray) -> np.ndarray:
    """How many windows of a log's rows, whose times are sorted, lie at or after each of `times`."""
    order = np.argsort(times)  # Sorted keys spare the search its cache misses.
    later = np.empty(len(times), np.float32)
    later[order] = len(log_times) - np.searchsorted(log_times, times[order])
    return later / np.float32(len(log_times) * CONFIG.window_share)


def _link_repeats(
    users: np.ndarray, items: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each row: its pair's first row, the pair's next row or -1, and the pair's weight so far."""
    first, following = np.arange(len(items), dtype=np.int32), np.full(len(items), -1, np.int32)
    totals, keys = weights.astype(np.float32), users.astype(np.int64) << 32 | items
    if not group_starts(np.sort(keys)).all():
        order = sort_order(users, items)
        ranks, sums = group_ranks(keys[order]), np.cumsum(weights[order], dtype=np.float64)
        starts, repeated = np.arange(len(order)) - ranks, np.flatnonzero(ranks)
        first[order], following[order[repeated - 1]] = order[starts], order[repeated]
        totals[order] = sums - sums[starts] + weights[order[starts]]
    return first, following, totals
