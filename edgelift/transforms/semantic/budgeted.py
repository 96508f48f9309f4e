"""Search among sparse vectors at a fixed cost a query, where common terms would make exactness quadratic.

A query reads a budget of entries, mostly from the lists of its heavy and rare terms. The rows that it meets
are ranked by 512-bit sketches (Charikar, 2002), one read of memory each, and the best are scored exactly.
"""

from typing import NamedTuple

import numpy as np

from edgelift.compute import kernel
from edgelift.transforms.neighbours import Neighbours
from edgelift.transforms.semantic.postings import Lists, PostingsIndex, offer
from edgelift.transforms.semantic.recall import RECALL_AT, TUNING_TARGET, recall, sample_of

BUDGETS = (512, 1024, 2048, 4096, 8192)
ENTRIES_PER_SCORING = 32  # A query scores one row exactly for so many entries of its budget.
SHORT_LIST = 8  # Every term reads this far, so lists no longer than this need no order.
SKETCH_BITS, SKETCH_WORDS = 512, 8
NOISE_LENGTH = 131_071  # A term's random direction is a window on this many normal numbers.


class Scratch(NamedTuple):
    """Room for one query's work. The last three are zero between queries."""

    met: np.ndarray  # distinct rows
    distances: np.ndarray  # from their sketches to the query's
    seen: np.ndarray  # bool, by row
    spread: np.ndarray  # the query's weights, by term
    histogram: np.ndarray  # of the distances


class BudgetedIndex:
    def __init__(self, exact: PostingsIndex) -> None:
        self._exact = exact
        _sort_heaviest_first(exact.by_term)
        self._sketches = sketch(exact.by_row)
        sample = sample_of(np.arange(exact.vectors.shape[0]))
        truth = exact.neighbours(sample).top(RECALL_AT)
        for self._budget in BUDGETS:  # The least that reaches the target, or else the largest.
            if recall(self.neighbours(sample), truth) >= TUNING_TARGET:
                break

    def neighbours(self, rows: np.ndarray) -> Neighbours:
        exact, queries = self._exact, self._exact.queries(rows)
        depths = exact.by_term.lengths(queries.members)
        _share_budget(queries, self._budget, depths)
        met, distances = np.empty((2, len(exact.shard) + 1), np.uint32)
        seen, spread = np.zeros(len(exact.shard), bool), np.zeros(exact.vectors.shape[1], np.float32)
        scratch = Scratch(met, distances, seen, spread, np.zeros(SKETCH_BITS + 1, np.int64))
        scorings = self._budget // ENTRIES_PER_SCORING + exact.k + 1
        found = Neighbours.empty(len(rows), exact.k)
        asked, shard = (queries, rows, sketch(queries), depths), (exact.by_term, exact.by_row, self._sketches)
        _search(asked, shard, exact.shard.start, scorings, scratch, found)
        return found


def sketch(rows: Lists) -> np.ndarray:
    """The sides of random planes that each row lies on. The share that differ estimates an angle over π."""
    noise = np.random.default_rng(0).standard_normal(NOISE_LENGTH + SKETCH_BITS, np.float32)
    count = len(rows.starts) - 1
    memory = np.empty((count + 1) * SKETCH_WORDS, np.uint64)
    start = -memory.ctypes.data % 64 // 8  # So that no sketch straddles two cache lines.
    sketches = memory[start : start + count * SKETCH_WORDS].reshape(count, SKETCH_WORDS)
    _sketch(rows, noise, np.empty(SKETCH_BITS, np.float32), sketches)
    return sketches


def _sort_heaviest_first(by_term: Lists) -> None:
    starts, members, weights = by_term
    terms = np.flatnonzero(np.diff(starts) > SHORT_LIST)
    for start, stop in zip(starts[terms].tolist(), starts[terms + 1].tolist(), strict=True):
        # Positive floats sort as their bits do, and a sort of integers is far faster than an argsort.
        lightness = ~np.abs(weights[start:stop]).view(np.int32)
        order = np.sort(lightness.astype(np.int64) << 32 | np.arange(start, stop)) & 0xFFFFFFFF
        members[start:stop], weights[start:stop] = members[order], weights[order]


@kernel
def _sketch(rows: Lists, noise: np.ndarray, sums: np.ndarray, sketches: np.ndarray) -> None:
    for row in range(len(sketches)):
        sums[:] = 0
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            direction, weight = noise[rows.members[entry] % NOISE_LENGTH :], rows.weights[entry]
            for plane in range(SKETCH_BITS):
                sums[plane] += weight * direction[plane]
        for word in range(SKETCH_WORDS):
            bits = np.uint64(0)
            for bit in range(64):
                bits |= np.uint64(sums[64 * word + bit] > 0) << np.uint64(bit)
            sketches[row, word] = bits


@kernel
def _share_budget(queries: Lists, budget: int, depths: np.ndarray) -> None:
    """Cut `depths`, which come as whole lists' lengths, in proportion to weight⁴ / length.

    What short lists leave of their share goes to the longer ones, so the rate rises until none is left.
    """
    for query in range(len(queries.starts) - 1):
        entries, rate = range(queries.starts[query], queries.starts[query + 1]), 0.0
        for _ in range(len(entries)):
            spare, shares = budget, 1e-30
            for entry in entries:
                share = queries.weights[entry] ** 4 / max(depths[entry], 1)
                if rate * share >= depths[entry]:
                    spare -= depths[entry]
                else:
                    shares += share
            if spare / shares <= rate:
                break
            rate = spare / shares
        for entry in entries:
            share = queries.weights[entry] ** 4 / max(depths[entry], 1)
            depths[entry] = min(depths[entry], max(rate * share, SHORT_LIST))


@kernel
def _search(
    asked: tuple, shard: tuple, first_row: int, scorings: int, scratch: Scratch, found: Neighbours
) -> None:
    queries, own, query_sketches, depths = asked
    by_term, by_row, sketches = shard
    met, spread = scratch.met, scratch.spread
    for query in range(len(own)):
        entries, count = range(queries.starts[query], queries.starts[query + 1]), 0
        for entry in entries:
            spread[queries.members[entry]] = queries.weights[entry]
            start = by_term.starts[queries.members[entry]]
            for row in by_term.members[start : start + depths[entry]]:
                met[count] = row
                count += not scratch.seen[row]
                scratch.seen[row] = True
        for place in range(_shortlist(query_sketches[query], sketches, count, scorings, scratch)):
            row, score = met[place], np.float32(0)
            for entry in range(by_row.starts[row], by_row.starts[row + 1]):
                score += by_row.weights[entry] * spread[by_row.members[entry]]
            if score >= found.scores[query, -1] and score != 0 and first_row + row != own[query]:
                offer(found, query, first_row + row, score)
        for entry in entries:
            spread[queries.members[entry]] = 0


@kernel
def _shortlist(query: np.ndarray, sketches: np.ndarray, count: int, wanted: int, scratch: Scratch) -> int:
    """Move the `wanted` rows of nearest sketch, among the `count` met, to the front. Returns their number."""
    met, distances, seen, _, histogram = scratch
    for place in range(count):  # A loop this short waits for many sketches at once, four times faster.
        distances[place] = _count_ones(sketches[met[place], 0] ^ query[0])
    for place in range(count):
        distance = distances[place]
        for word in range(1, SKETCH_WORDS):
            distance += _count_ones(sketches[met[place], word] ^ query[word])
        distances[place] = distance
    for place in range(count):
        histogram[distances[place]] += 1
        seen[met[place]] = False
    limit = kept = 0
    while limit < SKETCH_BITS and histogram[limit] < wanted:
        wanted -= histogram[limit]
        limit += 1
    histogram[:] = 0
    for place in range(count):
        if distances[place] < limit or (distances[place] == limit and wanted > 0):
            wanted -= distances[place] == limit
            met[kept] = met[place]
            kept += 1
    return kept


@kernel
def _count_ones(bits: np.uint64) -> np.int64:
    """The compiler knows this form, and makes it one instruction."""
    bits -= (bits >> np.uint64(1)) & np.uint64(0x5555555555555555)
    bits = (bits & np.uint64(0x3333333333333333)) + ((bits >> np.uint64(2)) & np.uint64(0x3333333333333333))
    bits = (bits + (bits >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((bits * np.uint64(0x0101010101010101)) >> np.uint64(56))
