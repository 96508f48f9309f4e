"""Every command and its Python function, on synthetic shops of three sizes.

A command is a whole process. A function is timed in a process that has already called it on the smallest
shop, so the difference between the two is start-up.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import edgelift
from benchmarks.skewed_shop import shop_of
from benchmarks.survey.table import print_table
from benchmarks.timing import Timed, time_apart, time_command
from edgelift.options import flag

#: A backtest makes six runs and tunes every model, so it is left out past this many rows.
MAX_BACKTEST_ROWS = 100_000
EXPORTS = ("rectools", "recbole", "pykeen", "pyg", "lightgcn", "scipy", "networkx", "csv")


class Job(NamedTuple):
    command: str
    input: Path
    options: dict[str, Any]

    def words(self) -> list[Any]:
        flags = [
            flag(name) if value is True else f"{flag(name)}={value}" for name, value in self.options.items()
        ]
        return [sys.executable, "-m", "edgelift", self.command, self.input, *flags]

    def call(self) -> None:
        getattr(edgelift, self.command)(self.input, **self.options)


def jobs(rows: int, folder: Path) -> dict[str, Job]:
    """In order: the later ones read the first one's output."""
    shop, run = shop_of(rows), folder / "run"
    main = {"items": shop / "items", "encoder": "tfidf", "quiet": True}
    backtest = {"backtest": Job("backtest", shop / "reviews", main | {"out": folder / "backtest"})}
    return {
        "run --cut": Job(
            "run", shop / "reviews", main | {"split": "temporal", "cut": "2021-06-01", "out": run}
        ),
        **(backtest if rows <= MAX_BACKTEST_ROWS else {}),
        "geometry": Job("geometry", run, {"quiet": True, "out": folder / "geometry"}),
        "explain --user": Job("explain", run, {"user": "A0"}),
        "recommend": Job("recommend", run, {"out": folder / "top.parquet"}),
        "recommend --new-share": Job("recommend", run, {"new_share": 0.2, "out": folder / "new.parquet"}),
        "evaluate --models itemknn": Job("evaluate", run, {"models": "itemknn", "out": folder / "lift"}),
        **{f"export --to {to}": Job("export", run, {"to": to, "out": folder / to}) for to in EXPORTS},
    }


def after_warming_up(first: Job, job: Job) -> Callable[[], None]:
    first.call()
    return job.call


def measure(rows: int, smallest: int) -> dict[str, tuple[Timed, Timed]]:
    """Each job as a command and as a function. Each starts from a folder of its own."""
    with tempfile.TemporaryDirectory() as folder:
        commands, calls = jobs(rows, Path(folder, "commands")), jobs(rows, Path(folder, "calls"))
        first = jobs(smallest, Path(folder, "first"))
        return {
            name: (time_command(job.words()), time_apart(after_warming_up, first[name], calls[name]))
            for name, job in commands.items()
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[2000, 100_000, 1_000_000])
    sizes = parser.parse_args().rows
    columns = [measure(rows, min(sizes)) for rows in sizes]
    for side, corner in enumerate(["Command", "Function"]):
        table = [
            (f"`{name}`", [column.get(name, ("", ""))[side] for column in columns]) for name in columns[0]
        ]
        print_table(corner, [f"{rows:,} rows" for rows in sizes], table)


if __name__ == "__main__":
    main()
