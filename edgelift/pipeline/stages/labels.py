"""The `pseudo_label` and `negative` edges."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa

from edgelift.compute import blocks, weighted_blocks
from edgelift.data.arrays import by_block, group_ranks, group_starts, sort_order
from edgelift.kernels.neighbours import Neighbours
from edgelift.pipeline.engine.block_store import Output, Work
from edgelift.pipeline.settings import Settings
from edgelift.pipeline.stage import Shuffle, Stage
from edgelift.pipeline.stages.catalogue import Catalogue
from edgelift.pipeline.stages.collaborative import CountCooccurrence
from edgelift.pipeline.stages.content import DescribeItems
from edgelift.pipeline.stages.edges import write_edges, write_neighbours
from edgelift.pipeline.stages.labeller import LearnRankers, load_labeller
from edgelift.pipeline.stages.prepare import Prepare
from edgelift.pipeline.stages.sources import Sources
from edgelift.transforms import walks
from edgelift.transforms.labels.candidates import NEW_ITEM, NEXT_CHOICE, Kind
from edgelift.transforms.labels.config import CONFIG
from edgelift.transforms.labels.kgpl_sampling import WALK_LABELS, draw_labels, draw_negatives
from edgelift.transforms.labels.new_items import Pairs, best_per_item, within_budget

BLOCK_USERS = 4096
#: The new-item labels that are sent together, and that are merged together.
BLOCK_PROPOSALS = 1_000_000


def relation_stages(sources: Sources, settings: Settings) -> list[Stage]:
    """The stages that write whichever of the two relations the settings ask for."""
    labels = _labels(sources, settings) if settings.wants("pseudo_label") else None
    new = None
    if isinstance(labels, RankedLabels) and labels.per_item:
        new = NewItemLabels(LikeliestUsers(labels), budgeted=settings.labels_per_item is None)
    stages: list[Stage] = [stage for stage in (labels, new) if stage]
    if settings.wants("negative", by_default=False):
        stages.append(Negatives(sources.prepared, labels, new, settings.negatives_per_user, settings.seed))
    return stages


def _labels(sources: Sources, settings: Settings) -> "Labels":
    prepared, count = sources.prepared, settings.labels_per_user
    if settings.recipe == "default" and settings.labeller == "default":
        items = DescribeItems.of(sources, settings.hops)
        per_item = CONFIG.labels_per_item if settings.labels_per_item is None else settings.labels_per_item
        rankers = LearnRankers(
            CountCooccurrence.of(items, for_validation=True), settings.repeats, per_item > 0
        )
        return RankedLabels(
            prepared, count, per_item, rankers, CountCooccurrence.of(items, for_validation=False)
        )
    kind = KgplLabels if settings.labeller == "kgpl" else WalkLabels
    return kind(prepared, count, sources.catalogue, settings.hops or walks.HOPS, settings.seed)


@dataclass(frozen=True)
class Labels(Stage):
    """Writes a block of users' next choices, and keeps them so that negatives can avoid them."""

    title = "pseudo_label"
    prepared: Prepare
    #: For each user; None leaves it to the labeller.
    count: int | None

    def blocks(self, work: Work) -> Sequence[range]:
        return _user_blocks(work, self.prepared)

    def label(self, work: Work, block: range, out: Output) -> Neighbours:
        raise NotImplementedError

    def run(self, work: Work, block: range, out: Output) -> None:
        found = self.label(work, block, out)
        out.array("items", found.indices)
        _write_labels(work, out, self.prepared, Pairs(*found.pairs(block.start)), NEXT_CHOICE)


@dataclass(frozen=True)
class RankedLabels(Labels):
    """The default labeller's. A block also proposes its likeliest users for each new item."""

    per_item: int
    rankers: LearnRankers
    tables: CountCooccurrence

    def blocks(self, work: Work) -> Sequence[range]:
        wholes = self.tables.sums.users.blocks(work)
        return [whole[part.start : part.stop] for whole in wholes for part in blocks(len(whole), BLOCK_USERS)]

    def label(self, work: Work, block: range, out: Output) -> Neighbours:
        labeller = load_labeller(work, self.rankers, self.tables)
        found, new = labeller.label(self.tables.sums.users.snapshot(work, block), self.count, self.per_item)
        out.table("new", pa.table(new._replace(users=new.users + block.start)._asdict()))
        out.metadata["proposals"] = len(new.items)
        return found


@dataclass(frozen=True)
class LikeliestUsers(Shuffle):
    """Keeps each new item's likeliest users, of those that the blocks of users proposed."""

    title = "pseudo_label"
    labels: RankedLabels

    def _proposals(self, work: Work) -> np.ndarray:
        return np.array([each["proposals"] for each in work.metadata(self.labels)])

    def blocks(self, work: Work) -> Sequence[int]:
        return range(self.row_count(work) // BLOCK_PROPOSALS + 1)

    def sources(self, work: Work) -> Sequence[range]:
        return weighted_blocks(proposals := self._proposals(work), BLOCK_PROPOSALS, len(proposals))

    def scatter(self, work: Work, source: range) -> Iterator[tuple[int, pa.Table]]:
        pairs = pa.concat_tables(work.table(self.labels, "new", number) for number in source)
        return by_block(pairs, pairs["items"].to_numpy() % len(self.blocks(work)))

    def row_count(self, work: Work) -> int:
        return int(self._proposals(work).sum())

    def run(self, work: Work, block: int, out: Output) -> None:
        best = best_per_item(map(_pairs, out.received), self.labels.per_item)
        for name, column in best._asdict().items():
            out.array(name, column)
        out.metadata["count"] = len(best.items)


@dataclass(frozen=True)
class NewItemLabels(Stage):
    """Writes each block of those."""

    title = "pseudo_label"
    best: LikeliestUsers
    #: Whether their number follows the share of choices that go to new items, as it does by default.
    budgeted: bool

    def blocks(self, work: Work) -> Sequence[range]:
        ends = np.cumsum([0, *(each["count"] for each in work.metadata(self.best))]).tolist()
        return [range(*pair) for pair in pairwise(ends)]

    def run(self, work: Work, block: range, out: Output) -> None:
        labels = self.best.labels
        best = Pairs(*(work.array(self.best, name, out.block) for name in Pairs._fields))

        def affordable() -> np.ndarray:
            share = labels.rankers.fitted(work).summary["new_items"]["share"]
            return within_budget(
                work.joined(self.best, "weights"), share, work.value(labels.prepared, "pairs")
            )

        if self.budgeted:
            best = best.take(work.shared(self.key, affordable)[block.start : block.stop])
        counts = {"items": int(np.count_nonzero(group_starts(best.items))), "labels": len(best.items)}
        out.add_to_manifest(labeller={"new_items": counts})
        best = best.take(sort_order(best.users))
        out.table("pairs", pa.table(best._asdict()))
        _write_labels(work, out, labels.prepared, best, NEW_ITEM)

    def items(self, work: Work, users: range) -> np.ndarray:
        """The new items that each of some users is labelled with, padded with -1."""

        def by_user() -> Pairs:
            numbers = range(len(work.metadata(self)))
            pairs = _pairs(pa.concat_tables(work.table(self, "pairs", number) for number in numbers))
            return pairs.take(sort_order(pairs.users))

        pairs = work.shared(self.key, by_user)
        pairs = pairs.take(np.arange(*np.searchsorted(pairs.users, [users.start, users.stop])))
        ranks = group_ranks(pairs.users)
        items = np.full((len(users), ranks.max(initial=-1) + 1), -1, np.int32)
        items[pairs.users - users.start, ranks] = pairs.items
        return items


@dataclass(frozen=True)
class WalkLabels(Labels):
    catalogue: Catalogue
    hops: int
    seed: int

    def label(self, work: Work, block: range, out: Output) -> Neighbours:
        def load() -> walks.Walks:
            adjacency = walks.sample_neighbours(self.catalogue.adjacency(work), walks.NEIGHBOURS, self.seed)
            return walks.Walks(
                self.prepared.histories(work), adjacency, self.hops, self.prepared.offered(work)
            )

        walker = work.shared(self.key, load)
        if walker.cap:
            out.add_to_manifest(caps=[f"pseudo_label: {walker.cap}"])
        return draw_labels(walker, _unseen(work, self.prepared), block, self.count or WALK_LABELS, self.seed)


@dataclass(frozen=True)
class KgplLabels(WalkLabels):
    """The same draws, weighted by a trained KGPL. Training needs every user, so there is one block."""

    def blocks(self, work: Work) -> Sequence[range]:
        return [range(work.value(self.prepared, "users"))]

    def label(self, work: Work, block: range, out: Output) -> Neighbours:
        from edgelift.trainers.labeller import kgpl_labels

        items = super().label(work, block, out).indices
        histories, triples = self.prepared.histories(work), self.catalogue.numbered_triples(work)
        return Neighbours.best(items, kgpl_labels(histories, triples, items, self.seed))


@dataclass(frozen=True)
class Negatives(Stage):
    title = "negative"
    prepared: Prepare
    labels: Labels | None
    new_item_labels: NewItemLabels | None
    count: int
    seed: int

    def blocks(self, work: Work) -> Sequence[range]:
        return self.labels.blocks(work) if self.labels else _user_blocks(work, self.prepared)

    def run(self, work: Work, block: range, out: Output) -> None:
        labelled = work.array(self.labels, "items", out.block) if self.labels else None
        if self.new_item_labels and labelled is not None:
            labelled = np.hstack([labelled, self.new_item_labels.items(work, block)])
        found = draw_negatives(_unseen(work, self.prepared), block, self.count, self.seed, labelled)
        write_neighbours(out, "negative", self.prepared.users(work), block, self.prepared.items(work), found)


def _user_blocks(work: Work, prepared: Prepare) -> list[range]:
    return blocks(work.value(prepared, "users"), BLOCK_USERS)


def _unseen(work: Work, prepared: Prepare) -> walks.UnseenItems:
    def load() -> walks.UnseenItems:
        return walks.UnseenItems.of(prepared.histories(work), offered=prepared.offered(work))

    return work.shared((prepared.key, "unseen"), load)


def _pairs(table: pa.Table) -> Pairs:
    return Pairs(*(column.to_numpy() for column in table.columns))


def _write_labels(work: Work, out: Output, prepared: Prepare, pairs: Pairs, kind: Kind) -> None:
    ends = prepared.users(work).at(pairs.users), prepared.items(work).at(pairs.items)
    write_edges(out, "pseudo_label", *ends, pairs.weights, label=pa.repeat(kind, len(pairs.users)))
