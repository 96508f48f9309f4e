"""The whole job on synthetic shops of one and ten million rows: time, memory, and one worker against two.

It needs about 20 GB of disk under `out/scale`.
"""

import argparse
import json
import shutil
import sys
from collections import Counter
from pathlib import Path

from benchmarks.skewed_shop import SHOPS, shop_of
from benchmarks.timing import compare, time_command

TEXT = {"tfidf": ["--encoder", "tfidf"], "vectors": ["--vectors", "{shop}/vectors"]}


def fresh_run(title: str, arguments: list, workers: int) -> float:
    shutil.rmtree(out := SHOPS / "out", ignore_errors=True)
    options = ["--workers", workers, "--quiet", "--out", out]
    timed = time_command([sys.executable, "-m", "edgelift", "run", *arguments, *options])
    manifest = json.loads((out / "manifest.json").read_text())
    disk = sum(path.stat().st_size for path in out.rglob("*")) / 2**30
    print(
        f"{title}, {workers} workers: {timed.seconds:.0f} s ({timed.cpu_seconds:.0f} s of CPU), "
        f"{timed.peak_mb / 1024:.2f} GB of memory, {disk:.1f} GB of disk, "
        f"{sum(manifest['edges'].values()):,} edges, search {manifest.get('search')}"
    )
    alone, total = single_worker_seconds(out), sum(manifest["seconds"].values())
    for name, seconds in {"worker seconds": manifest["seconds"], "on one worker": alone}.items():
        print(f"  {name}:", ", ".join(f"{stage} {each:.1f}" for stage, each in seconds.items()))
    print(f"  that is {sum(alone.values()) / total:.1%} of {total:.0f} (target at ten million rows: 5%)")
    print(*(f"  {cap}" for cap in manifest["caps"]), sep="\n", flush=True)
    return timed.seconds


def single_worker_seconds(out: Path) -> Counter:
    """Of each kind of stage that has at most two blocks, over all stages of that kind."""
    blocks, seconds = Counter(), Counter()
    for path in out.glob("_work/stages/*/done.json"):
        kind, records = path.parent.name.partition("-")[0], json.loads(path.read_text())
        blocks[kind] += len(records)
        seconds[kind] += sum(sum(each["costs"][-1]["seconds"].values()) for each in records)
    return Counter({kind: seconds[kind] for kind in sorted(seconds) if blocks[kind] <= 2})


def shop_run(rows: int, text: str, workers: int) -> float:
    shop = shop_of(rows)
    inputs = [shop / "reviews", "--items", shop / "items", *(word.format(shop=shop) for word in TEXT[text])]
    return fresh_run(f"{rows:,} rows, {text}", [*inputs, "--split", "leave-last"], workers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--text", choices=TEXT, nargs="+", default=list(TEXT))
    parser.add_argument("--no-single-worker", action="store_true")
    options = parser.parse_args()
    for text in options.text:
        seconds = [shop_run(rows, text, 2) for rows in options.rows]
        if len(seconds) > 1:
            print(f"{text}: time grew {seconds[-1] / seconds[0]:.1f}x (target: 13x at most)")
        if text == "tfidf" and not options.no_single_worker:
            compare("Two workers", seconds[-1], "one worker", shop_run(options.rows[-1], text, 1), 1.8)


if __name__ == "__main__":
    main()
