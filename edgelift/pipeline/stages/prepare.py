"""Numbering the users and the catalogue, and the training rows under those numbers."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from edgelift.data import account, joins, metadata, tally
from edgelift.data.arrays import (
    Column,
    find_ids,
    number_ids,
    select_present,
    where,
    with_columns,
)
from edgelift.data.edges import Nodes
from edgelift.data.histories import Histories
from edgelift.data.rules import STRICT_SPLITS, Rules
from edgelift.data.splits import TEST, TRAIN, VALID
from edgelift.errors import EdgeliftError
from edgelift.kernels.sorted_ids import find_in_sorted, sorted_union
from edgelift.pipeline.engine.block_store import Output, Work
from edgelift.pipeline.stage import Stage
from edgelift.pipeline.stages.fold import FoldLog
from edgelift.pipeline.stages.read import Reads, gather, names, required


@dataclass(frozen=True)
class Prepare(Stage):
    """Gives users and items their indices. It holds their ids, and four bytes for each training pair."""

    title = "number users and items"
    folded: FoldLog
    metadata: Reads
    excluded: Reads

    @property
    def rules(self) -> Rules:
        return self.folded.rows.rules

    @property
    def interactions(self) -> Reads:
        return self.folded.rows.reads

    def run(self, work: Work, block: None, out: Output) -> None:
        log, folds = self.folded.rows.log(work), work.metadata(self.folded)
        dropped = sum((Counter(each["dropped"]) for each in folds), Counter[str]())
        totals = tally.merged([each["tally"] for each in folds])
        if not any(each["pairs"] for each in folds):
            raise EdgeliftError(_why_no_rows(self.rules, dropped, totals))
        logged = self._logged_items(work, only_training=log.split in STRICT_SPLITS)
        described = self._described(work) if self.metadata else None
        listed, listings = number_ids(pa.array([], pa.string()) if described is None else described["id"])
        cold = listed if log.linked is None else listed.filter(pc.is_in(listed, log.linked))
        items = logged if self.rules.k_core else sorted_union(logged, cold)
        users, counts = self._number(work, items, out)
        if not counts[TRAIN]:
            remedy = "Choose a later --cut" if self.rules.cut else "Use `--split none`, or give more rows"
            raise EdgeliftError(f"The `{log.split}` split leaves no training row. {remedy}.")

        out.table("items", pa.table({"id": items}))
        out.array("logged", find_in_sorted(items, logged) >= 0)
        if described is not None:
            out.array("described", places := find_in_sorted(listed, items)[listings])
            join = checked_join(
                logged, described["id"], self.metadata, "Name the id column with --item-columns id=NAME"
            )
            out.add_to_manifest(joins={"items": join})
        self._offer(work, items, None if described is None else (described, places), out)
        dropped["outside_catalogue"] = sum(each["pairs"] for each in folds) - sum(counts)
        out.metadata.update(
            ordered=bool(log.filled & {"time", "position"}),
            items=len(items),
            held_out=counts[VALID] + counts[TEST],
        )
        out.add_to_manifest(
            settings={"split": log.split},
            rows={"interactions": {"kept": sum(counts), "dropped": dict(dropped)}},
            heldout={"valid": counts[VALID], "test": counts[TEST]},
            log=tally.for_manifest(totals, self.rules, users, logged)
            | {"tied_test_rows": sum(each["tied"] for each in folds)},
        )

    def _described(self, work: Work) -> pa.Table:
        return required(work, self.metadata, ["id", "available", "listed"])

    def _logged_items(self, work: Work, only_training: bool) -> pa.Array:
        """The items of the kept rows, or of the training rows."""
        found = pa.array([], pa.string())
        for number in self.folded.numbers(work):
            keys = work.table(self.folded, "keys", number)
            keys = where(keys, keys["split"].to_numpy() == TRAIN) if only_training else keys
            present = np.flatnonzero(np.bincount(keys["item"].to_numpy()))
            found = sorted_union(found, self.folded.ids(work, "items", number).take(present))
        return found

    def _number(self, work: Work, items: pa.Array, out: Output) -> tuple[pa.ChunkedArray, list[int]]:
        """Store the users, histories and each block's indices. Returns the users and the splits' sizes."""
        users: list[pa.Array] = []
        trained: list[pa.Array] = []
        lengths, histories, counts = [np.zeros(1, np.int64)], [], np.zeros(3, np.int64)
        for number in self.folded.numbers(work):
            keys, ids = work.table(self.folded, "keys", number), self.folded.ids(work, "users", number)
            indices = find_in_sorted(self.folded.ids(work, "items", number), items)
            keys = with_columns(keys, item=indices[keys["item"].to_numpy()])
            keys = where(keys, keys["item"].to_numpy() >= 0)
            training = where(keys, keys["split"].to_numpy() == TRAIN)
            numbering = {}
            for name, rows, found in (("all", keys, users), ("trained", training, trained)):
                sizes = np.bincount(rows["user"].to_numpy(), minlength=len(ids))
                numbering[name] = (sum(map(len, found)) + np.cumsum(sizes > 0) - 1).astype(np.int32)
                found.append(ids.filter(sizes > 0))
            out.table(f"users{number}", pa.table(numbering))
            out.table(f"items{number}", pa.table({"index": indices}))
            lengths.append(sizes[sizes > 0])
            histories.append(training["item"].to_numpy())
            counts += np.bincount(keys["split"].to_numpy(), minlength=3)
        out.table("users", pa.table({"id": pa.chunked_array(users)}))
        out.table("trained", pa.table({"id": pa.chunked_array(trained)}))
        out.array("offsets", np.cumsum(np.concatenate(lengths)))
        out.array("histories", np.concatenate(histories))
        bounds = np.cumsum([0, *map(len, trained)]).tolist()
        out.metadata.update(users=bounds[-1], user_bounds=bounds, pairs=int(counts[TRAIN]))
        return pa.chunked_array(users), counts.tolist()

    def _offer(
        self, work: Work, items: pa.Array, described: tuple[pa.Table, np.ndarray] | None, out: Output
    ) -> None:
        """Store which items may be the target of an added edge, and since when each is listed.

        `described` has the rows of metadata, and the item of each.
        """
        offered, listed = np.ones(len(items), bool), None
        if described is not None:
            offered = metadata.available(*described, len(items))
            listed = metadata.listing_times(*described, len(items))
        counts: dict[str, Any] = {"unavailable": int((~offered).sum()), "excluded": 0}
        if (named := gather(work, self.excluded)) is not None:
            ids = pc.unique(named["item"])
            join = joins.coverage(ids, items)
            offered &= find_ids(items, ids) < 0
            counts["excluded"] = join["matched"]
            dropped = {"duplicate": len(named) - len(ids), "outside_catalogue": len(ids) - join["matched"]}
            out.add_to_manifest(
                rows={"exclude": {"kept": join["matched"], "dropped": dropped}}, joins={"exclude": join}
            )
        if not offered.any():
            raise EdgeliftError(
                "No item can be offered: each is excluded or unavailable. Check --exclude, and the column of "
                "--items that says what is available (`--item-columns available=` ignores it)."
            )
        out.array("offered", offered)
        if listed is not None:
            out.array("listed", listed)
        out.metadata["has_listed"] = listed is not None
        out.add_to_manifest(offered={"items": int(offered.sum()), **counts})

    # For later stages

    def items(self, work: Work) -> Nodes:
        """The catalogue, in the order of its indices."""
        return self._nodes(work, "item", "items")

    def users(self, work: Work) -> Nodes:
        """The users who have training rows, in the order of `histories`."""
        return self._nodes(work, "user", "trained")

    def all_users(self, work: Work) -> Nodes:
        return self._nodes(work, "user", "users")

    def _nodes(self, work: Work, node_type: str, name: str) -> Nodes:
        return work.shared(
            (self.key, name), lambda: Nodes(node_type, work.table(self, name)["id"].combine_chunks())
        )

    def described_items(self, work: Work) -> np.ndarray:
        """The item of each row of the metadata, or -1."""
        return work.array(self, "described")

    def logged_items(self, work: Work) -> pa.Array:
        """The ids of the items that are in the catalogue through their rows."""
        return self.items(work).ids.filter(np.array(work.array(self, "logged")))

    def offered(self, work: Work) -> np.ndarray:
        """For each item, False if it is excluded or unavailable."""
        return work.shared((self.key, "offered"), lambda: np.array(work.array(self, "offered")))

    def listed(self, work: Work) -> np.ndarray | None:
        """Each item's listing time in microseconds, or `metadata.UNKNOWN_TIME`; None if none is given."""
        return np.array(work.array(self, "listed")) if work.value(self, "has_listed") else None

    def histories(self, work: Work) -> Histories:
        def load() -> Histories:
            offsets, items = (work.array(self, name) for name in ("offsets", "histories"))
            return Histories(offsets, items, work.value(self, "items"), work.value(self, "ordered"))

        return work.shared((self.key, "histories"), load)

    def trained_users(self, work: Work) -> list[range]:
        """Those of `users` that each `FoldLog` block has."""
        return [range(*ends) for ends in pairwise(work.value(self, "user_bounds"))]

    def events(self, work: Work, users: range) -> Iterator[pa.Table]:
        """Some of those users' positive training rows, as `schema.EVENTS`, a `FoldLog` block at a time."""
        columns = ["user", "item", "weight", "event", *["time", "step"] * work.value(self, "ordered")]
        for number, held in enumerate(self.trained_users(work)):
            if max(held.start, users.start) < min(held.stop, users.stop):
                table = work.table(self.folded, "events", number)
                table = where(select_present(table, *columns), table["split"].to_numpy() == TRAIN)
                table = self.numbered(work, table, number, "trained")
                start, stop = np.searchsorted(table["user"], [users.start, users.stop])
                yield table[start:stop].rename_columns({"user": "user_index", "item": "item_index"})

    def numbered(self, work: Work, rows: pa.Table, block: int, users: str = "all") -> pa.Table:
        """Rows of one `FoldLog` block with their final indices, less those outside the catalogue."""
        rows = with_columns(
            rows,
            user=work.table(self, f"users{block}")[users].take(rows["user"]),
            item=work.table(self, f"items{block}")["index"].take(rows["item"]),
        )
        return where(rows, rows["item"].to_numpy() >= 0)


def _why_no_rows(rules: Rules, dropped: Counter[str], totals: dict[str, Any]) -> str:
    """Blame the last filter that had a row left to drop."""
    if dropped["after_horizon"]:
        return "Every row comes after --cut and its --horizon. Choose a later --cut."
    if dropped["outside_k_core"]:
        return f"--k-core {rules.k_core} keeps no row: the training rows are too sparse for it. Lower it."
    if dropped["unlinked_item"]:
        return (
            "--linked-only keeps no row: no item of the interactions is linked to an entity. Check --links."
        )
    if dropped["below_min_rating"] or dropped["no_rating"]:
        highest = "" if totals["max_rating"] is None else f"; ratings go up to {totals['max_rating']:g}"
        return f"--min-rating {rules.min_rating:g} keeps no row{highest}. Lower it."
    return (
        f"No row of the interactions is a positive: {account.reasons(dropped)}. Give the events' strengths "
        "with --events NAME=1, or ignore a column, as in `--columns event=` or `--columns quantity=`."
    )


def checked_join(logged: Column, ids: Column, reads: Reads, remedy: str) -> dict[str, Any]:
    """`joins.coverage` of a file about items, which is refused if it shares no id with them."""
    join = joins.coverage(logged, ids)
    if not join["matched"]:
        raise EdgeliftError(
            f"No item of the interactions is in {names(reads)}: its ids are like {pc.min(ids).as_py()!r}, "
            f"theirs like {pc.min(logged).as_py()!r}{account.near_misses(join)}. {remedy}, or check that the "
            "files belong together."
        )
    return join
