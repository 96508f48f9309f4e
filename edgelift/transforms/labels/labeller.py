"""From the fitted rankers to each user's labels and recommendations."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from edgelift.compute import blocks
from edgelift.data.events import Events
from edgelift.kernels.neighbours import Neighbours
from edgelift.transforms.labels.availability import Availability
from edgelift.transforms.labels.candidates import NEW_ITEM, NEXT_CHOICE, Kind, Retriever
from edgelift.transforms.labels.collaborative import Collaborative
from edgelift.transforms.labels.config import CONFIG
from edgelift.transforms.labels.content import Content
from edgelift.transforms.labels.features import Features
from edgelift.transforms.labels.fit import Fitted, fit
from edgelift.transforms.labels.new_items import Pairs, best_per_item
from edgelift.transforms.labels.popularity import COUNT, TREND
from edgelift.transforms.labels.population import Population, recent_activity
from edgelift.transforms.labels.scorer import Scorer
from edgelift.transforms.labels.snapshots import Snapshot
from edgelift.transforms.labels.users import Users
from edgelift.transforms.labels.validation import Validation

#: Candidates scored at once. A chunk clears arrays as long as the catalogue, so it grows with that.
MIN_CHUNK_CELLS, MAX_CHUNK_CELLS = 1 << 16, 1 << 19


@dataclass(frozen=True)
class Labeller:
    """Scores any block of users. A user's result does not depend on who else is in the block."""

    content: Content
    collaborative: Collaborative
    availability: Availability
    population: Population
    fitted: Fitted
    repeats: bool

    def label(
        self, histories: Snapshot, per_user: int | None = None, per_item: int = 0
    ) -> tuple[Neighbours, Pairs]:
        """Each user's likeliest next choices, and each new item's likeliest users among these.

        Both have weights in (0, 1], and no pair is in both.
        """
        summary, scorer = self.fitted.summary, self.scorers[NEXT_CHOICE]
        count, start, choices, new = per_user or summary["labels_per_user"], 0, [], []
        for block in self._chunks(histories, count):
            items, weights = scorer.labels(block, count)
            choices.append(Neighbours(items, weights * np.float32(summary["trust"])))
            if per_item and self._new_count:
                new.append(self._new_pairs(block, start, per_item, choices[-1].indices))
            start += block.history.user_count
        return Neighbours.stack(choices), best_per_item(new, per_item)

    def _new_pairs(self, users: Users, first_user: int, per_item: int, labelled: np.ndarray) -> Pairs:
        scorer, population = self.scorers[NEW_ITEM], self.population
        items, probabilities = scorer.probabilities(
            users, self._new_candidates(per_item), bool(scorer.ranker)
        )
        activity = recent_activity(users.latest) / (population.activity / population.active_users)
        probabilities *= activity[:, None] ** CONFIG.activity_power
        probabilities *= self.fitted.summary["new_items"]["share"] * self._live_shares[items]
        kept = (items >= 0) & (items[:, None] != labelled[:, :, None]).all(axis=1)
        # Unlike tanh this does not round to 1, so the weights still tell an item's likeliest users apart.
        scaled = CONFIG.new_steepness * probabilities[kept] + CONFIG.min_weight
        weights = scaled / np.sqrt(1 + scaled**2)
        return Pairs((first_user + np.nonzero(kept)[0]).astype(np.int32), items[kept], weights)

    def _new_candidates(self, per_item: int) -> int:
        """Where new items are many beside the users, each user considers more, so that all get their due."""
        users, usual = self.population.users, CONFIG.new_candidates
        due = 4 * per_item * self._new_count // users
        affordable = min(usual, CONFIG.new_candidate_pairs // users)
        return min(max(CONFIG.min_new_candidates, affordable, due), 4 * usual)

    def recommend(self, histories: Snapshot, count: int, new_places: int = 0) -> Neighbours:
        """Each user's `count` likeliest items, whose scores are their probabilities among the candidates.

        The last `new_places` go to new arrivals. Unless all do, a short list is filled up at a score of 0.
        """
        parts = []
        for users in self._chunks(histories.canonical(), count):
            if new_places == count:
                parts.append(self.scorers[NEW_ITEM].best(users, count))
                continue
            found = self.scorers[NEXT_CHOICE].best(users, count)
            if new_places:
                arrivals = self.scorers[NEW_ITEM].best(users, count)
                found = _first_distinct([found.top(count - new_places), arrivals, found], count)
            parts.append(self._filled(found, users))
        return Neighbours.stack(parts)

    def _filled(self, found: Neighbours, users: Users) -> Neighbours:
        """Fill short lists, in place, with the most popular offered items that are left."""
        barred, count = self.scorers[NEXT_CHOICE].features.retriever.barred(users), found.indices.shape[1]
        for row in np.flatnonzero(found.indices[:, -1] < 0):
            listed = found.indices[row][found.indices[row] >= 0]
            taken = np.concatenate([listed, barred.indices[barred.indptr[row] : barred.indptr[row + 1]]])
            spare = self._by_popularity[: count + len(taken)]
            spare = spare[~np.isin(spare, taken)][: count - len(listed)]
            places = slice(len(listed), len(listed) + len(spare))
            found.indices[row, places], found.scores[row, places] = spare, 0
        return found

    def _chunks(self, histories: Snapshot, wanted: int) -> Iterator[Users]:
        cells = min(max(histories.item_count, MIN_CHUNK_CELLS), MAX_CHUNK_CELLS)
        for chunk in blocks(histories.user_count, max(1, cells // max(CONFIG.candidates, 2 * wanted))):
            yield Users.of(histories.select(np.asarray(chunk)), self.content, self.collaborative)

    @cached_property
    def scorers(self) -> dict[Kind, Scorer]:
        ages = self.availability.listing_ages if self.population.protocol == "date" else None

        def scorer(kind: Kind) -> Scorer:
            retriever = Retriever(
                self.content, self.collaborative, kind, self.repeats and kind == NEXT_CHOICE
            )
            return Scorer(Features(retriever, ages), self.fitted.rankers.get(kind))

        return {kind: scorer(kind) for kind in (NEXT_CHOICE, NEW_ITEM)}

    @cached_property
    def _by_popularity(self) -> np.ndarray:
        offered = np.flatnonzero(self.availability.offered)
        return offered[np.argsort(-self.collaborative.statistics[offered, TREND], kind="stable")]

    @cached_property
    def _new_count(self) -> int:
        return int(np.count_nonzero(self.collaborative.new))

    @cached_property
    def _live_shares(self) -> np.ndarray:
        """How far each item is believed to be on sale. With dates, the ranker has learnt that itself."""
        sold = self.collaborative.statistics[:, COUNT] > 0
        share = 1 if self.population.protocol == "date" else self.availability.live_share(sold)
        return np.where(sold, 1, share).astype(np.float32)


@dataclass(frozen=True)
class InMemoryLabeller(Labeller):
    """One that was made in one process, and keeps the `snapshot` of all the log's users."""

    snapshot: Snapshot

    @classmethod
    def fit(
        cls,
        events: Events,
        content: Content,
        split: str | None = None,
        offered: np.ndarray | None = None,
        listed: np.ndarray | None = None,
        repeats: bool = False,
        seed: int = 0,
        workers: int | None = None,
    ) -> Self:
        """`split` is the one that `events` are the training rows of."""
        validation = Validation.of(events, split, seed)
        offered = np.ones(events.item_count, bool) if offered is None else offered
        availability = Availability.of(validation.clock, validation.item_rows > 0, offered, listed)
        fitted = fit(validation, content, availability, repeats, seed=seed, workers=workers)
        return cls.of(validation.timeline.snapshot(), content, availability, fitted, repeats, workers)

    @classmethod
    def of(
        cls,
        snapshot: Snapshot,
        content: Content,
        availability: Availability,
        fitted: Fitted,
        repeats: bool,
        workers: int | None = None,
    ) -> Self:
        """With rankers that have been fitted already."""
        tables = Collaborative.of(snapshot, content, availability.offered, availability.arrivals, workers)
        return cls(content, tables, availability, Population.of(snapshot), fitted, repeats, snapshot)


def _first_distinct(lists: list[Neighbours], count: int) -> Neighbours:
    """Each row's first `count` distinct items of some lists, in their order."""
    items, scores = (np.hstack(parts) for parts in zip(*lists, strict=True))
    is_first = np.zeros(items.size, bool)
    is_first[np.unique(np.arange(len(items))[:, None] << 32 | items, return_index=True)[1]] = True
    is_kept = is_first.reshape(items.shape) & (items >= 0)
    order = np.argsort(~is_kept, axis=1, kind="stable")[:, :count]
    items, scores = np.where(is_kept, items, -1), np.where(is_kept, scores, -np.inf)
    return Neighbours(np.take_along_axis(items, order, 1), np.take_along_axis(scores, order, 1))
