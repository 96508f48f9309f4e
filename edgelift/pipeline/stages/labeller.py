"""Fitting the default labeller's rankers, and putting it together."""

from dataclasses import dataclass
from typing import get_args

from edgelift.compute import source_hash
from edgelift.pipeline.engine.block_store import Output, Work
from edgelift.pipeline.stage import Stage
from edgelift.pipeline.stages.collaborative import CountCooccurrence
from edgelift.pipeline.stages.fields import load_fields, store_fields
from edgelift.transforms.labels.candidates import Kind
from edgelift.transforms.labels.fit import Fitted, fit
from edgelift.transforms.labels.labeller import Labeller
from edgelift.transforms.labels.ranker import Ranker


@dataclass(frozen=True)
class LearnRankers(Stage):
    """Its work is bounded, since it learns from a sample of a long log's users."""

    title = "learn pseudo-labels"
    fold: CountCooccurrence
    repeats: bool
    new_items: bool

    def run(self, work: Work, block: None, out: Output) -> None:
        aside, content = self.fold.sums.users.aside, self.fold.sums.items.content(work, for_validation=True)
        tables = self.fold.tables(work) if work.metadata(self.fold) else None
        options = self.repeats, self.new_items, aside.seed, work.threads
        fitted = fit(aside.validation(work), content, aside.availability(work), *options, tables)
        for kind, ranker in fitted.rankers.items():
            store_fields(out, f"ranker.{kind}", ranker, keep=True)
        out.metadata["summary"] = fitted.summary
        # The kept rankers suit only the code that computed their features.
        out.add_to_manifest(labeller=fitted.summary | {"code": source_hash()})

    def fitted(self, work: Work) -> Fitted:
        kinds = [kind for kind in get_args(Kind) if f"ranker.{kind}" in work.metadata(self)[0]]
        return Fitted(
            {kind: load_fields(work, self, f"ranker.{kind}", Ranker) for kind in kinds},
            work.value(self, "summary"),
        )


def load_labeller(work: Work, rankers: LearnRankers, tables: CountCooccurrence) -> Labeller:
    def load() -> Labeller:
        users, items = tables.sums.users, tables.sums.items
        parts = (
            items.content(work),
            tables.tables(work),
            users.aside.availability(work),
            users.population(work),
        )
        return Labeller(*parts, rankers.fitted(work), rankers.repeats)

    return work.shared((rankers.key, "labeller"), load)
