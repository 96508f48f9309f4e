"""From the rows of a log to ordered, split events, and to one row for each user and item.

Everything here looks at one user at a time, so a log is folded in independent blocks of users.
"""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from edgelift.data import feedback, splits
from edgelift.data.arrays import (
    Column,
    find_ids,
    group_ranks,
    group_starts,
    hash_texts,
    is_filled,
    mix,
    number_ids,
    run_numbers,
    select_present,
    sort_order,
    values,
    where,
    with_columns,
)
from edgelift.data.rules import Rules, Split
from edgelift.data.splits import AFTER_HORIZON, LAST, TEST, TRAIN, Bounds


@dataclass(frozen=True)
class Log:
    """What a block of users must know of the whole log."""

    split: Split = "none"
    #: The columns that any row fills. Under a given split, any training row.
    filled: frozenset[str] = frozenset()
    #: For a temporal or a random split.
    bounds: Bounds = splits.NO_BOUNDS
    #: Only these items are kept, if they are given.
    linked: Column | None = None
    #: The users and the items of the k-core, if there is one.
    core: tuple[Column, Column] | None = None

    @property
    def clock(self) -> str:
        """The column that a temporal split cuts."""
        return "time" if "time" in self.filled else "position"


class Folded(NamedTuple):
    """A block of users. In its tables, `user` and `item` are places in `users` (sorted) and `items`.

    Rows are grouped by user, oldest first, and have a `split`. A column that would be empty is left out.
    """

    users: pa.Array
    items: pa.Array
    #: Every positive row: `time`, `step`, `weight`, `event`, and `repeat` if an earlier split has its pair.
    events: pa.Table
    #: Each pair, from its rows in the first split that has it: the columns of an `interaction` edge, and
    #: `row`, `length` and `hash` of its first review. Before a random split, its seeded hash `draw`.
    pairs: pa.Table
    dropped: Counter[str]


def without_text(table: pa.Table, column: str = "review") -> pa.Table:
    """Swap a text column for its `length` and `hash`, which are enough to choose among texts."""
    texts = table[column]
    hashes = hash_texts(texts) if texts.null_count < len(texts) else np.zeros(len(texts), np.uint64)
    lengths = pc.utf8_length(texts).fill_null(0)
    return table.drop_columns(column).append_column("length", lengths).append_column("hash", pa.array(hashes))


def compact(table: pa.Table) -> pa.Table:
    """What `read_interactions` yields, without its empty columns and its text."""
    table = table.select(
        [name for name in table.column_names if name in ("user", "item") or is_filled(table, name)]
    )
    return without_text(table) if "review" in table.column_names else table


def usable_rows(rows: pa.Table, rules: Rules, log: Log) -> tuple[pa.Table, Counter[str]]:
    """The rows that pass every filter, as in `feedback.positives`, and how many failed each."""
    rows, dropped = feedback.positives(rows, rules)
    wanted = [("unlinked_item", "item", log.linked)] if log.linked is not None else []
    if log.core:
        wanted += [("outside_k_core", "user", log.core[0]), ("outside_k_core", "item", log.core[1])]
    for reason, column, ids in wanted:
        inside = find_ids(rows[column], ids) >= 0
        dropped[reason] += int((~inside & (values(rows, "weight", 1.0) > 0)).sum())
        rows = rows.filter(inside)
    return rows, dropped


def fold(rows: pa.Table, rules: Rules, log: Log) -> Folded:
    """Filter, order and split all `compact` rows of some users, and fold each pair's repeats into one row.

    The result does not depend on the order of the rows, or on which other users are in the block.
    """
    rows, dropped = usable_rows(rows, rules, log)
    user_ids, users = number_ids(rows["user"])
    item_ids, items = number_ids(rows["item"])
    draws = mix(hash_texts(user_ids, rules.seed)[users], hash_texts(item_ids, rules.seed)[items])
    given = values(rows, "split", TRAIN) if log.split == "given" else np.zeros(len(rows), np.int8)
    rows = with_columns(rows, user=users, item=items, draw=draws, split=given.astype(np.int8))
    if "basket" in rows.column_names:
        rows = with_columns(rows, basket=find_ids(rows["basket"], number_ids(rows["basket"].drop_null())[0]))
    rows = rows.take(_chronological(rows))

    positive = values(rows, "weight", 1.0) > 0
    starts = np.zeros(len(rows), bool)
    starts[positive] = _step_starts(where(rows, positive))
    assigned = _assign(rows, positive, starts, log)
    rows = with_columns(rows, split=assigned)
    if is_filled(rows, "time") or is_filled(rows, "position"):
        rows = with_columns(rows, step=np.cumsum(starts, dtype=np.int32))

    kept = positive & (assigned != AFTER_HORIZON)
    dropped["after_horizon"] = int((positive & ~kept).sum())
    if not positive.all():
        # A return acts within its own split, so one that is held out cannot change the training rows.
        cancelled = kept & feedback.taken_back(rows, _pair_keys(rows) << 2 | assigned)
        dropped["taken_back"] = int(cancelled.sum())
        kept &= ~cancelled
    events, pairs = _events_and_pairs(where(rows, kept))
    dropped["merged_duplicate"] = len(events) - len(pairs)
    if rules.split != "random":
        pairs = pairs.drop_columns("draw")
    return Folded(user_ids, item_ids, events, pairs, +dropped)


def _chronological(rows: pa.Table) -> np.ndarray:
    """The order by user, given split, time and position. Then come returns last, and a seeded hash.

    Tied rows of one pair put the best rated first, then the longest review.
    """
    draws = rows["draw"].to_numpy()
    keys = [
        rows["user"].to_numpy(),
        rows["split"].to_numpy(),
        values(rows, "time", -LAST),
        values(rows, "position", -LAST),
        (values(rows, "weight", 1.0) < 0).view(np.int8),
        (draws >> 33).astype(np.int32),  # quicker to sort than all 64 bits
    ]
    order = sort_order(*keys)
    runs = np.cumsum(group_starts(*(key[order] for key in keys)))
    if len(tied := np.flatnonzero(np.bincount(runs)[runs] > 1)):
        ties = rows.take(order[tied])
        details = [
            draws[order[tied]],
            -values(ties, "rating", -np.inf),
            -values(ties, "length", 0),
            *(values(ties, name, 0) for name in ("hash", "rank", "weight", "quantity", "basket")),
            *([number_ids(ties["event"].fill_null(""))[1]] if "event" in ties.column_names else []),
        ]
        order[tied] = order[tied][sort_order(runs[tied], *details)]
    return order


def _step_starts(rows: pa.Table) -> np.ndarray:
    new_owner = group_starts(rows["user"].to_numpy(), rows["split"].to_numpy())
    new_moment = new_owner | group_starts(values(rows, "time", -LAST), values(rows, "position", -LAST))
    return splits.step_starts(new_moment, np.cumsum(new_owner), values(rows, "basket", -1))


def _assign(rows: pa.Table, positive: np.ndarray, starts: np.ndarray, log: Log) -> np.ndarray:
    """Each row's split. `starts` marks the positive rows that begin a step."""
    if log.split == "random":
        return splits.by_bounds(splits.random_keys(rows["draw"].to_numpy()), log.bounds)
    if log.split == "temporal":
        assigned = splits.by_bounds(values(rows, log.clock, -LAST), log.bounds)
        if "basket" in rows.column_names and starts.any():  # a basket goes where its last row does
            latest = np.maximum.reduceat(assigned[positive], np.flatnonzero(starts[positive]))
            assigned[positive] = latest[np.cumsum(starts[positive]) - 1]
        return assigned
    if log.split == "leave-last":
        if "basket" not in log.filled:
            order = np.flatnonzero(positive)
            order = order[sort_order(rows["user"].to_numpy()[order], rows["item"].to_numpy()[order])]
            starts = np.zeros(len(rows), bool)
            starts[order[group_starts(_pair_keys(rows)[order])]] = True
        return splits.leave_last(rows["user"].to_numpy(), starts)
    return rows["split"].to_numpy()


def _events_and_pairs(rows: pa.Table) -> tuple[pa.Table, pa.Table]:
    """`Folded.events` and `Folded.pairs`, from the positive rows in their order."""
    users, assigned = rows["user"].to_numpy(), rows["split"].to_numpy()
    order = sort_order(users, rows["item"].to_numpy())
    new_pair = group_starts(_pair_keys(rows)[order])
    repeat = np.empty(len(rows), bool)
    repeat[order] = assigned[order] > assigned[order[new_pair]][np.cumsum(new_pair) - 1]
    events = with_columns(
        select_present(rows, "user", "item", "split", "time", "weight", "event"), repeat=repeat
    )
    if "step" in rows.column_names:
        events = with_columns(events, step=run_numbers(users, rows["step"].to_numpy()))

    own = ~repeat[order]
    order, firsts = order[own], np.flatnonzero(new_pair[own])
    counts = np.diff(firsts, append=len(order))

    def first_with(wanted: np.ndarray) -> np.ndarray:
        """Each pair's first row that is `wanted`, else its first."""
        return np.minimum.reduceat((~wanted[order]).astype(np.int64) << 32 | order, firsts) & 0xFFFFFFFF

    dated = first_with(values(rows, "time", -LAST) > -LAST)
    by_time = sort_order(dated)
    pairs = select_present(rows, "user", "item", "split", "time", "position", "draw").take(dated[by_time])
    pairs = with_columns(pairs, count=counts[by_time].astype(np.int32))

    def add(places: np.ndarray, **names: str) -> pa.Table:
        return with_columns(pairs, **{new: rows[old].take(places[by_time]) for new, old in names.items()})

    if "time" in rows.column_names:
        pairs = add(order[firsts + counts - 1], last_time="time")
    if "rating" in rows.column_names:
        pairs = add(first_with(~np.isnan(values(rows, "rating", np.nan))), rating="rating")
    if "length" in rows.column_names:
        names = {name: name for name in ("row", "length", "hash") if name in rows.column_names}
        pairs = add(first_with(values(rows, "length", 0) > 0), **names)
    if "rank" in rows.column_names:
        ranked = rows["rank"].to_numpy()[order].astype(np.int64) << 32 | order
        pairs = add(np.maximum.reduceat(ranked, firsts) & 0xFFFFFFFF, event="event")
    if "weight" in rows.column_names:
        pairs = with_columns(
            pairs, weight=np.maximum.reduceat(rows["weight"].to_numpy()[order], firsts)[by_time]
        )
    if "time" in rows.column_names:
        pairs = with_columns(pairs, position=_positions(pairs))
    return events, pairs


def _positions(pairs: pa.Table) -> pa.Array:
    """The input's positions. Where a user has only times, their pairs are numbered, to show how ties fell.

    Training pairs decide which, and are numbered first: their positions say nothing about held-out rows.
    """
    users, assigned = pairs["user"].to_numpy(), pairs["split"].to_numpy()
    order = sort_order(users, assigned)
    ranks = np.empty(len(pairs), np.int64)
    ranks[order] = group_ranks(users[order])
    given = values(pairs, "position", -LAST)
    first_split = np.zeros(users.max(initial=0) + 1, np.int8)
    first_split[users[ranks == 0]] = assigned[ranks == 0]
    has_positions = np.bincount(users, (given != -LAST) & (assigned == first_split[users])) > 0
    positions = np.where(has_positions[users] | (values(pairs, "time", -LAST) == -LAST), given, ranks)
    return pa.array(positions, mask=positions == -LAST)


def tied_with_training(folded: Folded) -> int:
    """How many test pairs have the time of their user's last training row."""
    events, pairs = folded.events, folded.pairs
    training = events["split"].to_numpy() == TRAIN
    latest = np.full(len(folded.users), -LAST)
    np.maximum.at(latest, events["user"].to_numpy()[training], values(events, "time", -LAST)[training])
    is_tied = values(pairs, "time", LAST) == latest[pairs["user"].to_numpy()]
    return int((is_tied & (pairs["split"].to_numpy() == TEST)).sum())


def _pair_keys(rows: pa.Table) -> np.ndarray:
    users, items = (rows[name].to_numpy().astype(np.int64) for name in ("user", "item"))
    return users * (items.max(initial=0) + 1) + items
