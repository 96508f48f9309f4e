"""The `pseudo_label` and `negative` edges."""

from dataclasses import dataclass

from edgelift.pipeline.settings import Settings
from edgelift.pipeline.stage import Stage
from edgelift.pipeline.stages.catalogue import Catalogue
from edgelift.pipeline.stages.prepare import Prepare
from edgelift.pipeline.stages.semantic import Nearest

#: How many text neighbours of each item the default labeller considers.
CANDIDATE_NEIGHBOURS = 50


@dataclass(frozen=True)
class Sources:
    """The stages whose results a labeller may draw on."""

    prepared: Prepare
    catalogue: Catalogue
    #: Neighbours by an encoder's or the user's vectors, and by TF-IDF.
    dense: Nearest | None
    lexical: Nearest | None


def label_stages(sources: Sources, settings: Settings) -> list[Stage]:
    """The stages that write whichever of the two relations the settings ask for."""
    return []
