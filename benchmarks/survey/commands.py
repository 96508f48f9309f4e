"""Every command on a tiny, a usual and a ten times larger synthetic shop, and `run` on awkward shapes.

Prints Markdown tables of whole processes' seconds and peak memory. There is no peer here: it is for finding
the step that grows faster than its input.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.skewed_shop import shop_of
from benchmarks.timing import time_command

EXPORTS = ("recbole", "pykeen", "pyg", "lightgcn", "scipy", "networkx", "csv")
SHAPES = {
    "1,000 shards of 100 rows": "shards/",
    "1,000 items with 200 KB of text each": "few.csv --items long.csv",
    "2,000 users with 500 of 2,000 items each": "dense.csv",
    "3 million triples over 1 million entities": "few.csv --kg kg.parquet --links same-ids",
    "100,000 items with one and the same title": "few.csv --items twins.csv",
}


def cell(*words) -> str:
    timed = time_command([sys.executable, "-m", "edgelift", *words])
    return f"{timed.seconds:.1f} s, {timed.peak_mb / 1024:.1f} GB"


def commands(shop: Path, folder: Path) -> dict[str, str]:
    out = folder / "run"
    inputs = [shop / "reviews", "--items", shop / "items", "--split", "leave-last"]
    jobs = {
        "run --encoder tfidf": ["run", *inputs, "--encoder", "tfidf", "--quiet", "--out", out],
        "geometry": ["geometry", out, "--quiet", "--out", folder / "geometry"],
        "explain --user": ["explain", out, "--user", "A0"],
        "recommend": ["recommend", out, "--out", folder / "top.parquet"],
        "evaluate --models itemknn": ["evaluate", out, "--models", "itemknn", "--out", folder / "lift"],
        **{f"export --to {name}": ["export", out, "--to", name, "--out", folder / name] for name in EXPORTS},
    }
    return {name: cell(*words) for name, words in jobs.items()}


def write_shapes(folder: Path) -> None:
    import numpy as np
    import pandas as pd

    from benchmarks.skewed_shop import skewed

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("out/scale"), help="keeps the shops")
    parser.add_argument("--rows", type=int, nargs="*", default=[2000, 100_000, 1_000_000])
    parser.add_argument("--no-shapes", action="store_true")
    options = parser.parse_args()
    columns = []
    for rows in options.rows:
        with tempfile.TemporaryDirectory() as folder:
            columns.append(commands(shop_of(rows), Path(folder)))
    for name in columns[0] if columns else ():
        print(f"| `{name}` | {' | '.join(column[name] for column in columns)} |", flush=True)
    if options.no_shapes:
        return
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own, because a child's peak memory starts from its parent's.
        script = (
            "import pathlib, sys, benchmarks.survey as survey; survey.write_shapes(pathlib.Path(sys.argv[1]))"
        )
        subprocess.run([sys.executable, "-c", script, folder], check=True)
        for number, (name, words) in enumerate(SHAPES.items()):
            inputs = [Path(folder, word) if Path(folder, word).exists() else word for word in words.split()]
            out = Path(folder, f"out{number}")
            print(
                f"| {name} | {cell('run', *inputs, '--encoder', 'tfidf', '--quiet', '--out', out)} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
