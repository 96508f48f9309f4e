"""Reading a run's folder."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NotRequired, TypedDict

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
import xxhash

from edgelift.data import schema, storage
from edgelift.data.arrays import find_ids, is_filled, sort_order, values, where, with_columns
from edgelift.data.events import Events, events_of_pairs
from edgelift.data.histories import Histories
from edgelift.data.metadata import UNKNOWN_TIME
from edgelift.data.training_data import PairCounts, TrainingData
from edgelift.errors import EdgeliftError

MANIFEST = "manifest.json"
WORK = "_work"
#: There only while a command holds the folder, or after it was killed. See `publish.py`.
STAGING = ".edgelift"
BACKUP = f"{STAGING}/old"
_KINDS = {"nodes": schema.NODES, "edges": schema.EDGES, "heldout": schema.HELDOUT, "events": schema.EVENTS}
_REPEAT = "Repeat the `edgelift run` command that made it."


class _Settings(TypedDict):
    split: str
    seed: int


class _Heldout(TypedDict):
    valid: int
    test: int


class _Kept(TypedDict):
    file: str
    checksum: str


class _Manifest(TypedDict):
    """The part of a manifest that readers of a folder rely on. docs/output.md describes all of it."""

    settings: _Settings
    nodes: dict[str, int]
    edges: dict[str, int]
    heldout: _Heldout
    files: dict[str, str]
    events: NotRequired[dict[str, int]]
    kept: NotRequired[dict[str, _Kept | list[_Kept]]]


class Graph:
    """An augmented graph. Tables are Arrow tables, read when asked for.

    A node is a type and an id. It also has an `index` within its type, in the order of the ids, and a
    `number` in the whole graph: its index plus `offsets[type]`.
    """

    def __init__(self, path: str, manifest: dict[str, Any], files: Mapping[str, str]) -> None:
        """`files` maps each name in the folder, such as `nodes/part-00000.parquet`, to where it is stored."""
        self.path = path
        self.manifest = manifest
        self._files = files

    def __repr__(self) -> str:
        return f"Graph({self.path!r}, edges={self.manifest['edges']})"

    @property
    def relations(self) -> list[str]:
        """The relations that have edges."""
        return [relation for relation, count in self.manifest["edges"].items() if count]

    @cached_property
    def offsets(self) -> dict[str, int]:
        """The number of each type's first node: users, then items, then the rest."""
        counts = self.manifest["nodes"]
        return dict(zip(counts, np.cumsum([0, *counts.values()]).tolist(), strict=False))

    @property
    def node_count(self) -> int:
        return sum(self.manifest["nodes"].values())

    def nodes(self, node_type: str | None = None) -> pa.Table:
        """The nodes of one type in the order of their indices, or all in the order of their numbers."""
        if node_type is None:
            return pa.concat_tables(self._nodes.values())
        return self._nodes.get(node_type, schema.NODES.empty_table())

    @cached_property
    def _nodes(self) -> dict[str, pa.Table]:
        table = pa.concat_tables([schema.NODES.empty_table(), *self._read("nodes/", self.node_count)])
        nodes = {name: table.filter(pc.equal(table["type"], name)).combine_chunks() for name in self.offsets}
        if list(map(len, nodes.values())) != list(self.manifest["nodes"].values()):
            raise _damaged(storage.join(self.path, "nodes"))
        return nodes

    def index(self, node_type: str, ids: pa.Array | pa.ChunkedArray | Sequence[str]) -> np.ndarray:
        """The indices of some ids within their type; -1 for an unknown id."""
        values = ids if isinstance(ids, pa.Array | pa.ChunkedArray) else pa.array(ids, pa.string())
        return find_ids(values, self.nodes(node_type)["id"])

    def edge_blocks(
        self,
        relation: str,
        columns: Sequence[str] | None = None,
        coded: bool = False,
        files: range | None = None,
    ) -> Iterator[pa.Table]:
        """One relation's edges, a file at a time: all, or some `files` by number.

        `coded` text, as dictionaries, is quicker to number.
        """
        if relation not in self.manifest["edges"]:
            raise EdgeliftError(
                f"{self.path} has no relation `{relation}`; it has {', '.join(self.relations)}."
            )
        return self._read(
            f"edges/relation={relation}/", self.manifest["edges"][relation], columns, coded, files
        )

    def file_count(self, relation: str) -> int:
        return len(self._names(f"edges/relation={relation}/"))

    def _names(self, folder: str) -> list[str]:
        return [name for name in self._files if name.startswith(folder)]

    def edges(self, *relations: str) -> pa.Table:
        """The edges of some relations, or of all, with a `relation` column."""
        tables = [schema.EDGES.append(pa.field("relation", pa.string())).empty_table()]
        for relation in relations or self.relations:
            for block in self.edge_blocks(relation):
                tables.append(block.append_column("relation", pa.repeat(relation, len(block))))
        return pa.concat_tables(tables)

    def numbers(self, edges: pa.Table) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of the sources and of the destinations of a table of edges."""
        return self._numbers(edges["src_type"], edges["src"]), self._numbers(edges["dst_type"], edges["dst"])

    def _numbers(self, types: pa.ChunkedArray, ids: pa.ChunkedArray) -> np.ndarray:
        numbers = np.full(len(ids), -1, np.int32)
        kinds = find_ids(types, pa.array(self.offsets, pa.string()))
        for kind, (node_type, offset) in enumerate(self.offsets.items()):
            if (chosen := kinds == kind).any():
                indices = self.index(node_type, ids if chosen.all() else ids.filter(chosen))
                numbers[chosen] = np.where(indices < 0, -1, indices + offset)
        if (numbers < 0).any():
            raise EdgeliftError(f"{self.path} has edges whose ends are not among its nodes. {_REPEAT}")
        return numbers

    def matrix(self, relation: str, src_type: str, dst_type: str) -> sp.csr_array:
        """One relation's weights from one type of node to another, by index."""
        columns = ["src_type", "src", "dst_type", "dst", "weight"]
        edges = pa.concat_tables(self.edge_blocks(relation, columns, coded=True))
        is_from, is_to = (
            find_ids(edges[end], pa.array([name])) == 0
            for end, name in (("src_type", src_type), ("dst_type", dst_type))
        )
        edges = where(edges, is_from & is_to)
        ends = self.index(src_type, edges["src"]), self.index(dst_type, edges["dst"])
        shape = len(self.nodes(src_type)), len(self.nodes(dst_type))
        return sp.csr_array((edges["weight"].to_numpy(), ends), shape=shape)

    def heldout(self, split: str) -> pa.Table:
        """The `valid` or `test` rows; empty when nothing was held out."""
        if split not in ("valid", "test"):
            raise EdgeliftError(f"There is no held-out split `{split}`. Ask for `valid` or `test`.")
        parts = self._read(f"heldout/split={split}/", self.manifest["heldout"][split])
        return pa.concat_tables([schema.HELDOUT.empty_table(), *parts])

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of users and of items."""
        return len(self.nodes("user")), len(self.nodes("item"))

    def histories(self, *splits: str) -> Histories:
        """Every user's distinct items in the named splits (`train` by default), oldest first."""
        rows, ordered = self._pairs(splits or ["train"])
        return Histories.from_pairs(
            self.index("user", rows["user"]), self.index("item", rows["item"]), self.shape, ordered
        )

    def _pairs(self, splits: Sequence[str]) -> tuple[pa.Table, bool]:
        """Some splits' pairs as `schema.HELDOUT`, oldest first, and whether the first split is ordered."""
        tables = [
            self.edges("interaction")
            .select(["src", "dst", "time", "position"])
            .rename_columns(schema.HELDOUT.names)
            if split == "train"
            else self.heldout(split)
            for split in splits
        ]
        rows = pa.concat_tables(tables)
        if ordered := is_filled(tables[0], "position") or is_filled(tables[0], "time"):
            rows = rows.sort_by([("time", "ascending", "at_start"), ("position", "ascending", "at_start")])
        return rows, ordered

    def events(self, *splits: str) -> Events:
        """Every positive row of the named splits (`train` by default), repeats included, oldest first."""
        tables = [self._event_rows(split) for split in splits or ["train"]]
        rows = pa.concat_tables(tables)
        if len(tables) > 1:
            keys = (
                values(rows, name, UNKNOWN_TIME if name == "time" else -1)
                for name in ("user_index", "time", "step")
            )
            rows = rows.take(sort_order(*keys))
        return Events.from_table(
            rows if is_filled(tables[0], "step") else rows.drop_columns("step"), self.shape
        )

    def _event_rows(self, split: str) -> pa.Table:
        if split not in schema.SPLITS:
            raise EdgeliftError(f"There is no split `{split}`. Ask for `train`, `valid` or `test`.")
        if self.manifest["format_version"] > 1:
            parts = self._read(f"events/split={split}/", self.manifest.get("events", {}).get(split, -1))
            return pa.concat_tables([schema.EVENTS.empty_table(), *parts])
        pairs, ordered = self._pairs([split])
        indices = {f"{end}_index": self.index(end, pairs[end]) for end in ("user", "item")}
        # Steps start past any of an earlier split's.
        first_step = schema.SPLITS.index(split) * self.shape[1] if ordered else None
        return events_of_pairs(with_columns(pairs, **indices), first_step)

    def offered(self) -> np.ndarray:
        """For each item, False if it is excluded or unavailable."""
        return np.array(values(self.nodes("item"), "offered", True))

    def listed(self) -> np.ndarray | None:
        """Each item's listing time in microseconds, or `UNKNOWN_TIME`; None if none was given."""
        items = self.nodes("item")
        return np.array(values(items, "listed", UNKNOWN_TIME)) if is_filled(items, "listed") else None

    def training_data(self, half_life: float = 0, label_weight: float = 1) -> TrainingData:
        """The matrix to train on, with the mask of real pairs and the id maps.

        A row's count halves every `half_life` days, unless that is 0. Pseudo-labels count for their weight
        times `label_weight`, so 0 gives the baseline.
        """
        if not (0 <= half_life < np.inf and 0 <= label_weight < np.inf):
            raise EdgeliftError("`half_life` and `label_weight` should be finite, and at least 0.")
        rows, labels = self.events(), sp.csr_array(self.shape, dtype=np.float32)
        if "pseudo_label" in self.relations:
            labels = self.matrix("pseudo_label", "user", "item") * np.float32(label_weight)
        ids = self.nodes("user")["id"], self.nodes("item")["id"]
        return TrainingData.of(PairCounts(rows).decayed(half_life), labels, ids, self.offered(), rows)

    def item_vectors(self) -> np.ndarray | None:
        """The vectors behind the `semantic` edges, one row an item; None if the run had no dense ones."""
        return self.kept_array("vectors") if "vectors" in self.manifest.get("kept", {}) else None

    def kept_files(self, name: str) -> list[_Kept]:
        """Where an array's blocks of rows are under `_work`. Format 1 has one block, and no list."""
        entries = self.manifest["kept"][name]
        return entries if isinstance(entries, list) else [entries]

    def kept_array(self, name: str) -> np.ndarray:
        """An array that the run kept under `_work` for later commands."""
        first, *others = map(self._kept_block, self.kept_files(name))
        return np.concatenate([first, *others]) if others else first

    def _kept_block(self, entry: _Kept) -> np.ndarray:
        path = storage.join(self.path, WORK, entry["file"])
        try:
            array = storage.read_array(path)
        except Exception as error:  # NumPy has no one exception for a damaged header
            raise self._fault(path) from error
        if storage.array_checksum(array) != entry["checksum"]:
            raise self._fault(path)
        return array

    def kept_sparse(self, name: str) -> sp.csr_array | None:
        """A sparse array that the run kept, or None if it kept none of that name."""
        if f"{name}.data" not in self.manifest.get("kept", {}):
            return None
        parts = (
            map(self._kept_block, self.kept_files(f"{name}.{part}"))
            for part in ("data", "indices", "indptr", "shape")
        )
        blocks = [
            sp.csr_array(tuple(arrays), tuple(shape.tolist())) for *arrays, shape in zip(*parts, strict=True)
        ]
        return sp.vstack(blocks, "csr")

    def _read(
        self,
        folder: str,
        rows: int,
        columns: Sequence[str] | None = None,
        coded: bool = False,
        files: range | None = None,
    ) -> Iterator[pa.Table]:
        """The parts in one folder, which must have `rows` rows in all, or some of those `files`."""
        whole, names = _KINDS[folder.partition("/")[0]], self._names(folder)
        wanted = stored = list(columns or whole.names)
        if self.manifest["format_version"] == 1:
            stored = [name for name in wanted if name not in schema.SINCE_FORMAT_2]
        for name in names if files is None else names[files.start : files.stop]:
            try:
                part = storage.parse_parquet(self._content(name), columns and stored, coded)
            except (OSError, ValueError, KeyError, pa.ArrowException) as error:
                raise self._fault(self._files[name]) from error
            if part.column_names != stored:
                raise _damaged(self._files[name])
            rows -= len(part)
            for missing in set(wanted) - set(stored):
                part = part.append_column(missing, pa.nulls(len(part), whole.field(missing).type))
            yield part.select(wanted)
        if rows and files is None:
            raise EdgeliftError(
                f"{storage.join(self.path, folder)} does not have the rows that {MANIFEST} counts. {_REPEAT}"
            )

    def _content(self, name: str) -> bytes:
        """A file as this manifest lists it, which is in the backup while a later run is being published."""
        checksum = self.manifest.get("files", {}).get(name, "")
        if not re.fullmatch("[0-9a-f]{32}", checksum):  # a run still being built, or a bucket's own checksum
            content = storage.read_bytes(self._files[name])
            if checksum and self._replaced():
                raise self._fault(self._files[name])
            return content
        for path in (self._files[name], storage.join(self.path, BACKUP, name)):
            with suppress(FileNotFoundError):
                if xxhash.xxh3_128_hexdigest(content := storage.read_bytes(path)) == checksum:
                    return content
        raise self._fault(self._files[name])

    def _replaced(self) -> bool:
        return "files" in self.manifest and load(self.path).manifest["files"] != self.manifest["files"]

    def _fault(self, path: str) -> EdgeliftError:
        if self._replaced():
            return EdgeliftError(f"A later run has replaced {self.path} since it was loaded. Load it again.")
        return _damaged(path)


def _damaged(path: str) -> EdgeliftError:
    return EdgeliftError(f"{path} is missing or damaged. {_REPEAT}")


def load(folder: storage.PathLike) -> Graph:
    """Open the folder that `edgelift run` wrote."""
    path = os.fspath(folder)
    # The first place is tried again, in case a run was being published and has now removed its backup.
    places = (storage.join(path, name) for name in (MANIFEST, f"{BACKUP}/{MANIFEST}", MANIFEST))
    if not (manifest_path := next(filter(storage.exists, places), None)):
        raise EdgeliftError(
            f"{path} has no {MANIFEST}, so it is not a finished run. Give the --out folder of "
            "`edgelift run`, or repeat that command to finish it."
        )
    try:
        manifest = storage.read_json(manifest_path)
        if (version := manifest["format_version"]) > schema.FORMAT_VERSION:
            raise EdgeliftError(f"{path} has format version {version}, which needs a newer edgelift.")
        msgspec.convert(manifest, _Manifest)
        stored = re.findall("^edges/relation=(.*)/", "\n".join(manifest["files"]), re.MULTILINE)
        if not all(map(manifest["edges"].get, stored)):
            raise ValueError("a relation has files and no count")
    except (ValueError, KeyError, TypeError, RecursionError, msgspec.ValidationError) as error:
        raise EdgeliftError(f"{manifest_path} is damaged or not edgelift's. {_REPEAT}") from error
    return Graph(path, manifest, {name: storage.join(path, name) for name in manifest["files"]})
