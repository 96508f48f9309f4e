"""Who had which item: reviews, ratings, purchases or plays."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from edgelift.data import schema
from edgelift.data.readers import cells, times
from edgelift.data.readers.columns import ITEM, USER, Request, Roles, among, key, listing
from edgelift.data.readers.sheets import MALFORMED, Choose, Chunk, Sheet
from edgelift.data.readers.sources import Rows, Source, choose_with_partitions, chunks, convert, open_sheet
from edgelift.errors import EdgeliftError

USUAL = {
    "user": USER,
    "item": ITEM + " > product_name item_name",
    "rating": "rating overall > star_rating stars review_rating user_rating review_score book_rating ratings > score",
    "time": (
        "timestamp unix_review_time > sort_timestamp unix_timestamp > datetime event_time event_timestamp ts"
        " > time > date > review_time review_date > purchase_date purchased_at order_date ordered_at"
        " invoice_date transaction_date event_date rated_at t_dat > created_at created date_created date_added"
    ),
    "position": "position > seq sequence",
    "split": "split",
    "review": "review_text review_body > review > text > body comment comments > review_content content",
}
SUMMARY = "summary review_summary review_title review_headline headline"

_SPLIT_NAMES = {"train": 0, "training": 0, "test": 2, "testing": 2}
_SPLIT_NAMES |= dict.fromkeys(("valid", "validation", "validate", "val", "dev"), 1)
_ASIN = re.compile(r"B[0-9A-Z]{9}|\d{9}[\dX]")
_AMAZON_USER = re.compile(r"A[0-9A-Z]{8,40}(_\w+)*")


def read_interactions(source: Source, columns: Mapping[str, str] = {}) -> Iterator[Rows]:
    """Read one file or table as batches of `schema.INTERACTIONS`. `columns` names any unusual columns."""
    sheet, choose, spelling = _open(source, columns)
    time_reader = times.TimeReader(
        sheet.name if sheet else "", spelling, lambda: chunks(sheet, choose) if sheet else iter(())
    )
    yield from convert(sheet, choose, lambda chunk: _build(chunk, time_reader), schema.INTERACTIONS)


def has_reviews(source: Source, columns: Mapping[str, str] = {}) -> bool:
    """Whether a source has review text. Only its start is read; missing columns are errors as in reading."""
    sheet, choose, _ = _open(source, columns)
    if sheet is None:
        return False
    roles = choose_with_partitions(sheet, choose)(sheet.names) if sheet.names else None
    return bool((roles or next((chunk.roles for chunk in chunks(sheet, choose)), {})).get("review"))


def _open(source: Source, columns: Mapping[str, str]) -> tuple[Sheet | None, Choose, str]:
    """The sheet, how to choose its columns, and the spelling of times if the user gave one."""
    given = dict(columns)
    column, spelling = times.split_spelling(str(given.pop("time", "")))
    if column or ("time" in columns and not spelling):
        given["time"] = column
    request = Request("interactions", USUAL, ("user", "item"), "--columns", given)
    sheet = open_sheet(source, request)
    if sheet and not sheet.has_header:
        request = with_layout(sheet, request)
    return sheet, partial(_choose, request, sheet.name if sheet else ""), spelling


def known_layout(sheet: Sheet) -> list[str]:
    """The roles of the columns in a published format that has no header; none for any other file."""
    if sheet.is_adjacency:
        return ["user", "item"]
    if len(sheet.filled_names) != 4:
        return []
    rows = [row for row in sheet.sample if len(row) >= 4]

    def mostly(column: int, pattern: re.Pattern[str]) -> bool:
        return sum(pattern.fullmatch(row[column]) is not None for row in rows) > 0.7 * len(rows)

    if not mostly(2, re.compile(r"[\d.,Ee+-]*")):
        return ["user", "item", "review", "time"] if sheet.separator == "::" else []
    is_movielens_100k = re.match(r"u\.data|u[1-5ab]\.(base|test)", os.path.basename(sheet.name).lower())
    if sheet.separator == "::" or is_movielens_100k or (mostly(0, _AMAZON_USER) and mostly(1, _ASIN)):
        return ["user", "item", "rating", "time"]
    return ["item", "user", "rating", "time"] if mostly(0, _ASIN) and mostly(1, _AMAZON_USER) else []


def with_layout(sheet: Sheet, request: Request) -> Request:
    """The request for a sheet without a header, whose columns are either known or numbered by the user."""
    given = dict(request.given)
    if sheet.is_adjacency and given.get("item") not in sheet.names:
        given["item"] = "2"
    if "user" in given and "item" in given:
        return replace(request, given=given)
    layout = {
        role: str(number) for number, role in enumerate(known_layout(sheet), 1) if role in request.usual
    }
    if not layout:
        raise EdgeliftError(
            f"{sheet.name} has no header that says which column is the user and which the item; it starts with "
            f"{listing(sheet.sample[0], 6)}. Number them from 1, as in --columns user=1,item=2,rating=3."
        )
    return replace(request, given=layout | given)


def _choose(request: Request, source: str, names: list[str]) -> Roles:
    roles = request.find_all(source, names)
    if "review" not in request.given:
        # In Amazon's 2023 reviews, `title` is the review's. Anywhere else it is more likely the item's.
        is_amazon = any(key(name) in ("parentasin", "asin") for name in roles["item"]) and among(
            "text", names
        )
        roles["review"] = among(SUMMARY + " title" * bool(is_amazon), names)[:1] + roles["review"]
    if "time" not in request.given and among("time", roles["time"]):
        roles["time"] = among("date", names)[:1] + roles["time"]
    return roles


def _build(chunk: Chunk, time_reader: times.TimeReader) -> list[pa.Array]:
    roles = chunk.roles
    columns = {"user": cells.ids(chunk, "user"), "item": cells.ids(chunk, "item")}
    if roles["rating"]:
        columns["rating"] = cells.numbers(chunk, roles["rating"][0])
    if roles["time"]:
        columns["time"] = time_reader.read(chunk)
    if roles["position"]:
        columns["position"] = _positions(chunk, roles["position"][0])
    if roles["split"]:
        columns["split"] = _splits(chunk, roles["split"][0])
    parts = [cells.texts(chunk, name) for name in roles["review"]]
    parts[:-1] = [cells.without_empty(pc.utf8_trim_whitespace(summary)) for summary in parts[:-1]]
    columns["review"] = cells.join_sentences(parts, chunk.size)
    return [
        columns[field.name] if field.name in columns else pa.nulls(chunk.size, field.type)
        for field in schema.INTERACTIONS
    ]


def _positions(chunk: Chunk, name: str) -> pa.Array:
    try:
        return cells.scalars(chunk, name).cast(pa.int64())
    except pa.ArrowException:
        numbers = cells.numbers(chunk, name)
    is_whole = pc.and_(pc.equal(numbers, pc.floor(numbers)), pc.less(pc.abs(numbers), 2.0**53))
    chunk.reject(pc.invert(is_whole), name, "is not a whole number", numbers)
    return cells.keep(numbers, is_whole).cast(pa.int64())


def _splits(chunk: Chunk, name: str) -> pa.Array:
    words = cells.strings(cells.scalars(chunk, name))
    splits = cells.map_distinct(words, lambda word: _SPLIT_NAMES.get(word.strip().lower()), pa.int8())
    chunk.reject_missing(words, "split", MALFORMED)
    chunk.reject(splits.is_null(), name, "is not train, valid or test (`--columns split=` ignores it)", words)
    return splits
