"""Setting training rows aside for the labeller's internal validation, before anything is fitted on them."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from edgelift.compute import weighted_blocks
from edgelift.data import schema
from edgelift.data.arrays import group_starts, values, where, with_columns
from edgelift.data.events import Events
from edgelift.pipeline.engine.block_store import Output, Work
from edgelift.pipeline.stage import Stage
from edgelift.pipeline.stages import fold
from edgelift.pipeline.stages.fields import load_fields, store_fields
from edgelift.pipeline.stages.prepare import Prepare
from edgelift.transforms.labels.availability import Availability
from edgelift.transforms.labels.snapshots import Clock, Timeline
from edgelift.transforms.labels.validation import Fold, Validation, sample_users


@dataclass(frozen=True)
class SetAside(Stage):
    """It reads the rows a block at a time, and keeps those of the users that it validates on."""

    title = "set validation rows aside"
    prepared: Prepare
    seed: int

    def run(self, work: Work, block: None, out: Output) -> None:
        prepared = self.prepared
        user_count, item_count = work.value(prepared, "users"), work.value(prepared, "items")
        row_count = sum(each["training_events"] for each in work.metadata(prepared.folded))
        numbers = sample_users(user_count, row_count, self.seed)
        is_sampled, sample = np.bincount(numbers, minlength=user_count) > 0, []
        user_rows, item_rows = np.zeros(user_count, np.int64), np.zeros(item_count, np.int64)
        for rows in prepared.events(work, range(user_count)):
            np.add.at(user_rows, rows["user_index"].to_numpy(), 1)
            np.add.at(item_rows, rows["item_index"].to_numpy(), 1)
            sample.append(where(rows, is_sampled[rows["user_index"].to_numpy()]))
        events = _events(sample, len(numbers), item_count)
        validation = Validation.of(events, prepared.rules.split, self.seed, numbers, item_rows)
        availability = Availability.of(
            validation.clock, item_rows > 0, prepared.offered(work), prepared.listed(work)
        )
        store_fields(out, "availability", availability)
        store_fields(out, "clock", validation.clock)
        store_fields(out, "timeline", validation.timeline)
        for number, each in enumerate(validation.folds):
            store_fields(out, f"fold{number}", each)
        out.array("item_rows", item_rows)
        user_blocks = weighted_blocks(user_rows, fold.ROWS_PER_BLOCK, user_count)
        out.metadata.update(
            folds=len(validation.folds),
            is_sample=validation.is_sample,
            user_blocks=[(users.start, users.stop) for users in user_blocks],
        )

    def validation(self, work: Work) -> Validation:
        folds = [
            load_fields(work, self, f"fold{number}", Fold) for number in range(work.value(self, "folds"))
        ]
        clock = load_fields(work, self, "clock", Clock)
        timeline = load_fields(work, self, "timeline", Timeline)
        return Validation(clock, timeline, folds, work.array(self, "item_rows"))

    def availability(self, work: Work) -> Availability:
        return load_fields(work, self, "availability", Availability)

    def user_blocks(self, work: Work) -> list[range]:
        """The users, in ranges of about equally many rows. Only the log decides them, not its files."""
        return [range(*ends) for ends in work.value(self, "user_blocks")]

    def timeline(self, work: Work, users: range) -> Timeline:
        """The rows of some users, on the whole log's clock."""
        validation = self.validation(work)
        if len(users) == work.value(self.prepared, "users") and not validation.is_sample:
            return validation.timeline
        clock = validation.clock
        tables = [_filled(rows, clock) for rows in self.prepared.events(work, users)]
        events = _events(tables, len(users), work.value(self.prepared, "items"))
        return Timeline.of(events, clock, np.arange(users.start, users.stop))


def _filled(rows: pa.Table, clock: Clock) -> pa.Table:
    """With the columns that the log's clock needs, which may be empty for just these users."""
    if clock.protocol != "random":
        rows = with_columns(rows, step=values(rows, "step", -1))
    if clock.times is not None:
        rows = with_columns(rows, time=pa.array(values(rows, "time", clock.times[0]), schema.TIME))
    return rows


def _events(tables: list[pa.Table], user_count: int, item_count: int) -> Events:
    """With the users numbered from 0."""
    rows = pa.concat_tables(tables, promote_options="default")
    users = np.cumsum(group_starts(rows["user_index"].to_numpy()), dtype=np.int32) - 1
    return Events.from_table(with_columns(rows, user_index=users), (user_count, item_count))
