"""Splitting texts of any script into hashed terms."""

import functools
import unicodedata
from collections.abc import Sequence

import numpy as np

from edgelift.compute import kernel

GAP, LETTER, UNSPACED = 0, 1, 2
# Scripts that do not part words with spaces, or that join endings to them: Thai and Lao, Burmese, Khmer,
# kana, Chinese characters and Hangul. Their terms are single characters and adjacent pairs.
UNSPACED_RANGES = [
    (0xE00, 0xEFF),
    (0x1000, 0x109F),
    (0x1780, 0x17FF),
    (0x3040, 0x9FFF),
    (0xAC00, 0xD7AF),
    (0x20000, 0x3FFFF),
]
PAGE = 256
BAND = 32
FNV_START, FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
SPREAD = np.uint64(0x9E3779B97F4A7C15)


def count_terms(
    texts: Sequence[str], term_count: int, stem: int = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The counts, sorted terms and row starts of a CSR array with `term_count` columns, a power of two.

    With a `stem`, a longer word also gives its first so many letters as a term.
    """
    folded = [unicodedata.normalize("NFKC", text).casefold() + " " for text in texts]
    characters = np.frombuffer("".join(folded).encode("utf-32-le", "replace"), np.uint32)
    classes = np.zeros(int(characters.max(initial=0)) // PAGE * PAGE + PAGE, np.uint8)
    for page in {0, *np.unique(characters[characters >= PAGE] // PAGE).tolist()}:
        classes[page * PAGE : (page + 1) * PAGE] = _page_of_classes(page)
    ends = np.cumsum([len(text) for text in folded], dtype=np.int64)
    keys = np.empty(2 * len(characters), np.int64)
    keys = keys[: _list_terms(characters, classes, ends, term_count, stem, keys)]
    keys, counts = np.unique(keys, return_counts=True)
    starts = np.searchsorted(keys, np.arange(len(texts) + 1) * term_count)
    return counts.astype(np.float32), (keys & (term_count - 1)).astype(np.int32), starts.astype(np.int32)


@functools.cache
def _page_of_classes(page: int) -> list[int]:
    return [_class_of(code) for code in range(page * PAGE, (page + 1) * PAGE)]


def _class_of(code: int) -> int:
    if unicodedata.category(chr(code))[0] not in "LMN":  # Letters, their marks, and numbers.
        return GAP
    return UNSPACED if any(first <= code <= last for first, last in UNSPACED_RANGES) else LETTER


@kernel
def _list_terms(
    characters: np.ndarray,
    classes: np.ndarray,
    ends: np.ndarray,
    term_count: int,
    stem: int,
    keys: np.ndarray,
) -> int:
    """Write text × term_count + term for every term met, and return their number. Each text ends in a gap."""
    found = text = length = 0
    word, previous = FNV_START, GAP
    for place in range(len(characters)):
        code = np.uint64(characters[place])
        current = classes[code]
        if previous == LETTER and current != LETTER:
            keys[found] = text * term_count + _column(word, term_count)
            found += 1
        if current == LETTER:
            if previous != LETTER:
                word, length = FNV_START, 0
            elif length == stem:
                keys[found] = text * term_count + _column(word, term_count)
                found += 1
            word, length = (word ^ code) * FNV_PRIME, length + 1
        elif current == UNSPACED:
            if previous == UNSPACED:
                keys[found] = text * term_count + _column((word ^ code) * FNV_PRIME, term_count)
                found += 1
            word = (FNV_START ^ code) * FNV_PRIME
            keys[found] = text * term_count + _column(word, term_count)
            found += 1
        previous = current
        if place + 1 == ends[text]:
            text += 1
    return found


@kernel
def _column(word: np.uint64, term_count: int) -> np.int64:
    return np.int64((word * SPREAD) >> np.uint64(32)) & (term_count - 1)


def keep_heaviest(weights: np.ndarray, starts: np.ndarray, limit: int) -> None:
    """Zero all but each row's `limit` largest weights, which are positive. Ties keep the smaller term."""
    lengths = np.diff(starts)
    owners = np.repeat(np.arange(len(lengths), dtype=np.int64), lengths)
    # Positive floats sort as their bits do, so one sort of integers ranks the weights within every row.
    keys = owners << 32 | ~weights.view(np.uint32)
    long = np.flatnonzero(lengths > limit)
    cutoffs = np.full(len(lengths), np.iinfo(np.int64).max)
    cutoffs[long] = np.sort(keys)[starts[long] + limit - 1]
    above, tied = keys < cutoffs[owners], np.flatnonzero(keys == cutoffs[owners])
    room = limit - np.bincount(owners[above], minlength=len(lengths))
    rank_among_tied = np.arange(len(tied)) - np.searchsorted(owners[tied], owners[tied])
    above[tied] = rank_among_tied < room[owners[tied]]
    weights[~above] = 0


def sketch_terms(texts: Sequence[str], width: int, stem: int) -> np.ndarray:
    """Texts × `width`: 1 + log(count) of each term, under a fixed random map that nearly keeps cosines.

    A term adds its weight, with a random sign, to one random column in each band of BAND columns
    (Kane and Nelson, 2014). So no table is needed, and a row depends on its own text alone.
    """
    counts, terms, starts = count_terms(texts, 1 << 30, stem)
    weights, draws = 1 + np.log(counts), terms.astype(np.uint64)
    first_cells = np.repeat(np.arange(len(texts)) * 2 * BAND, np.diff(starts))
    sketch = np.empty((len(texts), width), np.float32)
    for start in range(0, width, BAND):
        draws *= SPREAD
        cells = first_cells + (draws // np.uint64(2**63 // BAND)).astype(np.int64)
        sums = np.bincount(cells, weights, len(texts) * 2 * BAND).reshape(-1, 2, BAND)
        sketch[:, start : start + BAND] = sums[:, 0] - sums[:, 1]
    return sketch
