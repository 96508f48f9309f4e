"""Command-line flags from a class of `Options`."""

from collections.abc import Callable, Collection
from typing import Annotated, Any, cast

import typer
from pydantic.fields import FieldInfo

from edgelift.options import Function, Options, extend_signature, flag

Interactions = Annotated[
    list[str],
    typer.Argument(help="Files, patterns or folders of interactions. Beam's options follow a `--`."),
]
Out = Annotated[str, typer.Option(help="The folder to write: local, gs:// or s3://.", metavar="DIR")]


def with_flags(options: type[Options], hidden: Collection[str] = ()) -> Callable[[Function], Function]:
    """Decorate a command that takes `**options`: each `option` is a flag, and None unless it is given.

    The `hidden` ones are left out of the help, for the command to refuse with its own reason.
    """

    def decorate(command: Function) -> Function:
        fields = {name: field for name, field in options.model_fields.items() if field.json_schema_extra}
        flags = {name: (None, _annotation(name, field, name in hidden)) for name, field in fields.items()}
        extend_signature(command, flags)
        return command

    return decorate


def _annotation(name: str, field: FieldInfo, hidden: bool) -> Any:
    about, default, metavar = field.description, field.default, cast(dict, field.json_schema_extra)["metavar"]
    if not metavar:
        spelling = f"{flag(name)}/{flag('no_' + name)}" if default else flag(name)
        return Annotated[bool | None, typer.Option(spelling, help=about, hidden=hidden)]
    kind: Any = {"N": int, "X": float}.get(metavar, str)
    if metavar.endswith("..."):
        kind, about = list[str], f"{about} May be repeated."
    if default not in (None, {}, ()):
        about = f"{about} [{','.join(map(str, default)) if isinstance(default, tuple) else default}]"
    option = typer.Option(flag(name), help=about, metavar=metavar.removesuffix("..."), hidden=hidden)
    return Annotated[kind | None, option]


def split_arguments(words: list[str]) -> tuple[list[str], list[str] | None]:
    """The files, and Beam's options: what follows `--` arrives among the files, from its first `--word`."""
    first = next((place for place, word in enumerate(words) if word.startswith("--")), len(words))
    return words[:first], words[first:] or None
