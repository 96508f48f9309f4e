"""`backtest`: run the pipeline at several past dates, and test each result on the period that followed."""

import os
from datetime import datetime
from itertools import pairwise
from typing import Any

import numpy as np

from edgelift.analysis.report.backtest import Backtest, render_backtest, sentence
from edgelift.compute import at_most_cores
from edgelift.data import storage
from edgelift.data.graph import MANIFEST, WORK, Graph
from edgelift.data.publish import claim
from edgelift.data.splits import EPOCH, MICROSECOND
from edgelift.errors import EdgeliftError
from edgelift.pipeline.commands.run import run
from edgelift.pipeline.engine.block_store import STAGES
from edgelift.pipeline.inputs import Data
from edgelift.pipeline.settings import RunOptions
from edgelift.pipeline.stages import embed
from edgelift.pipeline.stages.read import Read
from edgelift.progress import Progress
from edgelift.trainers.dataset import added_relations
from edgelift.trainers.registry import Models, choose_several
from edgelift.trainers.walk_forward import WalkForward, Window

TESTED_SHARE = 0.2
MAX_WINDOWS = 100


@RunOptions.as_keywords
def backtest(
    interactions: Data, out: storage.PathLike, *, windows: int = 4, models: Models = None, **options: Any
) -> Backtest:
    """Measure what the added edges would have been worth, had they been deployed at each of several dates.

    The last fifth of the rows is cut into `windows` periods. `horizon` sets their length instead, and `cut`
    the start of the first. For each, `run` gets the rows before it, and `models` (as for `evaluate`) are
    trained with and without its edges. The same call resumes. The other options are those of `run`.
    """
    settings, out = RunOptions.resolved(options), os.fspath(out)
    _check(settings, windows)
    choose_several(models)
    for each in interactions if isinstance(interactions, list | tuple) else [interactions]:
        if isinstance(each, str | os.PathLike) and storage.is_within(out, os.fspath(each)):
            raise EdgeliftError(f"--out {out} is inside the input {each}. Choose a place outside it.")

    def run_into(folder: str, **changes: Any) -> Graph:
        given = {name: getattr(settings, name) for name in settings.model_fields_set - {"config"}}
        return run(interactions, folder, **given | changes | {"report": False, "force": True, "quiet": True})

    with claim(out, "backtest") as output:
        folders = [storage.join(out, WORK, "runs", str(number)) for number in range(windows + 1)]
        log = run_into(
            storage.join(out, WORK, "log"), relations=("interaction",), split="none", cut=None, horizon=None
        )
        periods = list(pairwise(_boundaries(log, settings, windows)))

        def window(number: int) -> Window:
            _share_work(folders[number - 1] if number else log.path, folders[number])
            start, stop = periods[number]
            title = f"edges at {start:%Y-%m-%d %H:%M} ({number + 1} of {len(periods)})"
            progress.update(title, 0, 1)
            graph = run_into(folders[number], split="temporal", cut=(start,), horizon=stop - start)
            progress.update(title, 1, 1)
            return Window.of(graph)

        cores = settings.workers if settings.runner == "local" else None
        with Progress(settings.quiet) as progress, at_most_cores(cores):
            first = window(0)  # It is never tested: it tunes the next.
            choices = choose_several(models, next(iter(first.folds.values())).data)
            walk, tested, relations = WalkForward(choices, settings.seed, [first]), [], set[str]()
            del first
            for number, (start, stop) in enumerate(periods[1:], start=1):
                current = window(number)
                walk.test(current, progress, f"models at {start:%Y-%m-%d %H:%M}")
                tested += [{"start": start.isoformat(), "stop": stop.isoformat()}] * bool(current.user_count)
                relations.update(added_relations(current.graph))
        _check_tested(tested, relations)
        summary: dict[str, Any] = walk.summary() | {"relations": sorted(relations)}
        summary["windows"] = [dates | row for dates, row in zip(tested, summary["windows"], strict=True)]
        summary["conclusion"]["sentence"] = sentence(summary)
        found = Backtest(out, summary)
        page = render_backtest(found).encode()
        output.publish({"backtest.json": storage.json_bytes(summary), "report.html": page})
    return found


def _check(settings: RunOptions, windows: int) -> None:
    if (
        isinstance(windows, bool)
        or not isinstance(windows, int | np.integer)
        or not 1 <= windows <= MAX_WINDOWS
    ):
        raise EdgeliftError(f"--windows cannot take {windows!r}: it counts periods, from 1 to {MAX_WINDOWS}.")
    given = settings.valid is not None or settings.test is not None
    if given or settings.split not in (None, "none", "temporal") or "shares" in settings.model_fields_set:
        raise EdgeliftError(
            "`backtest` splits the log by date itself, so leave out --split, --shares, --valid and --test. "
            "For another split, use `edgelift run` and `edgelift evaluate`."
        )
    if len(settings.cut or ()) > 1:
        raise EdgeliftError("For `backtest`, --cut is one date: the start of the first window.")


def _boundaries(log: Graph, settings: RunOptions, windows: int) -> list[datetime]:
    """The dates that bound the tuning window, and then each tested one."""
    rows = log.events()
    if rows.times is None:
        raise EdgeliftError(
            "`backtest` needs each row's time. Name its column with --columns time=NAME, or use "
            "`edgelift run --split` and `edgelift evaluate`."
        )
    times, end = np.sort(rows.times), int(rows.times.max()) + 1
    start = (settings.cut[0] - EPOCH) // MICROSECOND if settings.cut else None
    if settings.horizon:
        length = settings.horizon // MICROSECOND
        start = end - windows * length if start is None else start
        bounds = [start + length * number for number in range(-1, windows + 1)]
    else:
        first = (1 - TESTED_SHARE) * len(times) if start is None else np.searchsorted(times, start)
        places = first + (len(times) - first) * np.arange(-1, windows) / windows
        bounds = [*times[places.clip(0, len(times) - 1).astype(int)].tolist(), end]
        bounds[1] = bounds[1] if start is None else start
    row_counts = np.diff(np.searchsorted(times, np.clip([times[0], *bounds], times[0], end).astype(np.int64)))
    if (row_counts <= 0).any():
        span = " to ".join(f"{_date(times[place]):%Y-%m-%d %H:%M}" for place in (0, -1))
        raise EdgeliftError(
            f"The log, from {span}, is too short for {windows} such windows: each needs rows, as do "
            "a tuning window before them and the time before that. Change --windows, --horizon or --cut."
        )
    return list(map(_date, bounds))


def _date(microseconds: int) -> datetime:
    return EPOCH + int(microseconds) * MICROSECOND


def _share_work(earlier: str, later: str) -> None:
    """Start a new run with what the one before it read and embedded, which no date changes."""
    source, target = (storage.join(folder, WORK) for folder in (earlier, later))
    if not storage.exists(storage.join(later, MANIFEST)):
        with claim(later, "run"):
            for name in storage.walk(source):
                if name.startswith((f"{embed.STORE}/", f"{STAGES}/{Read.__name__}-")):
                    storage.copy(storage.join(source, name), storage.join(target, name))


def _check_tested(tested: list[dict[str, str]], relations: set[str]) -> None:
    if not tested:
        raise EdgeliftError(
            "There is nothing to test: in no window does a user with earlier rows choose another known item. "
            "Check the user and time columns (--columns), or give a longer --horizon."
        )
    if not relations:
        raise EdgeliftError("The runs added no edges, so there is nothing to compare. Give more --relations.")
