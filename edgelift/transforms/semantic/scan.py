"""Comparing two sets of coded vectors, a tile at a time. Only pairs whose bound could enter a list are scored."""

import numpy as np

from edgelift.compute import blocks, kernel
from edgelift.transforms.neighbours import Neighbours, insert
from edgelift.transforms.semantic.codes import Coded, products
from edgelift.transforms.semantic.cosine import cosine

TILE = 512
NO_PLACES = np.empty(0, np.int64)


def tiles(count: int) -> list[slice]:
    return [slice(block.start, block.stop) for block in blocks(count, TILE)]


def scan(
    vectors: np.ndarray,
    queries: Coded,
    candidates: Coded,
    columns: np.ndarray,
    found: Neighbours,
    query_places: np.ndarray,
    candidate_places: np.ndarray = NO_PLACES,
) -> None:
    """Offer `candidates`, whose `columns()` are given, to the queries' lists, which are at `query_places` in `found`.

    With `candidate_places`, the queries are offered to the candidates' lists too.
    """
    width = len(candidates.rows)
    floors = np.full(width, np.inf, np.float32)
    floors[: len(candidate_places)] = found.scores[candidate_places, -1]
    flags = np.zeros(-(-width // 8), np.uint64)
    tile = products(queries.codes, columns)
    _scan(
        vectors,
        tile,
        queries,
        candidates,
        *found,
        query_places,
        candidate_places,
        floors,
        flags.view(np.bool_),
        flags,
    )


def scan_all(vectors: np.ndarray, queries: Coded, candidates: Coded, found: Neighbours) -> None:
    """Offer every candidate to every query. `found` has a row for each query."""
    places = np.arange(len(queries.rows))
    for across in tiles(len(candidates.rows)):
        part = candidates.take(across)
        columns = part.columns()
        for down in tiles(len(places)):
            scan(vectors, queries.take(down), part, columns, found, places[down])


@kernel
def _scan(
    vectors: np.ndarray,
    tile: np.ndarray,
    queries: Coded,
    candidates: Coded,
    indices: np.ndarray,
    scores: np.ndarray,
    query_places: np.ndarray,
    candidate_places: np.ndarray,
    floors: np.ndarray,
    flags: np.ndarray,
    flag_words: np.ndarray,
) -> None:
    """`floors` are the scores that enter the candidates' lists. `flag_words` views `flags` eight at a time."""
    steps, offsets, last = candidates.steps, candidates.offsets, scores.shape[1] - 1
    for down in range(len(tile)):
        row, place = np.int64(queries.rows[down]), query_places[down]
        step, offset, floor = queries.steps[down], queries.offsets[down], scores[place, last]
        for across in range(len(steps)):  # Has no branch, so it runs in vector lanes.
            bound = np.float32(tile[down, across]) * steps[across] * step + offsets[across] + offset
            flags[across] = (bound >= floor) | (bound >= floors[across])
        for word in range(len(flag_words)):
            if not flag_words[word]:
                continue
            for across in range(8 * word, 8 * word + 8):
                if not flags[across]:
                    continue
                other = np.int64(candidates.rows[across])
                bound = np.float32(tile[down, across]) * steps[across] * step + offsets[across] + offset
                forward = bound >= floor and candidates.listable[across]
                backward = bound >= floors[across] and queries.listable[down]
                if other == row or not (forward or backward):
                    continue
                score = cosine(
                    vectors, row, other, queries.inverse_lengths[down] * candidates.inverse_lengths[across]
                )
                if forward and score >= floor:
                    insert(indices[place], scores[place], other, score)
                    floor = scores[place, last]
                if backward and score >= floors[across]:
                    other_place = candidate_places[across]
                    insert(indices[other_place], scores[other_place], row, score)
                    floors[across] = scores[other_place, last]
