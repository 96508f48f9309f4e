"""Seeded damage: whatever a reader is given, it yields sound tables or raises one clear error."""

import gzip
import io
import json
import random
import re

import pandas as pd
import pyarrow as pa
import pytest

from edgelift import EdgeliftError
from edgelift.data import readers
from edgelift.data.readers import limits
from tests.data.readers.reading import gather, json_lines, tuples

SEEDS = 40
DEBRIS = [
    *(bytes([byte]) for byte in b"\"',;\t\n\r\0 {}[]\\:|#-.\xff"),
    b"", b"::", b"\n\n", b"null", b"NaN", b"1e999", b"9" * 5000, b"[" * 2000, "²٣é\ufeff".encode(),
    b"\\ud800", b"f(x)", b"<script>", b"&#xD800;", b"user", b"12:61", b"-99999999999999999", b"{}", b"true",
]  # fmt: skip
ODD_VALUES = [
    None, "", " ", "x", "²", "\0", "1,5", "13/13/13", "0001-01-01", "9999-12-31 23:59:59 -1200", "[", "[1]",
    "{'a': 1}", True, 0, -1, 2**63, -(10**30), 10**400, 1e308, float("nan"), float("-inf"), [], [None],
    [[1], "a"], {}, {"name": {}},
]  # fmt: skip

INTERACTIONS = [
    {"user": f"u{n}", "item": f"i{n}", "rating": n % 5, "time": f"{13 + n % 9}/02/2024 10:00", "position": n,
     "split": "train", "review": "Good, really" if n % 3 else "ok"}
    for n in range(40)
]  # fmt: skip
ITEMS = [
    {"asin": f"i{n}", "title": "Mug &amp; lid", "description": ["a", "b"], "categories": [["Home", "Cups"]],
     "brand": "Acme", "related": {"also_bought": ["i1", "i2"]}}
    for n in range(12)
]  # fmt: skip
TRIPLES = [{"head": f"e{n}", "relation": "genre", "tail": n} for n in range(12)]
VECTORS = [{"item": f"i{n}", "vector": [n, 0.5]} for n in range(12)]
KINDS = {
    "interactions": INTERACTIONS,
    "items": ITEMS,
    "triples": TRIPLES,
    "vectors": VECTORS,
    "edge_list": TRIPLES,
}


def workbook(records):
    file = io.BytesIO()
    pd.DataFrame(records).astype(str).to_excel(file, index=False)
    return file.getvalue()


FORMS = {
    "csv": lambda records: pd.DataFrame(records).to_csv(index=False).encode(),
    "headerless": lambda records: pd.DataFrame(records).to_csv(sep=" ", index=False, header=False).encode(),
    "jsonl": lambda records: json_lines(records).encode(),
    "python": lambda records: "\n".join(map(repr, records)).encode(),
    "json": lambda records: pd.DataFrame(records).to_json(indent=1).encode(),
    "gzip": lambda records: gzip.compress(json_lines(records).encode(), mtime=0),
    "parquet": lambda records: pd.DataFrame(records).to_parquet(),
    "xlsx": workbook,
}


def damaged(content, draw):
    for _ in range(draw.choice([1, 1, 2, 8])):
        start = draw.randrange(min(len(content), draw.choice([80, 10**6])) + 1)
        content = content[:start] + draw.choice(DEBRIS) + content[start + draw.choice([0, 0, 1, 9, 10**6]) :]
    return content


def attempt(kind, source):
    """The rows, or None after a clear error. Any other exception fails the test."""
    try:
        found = getattr(readers, f"read_{kind}")(source)
        rows = readers.Rows(found[0]) if kind == "edge_list" else gather(found)
    except EdgeliftError as error:
        message = str(error)
    else:
        assert not len(rows.table) or rows.table.column(0).null_count == 0
        return rows
    assert (source if isinstance(source, str) else "table") in message
    assert "\n" not in message
    assert len(message) < 1500
    return None


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", KINDS)
def test_damaged_files(write, kind, form):
    sound = FORMS[form](KINDS[kind])
    for seed in range(SEEDS):
        attempt(kind, write(damaged(sound, random.Random(f"{kind}{form}{seed}"))))


@pytest.mark.parametrize("kind", KINDS)
def test_odd_values_in_any_column(write, kind):
    records = KINDS[kind][:3]
    for name in records[0]:
        for value in ODD_VALUES:
            mixed = [*records, records[0] | {name: value}]
            if rows := attempt(kind, write(json_lines(mixed))):
                assert len(rows.table) + len(rows.problems) == 4 or kind == "edge_list"
            attempt(kind, readers.as_table(pd.DataFrame(mixed[-1:], dtype=object)))


@pytest.mark.parametrize("kind", KINDS)
def test_odd_types_in_any_column(kind):
    table = pa.Table.from_pylist(KINDS[kind][:1])
    kinds = [
        pa.uint64(),
        pa.date32(),
        pa.date64(),
        pa.timestamp("s"),
        pa.duration("s"),
        pa.time32("s"),
        pa.decimal128(30),
    ]
    columns = [pa.array([n], each) for each in kinds for n in (0, 86_399)]
    columns += [pa.array([2**64 - 1], pa.uint64()), pa.array([2**62], pa.timestamp("s")), pa.array([b"\xff"])]
    columns += [pa.array([1.0], pa.float16()), pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8()))]
    for number, name in enumerate(table.column_names):
        for column in columns:
            attempt(kind, table.set_column(number, name, column))


@pytest.mark.parametrize("form", ["csv", "jsonl", "python"])
def test_damage_to_one_line_costs_no_other_and_is_named(write, monkeypatch, form):
    monkeypatch.setattr(limits, "BLOCK_BYTES", 1500)
    lines = FORMS[form](INTERACTIONS).splitlines()
    names = " ".join(INTERACTIONS[0])
    sound = tuples(attempt("interactions", write(b"\n".join(lines))), names)
    for seed in range(2 * SEEDS):
        draw = random.Random(seed)
        number = draw.randrange(1, len(lines))
        line = re.sub(rb"[\n\r\xff]", b"", damaged(lines[number], draw)).decode(errors="ignore").encode()
        rows = attempt("interactions", write(b"\n".join([*lines[:number], line, *lines[number + 1 :]])))
        if rows is None:  # a damaged key such as `item]` is a second column that could be the item
            assert set(json.loads(line.replace(b"'", b'"'))) != set(INTERACTIONS[0])
            continue
        hit = number - len(lines) + len(sound)
        assert set(tuples(rows, names)) >= {*sound[:hit], *sound[hit + 1 :]}, line
        assert all(f"line {number + 1}:" in problem for problem in rows.problems), line
        assert len(rows.table) + len(rows.problems) == len(sound) or not line.strip(b' ,\t"'), line
