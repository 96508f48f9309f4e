"""The command line. Each command is a module here, and imports the heavy code only when it runs."""

import importlib
import os
import sys
from typing import Annotated, NoReturn

import typer

from edgelift.errors import DryRun, EdgeliftError

COMMANDS = ("run", "geometry", "export", "explain", "evaluate", "recommend")

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"edgelift {version('edgelift')}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Augment a sparse user-item graph with text, neighbour and knowledge-graph edges."""


for _name in COMMANDS:
    if os.path.exists(os.path.join(os.path.dirname(__file__), f"{_name}.py")):  # TEMPORARY
        app.command(_name)(importlib.import_module(f"edgelift.cli.{_name}").command)


def main() -> None:
    """Run a command. A fault that the user can mend ends as one line; EDGELIFT_DEBUG=1 shows its traceback."""
    try:
        app(prog_name="edgelift")
    except DryRun as notice:
        print(notice)
    except EdgeliftError as error:
        if os.environ.get("EDGELIFT_DEBUG"):
            raise
        _leave(f"error: {error}", 1)
    except SystemExit as ending:
        if ending.code == 130:
            _leave("Interrupted. The same command resumes.", 130)
        raise


def _leave(message: str, status: int) -> NoReturn:
    """End at once: other threads may be deep in native code, which would crash a normal shutdown."""
    sys.stdout.flush()
    print(message, file=sys.stderr, flush=True)
    os._exit(status)
