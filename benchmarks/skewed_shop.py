"""A seeded synthetic shop of any size, with the skew that breaks naive code.

There are ten rows for each item and for each user. Item popularity follows a power law, one bot has a row
for a tenth of the catalogue (100,000 of a million), and one category holds half of it. Items fall in topics
that shape their words, their vectors and who buys them.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from isal import igzip

from edgelift.compute import blocks

ITEMS_PER_TOPIC, WORDS, DIMENSION = 200, 200_000, 384
SHOPS = Path("out/scale")
ROWS_PER_FILE = 500_000


def skewed(random, size, count, power=1.0):
    """Numbers below `size`, the n-th drawn in proportion to about 1 / n^power."""
    if power == 1:
        return (size ** random.random(count)).astype(np.int64) - 1
    return (size * random.random(count) ** (1 / (1 - power))).astype(np.int64)


def labelled(prefix, numbers):
    scrambled = pa.array(np.asarray(numbers) * 2_654_435_761 % 2**32).cast(pa.string())
    return pc.binary_join_element_wise(prefix, scrambled, "")


def sentences(random, vocabulary, topics, lengths):
    """Common words, and three in ten that belong to each sentence's topic."""
    owners = np.repeat(topics, lengths)
    words = skewed(random, WORDS, len(owners))
    topical = random.random(len(owners)) < 0.3
    words[topical] = (owners[topical] * 37 + 1000 + skewed(random, 200, topical.sum())) % WORDS
    offsets = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    return pc.binary_join(pa.ListArray.from_arrays(offsets, vocabulary.take(words)), " ")


def write_json_lines(path, columns):
    parts = []
    for place, (name, column) in enumerate(columns.items()):
        quote = '"' if pa.types.is_string(column.type) else ""
        parts += [f'{", " if place else "{"}"{name}": {quote}', column.cast(pa.string()), quote]
    lines = pc.binary_join_element_wise(*parts, "}\n", "")
    with igzip.open(path, "wb", compresslevel=1) as file:
        file.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])


def write_shop(folder: Path, rows: int, seed: int = 0) -> None:
    random = np.random.default_rng(seed)
    count = rows // 10
    topic_count = max(count // ITEMS_PER_TOPIC, 1)
    letters = np.array(list("etaoinshrdlucmfwyp"))
    vocabulary = pa.array(
        ["".join(random.choice(letters, 2 + int(np.log10(rank + 9)))) for rank in range(WORDS)]
    )
    for name in ("reviews", "items", "vectors"):
        (folder / name).mkdir(parents=True, exist_ok=True)

    # Topics lie in a few dozen directions, and an item differs from its topic in others, as real vectors do.
    axes = (
        random.normal(size=(96, DIMENSION)).astype(np.float32)
        / np.sqrt(np.arange(4, 100, dtype=np.float32))[:, None]
    )
    centres = random.normal(size=(topic_count, 96)).astype(np.float32)
    for number, block in enumerate(blocks(count, 100_000)):
        items = np.asarray(block)
        topics, ids = items % topic_count, labelled("B", items)
        categories = np.where(topics % 2, topics // 10 + 1, 0)
        columns = {
            "item_id": ids,
            "title": sentences(random, vocabulary, topics, random.integers(4, 14, len(items))),
            "brand": labelled("brand", skewed(random, count // 20, len(items), 0.7)),
            "category": labelled("category", categories),
        }
        write_json_lines(folder / f"items/{number:03}.jsonl.gz", columns)
        vectors = (centres[topics] + 0.7 * random.normal(size=(len(items), 96)).astype(np.float32)) @ axes
        table = pa.table(
            {"item": ids, "vector": pa.FixedSizeListArray.from_arrays(vectors.ravel(), DIMENSION)}
        )
        pq.write_table(
            table, folder / f"vectors/{number:03}.parquet", use_dictionary=False, compression="none"
        )

    for number, block in enumerate(blocks(rows, ROWS_PER_FILE)):
        users = 1 + skewed(random, count, len(block), 0.4)
        items = skewed(random, count, len(block), 0.8)
        own_topic = (users * 7919 % topic_count) + topic_count * skewed(
            random, ITEMS_PER_TOPIC, len(block), 0.5
        )
        items = np.where(random.random(len(block)) < 0.5, own_topic % count, items)
        by_bot = np.asarray(block) % 100 == 0
        users[by_bot], items[by_bot] = 0, np.asarray(block)[by_bot] // 10
        lengths = random.lognormal(3.2, 0.8, len(block)).clip(2, 2000).astype(np.int64)
        columns = {
            "user_id": labelled("A", users),
            "item_id": labelled("B", items),
            "rating": pa.array(random.integers(1, 6, len(block))),
            "timestamp": pa.array(random.integers(16_000, 19_000, len(block)) * 86_400),
            "review": sentences(random, vocabulary, items % topic_count, lengths),
        }
        write_json_lines(folder / f"reviews/{number:03}.jsonl.gz", columns)


def shop_of(rows: int) -> Path:
    """The folder of a shop, written on first use by a process of its own, which keeps this one small."""
    shop = SHOPS / f"shop-{rows}"
    if not (shop / "complete").exists():
        subprocess.run([sys.executable, "-m", "benchmarks.skewed_shop", shop, str(rows)], check=True)
        (shop / "complete").touch()
    return shop


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("rows", type=int)
    write_shop(**vars(parser.parse_args()))
