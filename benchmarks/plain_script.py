"""What one would write without edgelift: Beauty's semantic and ItemKNN edges from the usual libraries."""

import sys
from pathlib import Path

import faiss
import numpy as np
import pandas as pd
import scipy.sparse as sp
from implicit.nearest_neighbours import CosineRecommender
from sentence_transformers import SentenceTransformer

K = 10


def main(data: Path, out: Path) -> None:
    rows = pd.read_csv(data / "interactions.tsv.gz", sep="\t").sort_values(["user_id", "position"])
    train = rows[rows.groupby("user_id").cumcount(ascending=False) >= 2]
    items = pd.read_json(data / "items.jsonl.gz", lines=True, dtype={"asin": str})
    categories = [dict.fromkeys(name for path in paths for name in path[1:]) for paths in items.categories]
    texts = [
        ". ".join([title, *names]) for title, names in zip(items.title.fillna(""), categories, strict=True)
    ]
    ids = items.asin.to_numpy()

    vectors = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2").encode(
        texts, normalize_embeddings=True
    )
    index = faiss.IndexFlatIP(vectors.shape[1])
    index.add(vectors)
    scores, found = index.search(vectors, K + 1)
    semantic = pd.DataFrame(
        {"src": np.repeat(ids, K + 1), "dst": ids[found.ravel()], "weight": scores.ravel()}
    )

    ends = pd.factorize(train.user_id)[0], pd.Index(ids).get_indexer(train.item_id)
    model = CosineRecommender(K=K + 1)
    model.fit(sp.csr_matrix((np.ones(len(train)), ends)), show_progress=False)
    pairs = model.similarity.tocoo()
    knn = pd.DataFrame({"src": ids[pairs.row], "dst": ids[pairs.col], "weight": pairs.data})

    for name, edges in {"semantic": semantic, "item_knn": knn}.items():
        edges[edges.src != edges.dst].to_parquet(out / f"{name}.parquet")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
