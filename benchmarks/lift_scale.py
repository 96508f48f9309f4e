"""Time and memory of the labeller on a large synthetic catalogue.

    python -m benchmarks.lift_scale [--rows 10000000] [--share 0.05] [--unordered]

There is a user and an item for every ten rows, with hub items, a bot, and a category that holds half the
catalogue. The inputs are mapped from disk, as in a run. `--share` of the users are labelled, which is timed
and scaled up to all.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from edgelift.compute import blocks, map_threads
from edgelift.data.histories import Histories
from edgelift.data.storage import read_array
from edgelift.transforms import walks
from edgelift.transforms.labels.content import Content
from edgelift.transforms.labels.fit import fit
from edgelift.transforms.labels.habits import Habits
from edgelift.transforms.labels.inner import arranged
from edgelift.transforms.labels.labeller import Labeller
from edgelift.transforms.labels.sampled import draw_labels
from edgelift.transforms.neighbours import Neighbours

TOPIC = 200


def write_inputs(folder: Path, rows: int) -> None:
    random, count = np.random.default_rng(0), rows // 10
    # Items are scattered, so that a topic's rows do not share cache lines.
    scatter = random.permutation(count).astype(np.int32)
    topics = np.argsort(scatter) // TOPIC

    def within(topic: np.ndarray) -> np.ndarray:
        return scatter[topic * TOPIC + (random.random(topic.shape) ** 2 * TOPIC).astype(int)]

    users = np.concatenate([random.integers(1, count, rows - rows // 100), np.zeros(rows // 100, int)])
    items = np.where(random.random(rows) < 0.7, within(topics[users]), random.random(rows) ** 6 * count)
    items[users == 0] = random.permutation(count)[: rows // 100]
    pairs = random.permutation(np.unique(users << 32 | items.astype(int)))
    histories = Histories.from_pairs(pairs >> 32, pairs & 0xFFFFFFFF, (count, count), True)
    vectors = random.standard_normal((count // TOPIC, 128), np.float32)[topics]
    vectors += random.standard_normal(vectors.shape, np.float32)
    nodes = count + np.column_stack([np.arange(count) % 2 * random.integers(1, 999, count), 1000 + topics])
    ends = np.repeat(np.arange(count), 2), nodes.ravel()
    graph = sp.csr_array((np.ones(2 * count, np.float32), ends), (nodes.max() + 1,) * 2)
    graph = graph + graph.T
    arrays = {
        "offsets": histories.offsets,
        "items": histories.items,
        "vectors": vectors / np.linalg.norm(vectors, axis=1, keepdims=True),
        "neighbours": within(np.repeat(topics[:, None], 50, axis=1)),
        "cosines": np.tile(np.linspace(0.8, 0.4, 50, dtype=np.float32), (count, 1)),
        "graph_offsets": graph.indptr.astype(np.int32),
        "graph_nodes": graph.indices.astype(np.int32),
    }
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)


def measure(folder: Path, share: float, ordered: bool) -> None:
    def read(name: str) -> np.ndarray:
        return read_array(str(folder / f"{name}.npy"))

    def lap(name: str, scale: float = 1) -> None:
        nonlocal start
        wall, cpu = (np.array([time.perf_counter(), time.process_time()]) - start) / scale
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(f"{name}: {wall:.1f} s, {cpu:.1f} s of CPU; peak so far {peak:.2f} GB", flush=True)
        start = np.array([time.perf_counter(), time.process_time()])

    start = np.array([time.perf_counter(), time.process_time()])
    count = len(read("offsets")) - 1
    histories = arranged(Histories(read("offsets"), read("items"), count, ordered), None, 0)
    nodes = read("graph_nodes")
    graph = sp.csr_array((np.ones(len(nodes), np.float32), nodes, read("graph_offsets")))
    content = Content.of(
        count, read("vectors"), Neighbours(read("neighbours"), read("cosines")), adjacency=graph
    )
    lap("describe the items")
    fitted = fit(histories, content, 0)
    lap("fit")
    labeller = Labeller.of(histories, content, Habits.of(histories, content), fitted)
    lap("count habits")
    work = blocks(int(count * share), 4096)
    map_threads(labeller.label, work)
    lap("label all users", share)
    walker = walks.Walks(histories, walks.sample_neighbours(graph, walks.NEIGHBOURS, 0))
    unseen = walks.UnseenItems.of(histories)
    lap("prepare walks")
    map_threads(lambda users: draw_labels(walker, unseen, users, 10, 0), work)
    lap("label all users by walks", share)
    print(fitted.summary["verdict"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--share", type=float, default=0.05)
    parser.add_argument("--unordered", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own, so that its memory does not count.
        writer = multiprocessing.get_context("spawn").Process(
            target=write_inputs, args=(Path(folder), options.rows)
        )
        writer.start()
        writer.join()
        measure(Path(folder), options.share, not options.unordered)


if __name__ == "__main__":
    main()
