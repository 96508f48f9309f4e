"""`run` and `geometry` on synthetic inputs of awkward shapes, each in a fresh process with its imports."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import edgelift
from benchmarks.skewed_shop import skewed
from benchmarks.survey.table import print_table
from benchmarks.timing import time_apart

#: The files of each shape, and its further options.
SHAPES = {
    "1,000 shards of 100 rows": ({"interactions": "shards"}, {}),
    "1,000 items with 200 KB of text each": ({"items": "long.csv"}, {}),
    "The same, with the default encoder": ({"items": "long.csv"}, {"encoder": None}),
    "100,000 items with one and the same title": ({"items": "twins.csv"}, {}),
    "2,000 users with 500 of 2,000 items each": ({"interactions": "dense.csv"}, {}),
    "3 million triples over 1 million entities": ({"kg": "kg.parquet"}, {"links": "same-ids"}),
    "The same, with `--recipe paper`": ({"kg": "kg.parquet"}, {"links": "same-ids", "recipe": "paper"}),
}


def write_shapes(folder: Path) -> None:
    random = np.random.default_rng(0)
    rows = pd.DataFrame(
        {"user": random.integers(10_000, size=100_000), "item": skewed(random, 1000, 100_000, 0.5)}
    )
    rows.to_csv(folder / "few.csv", index=False)
    (folder / "shards").mkdir()
    for number in range(1000):
        rows.iloc[number::1000].to_csv(folder / f"shards/{number}.csv", index=False)
    texts = [" ".join(f"w{word}" for word in skewed(random, 50_000, 40_000)) for _ in range(1000)]
    pd.DataFrame({"id": range(1000), "description": texts}).to_csv(folder / "long.csv", index=False)
    pd.DataFrame({"id": range(100_000), "title": "Gift card"}).to_csv(folder / "twins.csv", index=False)
    items = np.argsort(random.random((2000, 2000)))[:, :500].ravel()
    pd.DataFrame({"user": np.repeat(range(2000), 500), "item": items}).to_csv(
        folder / "dense.csv", index=False
    )
    ends = {
        name: skewed(random, 1_000_000, 3_000_000, power) for name, power in (("head", 0.3), ("tail", 0.8))
    }
    pd.DataFrame(ends | {"relation": random.integers(50, size=3_000_000)}).to_parquet(folder / "kg.parquet")


def run_on(folder: Path, shape: str) -> Callable[[], Any]:
    files, options = SHAPES[shape]
    paths = {role: folder / name for role, name in ({"interactions": "few.csv"} | files).items()}
    out = tempfile.mkdtemp(dir=folder)
    return lambda: edgelift.run(out=out, **paths, **{"encoder": "tfidf", "quiet": True} | options)


def write_edges(folder: Path) -> None:
    random = np.random.default_rng(0)
    ends = {
        name: skewed(random, 1_000_000, 10_000_000, power) for name, power in (("user", 0.4), ("item", 0.7))
    }
    pd.DataFrame(ends).to_parquet(folder / "edges.parquet")


def geometry_on(folder: Path) -> Callable[[], Any]:
    return lambda: edgelift.geometry(folder / "edges.parquet", folder / "geometry", quiet=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_shapes(Path(folder))
        rows = ((shape, [time_apart(run_on, Path(folder), shape)]) for shape in SHAPES)
        print_table("Shape", ["`run --encoder tfidf`"], rows)
        write_edges(Path(folder))
        print_table("Shape", ["`geometry`"], [("10 million edges", [time_apart(geometry_on, Path(folder))])])


if __name__ == "__main__":
    main()
