"""Texts to batches of token ids."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

TOKENS_PER_BATCH = 512  # A batch's activations then stay in a core's own cache.
CHARACTERS_PER_TOKEN = 20  # Far above any language's mean. Text beyond that is not even tokenised.


class Tokeniser:
    """A model's tokenizer.json, cutting texts at `max_tokens` and never padding."""

    def __init__(self, file: Path, max_tokens: int) -> None:
        os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
        from tokenizers import Tokenizer

        # One token more than is used shows which texts are cut.
        truncation = {
            "direction": "Right",
            "max_length": max_tokens + 1,
            "strategy": "LongestFirst",
            "stride": 0,
        }
        settings = json.loads(file.read_bytes()) | {"padding": None, "truncation": truncation}
        tokenizer = Tokenizer.from_str(json.dumps(settings))
        # From tokenizers 1.0 a separate object encodes; transformers still requires an earlier release.
        self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        self._max_tokens = max_tokens

    def __call__(self, texts: Sequence[str]) -> tuple[list[list[int]], np.ndarray]:
        """Each text's token ids, and whether it was cut."""
        limit = self._max_tokens * CHARACTERS_PER_TOKEN
        rows = [encoding.ids for encoding in self._tokenizer.encode_batch([text[:limit] for text in texts])]
        truncated = np.array([len(text) > limit for text in texts], bool)
        for place, row in enumerate(rows):
            if len(row) > self._max_tokens:
                del row[-2]  # The last token is the closing mark.
                truncated[place] = True
        return rows, truncated


def equal_length_batches(rows: Sequence[list[int]]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Places in `rows` and their ids (texts × tokens). With no padding, no work is wasted."""
    lengths = np.array([len(row) for row in rows])
    for length in np.unique(lengths):
        places = np.flatnonzero(lengths == length)
        batches = min(len(places), -(-len(places) * max(length, 1) // TOKENS_PER_BATCH))
        for batch in np.array_split(places, batches):
            yield batch, np.array([rows[place] for place in batch], np.int64)
