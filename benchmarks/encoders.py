"""What each encoder is worth on cold items: Recall@20 among items whose interactions are all hidden.

    python -m benchmarks.encoders [DATA...] [--encoders hybrid,minilm,tfidf] [--runs out/encoders]

The first score is the cosine between the item and the sum of the user's items, which is what `semantic` edges
give. The second adds TF-IDF's cosine and a ridge regression from both kinds of vector to ALS's item factors,
as a cold-start model would. Each encoder is set beside the first, with a 95% interval over users. No test row
is read.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp
from implicit.cpu.als import AlternatingLeastSquares
from scipy.sparse.linalg import LinearOperator, cg
from threadpoolctl import threadpool_limits

import edgelift
from benchmarks.embedding import texts_by_item
from benchmarks.survey.table import print_table
from benchmarks.timing import data_folder
from edgelift.kernels.norms import unit_rows

#: Steam's games, described by nothing but reviews in these languages.
REVIEW_LANGUAGES = {
    "steam-chinese": ["schinese"],
    "steam-scripts": ["schinese", "tchinese", "japanese", "koreana", "russian", "ukrainian", "thai"],
}
DATA = ["citeulike", "beauty", "ifdb", "steam", *REVIEW_LANGUAGES]
TOP, HIDDEN_SHARE, MAX_USERS, REVIEWS_PER_ITEM, RIDGE = 20, 0.25, 5000, 3, 1.0


class ColdSplit(NamedTuple):
    train: pd.DataFrame  # user_id, item_id
    answers: pd.DataFrame  # the same, of the cold items
    texts: pd.DataFrame  # item_id, text: several for an item if they are reviews


def load(name: str) -> ColdSplit:
    """CiteULike's own validation fold. Elsewhere a random quarter of the items is hidden."""
    folder = data_folder() / name.partition("-")[0]
    if name == "beauty":
        rows = pd.read_csv(folder / "interactions.tsv.gz", sep="\t", dtype={0: str}).sort_values("position")
        rows = rows.set_axis(["user_id", "item_id", *rows.columns[2:]], axis=1).astype({"user_id": str})
        rows = rows[rows.duplicated("user_id", keep="last")]
        texts = pd.DataFrame(texts_by_item(name).items(), columns=["item_id", "text"])
    else:
        rows, items = (pd.read_parquet(folder / f"{file}.parquet") for file in ("interactions", "items"))
        words = items.filter(["title", "description"]).fillna("")
        texts = pd.DataFrame({"item_id": items.item_id, "text": words.agg(". ".join, axis=1)})
    if name == "citeulike":
        train, answers = (rows[rows.fold == fold][["user_id", "item_id"]] for fold in ("train", "cold_valid"))
        return ColdSplit(train, answers, texts)
    if "timestamp" in rows:
        rows = rows[rows.timestamp < rows.timestamp.quantile(0.8)]
    active = rows.duplicated("user_id", keep=False)
    if name in REVIEW_LANGUAGES:  # By users with one row, who are neither trained on nor scored.
        reviews = rows[~active & rows.language.isin(REVIEW_LANGUAGES[name])]
        texts = reviews.rename(columns={"review": "text"})[["item_id", "text"]].dropna()
        texts = texts.sort_values("text", key=lambda text: -text.str.len(), kind="stable")
        texts = texts.groupby("item_id").head(REVIEWS_PER_ITEM)
    rows = rows[active & rows.item_id.isin(texts.item_id)][["user_id", "item_id"]].drop_duplicates()
    cold = rows.item_id.isin(rows.item_id.drop_duplicates().sample(frac=HIDDEN_SHARE, random_state=0))
    return ColdSplit(rows[~cold], rows[cold], texts[texts.item_id.isin(rows.item_id)])


def text_vectors(split: ColdSplit, items: pd.Index, encoder: str, out: Path) -> Any:
    """A default run's vectors. Each text comes as the review of a user who has no other row."""
    reviews = split.texts.rename(columns={"text": "review"})
    reviews["user_id"] = [f"reviewer {number}" for number in range(len(reviews))]
    rows = pd.concat([split.train, reviews], ignore_index=True)
    graph = edgelift.run(
        rows, out, encoder=encoder, relations="semantic", report=False, force=True, quiet=True
    )
    vectors = graph.item_vectors()
    if vectors is None:
        vectors = graph.kept_sparse("terms")
        vectors = vectors[:, np.unique(vectors.indices)]
    return vectors[graph.index("item", list(items))]


class ColdTask:
    def __init__(self, split: ColdSplit) -> None:
        self.items, users = pd.Index(split.texts.item_id.unique()), pd.Index(split.train.user_id.unique())

        def matrix(rows: pd.DataFrame) -> sp.csr_array:
            rows = rows[rows.user_id.isin(users)]
            pairs = users.get_indexer(rows.user_id), self.items.get_indexer(rows.item_id)
            return sp.csr_array((np.ones(len(rows), np.float32), pairs), (len(users), len(self.items)))

        train, answers = matrix(split.train), matrix(split.answers)
        self.warm, self.cold = np.flatnonzero(train.sum(axis=0)), np.flatnonzero(answers.sum(axis=0))
        asked = np.random.default_rng(0).permutation(np.flatnonzero(answers.sum(axis=1)))[:MAX_USERS]
        als = AlternatingLeastSquares(64, 60, 60, iterations=10, random_state=0, num_threads=1)
        als.fit(
            sp.csr_matrix((train.data, train.indices.astype("i"), train.indptr.astype("i")), train.shape),
            False,
        )
        self.user_factors, self.item_factors = als.user_factors[asked], als.item_factors[self.warm]
        self.train, self.answers = train[asked], answers[asked][:, self.cold].toarray()

    def cosines(self, vectors: Any) -> np.ndarray:
        scores = (self.train @ vectors) @ vectors[self.cold].T
        return standardised(scores.toarray() if sp.issparse(scores) else scores)

    def ridge(self, *kinds: Any) -> np.ndarray:
        """Solved in the dual, by conjugate gradients, so that TF-IDF's columns are never made dense."""
        warm, targets = [each[self.warm] for each in kinds], unit_rows(self.item_factors.copy())

        def product(flat: np.ndarray) -> np.ndarray:
            dual = flat.reshape(targets.shape)
            return (sum(each @ (each.T @ dual) for each in warm) / len(kinds) + RIDGE * dual).ravel()

        operator = LinearOperator((targets.size,) * 2, product, dtype=np.float32)
        dual = cg(operator, targets.ravel(), rtol=1e-2)[0].reshape(targets.shape)
        factors = sum(each[self.cold] @ (rows.T @ dual) for each, rows in zip(kinds, warm, strict=True))
        return standardised(self.user_factors @ factors.T)

    def recalls(self, scores: np.ndarray) -> np.ndarray:
        top = np.argpartition(-scores, TOP, axis=1)[:, :TOP]
        return np.take_along_axis(self.answers, top, axis=1).sum(axis=1) / self.answers.sum(axis=1)

    def measure(self, vectors: Any, terms: Any) -> list[np.ndarray]:
        cosines = self.cosines(vectors)
        combined = self.ridge(vectors, terms) + (cosines + self.cosines(terms)) / 2
        return [self.recalls(cosines), self.recalls(combined)]


def standardised(scores: np.ndarray) -> np.ndarray:
    return (scores - scores.mean(axis=1, keepdims=True)) / (scores.std(axis=1, keepdims=True) + 1e-9)


def beside(recalls: np.ndarray, first: np.ndarray) -> str:
    if recalls is first:
        return f"{recalls.mean():.3f}"
    changes = (recalls - first) / first.mean()
    return f"{recalls.mean():.3f} ({changes.mean():+.0%} ± {196 * changes.std() / len(changes) ** 0.5:.0f})"


def rows_of(name: str, encoders: list[str], runs: Path) -> Iterator[tuple[str, list[str]]]:
    split, first = load(name), None
    task = ColdTask(split)
    terms = text_vectors(split, task.items, "tfidf", runs / name)
    for encoder in encoders:
        vectors = terms if encoder == "tfidf" else text_vectors(split, task.items, encoder, runs / name)
        recalls = task.measure(vectors, terms)
        first = first or recalls
        yield f"`{encoder}`", list(map(beside, recalls, first))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=DATA)
    parser.add_argument("--encoders", default="hybrid,minilm,tfidf")
    parser.add_argument("--runs", type=Path, default=Path("out/encoders"))
    options = parser.parse_args()
    with threadpool_limits(1):
        for name in options.names:
            rows = rows_of(name, options.encoders.split(","), options.runs)
            print_table(name, ["Cosine", "With TF-IDF and ridge"], rows)


if __name__ == "__main__":
    main()
