"""A default run on a synthetic order log in one Parquet file: time and memory by its length.

The longest is over a million items, with their text. It needs about 20 GB of disk under `out/scale`.
"""

import argparse
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.scale import fresh_run
from benchmarks.skewed_shop import SHOPS, labelled, shop_of

ROWS_PER_USER, BATCH = 20, 500_000
#: Millions of rows: their items, and the target for memory in GB.
SIZES = {4: (50_000, 2), 16: (50_000, 2), 40: (1_000_000, 4)}


def write_log(path: Path, rows: int, item_count: int) -> None:
    """A year of rows in the order of time, so that each user's are spread over the whole file."""
    rng = np.random.default_rng(0)
    schema = pa.schema({"user_id": pa.string(), "item_id": pa.string(), "timestamp": pa.timestamp("s")})
    with pq.ParquetWriter(path, schema) as writer:
        for start in range(0, rows, BATCH):
            places = np.arange(start, min(start + BATCH, rows))
            users = labelled("A", rng.integers(rows // ROWS_PER_USER, size=len(places)))
            items = labelled("B", (item_count * rng.random(len(places)) ** 3).astype(np.int64))
            times = 1_704_067_200 + places * 31_536_000 // rows
            writer.write_table(pa.table([users, items, times], schema.names).cast(schema))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=int, nargs="+", choices=SIZES, default=list(SIZES))
    seconds = {}
    SHOPS.mkdir(parents=True, exist_ok=True)
    for millions in parser.parse_args().millions:
        item_count, target = SIZES[millions]
        write_log(log := SHOPS / "orders.parquet", millions * 10**6, item_count)
        text = ["--items", shop_of(10 * item_count) / "items", "--encoder", "tfidf"] if millions > 16 else []
        title = f"{millions} million orders of {item_count:,} items (target: {target} GB)"
        seconds[millions] = fresh_run(title, [log, *text], workers=2)
    if seconds.keys() >= {4, 16}:
        print(f"Four times the rows took {seconds[16] / seconds[4]:.1f}x the time (target: 4.6x at most)")


if __name__ == "__main__":
    main()
