"""What each encoder gives in Recall@10 of validation items. It prints the tables of docs/encoders.md.

    python -m benchmarks.shortcuts [NAME...] [--encoders minilm,hybrid] [--seeds 1] [--runs out/shortcuts]

Each is set beside the first, with a 95% interval over users. No test row is read.
"""

import argparse
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

import edgelift
from benchmarks.embedding import texts_by_item
from benchmarks.lift import FIXED, Task, build, top_lists, tune
from benchmarks.survey.table import print_table

CYRILLIC = str.maketrans("abcdefghijklmnopqrstuvwxyz", "абцдефгхийклмнопярстувшжыз")


def as_chinese(text: str) -> str:
    """Two of 3,000 characters in place of each word, and no spaces."""

    def characters(word: re.Match[str]) -> str:
        return "".join(chr(0x4E00 + code % 3000) for code in divmod(zlib.crc32(word[1].encode()), 3000))

    return re.sub("([a-z]+) ?", characters, text.lower())


#: Synthetic languages with English's statistics, of which no model knows a word.
RESPELLINGS: dict[str, Callable[[str], str]] = {
    "Cyrillic letters": lambda text: text.lower().translate(CYRILLIC),
    "Chinese characters": as_chinese,
}


def by_edges(graph: edgelift.Graph, task: Task) -> np.ndarray:
    """Each user's recall if an item's score is the sum of its `semantic` edges from the user's items."""
    scores = task.train @ graph.matrix("semantic", "item", "item")
    return task.by_user(top_lists(sp.csr_array(scores - scores * task.train)))


def beside(recalls: np.ndarray, first: np.ndarray) -> str:
    if recalls is first:
        return f"{recalls.mean():.4f}"
    changes = (recalls - first) / first.mean()
    return f"{recalls.mean():.4f} ({changes.mean():+.0%} ± {1.96 * changes.std() / len(changes) ** 0.5:.0%})"


def measure(graph: edgelift.Graph, als_settings: tuple[int, int], seed: int) -> list[np.ndarray]:
    """Each user's recall from the `semantic` edges alone, from the labels alone, and from ALS with labels."""
    task, labels = Task(graph, "valid"), graph.matrix("pseudo_label", "user", "item")
    lists = top_lists(labels), task.als(task.train + labels, als_settings, seed)
    return [by_edges(graph, task), *map(task.by_user, lists)]


def encoder_rows(name: str, encoders: list[str], seeds: int, runs: Path) -> Iterator[tuple[str, list[str]]]:
    settings, first = FIXED.get(name), None
    for encoder in encoders:
        by_seed = []
        for seed in range(seeds):
            graph = build(name, runs / name, seed, encoder=encoder)
            settings = settings or tune(graph)
            by_seed.append(measure(graph, settings, seed))
        recalls = list(np.mean(by_seed, axis=0))
        first = first or recalls
        yield f"{name}: `{encoder}`", list(map(beside, recalls, first))


def script_rows(runs: Path) -> Iterator[tuple[str, list[str]]]:
    def recalls(encoder: str, respell: Callable[[str], str] = str) -> np.ndarray:
        items = pa.table({"id": list(texts), "title": list(map(respell, texts.values()))})
        graph = build("beauty", runs / "scripts", 0, items=items, encoder=encoder, relations="semantic")
        return by_edges(graph, Task(graph, "valid"))

    texts = texts_by_item("beauty")
    first = recalls("multilingual")
    yield "`multilingual`, English", [beside(first, first)]
    for script, respell in RESPELLINGS.items():
        yield f"`hybrid`, {script}", [beside(recalls("hybrid", respell), first)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["beauty", "videogames", "instruments-2014", "scripts"])
    parser.add_argument("--encoders", default="minilm,hybrid,minilm-fast,tfidf")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--runs", type=Path, default=Path("out/shortcuts"))
    options = parser.parse_args()
    for name in options.names:
        if name == "scripts":
            print_table("Beauty's texts", ["`semantic` alone"], script_rows(options.runs))
        else:
            rows = encoder_rows(name, options.encoders.split(","), options.seeds, options.runs)
            print_table("Data", ["`semantic` alone", "Labels alone", "ALS with labels"], rows)


if __name__ == "__main__":
    main()
