"""`edgelift backtest`."""

import json
from typing import Annotated, Any

import typer

from edgelift.cli import run
from edgelift.cli.evaluate import ModelNames
from edgelift.cli.options import Interactions, Out, split_arguments, with_flags
from edgelift.cli.run import AsJson, DryRun
from edgelift.pipeline.settings import RunOptions


@with_flags(RunOptions, hidden=("split", "shares", "valid", "test"))
def command(
    interactions: Interactions,
    out: Out,
    windows: Annotated[int, typer.Option(metavar="N", help="How many periods to test on.")] = 4,
    models: ModelNames = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Say whether the edges would have helped, had they been deployed at several past dates.

    The windows share the last fifth of the rows. --horizon sets their length, and --cut their start.
    """
    if dry_run:
        run.command(interactions, out, True, as_json, **options | {"cut": None, "horizon": None})
        return
    from edgelift.data import storage
    from edgelift.pipeline.commands.backtest import backtest

    files, beam_options = split_arguments(interactions)
    found = backtest(files, out, windows=windows, models=models, beam_options=beam_options, **options)
    paths = f"Results: {storage.join(out, 'backtest.json')}\nReport:  {storage.join(out, 'report.html')}"
    print(json.dumps(found.summary, indent=2) if as_json else f"{found}\n\n{paths}")
