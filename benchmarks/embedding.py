"""Embedding Beauty's item texts on two threads, beside sentence-transformers and the float32 ONNX export.

Models are loaded before the clock starts; tokenising is timed. `--texts N` takes a seeded sample.
"""

import argparse
import gzip
import json
from collections.abc import Callable, Sequence

import numpy as np

from benchmarks.timing import best_of, compare, data_folder
from edgelift.compute import blocks, map_threads
from edgelift.transforms.encoders import Encoder, open_encoder, resolve

THREADS = 2
FLOAT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
ONNX_MODEL = "Xenova/all-MiniLM-L6-v2"


def item_texts(catalogue: str) -> list[str]:
    """Title and categories, joined by full stops."""
    with gzip.open(data_folder() / catalogue / "items.jsonl.gz", "rt", encoding="utf-8") as lines:
        items = [json.loads(line) for line in lines]
    paths = [item.get("categories") or [item.get("category") or []] for item in items]
    return [
        ". ".join(dict.fromkeys(filter(None, [item.get("title"), *(name for path in each for name in path)])))
        for item, each in zip(items, paths, strict=True)
    ]


def embed(encoder: Encoder, texts: Sequence[str]) -> np.ndarray:
    """As a run does it: about 1,000 texts a call, one call on each thread."""
    calls = blocks(len(texts), -(-len(texts) // (THREADS * -(-len(texts) // (THREADS * 1000)))))
    return np.vstack(
        map_threads(lambda call: encoder.encode(texts[call.start : call.stop]).vectors, calls, THREADS)
    )


def sentence_transformers_peer() -> Callable[[list[str]], np.ndarray]:
    import torch
    from sentence_transformers import SentenceTransformer

    torch.set_num_threads(THREADS)
    return SentenceTransformer(FLOAT_MODEL, device="cpu").encode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--texts", type=int)
    texts = item_texts("beauty")
    texts = [
        texts[place]
        for place in np.random.default_rng(0).permutation(len(texts))[: parser.parse_args().texts]
    ]
    job = f"Embedding {len(texts):,} Beauty texts"

    default, exported = open_encoder(resolve("minilm")), open_encoder(resolve(ONNX_MODEL))
    ours = best_of(lambda: embed(default, texts), 2)
    # The float32 export gets this project's batching and threading, which is the fastest known for it.
    onnx = best_of(lambda: embed(exported, texts), 1)
    compare(job, ours.seconds, "ONNX float32", onnx.seconds, 2)
    peer = sentence_transformers_peer()
    theirs = best_of(lambda: peer(texts), 1)
    compare(job, ours.seconds, "sentence-transformers", theirs.seconds, 5)
    cosines = (ours.result * theirs.result).sum(axis=1)
    print(f"Cosine with sentence-transformers' vectors: mean {cosines.mean():.4f}, least {cosines.min():.4f}")


if __name__ == "__main__":
    main()
