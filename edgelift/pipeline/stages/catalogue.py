"""The nodes, and the edges that metadata and the knowledge graph give."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from edgelift.compute import blocks
from edgelift.data import account, joins, metadata, schema
from edgelift.data.arrays import padded
from edgelift.data.edges import Nodes
from edgelift.errors import EdgeliftError
from edgelift.pipeline.engine.block_store import Output, Work
from edgelift.pipeline.stage import Stage
from edgelift.pipeline.stages.edges import EDGES_PER_FILE, write_edges
from edgelift.pipeline.stages.prepare import Prepare, checked_join
from edgelift.pipeline.stages.read import Reads, names, required
from edgelift.transforms.knowledge import Knowledge, Pairs, named_values


@dataclass(frozen=True)
class Catalogue(Stage):
    """Joins metadata and triples to the items. `links` is empty where items have their entities' ids."""

    title = "attributes and kg"
    prepared: Prepare
    triples: Reads
    links: Reads
    #: The relations to write, or None for the default ones.
    relations: tuple[str, ...] | None
    #: Whether anything will ask for `numbered_triples`.
    keeps_triples: bool

    def run(self, work: Work, block: None, out: Output) -> None:
        knowledge = Knowledge({"item": self.prepared.items(work).ids})
        details: dict[str, Any] = {"offered": self.prepared.offered(work)}
        if (listed := self.prepared.listed(work)) is not None:
            details["listed"] = pa.array(listed, schema.TIME, mask=listed == metadata.UNKNOWN_TIME)
        if self.prepared.metadata:
            details["title"] = self._add_metadata(work, knowledge, out)
        if self.links:
            self._count_links(work, knowledge, out)
        if self.triples:
            self._add_triples(work, knowledge, out)
        self._check_named(knowledge)

        out.sparse("adjacency", knowledge.adjacency(), keep_as="adjacency")
        if self.keeps_triples:
            out.array("triples", knowledge.triples())

        written = [name for name in knowledge.relations if self.relations is None or name in self.relations]
        self._write_edges(knowledge, written, details["offered"], out)
        types = [
            "item",
            *(name if name != "kg" else "entity" for name in written if name not in schema.LINK_RELATIONS),
        ]
        _write_nodes(out, "user", self.prepared.all_users(work).ids, {})
        for node_type in types:
            _write_nodes(out, node_type, knowledge.ids[node_type], details if node_type == "item" else {})

    def _add_metadata(self, work: Work, knowledge: Knowledge, out: Output) -> pa.ChunkedArray:
        """Add attributes and links, merging the rows of a repeated id. Returns the items' titles."""
        rows = required(work, self.prepared.metadata)
        items = self.prepared.described_items(work)
        read, rows, items = len(rows), rows.filter(items >= 0), items[items >= 0]
        kept = int(np.count_nonzero(np.bincount(items)))
        dropped = {"outside_catalogue": read - len(rows), "merged_duplicate": len(rows) - kept}
        out.add_to_manifest(rows={"items": {"kept": kept, "dropped": dropped}})

        for name, (owners, values) in named_values(rows["attributes"], items).items():
            knowledge.add_attribute(name, owners, values)
        # Links summarise all behaviour, so beside held-out rows they are a leak that must be asked for.
        default = () if work.value(self.prepared, "held_out") else schema.LINK_RELATIONS
        if wanted := set(default if self.relations is None else self.relations) & set(schema.LINK_RELATIONS):
            for name, (owners, targets) in named_values(rows["links"], items).items():
                if name in wanted:
                    knowledge.add_links(name, owners, targets)

        best = metadata.best_rows(rows, items)
        chosen = np.full(len(knowledge.ids["item"]), -1)
        chosen[items[best]] = best
        return rows["title"].take(pa.array(chosen, mask=chosen < 0))

    def _count_links(self, work: Work, knowledge: Knowledge, out: Output) -> None:
        links = required(work, self.links)
        join = checked_join(
            self.prepared.logged_items(work),
            links["item"],
            self.links,
            "Put the item first and the entity second",
        )
        inside = links.filter(pc.is_in(links["item"], knowledge.ids["item"]))
        kept = len(inside.group_by(["item", "entity"]).aggregate([]))
        dropped = {"outside_catalogue": len(links) - len(inside), "duplicate": len(inside) - kept}
        out.add_to_manifest(rows={"links": {"kept": kept, "dropped": dropped}}, joins={"links": join})

    def _add_triples(self, work: Work, knowledge: Knowledge, out: Output) -> None:
        items = knowledge.ids["item"]
        triples = required(work, self.triples)
        links = required(work, self.links) if self.links else pa.table({"item": items, "entity": items})
        dropped = knowledge.add_triples(triples, links)
        edges = knowledge.relations["kg"]
        entities = pa.chunked_array(triples["head"].chunks + triples["tail"].chunks)
        if not (np.minimum(edges.src, edges.dst) < len(items)).any():
            how = f"that {names(self.links)} links an item to" if self.links else "with an item's id"
            join = joins.coverage(pc.unique(links["entity"]), entities)
            raise EdgeliftError(
                f"No triple of {names(self.triples)} has an entity {how}: its entities are like "
                f"{pc.min(entities).as_py()!r}, theirs like {pc.min(links['entity']).as_py()!r}"
                f"{account.near_misses(join)}. Check --links, and the triples' columns (--kg-columns)."
            )
        logged = self.prepared.logged_items(work)
        known = links["item"].filter(pc.is_in(links["entity"], entities)) if self.links else entities
        out.add_to_manifest(
            rows={"triples": {"kept": len(triples) - sum(dropped.values()), "dropped": dropped}},
            joins={"triples": joins.coverage(logged, known)},
        )

    def _check_named(self, knowledge: Knowledge) -> None:
        computed = [name for name in schema.BUILT_IN_RELATIONS if name not in ("kg", *schema.LINK_RELATIONS)]
        for name in self.relations or ():
            if name not in computed and name not in knowledge.relations:
                available = ", ".join([*computed, *knowledge.relations])
                raise EdgeliftError(
                    f"--relations names `{name}`, which the inputs do not have. They have {available}."
                )

    @staticmethod
    def _write_edges(knowledge: Knowledge, relations: list[str], offered: np.ndarray, out: Output) -> None:
        types = pa.concat_arrays([pa.repeat(name, len(ids)) for name, ids in knowledge.ids.items()])
        nodes = Nodes(types, pa.concat_arrays(knowledge.ids.values()))
        for relation in relations:
            pairs = knowledge.relations[relation]
            if relation in schema.LINK_RELATIONS:
                pairs = Pairs(*(column[offered[pairs.dst]] for column in pairs))
            for part in blocks(len(pairs.src), EDGES_PER_FILE):
                src, dst, labels = (column[part.start : part.stop] for column in pairs)
                label = {"label": knowledge.kg_labels.take(labels)} if relation == "kg" else {}
                write_edges(out, relation, nodes.at(src), nodes.at(dst), 1, **label)

    def adjacency(self, work: Work) -> sp.csr_array:
        """Attributes, triples and links as one symmetric 0/1 matrix, whose first nodes are the items."""
        return work.shared((self.key, "adjacency"), lambda: work.sparse(self, "adjacency"))

    def numbered_triples(self, work: Work) -> np.ndarray:
        """The same edges, one way, as rows of head, relation and tail."""
        return work.array(self, "triples")


def _write_nodes(out: Output, node_type: str, ids: pa.Array, details: dict[str, Any]) -> None:
    if len(ids):
        columns = {"type": pa.repeat(node_type, len(ids)), "id": ids, "index": np.arange(len(ids))}
        out.publish_table("nodes", padded(pa.table(columns | details), schema.NODES))
        out.add_to_manifest(nodes={node_type: len(ids)})
