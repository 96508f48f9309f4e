"""Learning both rankers, and the number and weight of labels, from the training rows alone."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from edgelift.data.arrays import mix
from edgelift.transforms.labels import diagnostics
from edgelift.transforms.labels.ablation import Ablation, Outcome
from edgelift.transforms.labels.availability import Availability
from edgelift.transforms.labels.candidates import NEW_ITEM, NEXT_CHOICE, Kind, Retriever
from edgelift.transforms.labels.collaborative import Collaborative
from edgelift.transforms.labels.config import CONFIG
from edgelift.transforms.labels.content import Content
from edgelift.transforms.labels.features import Features
from edgelift.transforms.labels.queries import Queries
from edgelift.transforms.labels.ranker import Ranker
from edgelift.transforms.labels.scorer import Scorer
from edgelift.transforms.labels.stand_in import choose_labels
from edgelift.transforms.labels.validation import Fold, Validation


@dataclass(frozen=True)
class Fitted:
    """All that `fit` learns. A kind with no ranker keeps its candidates in the retriever's order."""

    rankers: dict[Kind, Ranker]
    #: The manifest's `labeller`, which docs/lift.md describes.
    summary: dict[str, Any]


def fit(
    validation: Validation,
    content: Content,
    availability: Availability,
    repeats: bool = False,
    new_items: bool = True,
    seed: int = 0,
    workers: int | None = None,
    whole_log_tables: Collaborative | None = None,
) -> Fitted:
    """Beyond building each fold's tables, the cost is bounded. The result does not depend on `workers`.

    `content` must owe nothing to the rows that `validation` sets aside. If that holds a sample of the users,
    give its one fold's tables, counted from all users.
    """
    kinds = [NEXT_CHOICE, NEW_ITEM] if new_items else [NEXT_CHOICE]
    ablations, new_shares = {kind: Ablation(seed, workers) for kind in kinds}, []
    for number, fold in enumerate(validation.folds):
        past, then = (
            validation.timeline.snapshot(fold.past, fold.now),
            availability_in(fold, validation, availability),
        )
        tables = whole_log_tables or Collaborative.of(past, content, then.offered, then.arrivals, workers)
        for kind, ablation in ablations.items():
            with_repeats = repeats and kind == NEXT_CHOICE
            future = validation.targets(fold, with_repeats)
            for part, is_judged in _judged_parts(validation, number, kind, tables):
                features = Features(Retriever(content, part, kind, with_repeats), then.listing_ages)
                ablation.add(Queries.sample(features, past, future, is_judged, len(validation.folds), seed))
            if kind == NEW_ITEM:
                returning = np.flatnonzero(np.diff(future.indptr) * past.lengths)
                new_shares.append((future @ tables.new)[returning] / np.diff(future.indptr)[returning])

    outcomes = {kind: outcome for kind in kinds if (outcome := ablations.pop(kind).conclude())}
    choices = outcomes.get(NEXT_CHOICE)
    count, trust = _count_and_trust(choices, seed, workers)
    summary = diagnostics.summarise(
        choices and choices.diagnostics, validation.timeline.protocol, trust, count
    )
    rankers = {kind: outcome.final for kind, outcome in outcomes.items() if outcome.final}
    if new_items:
        found = outcomes[NEW_ITEM].diagnostics if NEW_ITEM in rankers else None
        share = float(np.concatenate(new_shares).mean()) if found else 0
        summary["new_items"] = diagnostics.summarise_new(found, share)
    return Fitted(rankers, summary)


def availability_in(fold: Fold, validation: Validation, availability: Availability) -> Availability:
    """Without dates, nothing says who would have chosen the items that never sold, so they are left out."""
    if validation.clock.protocol == "date":
        return availability.at(fold.now)
    return Availability(availability.offered & (validation.item_rows > 0))


def _judged_parts(
    validation: Validation, fold: int, kind: Kind, tables: Collaborative
) -> list[tuple[Collaborative, bool | None]]:
    """What trial rankers are kept from: the latest dates or, without dates, random users or new items.

    A ranker could learn a few hidden items by heart, so it is judged on others.
    """
    folds = len(validation.folds)
    if validation.timeline.protocol == "date":
        return [(tables, fold < round(CONFIG.judged_share * folds) if folds > 1 else None)]
    if kind == NEXT_CHOICE:
        return [(tables, None)]
    judged = mix(np.arange(len(tables.new), dtype=np.uint64), 0) % 2 == 0
    return [(replace(tables, new=tables.new & (judged == side)), side) for side in (True, False)]


def _count_and_trust(outcome: Outcome | None, seed: int, workers: int | None) -> tuple[int, float]:
    if outcome is None:
        return CONFIG.label_counts[0], CONFIG.unjudged_trust
    if not outcome.diagnostics.used:
        return CONFIG.label_counts[0], CONFIG.min_trust
    return choose_labels(outcome.latest, Scorer(outcome.latest.features, outcome.trial), seed, workers)
