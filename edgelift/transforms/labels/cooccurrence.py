"""Item-to-item tables from behaviour and from the knowledge graph, pruned to each item's best neighbours.

A table is built a block of items at a time, from an inverted index of each block of users. So neither all
rows nor all pairs of items are ever in memory.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from edgelift.compute import kernel
from edgelift.data.arrays import group_starts, sort_order
from edgelift.kernels.csr import read_only
from edgelift.kernels.prefetch import AHEAD, prefetch
from edgelift.kernels.sparse import as_matrix, heaviest, top_sums
from edgelift.transforms.labels.config import CONFIG
from edgelift.transforms.labels.content import table_width
from edgelift.transforms.labels.popularity import ItemSums, decay, pair_mean
from edgelift.transforms.labels.snapshots import Protocol, Snapshot

#: Pairs that have decayed below this would only cost time. Damping raises a weight by less than ten times.
MIN_TARGET = 1e-3


@dataclass(frozen=True)
class Postings:
    """A snapshot's pairs by item: item `i` has the entries `starts[i]:starts[i + 1]`."""

    starts: np.ndarray
    users: np.ndarray
    #: For co-occurrence in sequence: each entry's place among the snapshot's `items` and `steps_back`.
    places: np.ndarray
    offsets: np.ndarray
    items: np.ndarray
    steps_back: np.ndarray
    #: For co-occurrence in whole histories: what an entry counts as the item that its user has, and users ×
    #: what each of their items counts as its neighbour.
    sources: np.ndarray | None
    targets: sp.csr_array | None
    protocol: Protocol

    @classmethod
    def of(cls, snapshot: Snapshot) -> Self:
        places = sort_order(snapshot.items).astype(np.int32)
        starts = np.zeros(snapshot.item_count + 1, np.int32)
        np.cumsum(np.bincount(snapshot.items, minlength=snapshot.item_count), out=starts[1:])
        users = snapshot.per_pair(np.arange(snapshot.user_count, dtype=np.int32))[places]
        sources = targets = None
        if weights := _history_weights(snapshot):
            sources = weights["sources"][places] / np.sqrt(snapshot.lengths[users], dtype=np.float32)
            later = snapshot.per_pair(snapshot.offsets[1:]) - np.arange(len(places))
            counted = (later <= CONFIG.cooccurrence_items) & (weights["targets"] > MIN_TARGET / 10)
            targets = snapshot.matrix(weights["targets"] * counted).copy()
            targets.eliminate_zeros()
        sequences = snapshot.offsets, snapshot.items, snapshot.steps_back
        return cls(starts, users, places, *sequences, sources, targets, snapshot.protocol)


def _history_weights(snapshot: Snapshot) -> dict[str, np.ndarray]:
    """With dates, they tell what the users of each item have lately begun to choose."""
    if snapshot.protocol == "date":
        sources = snapshot.strengths * decay(snapshot.last_ages, 8)
        return {"sources": sources, "targets": decay(snapshot.first_ages, 1)}
    return dict.fromkeys(("sources", "targets") if snapshot.protocol == "random" else (), snapshot.strengths)


def weight_sums(snapshot: Snapshot) -> ItemSums:
    """What `dampings` needs besides the items' counts."""
    return {name: snapshot.item_sums(weights) for name, weights in _history_weights(snapshot).items()}


def damping(counts: np.ndarray, power: float, usual_weight: float = 1) -> np.ndarray:
    """What an item's entries are multiplied by, so that popular items are not everyone's neighbours."""
    return (counts + np.float32(3 * usual_weight)) ** -np.float32(power)


def dampings(sums: ItemSums) -> np.ndarray:
    """Each item's as a source and as a neighbour: in sequence and then, if those count, in histories."""
    names = ["count", "count", *(name for name in ("sources", "targets") if name in sums)]
    powers = zip(names, (0.5, 0.25, 0.5, 0.25), strict=False)
    return np.stack([damping(sums[name], power, pair_mean(sums, name)) for name, power in powers])


class _Term(NamedTuple):
    """One block of users' part in a block of a table.

    Each entry adds the row of `rows` that it numbers, times its weight, to its owner's row of the table.
    """

    owners: np.ndarray
    weights: np.ndarray
    row_numbers: np.ndarray
    rows: sp.csr_array


def cooccurrence(
    block: range, postings: Iterable[Postings], counts: np.ndarray, damped: np.ndarray
) -> list[sp.csr_array]:
    """A block of items' neighbours: in sequence if rows have an order, then in histories if those count."""
    strides = -(-counts[block.start : block.stop].astype(np.int64) // CONFIG.cooccurrence_users)
    in_sequence: list[_Term] = []
    in_histories: list[_Term] = []
    for part in postings:
        entries, owners = _thinned(part.starts[block.start : block.stop + 1], strides)
        if part.protocol != "random":
            scales = damped[0, block.start : block.stop] * strides
            in_sequence.append(_in_sequence(part, entries, owners, scales, damped[1]))
        if part.sources is not None and part.targets is not None:
            weights = part.sources[entries] * (damped[2, block.start : block.stop] * strides)[owners]
            met = np.bincount(users := part.users[entries], minlength=part.targets.shape[0]) > 0
            rows = part.targets[np.flatnonzero(met)]
            rows.data *= damped[3][rows.indices]
            rows.data *= rows.data > MIN_TARGET
            in_histories.append(_Term(owners, weights, np.cumsum(met)[users] - 1, rows))
    products = (_product(terms, block) for terms in (in_sequence, in_histories) if terms)
    return [_table(*factors, block, CONFIG.cooccurrence_width) for factors in products]


def _thinned(starts: np.ndarray, strides: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every so many of each item's entries, and the items that they belong to."""
    entries, owners = np.arange(starts[0], starts[-1]), np.repeat(np.arange(len(strides)), np.diff(starts))
    kept = (entries - starts[owners]) % strides[owners] == 0 if strides.max() > 1 else slice(None)
    return entries[kept], owners[kept]


def _in_sequence(
    part: Postings, entries: np.ndarray, owners: np.ndarray, scales: np.ndarray, damped: np.ndarray
) -> _Term:
    """The window around each entry. Later steps count double, and its own basket one and a half."""
    window, here, users = CONFIG.sequence_window, part.places[entries], part.users[entries]
    starts = np.maximum(here - window, part.offsets[users])
    stops = np.minimum(here + window + 1, part.offsets[users + 1])
    later = CONFIG.sequence_decay ** np.arange(window)
    by_steps = np.concatenate([later[::-1] / 2, [0.75], later], dtype=np.float32)
    ends, firsts = np.concatenate([[0], np.cumsum(stops - starts)]), np.flatnonzero(group_starts(owners))
    neighbours, weights = np.empty(ends[-1], np.int32), np.empty(ends[-1], np.float32)
    sequences = read_only(part.items, np.int32), read_only(part.steps_back, np.int32)
    _copy_windows(here, starts, stops, *sequences, by_steps, neighbours, weights)
    weights *= damped.take(neighbours)
    offsets = ends[np.append(firsts, len(here))].astype(np.int32)
    rows = sp.csr_array((weights, neighbours, offsets), (len(firsts), len(damped)))
    return _Term(owners[firsts], scales[owners[firsts]], np.arange(len(firsts)), rows)


@kernel
def _copy_windows(
    here: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    items: np.ndarray,
    steps_back: np.ndarray,
    by_steps: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
) -> None:
    filled, middle = 0, len(by_steps) // 2
    for entry in range(len(here)):
        soon = min(entry + AHEAD, len(here) - 1)
        prefetch(items, starts[soon], stops[soon])
        prefetch(steps_back, starts[soon], stops[soon])
        for place in range(starts[entry], stops[entry]):
            later = min(max(steps_back[here[entry]] - steps_back[place], -middle), middle)
            neighbours[filled], weights[filled] = items[place], by_steps[middle + later]
            filled += 1


def _product(terms: list[_Term], block: range) -> tuple[sp.csr_array, sp.csr_array]:
    """The two factors of the terms' sum. The list is emptied, to free it."""
    firsts = np.cumsum([0, *(term.rows.shape[0] for term in terms)])
    owners = np.concatenate([term.owners for term in terms])
    weights = np.concatenate([term.weights for term in terms])
    numbers = np.concatenate([term.row_numbers + first for term, first in zip(terms, firsts, strict=False)])
    left = sp.csr_array((weights, (owners, numbers)), (len(block), firsts[-1]), np.float32)
    right = sp.vstack([term.rows for term in terms], "csr")
    terms.clear()
    return left, right


def best_members(nodes: sp.csr_array, appeals: Iterable[np.ndarray]) -> Iterable[sp.csr_array]:
    """The items that each knowledge-graph node leads to: those of most appeal, if that is above 0."""
    members = nodes.T.tocsr()
    sizes = np.diff(members.indptr)
    for appeal in appeals:
        members.data = appeal[members.indices] / np.repeat(sizes, sizes)
        yield heaviest(members, CONFIG.node_members)


def shared_nodes(block: range, nodes: sp.csr_array, members: sp.csr_array) -> sp.csr_array:
    """The items that share knowledge-graph nodes with each of a block."""
    return _table(nodes[block.start : block.stop], members, block, CONFIG.graph_width)


def _table(left: sp.csr_array, right: sp.csr_array, block: range, width: int) -> sp.csr_array:
    """A block of an item-to-item table: the largest products, other than an item's with itself."""
    item_count = right.shape[1]
    own = as_matrix(np.array(block, np.int32)[:, None], np.ones((len(block), 1), np.float32), item_count)
    return as_matrix(*top_sums([(left, right)], table_width(item_count, width), own), item_count)
