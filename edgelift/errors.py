"""The error that users see."""

import importlib.util


class EdgeliftError(Exception):
    """A fault that the user can mend. The message names the file or setting, the place and the remedy."""


class DryRun(Exception):
    """The job was translated for Dataflow but, as asked, not run: there is no result to return."""


def require(module: str, extra: str, purpose: str) -> None:
    """Stop with the install command if `module`, which comes with an extra, is missing."""
    names = module.split(".")
    if not all(importlib.util.find_spec(".".join(names[: depth + 1])) for depth in range(len(names))):
        raise EdgeliftError(
            f"{purpose} needs the `{extra}` extra. In edgelift's checkout, run: pip install '.[{extra}]'"
        )
