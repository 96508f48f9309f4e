"""The labeller's collaborative features: indexed by blocks of users, then counted by blocks of items."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np
import pyarrow as pa

from edgelift.compute import weighted_blocks
from edgelift.pipeline.engine.block_store import Output, Work
from edgelift.pipeline.stage import Stage
from edgelift.pipeline.stages.content import DescribeItems
from edgelift.pipeline.stages.fields import load_fields, read_fields, store_fields
from edgelift.pipeline.stages.validation import SetAside
from edgelift.transforms.labels.collaborative import Collaborative, Totals, item_sums
from edgelift.transforms.labels.config import CONFIG
from edgelift.transforms.labels.cooccurrence import Postings
from edgelift.transforms.labels.fit import availability_in
from edgelift.transforms.labels.popularity import ItemSums, add_sums
from edgelift.transforms.labels.population import Population
from edgelift.transforms.labels.snapshots import Snapshot

#: Every block of items visits every block of users, so they are few, until one takes about 0.3 GB.
MIN_BLOCK_PAIRS, MAX_BLOCK_PAIRS, BLOCKS_WANTED, BLOCK_ITEMS = 100_000, 500_000, 32, 65_536


@dataclass(frozen=True)
class IndexUsers(Stage):
    """Each block of users' snapshot, its index by item, and its sums for each item.

    That is of all training rows or, `for_validation`, of those that were not set aside. A log that is not
    sampled needs no blocks for that, since its folds are counted as they are learnt from.
    """

    title = "count co-occurrence"
    aside: SetAside
    for_validation: bool

    def blocks(self, work: Work) -> Sequence[range]:
        is_needed = not self.for_validation or all(
            work.value(self.aside, key) for key in ("is_sample", "folds")
        )
        return self.aside.user_blocks(work) if is_needed else []

    def run(self, work: Work, block: range, out: Output) -> None:
        timeline = self.aside.timeline(work, block)
        snapshot = self.aside.validation(work).base(timeline) if self.for_validation else timeline.snapshot()
        if not self.for_validation:
            store_fields(out, "snapshot", snapshot)
        store_fields(out, "postings", Postings.of(snapshot))
        sums = item_sums(snapshot)
        items = np.flatnonzero(sums["count"])
        out.table("sums", pa.table({"item": items, **{name: column[items] for name, column in sums.items()}}))
        out.metadata["population"] = asdict(Population.of(snapshot))

    def population(self, work: Work) -> Population:
        return Population.joined([Population(**each["population"]) for each in work.metadata(self)])

    def snapshot(self, work: Work, users: range) -> Snapshot:
        """Of some users who lie in one block."""
        number, block = next(each for each in enumerate(self.blocks(work)) if users.start in each[1])
        whole = read_fields(work, self, "snapshot", Snapshot, range(number, number + 1))
        return whole.select(np.arange(users.start, users.stop) - block.start)


@dataclass(frozen=True)
class SumItems(Stage):
    """Adds the blocks' sums up."""

    title = "count co-occurrence"
    users: IndexUsers
    items: DescribeItems

    def run(self, work: Work, block: None, out: Output) -> None:
        users, aside = self.users, self.users.aside
        if not work.metadata(users):
            return
        validation, available = aside.validation(work), aside.availability(work)
        if users.for_validation:
            available = availability_in(validation.folds[0], validation, available)
        content = self.items.content(work, users.for_validation)
        totals = Totals.of(
            self._sums(work, len(available.offered)), content, available.offered, available.arrivals
        )
        store_fields(out, "totals", totals)
        if not users.for_validation:
            out.add_to_manifest(caps=users.population(work).caps(totals.counts))

    def _sums(self, work: Work, item_count: int) -> ItemSums:
        totals: ItemSums = {}
        for number in range(len(work.metadata(self.users))):
            table = work.table(self.users, "sums", number)
            sums = {name: table[name].to_numpy() for name in table.column_names[1:]}
            totals = totals or {name: np.zeros(item_count, np.float32) for name in sums}
            add_sums(totals, table["item"].to_numpy(), sums)
        return totals


@dataclass(frozen=True)
class CountCooccurrence(Stage):
    title = "count co-occurrence"
    sums: SumItems

    @classmethod
    def of(cls, items: DescribeItems, for_validation: bool) -> "CountCooccurrence":
        return cls(SumItems(IndexUsers(items.sources.aside, for_validation), items))

    def blocks(self, work: Work) -> Sequence[range]:
        if not work.metadata(self.sums.users):
            return []
        counts = np.minimum(load_fields(work, self.sums, "totals", Totals).counts, CONFIG.cooccurrence_users)
        pairs = int(np.clip(counts.sum(dtype=float) / BLOCKS_WANTED, MIN_BLOCK_PAIRS, MAX_BLOCK_PAIRS))
        return weighted_blocks(counts, pairs, BLOCK_ITEMS)

    def run(self, work: Work, block: range, out: Output) -> None:
        users, totals = self.sums.users, load_fields(work, self.sums, "totals", Totals)
        postings = (
            read_fields(work, users, "postings", Postings, range(number, number + 1))
            for number in range(len(work.metadata(users)))
        )
        content = self.sums.items.content(work, users.for_validation)
        store_fields(out, "collaborative", Collaborative.of_block(block, totals, content, postings))

    def tables(self, work: Work) -> Collaborative:
        return load_fields(work, self, "collaborative", Collaborative)
