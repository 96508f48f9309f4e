"""The whole job on synthetic shops of one and ten million rows: time, memory, and one worker against two.

It needs about 20 GB of disk under `out/scale`.
"""

import argparse
import json
import shutil
import sys

from benchmarks.skewed_shop import SHOPS, shop_of
from benchmarks.timing import compare, time_command

TEXT = {"tfidf": ["--encoder", "tfidf"], "vectors": ["--vectors", "{shop}/vectors"]}


def fresh_run(rows: int, text: str, workers: int) -> float:
    shop, out = shop_of(rows), SHOPS / "out"
    shutil.rmtree(out, ignore_errors=True)
    inputs = [shop / "reviews", "--items", shop / "items", *(word.format(shop=shop) for word in TEXT[text])]
    options = ["--split", "leave-last", "--workers", workers, "--quiet", "--out", out]
    timed = time_command([sys.executable, "-m", "edgelift", "run", *inputs, *options])
    manifest = json.loads((out / "manifest.json").read_text())
    disk = sum(path.stat().st_size for path in out.rglob("*")) / 2**30
    print(
        f"{rows:,} rows, {text}, {workers} workers: {timed.seconds:.0f} s "
        f"({timed.cpu_seconds:.0f} s of CPU), {timed.peak_mb / 1024:.1f} GB of memory, "
        f"{disk:.1f} GB of disk, {sum(manifest['edges'].values()):,} edges, search {manifest['search']}"
    )
    print(
        "  worker seconds:",
        ", ".join(f"{name} {seconds:.0f}" for name, seconds in manifest["seconds"].items()),
    )
    print(*(f"  {cap}" for cap in manifest["caps"]), sep="\n", flush=True)
    return timed.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--text", choices=TEXT, nargs="+", default=list(TEXT))
    parser.add_argument("--no-single-worker", action="store_true")
    options = parser.parse_args()
    for text in options.text:
        seconds = [fresh_run(rows, text, 2) for rows in options.rows]
        if len(seconds) > 1:
            print(f"{text}: time grew {seconds[-1] / seconds[0]:.1f}x (target: 13x at most)")
        if not options.no_single_worker:
            alone = fresh_run(options.rows[0], text, 1)
            compare(f"Two workers, {text}", seconds[0], "one worker", alone, 1.7)


if __name__ == "__main__":
    main()
