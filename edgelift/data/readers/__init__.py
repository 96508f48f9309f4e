"""Users' files and tables in, Arrow tables with fixed schemas out.

A source is opened as a `Sheet` of named columns, whatever its format (`sources`). A reader says which columns
it wants (`columns`), converts their cells (`cells`, `times`) and yields `Rows`, with every dropped row named.
"""

from edgelift.data.readers.edge_lists import read_edge_list
from edgelift.data.readers.interactions import has_reviews, read_interactions
from edgelift.data.readers.items import read_items
from edgelift.data.readers.knowledge import read_links, read_triples
from edgelift.data.readers.paths import expand
from edgelift.data.readers.rows import Rows
from edgelift.data.readers.sources import Source
from edgelift.data.readers.tables import as_table
from edgelift.data.readers.vectors import read_vectors

__all__ = [
    "Rows",
    "Source",
    "as_table",
    "expand",
    "has_reviews",
    "read_edge_list",
    "read_interactions",
    "read_items",
    "read_links",
    "read_triples",
    "read_vectors",
]
