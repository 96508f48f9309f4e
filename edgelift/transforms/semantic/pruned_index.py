"""A pruned inverted index: a fixed cost a query, where common terms would make exact search quadratic.

A query reads a budget of entries, mostly from the lists of its heavy and rare terms. Lists that it reads
whole give their exact part of each score. The other terms' part is estimated from 512-bit SimHash
sketches (Charikar, 2002), one read of memory for each row met. The best estimates are then scored exactly.
"""

from collections.abc import Callable
from functools import cache, cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from edgelift.compute import blocks, kernel, weighted_blocks
from edgelift.data.arrays import sort_order
from edgelift.kernels.bits import popcount
from edgelift.kernels.csr import Csr, read_only
from edgelift.kernels.neighbours import Neighbours, insert
from edgelift.kernels.prefetch import prefetch
from edgelift.transforms.semantic.index import Arrays
from edgelift.transforms.semantic.inverted_index import InvertedIndex, csr_arrays, stored_csr
from edgelift.transforms.semantic.recall import RECALL_AT, TUNING_TARGET, recall, sample_of

BUDGETS = (1536, 2048, 3072, 4096, 6144, 8192)
ENTRIES_PER_SCORING = 48  # Beyond k, a query scores one row exactly for so many entries of its budget.
MIN_DEPTH = 8  # Every term reads this far.
SKETCH_BITS, SKETCH_WORDS = 512, 8
COSINES = np.cos(np.linspace(0, np.pi, SKETCH_BITS + 1, dtype=np.float32))  # by the number of differing bits
#: A term's random direction is a window on so many normal numbers, this far from the previous term's.
NOISE_LENGTH, STRIDE = 131_071, 7919
#: Estimates lie between -2 and 2. They are shifted to be positive, and counted in so many bins to a unit.
SHIFT, BINS_PER_UNIT = 3, 256
SKETCHES_AHEAD = 32
SKETCHED_AT_ONCE, TUNED_AT_ONCE = 1024, 125
#: The size of a job of the build. One of terms passes over all rows, so those are few.
ROW_JOB_ROWS, TERM_JOB_ENTRIES = 32_768, 4_000_000


class _Queries(NamedTuple):
    """A block of queries."""

    rows: np.ndarray
    terms: Csr
    depths: np.ndarray  # how far each term's list is read
    unread: np.ndarray  # each term's weight if that is not to its end, else 0
    sketches: np.ndarray  # of those weights


class _Scratch(NamedTuple):
    """Room for one query's work. The last three are zero between queries."""

    met: np.ndarray  # distinct rows
    bins: np.ndarray  # of their estimates
    sums: np.ndarray  # by row: SHIFT plus its exact part, once it is met
    spread: np.ndarray  # the query's weights, by term
    histogram: np.ndarray  # of the bins


class PrunedIndex(InvertedIndex):
    exact = False

    @classmethod
    def of(cls, begun: InvertedIndex, usable_rows: np.ndarray) -> Self:
        """From `InvertedIndex.begin`. Its first step fills it, and its second tunes it on `usable_rows`."""
        return cls(begun.vectors, begun.k, begun.arrays | {"sample": sample_of(usable_rows)})

    def jobs(self, step: int) -> list[Callable[[], Arrays]]:
        if step:
            return [partial(self._tune, rows) for rows in blocks(len(self.arrays["sample"]), TUNED_AT_ONCE)]
        frequencies = np.concatenate([[0], self.arrays["frequencies"]])
        terms = weighted_blocks(frequencies, TERM_JOB_ENTRIES, len(frequencies))
        by_rows = [partial(self._list_rows, places) for places in blocks(len(self.rows), ROW_JOB_ROWS)]
        return [*by_rows, *(partial(self._list_terms, numbers) for numbers in terms)]

    def _list_rows(self, places: range) -> Arrays:
        rows = self.numbered(self.rows[places.start : places.stop])
        return csr_arrays(rows, "by_row") | {"sketches": _sketch(Csr.of(rows))}

    def _list_terms(self, numbers: range) -> Arrays:
        """Their posting lists, heaviest first."""
        terms, first, last = self.arrays["terms"], self.rows[0], self.rows[-1]
        low, high = (terms[number - 1] if number else 0 for number in (numbers.start, numbers.stop - 1))
        found = csr_array(self.vectors[first : last + 1, low : high + 1][self.rows - first], dtype=np.float32)
        weights = (found.data / np.repeat(self.arrays["norms"], np.diff(found.indptr))).astype(np.float32)
        columns = self._numbers[low:][found.indices] - numbers.start
        lists = csr_array((weights, columns, found.indptr), (len(self.rows), len(numbers))).tocsc()
        owners = np.repeat(np.arange(len(numbers)), np.diff(lists.indptr))
        lightness = -np.abs(lists.data).view(np.int32)  # Positive floats sort as their bits do.
        order = sort_order(owners, lightness)
        lists.indices, lists.data = lists.indices[order], lists.data[order]
        return csr_arrays(lists, "by_term")

    def _tune(self, places: range) -> Arrays:
        """The true neighbours of some of the sample, and how many of them each budget finds."""
        rows = self.arrays["sample"][places.start : places.stop]
        truth = super().neighbours(rows).top(RECALL_AT)
        recalls = [1, *(recall(self._within(rows, budget), truth) for budget in BUDGETS)]
        return {"found": np.count_nonzero(truth.indices >= 0) * np.array([recalls], float)}

    @cached_property
    def _budget(self) -> int:
        """The least that reaches the target, or else the largest."""
        wanted, *found = self.arrays["found"].sum(axis=0)
        enough = (
            budget for budget, count in zip(BUDGETS, found, strict=True) if count >= TUNING_TARGET * wanted
        )
        return next(enough, BUDGETS[-1])

    @cached_property
    def _by_row(self) -> Csr:
        return stored_csr(self.arrays, "by_row")

    @cached_property
    def _lengths(self) -> np.ndarray:
        return self.by_term.lengths()

    @cached_property
    def _sketches(self) -> np.ndarray:
        """Where none straddles two cache lines, as none does in a mapped file."""
        sketches = self.arrays["sketches"]
        if sketches.ctypes.data % 64:
            memory = np.empty(sketches.size + SKETCH_WORDS, np.uint64)
            aligned = memory[-memory.ctypes.data % 64 // 8 :][: sketches.size].reshape(sketches.shape)
            aligned[:], sketches = sketches, aligned
        return read_only(sketches, np.uint64)

    def neighbours(self, rows: np.ndarray) -> Neighbours:
        return self._within(rows, self._budget)

    def _within(self, rows: np.ndarray, budget: int) -> Neighbours:
        size, terms = len(self.rows), self.queries(rows)
        lengths = self._lengths[terms.columns]
        depths, shares = lengths.copy(), np.square(np.square(terms.values)) / np.maximum(lengths, 1)
        _share_budget(terms.offsets, shares, budget, depths)
        unread = terms.values * (depths < lengths)
        sketches = _sketch(Csr.from_arrays(terms.offsets, terms.columns, unread))
        met, bins = np.empty((2, size + 1), np.uint32)
        sums, spread = np.zeros(size, np.float32), np.zeros(len(self._lengths), np.float32)
        scratch = _Scratch(met, bins, sums, spread, np.zeros(2 * SHIFT * BINS_PER_UNIT, np.int32))
        scorings, found = budget // ENTRIES_PER_SCORING + self.k + 1, Neighbours.empty(len(rows), self.k)
        index = self.by_term, self._by_row, self._sketches, self.rows
        _search(_Queries(rows, terms, depths, unread, sketches), index, COSINES, scorings, scratch, found)
        return found


def _sketch(rows: Csr) -> np.ndarray:
    """Each row's sides of random planes. The share that differ between two estimates an angle over π."""
    sketches = np.empty((len(rows.offsets) - 1, SKETCH_WORDS), np.uint64)
    for block in blocks(len(sketches), SKETCHED_AT_ONCE):
        sums = np.zeros((len(block), SKETCH_BITS), np.float32)
        _project(rows, block.start, _noise(), sums)
        sketches[block.start : block.stop] = np.packbits(sums > 0, axis=1).view(np.uint64)
    return read_only(sketches, np.uint64)


@cache
def _noise() -> np.ndarray:
    return np.random.default_rng(0).standard_normal(NOISE_LENGTH + SKETCH_BITS, np.float32)


@kernel
def _project(rows: Csr, first: int, noise: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(sums)):
        for entry in range(rows.offsets[first + row], rows.offsets[first + row + 1]):
            start, weight = np.uint64(rows.columns[entry] * STRIDE % NOISE_LENGTH), rows.values[entry]
            if weight:
                for plane in range(SKETCH_BITS):
                    sums[row, plane] += weight * noise[start + np.uint64(plane)]


@kernel
def _share_budget(starts: np.ndarray, shares: np.ndarray, budget: int, depths: np.ndarray) -> None:
    """Cut `depths`, which come as whole lists' lengths, in proportion to `shares`.

    What short lists leave of their share goes to the longer ones, so the rate rises until none is left.
    """
    for query in range(len(starts) - 1):
        rate = 0.0
        for _ in range(starts[query], starts[query + 1]):
            spare, total = budget, 1e-30
            for entry in range(starts[query], starts[query + 1]):
                whole = rate * shares[entry] >= depths[entry]
                spare -= whole * depths[entry]
                total += (not whole) * shares[entry]
            if spare / total <= rate:
                break
            rate = spare / total
        for entry in range(starts[query], starts[query + 1]):
            depths[entry] = min(depths[entry], max(rate * shares[entry], MIN_DEPTH))


@kernel
def _search(
    queries: _Queries, index: tuple, cosines: np.ndarray, scorings: int, scratch: _Scratch, found: Neighbours
) -> None:
    by_term, by_row, sketches, rows = index
    starts, terms, weights = queries.terms
    met, _, sums, spread, _ = scratch
    for query in range(len(queries.rows)):
        count, unread_square = np.uint64(0), np.float32(0)
        for entry in range(starts[query], starts[query + 1]):
            first = by_term.offsets[terms[entry]]
            prefetch(by_term.columns, first, first + queries.depths[entry])
            prefetch(by_term.values, first, first + queries.depths[entry])
        for entry in range(starts[query], starts[query + 1]):
            spread[terms[entry]] = weights[entry]
            unread_square += queries.unread[entry] * queries.unread[entry]
            weight, start = weights[entry] - queries.unread[entry], np.uint64(by_term.offsets[terms[entry]])
            for place in range(start, start + np.uint64(queries.depths[entry])):
                row = met[count] = by_term.columns[place]
                new = sums[row] == 0
                count += np.uint64(new)
                sums[row] = (np.float32(SHIFT) if new else sums[row]) + weight * by_term.values[place]
        _estimate(queries.sketches[query], np.sqrt(unread_square), sketches, cosines, count, scratch)
        count = _shortlist(count, scorings, scratch)
        for place in range(count):
            first, end = by_row.offsets[met[place]], by_row.offsets[met[place] + 1]
            prefetch(by_row.columns, first, end)
            prefetch(by_row.values, first, end)
        for place in range(count):
            row, score = met[place], np.float32(0)
            for entry in range(by_row.offsets[row], by_row.offsets[row + 1]):
                score += by_row.values[entry] * spread[by_row.columns[entry]]
            if score >= found.scores[query, -1] and score != 0 and rows[row] != queries.rows[query]:
                score = max(np.float32(-1), min(score, np.float32(1)))
                insert(found.indices[query], found.scores[query], rows[row], score)
        for entry in range(starts[query], starts[query + 1]):
            spread[terms[entry]] = 0


@kernel
def _estimate(
    sketch: np.ndarray,
    length: float,
    sketches: np.ndarray,
    cosines: np.ndarray,
    count: Any,
    scratch: _Scratch,
) -> None:
    """Bin the rows met by their sums, plus their product with an unread part of this sketch and length."""
    met, bins, sums, _, histogram = scratch
    for place in range(count):
        ahead = met[min(np.int64(place) + SKETCHES_AHEAD, np.int64(count) - 1)]
        prefetch(sketches, ahead * SKETCH_WORDS, ahead * SKETCH_WORDS + 1)
        prefetch(sums, ahead, ahead + 1)
        row, distance = met[place], np.int64(0)
        for word in range(SKETCH_WORDS):
            distance += popcount(sketches[row, word] ^ sketch[word])
        bins[place] = (sums[row] + length * cosines[np.uint64(distance)]) * np.float32(BINS_PER_UNIT)
        sums[row] = 0
    for place in range(count):
        histogram[bins[place]] += 1


@kernel
def _shortlist(count: Any, wanted: int, scratch: _Scratch) -> np.uint64:
    """Move the `wanted` rows of highest bin, among the `count` met, to the front. Returns their number."""
    met, bins, _, _, histogram = scratch
    limit, kept = len(histogram) - 1, np.uint64(0)
    while limit and histogram[limit] < wanted:
        wanted -= histogram[limit]
        limit -= 1
    for place in range(len(histogram)):
        histogram[place] = 0
    for place in range(count):
        if bins[place] > limit or (bins[place] == limit and wanted > 0):
            wanted -= bins[place] == limit
            met[kept] = met[place]
            kept += np.uint64(1)
    return kept
