"""The `item_knn` and `user_knn` edges."""

from collections.abc import Sequence
from dataclasses import dataclass

from edgelift.compute import blocks
from edgelift.kernels.csr import Csr
from edgelift.pipeline.engine.block_store import Output, Work
from edgelift.pipeline.settings import Settings
from edgelift.pipeline.stage import Stage
from edgelift.pipeline.stages.edges import write_neighbours
from edgelift.pipeline.stages.prepare import Prepare
from edgelift.pipeline.stages.sources import Sources
from edgelift.transforms import knn

#: A block clears arrays as long as all rows, so blocks grow rather than pass a number.
BLOCK_ROWS, MAX_BLOCKS = 8192, 256


def relation_stages(sources: Sources, settings: Settings) -> list[Stage]:
    indexes = [
        IndexInteractions(sources.prepared, node_type, settings.memory_bytes)
        for node_type in ("item", "user")
    ]
    return [KnnEdges(index, settings.k) for index in indexes if settings.wants(f"{index.node_type}_knn")]


@dataclass(frozen=True)
class IndexInteractions(Stage):
    """The training matrix by rows, and by columns in shards that each fit the memory budget."""

    title = "index the interactions"
    prepared: Prepare
    node_type: str  # item or user
    memory_bytes: int

    def run(self, work: Work, block: None, out: Output) -> None:
        histories = self.prepared.histories(work)
        users, items, memory = histories.user_count, histories.item_count, self.memory_bytes
        rows = knn.transposed(Csr.from_arrays(histories.offsets, histories.items), items)
        if self.node_type == "item":
            rows, shards, cap = knn.KnnIndex.of_lists(rows, users, memory, self.prepared.offered(work))
        else:  # Transposed twice, a user's items are sorted.
            rows = knn.transposed(rows, users)
            rows, shards, cap = knn.KnnIndex.of_lists(rows, items, memory, None)
        for number, lists in enumerate([rows, *shards]):
            out.array(f"{number}.offsets", lists.offsets)
            out.array(f"{number}.columns", lists.columns)
        out.metadata.update(rows=len(rows.offsets) - 1, shards=len(shards), cap=cap)
        if cap is not None:
            hub = "an item" if self.node_type == "user" else "a user"
            sentence = (
                f"{self.node_type}_knn: {hub} with more than {cap:,} rows proposes only its {cap:,} least "
                f"active {self.node_type}s. Every weight is exact, but a true neighbour may be missing."
            )
            out.add_to_manifest(caps=[sentence])

    def index(self, work: Work) -> knn.KnnIndex:
        """Mapped from disk, so only the shard in use needs to be in memory."""
        rows, *shards = (
            Csr.from_arrays(work.array(self, f"{number}.offsets"))._replace(
                columns=work.array(self, f"{number}.columns")
            )
            for number in range(1 + work.value(self, "shards"))
        )
        return knn.KnnIndex(rows, shards, work.value(self, "cap"))


@dataclass(frozen=True)
class KnnEdges(Stage):
    title = "item_knn and user_knn"
    index: IndexInteractions
    k: int

    def blocks(self, work: Work) -> Sequence[range]:
        rows = work.value(self.index, "rows")
        return blocks(rows, max(BLOCK_ROWS, -(-rows // MAX_BLOCKS)))

    def run(self, work: Work, block: range, out: Output) -> None:
        index = self.index
        found = work.shared(index.key, lambda: index.index(work)).search(block, self.k)
        nodes = index.prepared.users(work) if index.node_type == "user" else index.prepared.items(work)
        write_neighbours(out, f"{index.node_type}_knn", nodes, block, nodes, found)
