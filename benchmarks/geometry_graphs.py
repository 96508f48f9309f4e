"""The graphs of the geometry benchmarks, as edge lists."""

from pathlib import Path

import networkx as nx
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

import edgelift
from benchmarks.timing import data_folder
from edgelift.data.readers import read_edge_list
from edgelift.data.schema import LINK_RELATIONS

#: Kept between benchmarks, so that Beauty is embedded once.
FOLDER = Path("out/benchmarks/geometry")
BEAUTY = {
    "beauty": ["interaction"],
    "beauty-semantic": ["interaction", "semantic"],
    "beauty-hubs": ["interaction", "semantic", "brand", "category", *LINK_RELATIONS],
}
FILES = {
    "gowalla": ("gowalla/train.txt", {}),
    "instruments": ("instruments-2014/reviews_Musical_Instruments_5.json.gz", {}),
    "lastfm": ("lastfm-split/train.tsv", {"user": "1", "item": "2"}),
    "ml-100k": ("ml-100k/ml-100k.inter", {}),
    "lastfm-kg": ("lastfm-kg/kg.txt", {"src": "1", "dst": "3"}),
    "ml-100k-kg": ("ml-100k/ml-100k.kg", {}),
}
SYNTHETIC = {
    "grid": lambda: nx.grid_2d_graph(60, 60),
    "ring": lambda: nx.cycle_graph(2001),
    "tree": lambda: nx.random_labeled_tree(5000, seed=0),
}


def edge_list(name: str) -> Path:
    """A CSV file with `src` and `dst` columns that name one set of nodes."""
    path = FOLDER / f"{name}.csv"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        pyarrow.csv.write_csv(_edges(name), path)
    return path


def _edges(name: str) -> pa.Table:
    if name in SYNTHETIC:
        sources, targets = zip(*nx.convert_node_labels_to_integers(SYNTHETIC[name]()).edges, strict=True)
        return pa.table({"src": sources, "dst": targets})
    return _beauty(BEAUTY[name]) if name in BEAUTY else _read(*FILES[name])


def _beauty(relations: list[str]) -> pa.Table:
    folder = data_folder() / "beauty"
    edges = edgelift.run(
        folder / "interactions.tsv.gz",
        FOLDER / "run",
        items=folder / "items.jsonl.gz",
        split="leave-last",
        relations=relations[1:],
        encoder="minilm",
        report=False,
        quiet=True,
    ).edges(*relations)
    return pa.table(
        {end: pc.binary_join_element_wise(edges[f"{end}_type"], edges[end], ":") for end in ("src", "dst")}
    )


def _read(file: str, columns: dict[str, str]) -> pa.Table:
    edges, bipartite = read_edge_list(str(data_folder() / file), columns)
    sources = pc.binary_join_element_wise("user", edges["src"], ":") if bipartite else edges["src"]
    return pa.table({"src": sources, "dst": edges["dst"]})
