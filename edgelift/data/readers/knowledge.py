"""A knowledge graph: its triples, and the links that pair items with its entities."""

from collections.abc import Iterator

import pyarrow as pa

from edgelift.data import schema
from edgelift.data.readers import cells
from edgelift.data.readers.columns import ITEM, Request, Roles, among, listing
from edgelift.data.readers.sources import Rows, Source, convert, open_sheet
from edgelift.errors import EdgeliftError

TRIPLES = {
    "head": "head head_id head_entity subject subject_id h s > source source_id src from entity1",
    "relation": "relation relation_id relation_type relationship predicate predicate_id rel r p > property type label",
    "tail": "tail tail_id tail_entity object object_id t o > target target_id dst to entity2",
}
LINKS = {
    "item": ITEM + " > remap_id > id",
    "entity": "entity entity_id kg_id kg_entity freebase_id wikidata_id qid mid > uri dbpedia_uri",
}


def read_triples(source: Source) -> Iterator[Rows]:
    """Read one file or table as batches of `schema.TRIPLES`. Unnamed columns are head, relation, tail."""
    return _read_ids(source, Request("triples", TRIPLES, tuple(TRIPLES)), schema.TRIPLES)


def read_links(source: Source) -> Iterator[Rows]:
    """Read one file or table as batches of `schema.LINKS`. Unnamed columns are item, entity."""
    return _read_ids(source, Request("links", LINKS, tuple(LINKS)), schema.LINKS)


def _read_ids(source: Source, request: Request, result: pa.Schema) -> Iterator[Rows]:
    sheet = open_sheet(source, request)
    name, wanted = sheet.name if sheet else "", request.required

    def choose(names: list[str]) -> Roles:
        is_complete, _ = request.recognises(names)
        if is_complete:
            return request.find_all(name, names)
        own = sheet.filled_names if sheet and sheet.names else names
        known = {role: among(request.usual[role], own) for role in wanted}
        rest = iter(column for column in own if not any(column in found for found in known.values()))
        if len(own) != len(wanted) or any(len(found) > 1 for found in known.values()):
            found = listing(own if not sheet or sheet.has_header else sheet.sample[0])
            raise EdgeliftError(
                f"{name} must have the {len(wanted)} columns {listing(wanted)}, by name or in that order; "
                f"found {found}."
            )
        return {role: known[role] or [next(rest)] for role in wanted}

    yield from convert(sheet, choose, lambda chunk: [cells.ids(chunk, role) for role in wanted], result)
