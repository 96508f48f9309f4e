"""What cheaper forms of MiniLM cost in recall: fewer bits, tokens or layers, or a table of words.

Give a catalogue of EDGELIFT_DATA and a finished run of it that has validation rows. Each form embeds the
items' texts. Recall@10 of the validation items is then measured from ten text neighbours alone, raw and
projected, and from the default pseudo-labeller. No test row is read.
"""

import argparse
import gzip
import json
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from safetensors.numpy import load_file

import edgelift
from benchmarks.embedding import FLOAT_MODEL, item_texts
from benchmarks.timing import data_folder
from edgelift.compute import blocks
from edgelift.data.graph import Graph
from edgelift.transforms.encoders import TERM_COUNT, bert, open_encoder, resolve, weigh_terms
from edgelift.transforms.encoders.bert_graph import BertGraph
from edgelift.transforms.encoders.onnx_model import write_settings
from edgelift.transforms.encoders.recipe import Recipe
from edgelift.transforms.encoders.sources import hub_source
from edgelift.transforms.encoders.tokens import Tokeniser
from edgelift.transforms.labels.content import Content
from edgelift.transforms.labels.fit import fit
from edgelift.transforms.labels.habits import Habits
from edgelift.transforms.labels.labeller import Labeller
from edgelift.transforms.onnx_session import open_session
from edgelift.transforms.projection import fit_projection
from edgelift.transforms.semantic import top_k_cosine
from edgelift.transforms.texts import unit_rows

Embed = Callable[[Sequence[str]], np.ndarray]


def transformer(folder: Path, layers: int = 6, tokens: int = 256, int8: bool = True) -> Embed:
    source = hub_source(FLOAT_MODEL)
    config = source.settings("config.json") | {"num_hidden_layers": layers}
    BertGraph(load_file(source.fetch("model.safetensors")), config, int8).save(folder / "model.onnx")
    write_settings(source, folder, "model.onnx", Recipe("mean", tokens))
    encoder = bert.load(folder)
    return lambda texts: np.vstack(
        [encoder.encode(texts[b.start : b.stop]).vectors for b in blocks(len(texts), 1000)]
    )


def word_table(folder: Path) -> Embed:
    """As Model2Vec (Tulkens and van Dongen, 2024): each token embedded alone, weighted by Zipf's law."""
    model = Path(str(resolve("minilm").folder))
    session, tokenise = (
        open_session(str(model / "model.onnx"), False),
        Tokeniser(model / "tokenizer.json", 256),
    )
    ids = np.array([[101, token, 102] for token in range(30_522)])
    table = np.vstack(
        [session.run(None, {"input_ids": part})[0].mean(axis=1) for part in np.array_split(ids, 200)]
    )
    shares = 0.1 / np.maximum(np.arange(len(table)) - 1994, 1)  # Whole words start here, commonest first.
    table = (table - table.mean(axis=0)) * (1e-3 / (1e-3 + shares))[:, None].astype(np.float32)
    return lambda texts: unit_rows(np.array([table[row].sum(axis=0) for row in tokenise(texts)[0]]))


FORMS: dict[str, Callable[[Path], Embed]] = {
    "float32": lambda folder: transformer(folder, int8=False),
    "default": transformer,
    "64-tokens": lambda folder: transformer(folder, tokens=64),
    "16-tokens": lambda folder: transformer(folder, tokens=16),
    "3-layers": lambda folder: transformer(folder, layers=3),
    "2-layers": lambda folder: transformer(folder, layers=2),
    "1-layer": lambda folder: transformer(folder, layers=1),
    "word-table": word_table,
}


class Judge:
    def __init__(self, graph: Graph, texts: Sequence[str]) -> None:
        self.histories, self.valid = graph.histories(), graph.histories("valid").matrix
        counts = open_encoder(resolve("tfidf")).encode(texts).vectors
        self.terms = weigh_terms(counts, np.bincount(counts.indices, minlength=TERM_COUNT), len(texts))
        self.term_neighbours = top_k_cosine(self.terms, 50)

    def recall(self, recommended: np.ndarray) -> float:
        users, items = self.valid.nonzero()
        hits = (recommended[users] == items[:, None]).any(axis=1)
        return float((hits / np.bincount(users)[users]).sum() / len(np.unique(users)))

    def text_alone(self, vectors: np.ndarray) -> float:
        """A user's score for an item is the sum of its edges from the items that the user has."""
        rows, others, cosines = top_k_cosine(vectors, 10).pairs()
        seen = self.histories.matrix
        scores = seen @ sp.csr_array((cosines, (rows, others)), (len(vectors),) * 2)
        scores = sp.csr_array(scores - scores * seen)
        recommended = np.full((seen.shape[0], 10), -1)
        for user in range(seen.shape[0]):
            row = slice(*scores.indptr[user : user + 2])
            best = scores.indices[row][np.argsort(-scores.data[row], kind="stable")[:10]]
            recommended[user, : len(best)] = best
        return self.recall(recommended)

    def labeller(self, projected: np.ndarray) -> float:
        histories, neighbours = self.histories, top_k_cosine(projected, 50)
        content = Content.of(histories.item_count, projected, neighbours, self.terms, self.term_neighbours)
        labeller = Labeller.of(histories, content, Habits.of(histories, content), fit(histories, content, 0))
        return self.recall(labeller.recommend(range(histories.user_count), 10).indices)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("catalogue", choices=["beauty", "videogames"])
    parser.add_argument("run")
    parser.add_argument("--forms", default=",".join(FORMS))
    options = parser.parse_args()
    graph = edgelift.load(options.run)
    with gzip.open(data_folder() / options.catalogue / "items.jsonl.gz") as lines:
        by_id = dict(
            zip((json.loads(line)["asin"] for line in lines), item_texts(options.catalogue), strict=True)
        )
    texts = [by_id[item] for item in graph.nodes("item")["id"].to_pylist()]
    judge = Judge(graph, texts)
    for name in options.forms.split(","):
        with tempfile.TemporaryDirectory() as folder:
            embed, start = FORMS[name](Path(folder)), time.process_time()
            vectors = embed(texts)
        seconds = time.process_time() - start
        projected = fit_projection(vectors, judge.histories, 0).apply(vectors)
        print(
            f"{name}: {seconds:.1f} CPU s; raw {judge.text_alone(vectors):.4f}, "
            f"projected {judge.text_alone(projected):.4f}, labeller {judge.labeller(projected):.4f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
