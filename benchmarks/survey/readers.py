"""Every reader and format on a tiny, a usual and a ten times larger synthetic input, beside a peer.

Each figure is one read in a fresh process, imports aside, with that process's peak memory. edgelift's batches
are dropped as they come, as a run's are once stored. The peer reads the largest input; it only parses, and
neither checks rows, cleans text nor converts times, save the dates that it is told the format of.
"""

import argparse
import ast
import json
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet as pq

from benchmarks.skewed_shop import WORDS, labelled, sentences, skewed, write_json_lines
from benchmarks.survey.table import cell, print_table
from benchmarks.timing import Timed, time_apart
from edgelift.data import readers

TINY, DIMENSION = 100, 384


def prose(count: int, words: int) -> pa.Array:
    random = np.random.default_rng(words)
    vocabulary = pc.utf8_slice_codeunits(labelled("w", np.arange(WORDS)), 0, 6)
    return sentences(random, vocabulary, np.arange(count), random.integers(1, 2 * words, count))


def ratings(count: int) -> pa.Table:
    random = np.random.default_rng(0)
    columns = {
        "user_id": labelled("A", skewed(random, count // 10, count, 0.4)),
        "item_id": labelled("B", skewed(random, count // 10, count, 0.8)),
        "rating": random.integers(1, 6, count),
        "timestamp": random.integers(1_400_000_000, 1_700_000_000, count),
    }
    return pa.table(columns)


def reviews(count: int) -> pa.Table:
    return ratings(count).append_column("review", prose(count, 12))


def orders(count: int) -> pa.Table:
    table = ratings(count)
    times = pc.strftime(table["timestamp"].cast(pa.timestamp("s")), "%d/%m/%Y %H:%M")
    return table.drop_columns("timestamp").append_column("date", times)


def products(count: int) -> pa.Table:
    random = np.random.default_rng(0)
    columns = {
        "asin": labelled("B", np.arange(count)),
        "title": prose(count, 8),
        "description": pc.binary_join_element_wise("<p>It's", prose(count, 50), "&amp; more</p>", " "),
        "brand": labelled("brand", skewed(random, count // 20, count, 0.7)),
        "category": labelled("Home > Cups > ", skewed(random, 50, count)),
    }
    return pa.table(columns)


def triples(count: int) -> pa.Table:
    return ratings(count).select([0, 2, 1]).rename_columns(["head", "relation", "tail"])


def vectors(count: int) -> pa.Table:
    numbers = np.random.default_rng(0).normal(size=count * DIMENSION).astype(np.float32)
    lists = pa.FixedSizeListArray.from_arrays(numbers, DIMENSION)
    return pa.table({"item": labelled("B", np.arange(count)), "vector": lists})


def write_text(table: pa.Table, path: Path, separator: str = ",", packing: str | None = None) -> None:
    options = pyarrow.csv.WriteOptions(delimiter=separator, quoting_style="none")
    with pa.output_stream(path, packing) as file:
        pyarrow.csv.write_csv(table, file, options)


def write_atomic(table: pa.Table, path: Path) -> None:
    names = ["user_id:token", "item_id:token", "rating:float", "timestamp:float"]
    write_text(table.rename_columns(names), path, "\t")


def write_dimensions(table: pa.Table, path: Path) -> None:
    matrix = table["vector"].combine_chunks().values.to_numpy().reshape(-1, DIMENSION)
    write_text(pa.table({"item": table["item"]} | {f"e{n}": row for n, row in enumerate(matrix.T)}), path)


def write_records(table: pa.Table, path: Path) -> None:
    write_json_lines(path, {name: table[name].combine_chunks() for name in table.column_names})


def write_lines(table: pa.Table, path: Path, spell: Callable[[Any], str]) -> None:
    path.write_text("".join(spell(row) + "\n" for row in table.to_pylist()))


def amazon_2014(product: dict[str, Any]) -> str:
    paths = [product.pop("category").split(" > ")]
    return repr(product | {"categories": paths, "related": {"also_bought": [product["asin"]] * 20}})


def write_adjacency(table: pa.Table, path: Path) -> None:
    numbers = {name: pd.factorize(table[name].to_pandas())[0] for name in ("user_id", "item_id")}
    lists = pa.table(numbers).group_by("user_id").aggregate([("item_id", "list")])
    write_lines(lists, path, lambda row: " ".join(map(str, [row["user_id"], *row["item_id_list"]])))


def write_workbook(table: pa.Table, path: Path) -> None:
    table.to_pandas().to_excel(path, index=False, engine="openpyxl")


def literal_lines(path: Path) -> pd.DataFrame:
    return pd.DataFrame(map(ast.literal_eval, path.read_text().splitlines()))


def split_lines(path: Path) -> list[list[int]]:
    return [list(map(int, line.split())) for line in path.read_text().splitlines()]


def in_polars(path: Path) -> Any:
    import polars

    return polars.read_parquet(path)


PEERS: dict[str, Callable[[Path], Any]] = {
    "pandas.read_csv": pd.read_csv,
    "pandas.read_csv, tabs": partial(pd.read_csv, sep="\t"),
    "pandas.read_csv, dates": partial(pd.read_csv, parse_dates=["date"], date_format="%d/%m/%Y %H:%M"),
    "pandas.read_json": partial(pd.read_json, lines=True),
    "pandas.read_json, a list": pd.read_json,
    "pandas.read_parquet": pd.read_parquet,
    "pandas.read_feather": pd.read_feather,
    "pandas.read_excel, calamine": partial(pd.read_excel, engine="calamine"),
    "ast.literal_eval": literal_lines,
    "str.split": split_lines,
}


class Case(NamedTuple):
    """A kind of input, how many rows of it are usual, and how it is saved."""

    kind: str
    make: Callable[[int], pa.Table]
    usual: int
    file: str
    write: Callable[[pa.Table, Path], Any]
    peer: str = ""
    #: For a table from Python: how to load it before the clock starts.
    load: Callable[[Path], Any] | None = None


interactions = partial(Case, "interactions")
write_tabs = partial(write_text, separator="\t")
CASES = {
    "Ratings, CSV": interactions(ratings, 100_000, "a.csv", write_text, "pandas.read_csv"),
    "Dates such as 31/01/2024 14:05, CSV": interactions(
        orders, 100_000, "a.csv", write_text, "pandas.read_csv, dates"
    ),
    "Reviews, TSV.gz": interactions(
        reviews, 30_000, "a.tsv.gz", partial(write_tabs, packing="gzip"), "pandas.read_csv, tabs"
    ),
    "Reviews, JSON Lines.gz": interactions(reviews, 100_000, "a.jsonl.gz", write_records, "pandas.read_json"),
    "Reviews, one JSON list": interactions(
        reviews,
        30_000,
        "a.json",
        lambda table, path: table.to_pandas().to_json(path, orient="records"),
        "pandas.read_json, a list",
    ),
    "Reviews, Parquet": interactions(reviews, 100_000, "a.parquet", pq.write_table, "pandas.read_parquet"),
    "Reviews, Feather": interactions(
        reviews, 100_000, "a.arrow", pyarrow.feather.write_feather, "pandas.read_feather"
    ),
    "Reviews, Arrow table": interactions(reviews, 100_000, "a.parquet", pq.write_table, load=pq.read_table),
    "Reviews, pandas table": interactions(
        reviews, 100_000, "a.parquet", pq.write_table, load=pd.read_parquet
    ),
    "Reviews, Polars table": interactions(reviews, 100_000, "a.parquet", pq.write_table, load=in_polars),
    "Ratings, xlsx": interactions(ratings, 10_000, "a.xlsx", write_workbook, "pandas.read_excel, calamine"),
    "Ratings, RecBole": interactions(ratings, 100_000, "a.inter", write_atomic, "pandas.read_csv, tabs"),
    "Pairs, LightGCN": interactions(ratings, 100_000, "train.txt", write_adjacency, "str.split"),
    "Items with HTML, CSV": Case("items", products, 10_000, "a.csv", write_text, "pandas.read_csv"),
    "Items, Amazon 2014": Case(
        "items", products, 5000, "a.json", partial(write_lines, spell=amazon_2014), "ast.literal_eval"
    ),
    "Triples, TSV": Case("triples", triples, 100_000, "a.tsv", write_tabs, "pandas.read_csv, tabs"),
    "Vectors, Parquet": Case("vectors", vectors, 10_000, "a.parquet", pq.write_table, "pandas.read_parquet"),
    "Vectors, CSV": Case("vectors", vectors, 2000, "a.csv", write_dimensions, "pandas.read_csv"),
    "Vectors, JSON Lines": Case(
        "vectors", vectors, 1000, "a.jsonl", partial(write_lines, spell=json.dumps), "pandas.read_json"
    ),
}


def ours(name: str, path: Path) -> Callable[[], int]:
    case = CASES[name]
    read, frame = getattr(readers, f"read_{case.kind}"), case.load(path) if case.load else None
    return lambda: sum(len(rows.table) for rows in read(readers.as_table(frame) if case.load else str(path)))


def theirs(name: str, path: Path) -> Callable[[], Any]:
    return partial(PEERS[CASES[name].peer], path)


def measure(name: str, folder: Path) -> Iterator[Timed | str]:
    case = CASES[name]
    path = folder / case.file
    yield f"{case.usual:,}"
    for count in (TINY, case.usual, 10 * case.usual):
        case.write(case.make(count), path)
        timed = time_apart(ours, name, path)
        if timed.result != count:
            raise SystemExit(f"{name}: read {timed.result} of {count} rows")
        yield timed
    if case.peer:
        peer = time_apart(theirs, name, path)
        yield from (f"{case.peer.partition(',')[0]}: {cell(peer)}", f"{peer.seconds / timed.seconds:.1f}x")
    else:
        yield from ("", "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="the inputs whose name holds this")
    names = [name for name in CASES if parser.parse_args().only in name]
    columns = ["Usual rows", f"{TINY} rows", "Usual", "Ten times", "Peer, ten times", "Ratio"]
    with tempfile.TemporaryDirectory() as folder:
        print_table("Input", columns, ((name, measure(name, Path(folder))) for name in names))


if __name__ == "__main__":
    main()
