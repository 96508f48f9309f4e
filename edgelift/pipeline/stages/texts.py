"""Choosing each item's texts by their lengths, then bringing only those together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from edgelift.compute import blocks, weighted_blocks
from edgelift.data import markup, metadata
from edgelift.data.arrays import by_block, hash_texts, select_present, sort_order, values, with_columns
from edgelift.errors import EdgeliftError
from edgelift.pipeline.engine.block_store import Output, Work
from edgelift.pipeline.settings import TextChoice
from edgelift.pipeline.stage import Shuffle, Stage
from edgelift.pipeline.stages.fold import training_reviews
from edgelift.pipeline.stages.prepare import Prepare
from edgelift.pipeline.stages.read import Part, parts, required
from edgelift.pipeline.stages.validation import SetAside
from edgelift.transforms import texts

TEXTS_PER_BLOCK, REVIEWS_PER_BLOCK = 32_768, 1_000_000
_REVIEW_COLUMNS = "row", "user", "item", "split", "rating", "length", "hash"
#: The rank of an item's metadata. Its reviews follow from 0.
METADATA = -1


@dataclass(frozen=True)
class ShortlistReviews(Stage):
    """Each item's best training reviews in one block of users. It sees lengths and hashes, never a text.

    Those of rows that the labeller sets `aside` are shortlisted apart from the others.
    """

    title = "choose texts"
    prepared: Prepare
    choice: TextChoice
    aside: SetAside | None

    def blocks(self, work: Work) -> Sequence[int]:
        folds = enumerate(work.metadata(self.prepared.folded) if self.choice != "metadata" else [])
        return [number for number, each in folds if each["review_ratings"] is not None]

    def run(self, work: Work, block: int, out: Output) -> None:
        prepared = self.prepared
        rows = select_present(work.table(prepared.folded, "pairs", block), *_REVIEW_COLUMNS)
        rows = prepared.numbered(work, training_reviews(rows), block, "trained")
        items, is_aside, polarity = rows["item"].to_numpy(), np.zeros(len(rows), bool), np.zeros(len(rows))
        if self.aside:
            timeline = self.aside.timeline(work, prepared.trained_users(work)[block])
            is_aside = self.aside.validation(work).is_set_aside(timeline, rows["user"].to_numpy(), items)
        if self.choice == "polar":
            polarity = texts.polarity(values(rows, "rating", np.nan), self._rating_scale(work))
        rows = with_columns(rows.select(["row", "item", "length", "hash"]), aside=is_aside, polarity=polarity)
        best, _ = texts.best_per_item(
            2 * items.astype(np.int64) + is_aside, _keys(rows), texts.REVIEWS_PER_ITEM
        )
        out.table("reviews", rows.take(best))
        out.metadata["count"] = len(best)

    def _rating_scale(self, work: Work) -> list[float]:
        ends = [end for each in work.metadata(self.prepared.folded) for end in each["review_ratings"] or ()]
        if not ends:
            raise EdgeliftError("`--text polar` needs ratings. Name their column with --columns rating=NAME.")
        return ends


def _keys(reviews: pa.Table) -> list[np.ndarray]:
    """What the best reviews come first by."""
    return [-reviews["polarity"].to_numpy(), -reviews["length"].to_numpy(), reviews["hash"].to_numpy()]


@dataclass(frozen=True)
class ChooseTexts(Shuffle):
    """Picks a metadata row and reviews for each of a block of items.

    The reviews of rows that were set aside would give away the labeller's validation targets. They are used
    only for an item with no other text, which is then `late`: the validation takes it to have none.
    """

    title = "choose texts"
    shortlist: ShortlistReviews

    @property
    def prepared(self) -> Prepare:
        return self.shortlist.prepared

    def blocks(self, work: Work) -> Sequence[range]:
        item_count = work.value(self.prepared, "items")
        return blocks(item_count, -(-item_count // (self.row_count(work) // REVIEWS_PER_BLOCK + 1)))

    def sources(self, work: Work) -> Sequence[int]:
        return range(len(work.metadata(self.shortlist)))

    def scatter(self, work: Work, source: int) -> Iterator[tuple[int, pa.Table]]:
        reviews = work.table(self.shortlist, "reviews", source)
        return by_block(reviews, reviews["item"].to_numpy() // len(self.blocks(work)[0]))

    def row_count(self, work: Work) -> int:
        return sum(each["count"] for each in work.metadata(self.shortlist))

    def run(self, work: Work, block: range, out: Output) -> None:
        described = reviews = np.empty((3, 0), np.int64)
        late = np.empty(0, np.int32)
        if self.shortlist.choice != "reviews" and self.prepared.metadata:
            described = work.shared(self.key, lambda: self._metadata(work))
            described = described[:, (described[1] >= block.start) & (described[1] < block.stop)]
        if out.received:
            rows = pa.concat_tables(out.received)
            items, aside = rows["item"].to_numpy(), rows["aside"].to_numpy()
            late = items[aside][~np.isin(items[aside], np.concatenate([described[1], items[~aside]]))]
            rows = rows.filter(~aside | np.isin(items, late))
            best, ranks = texts.best_per_item(rows["item"].to_numpy(), _keys(rows), texts.REVIEWS_PER_ITEM)
            reviews = np.vstack([*(rows[name].to_numpy()[best] for name in ("row", "item")), ranks])
        for kind, columns in {"items": described, "interactions": reviews}.items():
            out.array(kind, columns.take(np.argsort(columns[0]), axis=1))
        out.array("late", np.unique(late))
        out.array(
            "counts", np.bincount(np.append(described[1], reviews[1]) - block.start, minlength=len(block))
        )

    def _metadata(self, work: Work) -> np.ndarray:
        """Rows of input row, item and rank: each item's best row of those that have text."""
        rows = required(work, self.prepared.metadata, ["title", "length", "hash"])
        items = self.prepared.described_items(work)
        best = metadata.best_rows(rows, np.where(rows["length"].to_numpy() > 0, items, -1))
        return np.vstack([best, items[best], np.full(len(best), METADATA)])

    def among(self, work: Work, part: Part) -> np.ndarray:
        """The same three rows, for what was chosen of one stored batch."""
        kind, numbers = part.stage.kind, range(len(work.metadata(self)))
        chosen = work.shared((self.key, kind), lambda: [work.array(self, kind, number) for number in numbers])
        ends = part.rows.start, part.rows.stop
        return np.hstack([each[:, slice(*np.searchsorted(each[0], ends))] for each in chosen])

    def late_items(self, work: Work) -> np.ndarray:
        return work.joined(self, "late")


@dataclass(frozen=True)
class Texts(Shuffle):
    """The chosen texts, cleaned and grouped in blocks of items: `item`, `weight`, `hash` and `text`."""

    title = "gather texts"
    chosen: ChooseTexts

    def blocks(self, work: Work) -> Sequence[range]:
        def cut() -> list[range]:
            return weighted_blocks(counts := work.joined(self.chosen, "counts"), TEXTS_PER_BLOCK, len(counts))

        return work.shared((self.key, "blocks"), cut)

    def sources(self, work: Work) -> Sequence[int]:
        return range(len(self._parts(work)))

    def _parts(self, work: Work) -> list[Part]:
        prepared = self.chosen.prepared
        return work.shared(
            self.key, lambda: parts(work, prepared.metadata) + parts(work, prepared.interactions)
        )

    def scatter(self, work: Work, source: int) -> Iterator[tuple[int, pa.Table]]:
        part = self._parts(work)[source]
        rows, items, ranks = self.chosen.among(work, part)
        if len(rows):
            found = part.texts(work).take(rows - part.rows.start)
            # Metadata was cleaned as it was read; reviews are cleaned only once they are chosen.
            found = markup.clean(found.combine_chunks()) if part.stage.kind == "interactions" else found
            table = pa.table({"item": items.astype(np.int32), "rank": ranks.astype(np.int8), "text": found})
            yield from by_block(table, np.digitize(items, [block.stop for block in self.blocks(work)]))

    def row_count(self, work: Work) -> int:
        return int(work.joined(self.chosen, "counts").sum())

    def run(self, work: Work, block: range, out: Output) -> None:
        empty = pa.schema({"item": pa.int32(), "rank": pa.int8(), "text": pa.string()}).empty_table()
        rows = pa.concat_tables([empty, *out.received]).drop_null()
        rows = rows.take(sort_order(rows["item"].to_numpy(), rows["rank"].to_numpy()))
        weights = texts.pooling_weights(rows["item"].to_numpy())
        columns = {
            "item": rows["item"],
            "weight": weights,
            "hash": hash_texts(rows["text"]),
            "text": rows["text"],
        }
        out.table("texts", pa.table(columns))
        out.metadata["count"] = len(rows)
        out.add_to_manifest(texts={"chosen": len(rows)})

    def count(self, work: Work) -> int:
        return sum(each["count"] for each in work.metadata(self))
