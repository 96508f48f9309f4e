"""Augment a sparse user-item graph with text, neighbour and knowledge-graph edges."""

import importlib
from typing import TYPE_CHECKING, Any

from edgelift.errors import EdgeliftError

if TYPE_CHECKING:
    from edgelift.data.explain import explain
    from edgelift.data.exports import export
    from edgelift.data.graph import Graph, load
    from edgelift.pipeline.evaluate import evaluate
    from edgelift.pipeline.geometry import geometry
    from edgelift.pipeline.recommend import recommend
    from edgelift.pipeline.run import run

__all__ = ["EdgeliftError", "Graph", "evaluate", "explain", "export", "geometry", "load", "recommend", "run"]

# Imported on first use, so that nobody waits for Beam or torch who does not need them.
_HOMES = {
    "Graph": "data.graph",
    "load": "data.graph",
    "explain": "data.explain",
    "export": "data.exports",
    "evaluate": "pipeline.evaluate",
    "geometry": "pipeline.geometry",
    "recommend": "pipeline.recommend",
    "run": "pipeline.run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'edgelift' has no attribute {name!r}")
    return getattr(importlib.import_module(f"edgelift.{_HOMES[name]}"), name)
