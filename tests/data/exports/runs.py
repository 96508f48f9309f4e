"""Small runs that every format's tests share, and plain views of a run and of its export."""

from datetime import UTC, datetime
from urllib.parse import unquote

import pyarrow.parquet as pq

from tests.folders import write_run

AWKWARD_IDS = [
    "007", "7", "1028", "10280", "NA", "null", "None", "nan", "[PAD]", "%4EA", "a b", " a",
    "a\tb", "a\nb", "a\rb", '"q', "'q", "=1+1", "-5", "@x", "a,b", "a:b", "é", "书",
    "x_inverse", "\u2028", "\\", "#N/A",
]  # fmt: skip
AWKWARD_TITLES = ['"Quoted" start', "A\ttab", "A\nnewline", '=HYPERLINK("x")', "NA", None, "Ünïcode \x1b[31m"]
WHEN = datetime(2020, 9, 13, 12, 26, 40, 123000, tzinfo=UTC)


def tiny(folder, **changes):
    """Every kind of relation. u1's pseudo-label c is also u1's test item, and u9 and `late` are untrained."""
    edges = {
        "interaction": [
            {"src": "u1", "dst": "a", "rating": 4.5, "time": WHEN},
            {"src": "u2", "dst": "a", "time": WHEN},
            {"src": "u2", "dst": "b", "rating": 3.0, "time": WHEN},
            {"src": "u3", "dst": "c", "rating": 5.0, "time": WHEN},
        ],
        "semantic": [("a", "c", 0.75, "high"), ("c", "a", 0.75, "high"), ("cold", "a", 0.25, "low")],
        "item_knn": [("a", "b", 0.5)],
        "user_knn": [("u1", "u2", 0.5)],
        "brand": [("a", "Acme Ltd"), ("b", "Acme Ltd")],
        "kg": [
            (("item", "a"), "a", 1, "genre"),
            (("item", "a"), "a", 1, "made_inverse"),
            ("a", "e", 1, "is"),
        ],
        "pseudo_label": [("u1", "c", 0.5), ("u1", "d", 0.25), ("u3", "a", 0.125)],
        "negative": [("u1", "cold")],
    }
    heldout = {"valid": [("u1", "b")], "test": [("u1", "c"), ("u3", "late"), ("u9", "a")]}
    return write_run(folder, edges, **heldout | {"titles": {"a": "Red kettle", "cold": "Teapot"}} | changes)


def awkward(folder):
    """Each awkward id is a user, an item and a brand. User n has item n, and is tested on item n + 1."""
    ids = AWKWARD_IDS
    following = list(zip(ids, ids[1:] + ids[:1], strict=True))
    edges = {
        "interaction": list(zip(ids, ids, strict=True)),
        "brand": list(zip(ids, ids, strict=True)),
        "kg": [(("item", name), "e", 1, name) for name in ids],
        "pseudo_label": [(user, item, 0.5) for user, item in following],
    }
    titles = {name: AWKWARD_TITLES[n % len(AWKWARD_TITLES)] for n, name in enumerate(ids)}
    valid = list(zip(ids, ids[2:] + ids[:2], strict=True))
    return write_run(folder, edges, valid=valid, test=following, titles=titles)


def edge_set(graph, *relations):
    """(source, relation, destination) for each edge, where an end is (type, id)."""
    return sorted(
        ((row["src_type"], row["src"]), row["relation"], (row["dst_type"], row["dst"]))
        for row in graph.edges(*relations).to_pylist()
    )


def positive_edges(graph):
    return edge_set(graph, *(relation for relation in graph.relations if relation != "negative"))


def heldout_pairs(graph, split):
    return sorted((row["user"], row["item"]) for row in graph.heldout(split).to_pylist())


def files(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def id_map(folder):
    rows = pq.read_table(f"{folder}/ids.parquet").to_pylist()
    return {(row["type"], row["index"]): row["id"] for row in rows}


def node(label):
    node_type, name = label.split(":", 1)
    return unquote(node_type), unquote(name)


def triple_set(rows):
    """Exported (head, relation, tail) labels, in the form of `edge_set`."""
    return sorted((node(head), relation.split(":")[0], node(tail)) for head, relation, tail in rows)
