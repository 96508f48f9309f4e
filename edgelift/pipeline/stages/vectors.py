"""One vector for each item: pooled from embeddings, weighted from term counts, or given by the user."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from edgelift.compute import blocks, map_threads
from edgelift.data.arrays import by_block, find_ids
from edgelift.data.joins import coverage
from edgelift.errors import EdgeliftError
from edgelift.kernels.norms import unit_rows
from edgelift.pipeline.engine.block_store import Output, Work
from edgelift.pipeline.stage import Shuffle, Stage
from edgelift.pipeline.stages.embed import Embed
from edgelift.pipeline.stages.prepare import Prepare
from edgelift.pipeline.stages.read import Reads, names, parts, required
from edgelift.pipeline.stages.texts import Texts
from edgelift.pipeline.stages.validation import SetAside
from edgelift.transforms import encoders
from edgelift.transforms.projection import UNCHANGED, fit_projection
from edgelift.transforms.texts import pool

#: Blocks of texts in one of TF-IDF rows, which the manifest lists.
WEIGHED_TOGETHER = 4


@dataclass(frozen=True)
class Vectors(Stage):
    """A stage whose blocks end with unit rows, one for each item, and zero rows for items with no vector."""

    sparse: ClassVar[bool] = False

    def matrix(self, work: Work) -> np.ndarray | sp.csr_array:
        read = work.joined_sparse if self.sparse else work.joined
        return work.shared(self.key, lambda: read(self, "vectors"))

    def shape(self, work: Work) -> tuple[int, int]:
        counts, widths = zip(*(each["shape"] for each in work.metadata(self)), strict=True)
        return sum(counts), widths[0]

    def usable(self, work: Work) -> np.ndarray:
        """The items that have a vector."""
        return work.shared(
            (self.key, "usable"), lambda: np.flatnonzero(work.joined(self, "usable")).astype(np.int32)
        )

    @staticmethod
    def store(out: Output, matrix: np.ndarray | sp.csr_array) -> None:
        if isinstance(matrix, np.ndarray):
            out.array("vectors", matrix, keep_as="vectors")
            usable = np.asarray(matrix.any(axis=1))
        else:
            out.sparse("vectors", matrix, keep_as="terms")
            usable = np.diff(matrix.indptr) > 0
        out.array("usable", usable)
        out.metadata.update(shape=matrix.shape, usable=int(usable.sum()))


@dataclass(frozen=True)
class Pool(Shuffle):
    """López et al.'s weighted mean of each item's embeddings, a block of items at a time."""

    title = "pool vectors"
    embedded: Embed

    def blocks(self, work: Work) -> Sequence[range]:
        return self.embedded.texts.blocks(work) if self.row_count(work) else []

    def sources(self, work: Work) -> Sequence[int]:
        return [block for block, metadata in enumerate(work.metadata(self.embedded)) if metadata]

    def scatter(self, work: Work, source: int) -> Iterator[tuple[int, pa.Table]]:
        uses = self.embedded.uses(work, source)
        starts = [block.start for block in self.blocks(work)]
        return by_block(uses, np.digitize(uses["item"].to_numpy(), starts) - 1)

    def row_count(self, work: Work) -> int:
        return self.embedded.row_count(work)

    def run(self, work: Work, block: range, out: Output) -> None:
        width = next(each["width"] for each in work.metadata(self.embedded) if each)
        pooled = np.zeros((len(block), width), np.float32)
        if out.received:
            uses = pa.concat_tables(out.received)
            vectors = pc.list_flatten(uses["vector"]).to_numpy().reshape(len(uses), width)
            items, weights = uses["item"].to_numpy() - block.start, uses["weight"].to_numpy()
            pooled = pool(items, np.arange(len(uses)), weights, vectors, len(block))
        out.array("vectors", unit_rows(pooled))


class Stacked:
    """Arrays that are mapped from disk, read as one by a slice or by ascending rows."""

    def __init__(self, parts: list[np.ndarray]) -> None:
        self._parts, self._starts = parts, np.cumsum([0, *map(len, parts)])
        self.shape = len(self), parts[0].shape[1]

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        rows = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        pieces = np.split(rows, np.searchsorted(rows, self._starts[1:-1]))
        return np.vstack(
            [
                part[piece - start]
                for part, piece, start in zip(self._parts, pieces, self._starts[:-1], strict=True)
            ]
        )


@dataclass(frozen=True)
class PooledVectors(Vectors):
    """The pooled embeddings, under the default recipe's projection unless `aside` is None."""

    title = "project vectors"
    pooled: Pool
    aside: SetAside | None

    def run(self, work: Work, block: None, out: Output) -> None:
        prepared, projection = self.pooled.embedded.texts.chosen.prepared, UNCHANGED
        parts = [
            work.array(self.pooled, "vectors", number) for number in range(len(work.metadata(self.pooled)))
        ]
        parts = parts or [np.zeros((work.value(prepared, "items"), 1), np.float32)]
        if self.aside:
            histories = self.aside.validation(work).base().histories
            projection = fit_projection(cast(np.ndarray, Stacked(parts)), histories, self.aside.seed)
            out.array("mean", projection.mean, keep_as="projection.mean")
        if projection.axes is not None:
            out.array("axes", projection.axes, keep_as="projection.axes")
        self.store(out, np.vstack(map_threads(projection.apply, parts, work.threads)))


@dataclass(frozen=True)
class Terms(Stage):
    """Each item's pooled term counts, a block of items at a time."""

    title = "count terms"
    texts: Texts

    def blocks(self, work: Work) -> Sequence[range]:
        return self.texts.blocks(work)

    def run(self, work: Work, block: range, out: Output) -> None:
        rows = work.table(self.texts, "texts", out.block)
        _, firsts, places = np.unique(rows["hash"].to_numpy(), return_index=True, return_inverse=True)
        encoder = work.shared("tfidf", lambda: encoders.open_encoder(encoders.resolve("tfidf")))
        encoded = encoder.encode(rows["text"].take(firsts).to_pylist())
        items, weights = rows["item"].to_numpy() - block.start, rows["weight"].to_numpy()
        counts = pool(items, places, weights, encoded.vectors, len(block))
        out.sparse("counts", counts)
        out.array("frequencies", np.vstack(np.unique(counts.indices, return_counts=True)))
        out.metadata.update(truncated=int(encoded.truncated.sum()), distinct=len(firsts))


@dataclass(frozen=True)
class TermFrequencies(Stage):
    """How many items have each term. These are the run's `only` vectors under `--encoder tfidf`."""

    title = "weigh terms"
    terms: Terms
    only: bool

    def run(self, work: Work, block: None, out: Output) -> None:
        metadata = work.metadata(self.terms)
        frequencies = np.zeros(encoders.TERM_COUNT, np.int64)
        for number in range(len(metadata)):
            terms, counts = work.array(self.terms, "frequencies", number)
            frequencies[terms] += counts
        terms = np.flatnonzero(frequencies)
        out.array("frequencies", np.vstack([terms, frequencies[terms]]), keep_as="document_frequencies")
        if self.only:
            out.add_to_manifest(
                texts={name: sum(each[name] for each in metadata) for name in ("distinct", "truncated")}
            )

    def of_all_terms(self, work: Work) -> np.ndarray:
        def load() -> np.ndarray:
            frequencies, (terms, counts) = (
                np.zeros(encoders.TERM_COUNT, np.int64),
                work.array(self, "frequencies"),
            )
            frequencies[terms] = counts
            return frequencies

        return work.shared(self.key, load)


@dataclass(frozen=True)
class TermVectors(Vectors):
    """TF-IDF rows, which are features for pseudo-labels under any encoder."""

    title, sparse = "weigh terms", True
    frequencies: TermFrequencies

    @property
    def texts(self) -> Texts:
        return self.frequencies.terms.texts

    def blocks(self, work: Work) -> Sequence[range]:
        return blocks(len(work.metadata(self.frequencies.terms)), WEIGHED_TOGETHER)

    def run(self, work: Work, block: range, out: Output) -> None:
        rarity = self.frequencies.of_all_terms(work), work.value(self.texts.chosen.prepared, "items")
        counts = (work.sparse(self.frequencies.terms, "counts", number) for number in block)
        self.store(out, sp.vstack([encoders.weigh_terms(each, *rarity) for each in counts], "csr"))


@dataclass(frozen=True)
class GivenVectors(Vectors):
    """The table of `--vectors`, as it is but for length."""

    title = "place vectors"
    prepared: Prepare
    reads: Reads

    def run(self, work: Work, block: None, out: Output) -> None:
        ids = self.prepared.items(work).ids
        matrix, filled = None, np.zeros(len(ids), bool)
        outside = given = 0
        for part in parts(work, self.reads):
            table = part.table(work)
            items = find_ids(table["item"], ids)
            vectors = pc.list_flatten(table["vector"]).to_numpy().reshape(len(table), -1)[items >= 0]
            items = items[items >= 0]
            outside, given = outside + len(table) - len(items), given + len(items)
            if matrix is None:
                matrix = np.zeros((len(ids), vectors.shape[1]), np.float32)
            if vectors.shape[1] != matrix.shape[1]:
                raise EdgeliftError(
                    f"The vectors in {names(self.reads)} differ in length. Give one model's vectors."
                )
            unit_rows(vectors)
            matrix[items[~filled[items]]] = vectors[~filled[items]]
            filled[items] = True
            if len(clashes := np.flatnonzero((matrix[items] != vectors).any(axis=1))):
                item = ids[items[clashes[0]]].as_py()
                raise EdgeliftError(
                    f"Item {item!r} has two different vectors in {names(self.reads)}. Keep one."
                )
        if matrix is None or not given:
            raise EdgeliftError(
                f"No item of the catalogue, such as {ids[0].as_py()!r}, is in {names(self.reads)}. Check "
                "that the files belong together."
            )
        self.store(out, matrix)
        placed, usable = int(filled.sum()), out.metadata["usable"]
        dropped = {
            "outside_catalogue": outside,
            "duplicate": given - placed,
            "zero_or_not_finite": placed - usable,
        }
        join = coverage(self.prepared.logged_items(work), required(work, self.reads, ["item"])["item"])
        out.add_to_manifest(rows={"vectors": {"kept": usable, "dropped": dropped}}, joins={"vectors": join})
