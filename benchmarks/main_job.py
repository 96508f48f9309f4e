"""`edgelift run` as whole processes: Beauty beside a plain script, daily runs, workers and start-up."""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.timing import Timed, compare, data_folder, time_command

EDGELIFT = [sys.executable, "-m", "edgelift"]


def beauty(out: Path, *options, rows: Path | None = None) -> Timed:
    data = data_folder() / "beauty"
    inputs = [rows or data / "interactions.tsv.gz", "--items", data / "items.jsonl.gz"]
    return time_command(
        [*EDGELIFT, "run", *inputs, "--split", "leave-last", "--quiet", "--out", out, *options]
    )


def fresh(folder: Path, *options) -> Timed:
    """The faster of two runs, each into a new folder."""
    return min(beauty(Path(tempfile.mkdtemp(dir=folder)), *options) for _ in range(2))


def against_the_script(folder: Path) -> None:
    script = time_command([sys.executable, "-m", "benchmarks.plain_script", data_folder() / "beauty", folder])
    for options in ([], ["--encoder", "minilm"], ["--relations", "semantic,item_knn"]):
        ours = fresh(folder, "--no-report", *options)
        compare(" ".join(["Beauty --no-report", *options]), ours.seconds, "plain script", script.seconds, 3)
        print(f"  peak memory: {ours.peak_mb:.0f} MB (target: under 2,048); script {script.peak_mb:.0f} MB")


def daily(folder: Path) -> None:
    rows = pd.read_csv(data_folder() / "beauty/interactions.tsv.gz", sep="\t")
    newest = rows.loc[rows.groupby("user_id").position.idxmax()].sample(len(rows) // 100, random_state=0)
    rows.drop(newest.index).to_csv(folder / "yesterday.csv", index=False)
    for number, options in enumerate([[], ["--no-report"], ["--encoder", "minilm"]]):
        beauty(first := folder / f"first{number}", *options, rows=folder / "yesterday.csv")
        copies = [shutil.copytree(first, folder / f"daily{number}-{attempt}") for attempt in range(2)]
        today = min(beauty(out, *options) for out in copies)
        job = " ".join(["Beauty with 1% new rows", *options])
        compare(job, today.seconds, "fresh run", fresh(folder, *options).seconds, 2.5)
    print(f"Beauty with nothing new: {beauty(copies[0], *options).seconds:.2f} s (target: about a second)")


def workers(folder: Path) -> None:
    one, two = (fresh(folder, "--workers", count).seconds for count in (1, 2))
    compare("Beauty, two workers", two, "one worker", one, 1.7)


def start_up(folder: Path) -> None:
    data = data_folder() / "giftcards-2018"
    small = [*EDGELIFT, "run", data / "Gift_Cards_5.json.gz", "--items", data / "meta_Gift_Cards.json.gz"]
    small += ["--encoder", "tfidf", "--quiet", "--out"]
    jobs = {
        "edgelift --help": lambda _: [*EDGELIFT, "--help"],
        "import apache_beam": lambda _: [sys.executable, "-c", "import apache_beam"],
        "Gift cards, tfidf": lambda attempt: [*small, folder / f"a{attempt}"],
        "Gift cards, tfidf, --no-report": lambda attempt: [*small, folder / f"b{attempt}", "--no-report"],
    }
    for name, command in jobs.items():
        print(
            f"{name}: {min(time_command(command(attempt)).seconds for attempt in range(3)):.2f} s", flush=True
        )
    os.environ["NUMBA_CACHE_DIR"] = str(folder / "empty")
    print(
        f"Gift cards, tfidf, compiling every kernel: {time_command([*small, folder / 'cold']).seconds:.1f} s"
    )
    del os.environ["NUMBA_CACHE_DIR"]


def main() -> None:
    parts = {"script": against_the_script, "daily": daily, "workers": workers, "start-up": start_up}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, nargs="+", default=list(parts))
    for name in parser.parse_args().only:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
