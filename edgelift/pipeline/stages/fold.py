"""Bringing each user's rows together with a shuffle, to order, split and fold them in blocks of users."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from edgelift.data import splits, tally
from edgelift.data.arrays import (
    by_block,
    find_ranges,
    is_filled,
    merge_ids,
    select_present,
    values,
    with_columns,
)
from edgelift.data.interactions import Log, fold, tied_with_training, usable_rows
from edgelift.data.rules import STRICT_SPLITS, Rules, Split
from edgelift.data.splits import LAST, TRAIN
from edgelift.errors import EdgeliftError
from edgelift.pipeline.engine.block_store import Output, Work
from edgelift.pipeline.stage import Shuffle, Stage
from edgelift.pipeline.stages import read
from edgelift.pipeline.stages.read import Part, Reads, no_rows, parts, required

#: A block of this many rows takes about 0.3 GB while it is folded.
ROWS_PER_BLOCK = 1_000_000


@dataclass(frozen=True)
class LogRows:
    """The log as it was read, and the rules for it."""

    reads: Reads
    #: With `--linked-only`: the links or, where items have their entities' ids, the triples.
    linked: Reads
    rules: Rules

    def parts(self, work: Work) -> list[Part]:
        return parts(work, self.reads)

    def filled(self, work: Work, name: str = "filled") -> frozenset[str]:
        return frozenset(column for stage in self.reads for column in work.value(stage, name))

    def split(self, work: Work) -> Split:
        return self.rules.split or ("given" if "split" in self.filled(work) else "none")

    def log(self, work: Work) -> Log:
        """All but the bounds of a split by shares, and the k-core, which each need a pass over the log."""
        split, rules = self.split(work), self.rules
        filled = self.filled(work, "filled_in_training" if split == "given" else "filled")
        bounds = splits.calendar_bounds(rules.cut, rules.horizon) if rules.cut else splits.NO_BOUNDS
        return Log(split, filled, bounds, self._linked_items(work) if self.linked else None)

    def check(self, work: Work) -> None:
        """Refuse rules that the log's columns cannot serve."""
        if not self.parts(work):
            raise no_rows(self.reads)
        check_columns(self.rules, self.filled(work))

    def _linked_items(self, work: Work) -> pa.ChunkedArray:
        table = required(work, self.linked)
        if self.linked[0].kind == "links":
            return table["item"]
        return pa.chunked_array(table["head"].chunks + table["tail"].chunks)


def check_columns(rules: Rules, filled: frozenset[str]) -> None:
    if rules.min_rating is not None and "rating" not in filled:
        raise EdgeliftError("--min-rating needs ratings. Name their column with --columns rating=NAME.")
    if (
        rules.events
        and "event" not in filled
        and not ("quantity" in filled and set(rules.events) == {"return"})
    ):
        raise EdgeliftError("--events needs the rows' events. Name their column with --columns event=NAME.")
    if rules.split == "given" and "split" not in filled:
        raise EdgeliftError("`--split given` needs --test, or a split column (--columns split=NAME).")
    if rules.cut and "time" not in filled:
        raise EdgeliftError("--cut needs the rows' times. Name their column with --columns time=NAME.")
    if rules.split in ("leave-last", "temporal") and not filled & {"time", "position"}:
        raise EdgeliftError(
            f"`--split {rules.split}` needs the rows' order. Name its column with --columns time=NAME or "
            "position=NAME (position=line if the lines are in order), or use `--split random`."
        )


@dataclass(frozen=True)
class CutDates(Stage):
    """The times at which a temporal split has its shares. It holds one number for each row."""

    title = "fold and split"
    rows: LogRows

    def run(self, work: Work, block: None, out: Output) -> None:
        self.rows.check(work)
        log, moments = self.rows.log(work), []
        for part in self.rows.parts(work):
            table, _ = usable_rows(part.table(work), self.rows.rules, log)
            moments.append(values(table, log.clock, -LAST)[values(table, "weight", 1.0) > 0])
        out.metadata["bounds"] = splits.quantile_bounds(np.concatenate(moments), self.rows.rules.shares)


@dataclass(frozen=True)
class FoldLog(Shuffle):
    """Each block is a range of user ids, and stores the tables of `interactions.Folded`."""

    title = "fold and split"
    rows: LogRows
    dates: CutDates | None
    core: "KCore | None" = None
    #: Whether it only serves a `KCore`, and so applies no split but a strict one.
    is_first_pass: bool = False

    @classmethod
    def of(cls, rows: LogRows) -> "FoldLog":
        """The stage, behind the passes over the whole log that its rules need."""
        rules = rows.rules
        dates = CutDates(rows) if rules.split == "temporal" and not rules.cut else None
        needs_pairs = rules.k_core or rules.split == "random"
        return cls(rows, dates, KCore(cls(rows, dates, is_first_pass=True)) if needs_pairs else None)

    def _starts(self, work: Work) -> pa.Array:
        """The first user of each block but the first: quantiles of a sample of the rows."""

        def find() -> pa.Array:
            sample = sorted(user for stage in self.rows.reads for user in work.value(stage, "users"))
            count = -(-self.row_count(work) // ROWS_PER_BLOCK)
            starts = {sample[len(sample) * block // count] for block in range(1, count)}
            return pa.array(sorted(starts), pa.string())

        return work.shared((self.key, "starts"), find)

    def _parts(self, work: Work) -> list[Part]:
        return work.shared((self.key, "parts"), lambda: self.rows.parts(work))

    def blocks(self, work: Work) -> Sequence[int]:
        self.rows.check(work)
        return range(len(self._starts(work)) + 1)

    def sources(self, work: Work) -> Sequence[int]:
        return range(len(self._parts(work)))

    def row_count(self, work: Work) -> int:
        return self._parts(work)[-1].rows.stop

    def scatter(self, work: Work, source: int) -> Iterator[tuple[int, pa.Table]]:
        part = self._parts(work)[source]
        table = part.table(work)
        if "length" in table.column_names:
            table = table.append_column("row", pa.arange(part.rows.start, part.rows.stop))
        if part.stage.options["columns"].get("position") == "line":  # which counts from 0 in each file
            earlier = self.rows.reads[: self.rows.reads.index(part.stage)]
            lines = sum(work.metadata(stage)[0].get("last_position", -1) + 1 for stage in earlier)
            table = with_columns(table, position=pc.add(table["position"], lines))
        return by_block(table, find_ranges(table["user"], self._starts(work)))

    def run(self, work: Work, block: int, out: Output) -> None:
        rows = pa.concat_tables([read.NO_INTERACTIONS, *out.received], promote_options="default")
        log = work.shared((self.key, "log"), lambda: self._log(work))
        folded = fold(rows, self.rows.rules, log)
        for name in ("users", "items"):
            out.table(name, pa.table({"id": getattr(folded, name)}))
        keys = ["user", "item", "split"]
        out.table("keys", folded.pairs.select(keys))
        out.table("pairs", folded.pairs)
        out.metadata.update(pairs=len(folded.pairs), events=len(folded.events), dropped=folded.dropped)
        if not self.is_first_pass:
            out.table("events", folded.events)
            out.metadata.update(
                training_events=int(np.sum(folded.events["split"].to_numpy() == TRAIN)),
                review_ratings=_review_ratings(folded.pairs),
                tied=tied_with_training(folded) if log.split == "leave-last" else 0,
                tally=tally.of_rows(rows),
            )

    def _log(self, work: Work) -> Log:
        log = self.rows.log(work)
        if self.is_first_pass and log.split not in STRICT_SPLITS:
            log = replace(log, split="none")
        if self.dates:
            log = replace(log, bounds=tuple(work.value(self.dates, "bounds")))
        if self.core and log.split == "random":
            log = replace(log, bounds=tuple(work.value(self.core, "bounds")))
        if self.core and self.rows.rules.k_core:
            log = replace(
                log, core=(work.table(self.core, "users")["id"], work.table(self.core, "items")["id"])
            )
        return log

    def ids(self, work: Work, name: str, block: int) -> pa.Array:
        """A block's `users` or `items`."""
        return work.table(self, name, block)["id"].combine_chunks()

    def numbers(self, work: Work) -> range:
        """The blocks' numbers, once the stage has finished."""
        return range(len(work.metadata(self)))


def training_reviews(pairs: pa.Table) -> pa.Table:
    """The training pairs that have a review."""
    return pairs.filter((pairs["split"].to_numpy() == TRAIN) & (values(pairs, "length", 0) > 0))


def _review_ratings(pairs: pa.Table) -> list[float] | None:
    """The lowest and the highest rating of those, if any has one; None if there is no such pair."""
    if not len(reviews := training_reviews(select_present(pairs, "split", "length", "rating"))):
        return None
    return list(pc.min_max(reviews["rating"]).as_py().values()) if is_filled(reviews, "rating") else []


@dataclass(frozen=True)
class KCore(Stage):
    """Finds the k-core, and the bounds of a random split of it. Both need all pairs at once."""

    title = "fold and split"
    folded: FoldLog

    def run(self, work: Work, block: None, out: Output) -> None:
        folded, rules = self.folded, self.folded.rows.rules
        item_ids = pa.array([], pa.string())
        user_ids: list[pa.Array] = []
        users, items, keys = [], [], []
        for number in folded.numbers(work):
            pairs = work.table(folded, "pairs" if rules.split == "random" else "keys", number)
            pairs = pairs.filter(pairs["split"].to_numpy() == TRAIN)
            if rules.split == "random":
                keys.append(splits.random_keys(pairs["draw"].to_numpy()))
            if rules.k_core:
                item_ids, places = merge_ids(item_ids, folded.ids(work, "items", number))
                items.append(places[pairs["item"].to_numpy()])
                users.append(pairs["user"].to_numpy() + sum(map(len, user_ids)))
                user_ids.append(folded.ids(work, "users", number))
        inside: np.ndarray | slice = slice(None)
        if rules.k_core:
            ends = np.concatenate(users), np.concatenate(items)
            inside = splits.in_core(*ends, rules.k_core)
            out.table("users", pa.table({"id": pa.chunked_array(user_ids).take(np.unique(ends[0][inside]))}))
            out.table("items", pa.table({"id": item_ids.take(np.unique(ends[1][inside]))}))
        if keys:
            out.metadata["bounds"] = splits.quantile_bounds(np.concatenate(keys)[inside], rules.shares)
