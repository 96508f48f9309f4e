"""Turning scores into each user's best items, against the whole catalogue or against sampled ones."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

from edgelift.compute import blocks, kernel, map_threads
from edgelift.trainers.model import Model
from edgelift.transforms.neighbours import Neighbours, insert

SAMPLED_NEGATIVES = 100
#: A block of scores should stay in the processor's cache between being written and being read.
SCORES_PER_BLOCK = 1_500_000
#: Not a power of two, which would map all of a lane's scores to the same few cache lines.
LANES = 144


@dataclass(frozen=True)
class Task:
    """Some users to rank items for. Each matrix has a row for each of `users` and a column for each item."""

    users: np.ndarray
    seen: sp.csr_array  # never recommended
    targets: sp.csr_array  # the held-out items
    candidates: sp.csr_array | None = None  # if given, only these are ranked

    @classmethod
    def of(
        cls, seen: sp.csr_array, targets: sp.csr_array, sampled: bool = False, limit: int | None = None
    ) -> Self:
        """Rank for the users who have a target, or for a fixed sample of `limit` of them.

        With `sampled`, a user's targets compete with 100 other unseen items, drawn anew for each user. The
        draws do not depend on the training seed, so every model meets the same ones.
        """
        rng = np.random.default_rng(0)
        users = np.flatnonzero(np.diff(targets.indptr))
        if limit is not None and len(users) > limit:
            users = np.sort(rng.choice(users, limit, replace=False))
        seen, targets = seen[users], targets[users]
        return cls(users, seen, targets, targets + _draw_unseen(seen + targets, rng) if sampled else None)


def _draw_unseen(taken: sp.csr_array, rng: np.random.Generator) -> sp.csr_array:
    rows = []
    for start, stop in itertools.pairwise(taken.indptr):
        gaps = np.sort(taken.indices[start:stop]) - np.arange(stop - start)
        free = taken.shape[1] - len(gaps)
        places = np.sort(rng.choice(free, min(free, SAMPLED_NEGATIVES), replace=False))
        rows.append(places + np.searchsorted(gaps, places, side="right"))
    offsets = np.cumsum([0, *map(len, rows)])
    return sp.csr_array((np.ones(offsets[-1], np.float32), np.concatenate(rows), offsets), shape=taken.shape)


def rank(model: Model, task: Task, k: int, progress: Callable[[int, int], None] | None = None) -> Neighbours:
    """Each user's `k` best unseen items. A target loses every tie, and an item scored NaN is never listed."""
    best = Neighbours.empty(len(task.users), k)
    seen = task.seen.indptr.astype(np.int64), task.seen.indices.astype(np.int32)
    targets = task.targets.indptr.astype(np.int64), task.targets.indices.astype(np.int32)
    work = blocks(len(task.users), max(16, min(256, SCORES_PER_BLOCK // task.seen.shape[1])))
    finished = itertools.count(1)

    def rank_block(block: range) -> None:
        rows = slice(block.start, block.stop)
        if task.candidates is None:
            scores = score(task.users[rows])
        else:
            items = _padded(task.candidates[rows])
            scores = np.full((len(block), task.seen.shape[1]), -np.inf, np.float32)
            np.put_along_axis(scores, items, score(task.users[rows], items), axis=1)
        _select(np.ascontiguousarray(scores, np.float32), block.start, *seen, *targets, *best)
        if progress:
            progress(next(finished), len(work))

    if progress:
        progress(0, len(work))
    with model.scoring() as score:
        map_threads(rank_block, work)
    return best


def _padded(matrix: sp.csr_array) -> np.ndarray:
    """Each row's columns, with its last one repeated up to the length of the longest row."""
    places = matrix.indptr[:-1, None] + np.arange(np.diff(matrix.indptr).max())
    return matrix.indices[np.minimum(places, matrix.indptr[1:, None] - 1)].astype(np.int64)


@kernel
def _select(
    scores: np.ndarray,
    first: int,
    seen_offsets: np.ndarray,
    seen: np.ndarray,
    target_offsets: np.ndarray,
    targets: np.ndarray,
    best_items: np.ndarray,
    best_scores: np.ndarray,
) -> None:
    """Item i is in lane i % LANES. Only the lanes with the highest peaks need to be searched."""
    count, peaks, lanes = scores.shape[1], np.empty(LANES, np.float32), np.empty(LANES, np.int64)
    for row in range(first, first + len(scores)):
        line, items, tops = scores[row - first], best_items[row], best_scores[row]
        for place in range(seen_offsets[row], seen_offsets[row + 1]):
            line[seen[place]] = -np.inf
        # Ties go to the smaller index, so a target competes under an index that is larger than any item's.
        for place in range(target_offsets[row], target_offsets[row + 1]):
            if line[targets[place]] > -np.inf:
                insert(items, tops, targets[place] + count, line[targets[place]])
            line[targets[place]] = -np.inf
        _order_lanes(line, peaks, lanes)
        for lane in lanes:
            if peaks[lane] < tops[-1] or peaks[lane] == -np.inf:
                break
            floor = max(tops[-1], peaks[lanes[len(tops) - 1]]) if len(tops) <= LANES else tops[-1]
            for item in range(lane, count, LANES):
                if line[item] >= floor and line[item] > -np.inf:
                    insert(items, tops, item, line[item])
        for place in range(len(items)):
            if items[place] >= count:
                items[place] -= count


@kernel
def _order_lanes(line: np.ndarray, peaks: np.ndarray, lanes: np.ndarray) -> None:
    """Find each lane's peak, and sort the lanes by it. The loops are vectorised: they have no branch."""
    for lane in range(LANES):
        peaks[lane] = -np.inf
    for start in range(0, len(line), LANES):
        stretch = line[start : start + LANES]
        for lane in range(len(stretch)):
            peaks[lane] = stretch[lane] if stretch[lane] > peaks[lane] else peaks[lane]
    for lane in range(LANES):
        peak, ahead = peaks[lane], np.int32(0)
        for other in range(len(peaks)):
            ahead = np.int32(
                ahead
                + ((peaks[other] > peak) | ((peaks[other] == peak) & (np.int32(other) < np.int32(lane))))
            )
        lanes[ahead] = lane
