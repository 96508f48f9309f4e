"""Item metadata: a title, the text to embed, attributes and links to other items."""

import functools
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from edgelift.data import markup, schema
from edgelift.data.readers import cells, limits
from edgelift.data.readers.columns import ITEM, Request, Roles, among, bare, key, listing, recbole_type
from edgelift.data.readers.sheets import Choose, Chunk, Sheet
from edgelift.data.readers.sources import Rows, Source, convert, open_sheet
from edgelift.errors import EdgeliftError

# `artist` or `product` beside an `id` is an attribute or a title, so `id` ranks above such words.
ID = " > id > ".join(ITEM.rsplit(" > ", 1)) + " > handle"
TITLE = (
    "title > product_title item_title movie_title book_title > product_name item_name > name"
    " > track_name song_name artist_name prod_name app_name"
)
DESCRIPTIONS = (
    "subtitle short_description description descriptions product_description item_description long_description"
    " desc detail_desc body_html body text content summary overview synopsis plot abstract feature features"
    " bullet_points"
)
CATEGORIES = "category categories category_name product_category product_type subcategory genre genres class"
ATTRIBUTES = (
    f"brand brand_name manufacturer vendor {CATEGORIES} tag tags keywords author authors book_author artist"
    " artists album director directors actors cast publisher developer studio series collection"
)
USUAL = {"id": ID, "title": TITLE, "text": DESCRIPTIONS, "attributes": ATTRIBUTES}
LINKS = {
    "also_bought": "also_bought also_buy",
    "also_viewed": "also_viewed also_view",
    "bought_together": "bought_together",
}

_MOVIELENS_GENRES = (
    "unknown Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy Film-Noir Horror"
    " Musical Mystery Romance Sci-Fi Thriller War Western"
)
_NO_VALUE = ("(no genres listed)",)

#: Values with the row that each belongs to, in the order of the rows.
Flat = tuple[np.ndarray, pa.Array]


def read_items(source: Source, columns: Mapping[str, str] = {}, links: bool = True) -> Iterator[Rows]:
    """Read one file or table as batches of `schema.ITEMS`. An id that is repeated is yielded each time.

    Links are most of Amazon's metadata: without `links`, they are skipped unparsed.
    """
    request = Request("items", USUAL, ("id",), "--item-columns", columns)
    sheet = open_sheet(source, request)
    if sheet and not sheet.has_header and "id" not in request.given:
        sheet = _movielens(sheet)
    name = sheet.name if sheet else ""
    yield from convert(sheet, lambda names: _choose(request, name, names, links), _build, schema.ITEMS)


def _movielens(sheet: Sheet) -> Sheet:
    """Give MovieLens' files, which have no header, the names of its later CSV files."""
    width = len(sheet.names)
    if sheet.separator == "::" and width in (3, 4):
        names = ["movieId", "title", "genres"] if width == 3 else ["userId", "movieId", "tag", "timestamp"]
    elif os.path.basename(sheet.name).lower().startswith("u.item") and width == 24:
        names = [
            "movieId",
            "title",
            "released",
            "on_video",
            "url",
            *(f"is {n}" for n in _MOVIELENS_GENRES.split()),
        ]
    else:
        raise EdgeliftError(
            f"{sheet.name} has no header that names the item's id; it starts with {listing(sheet.sample[0], 6)}. "
            "Number the columns from 1, as in --item-columns id=1,title=2,attributes=3."
        )

    def chunks(choose: Choose) -> Iterator[Chunk]:
        roles = choose([*names[:2], "genres"] if width == 24 else names)
        for chunk in sheet.chunks(lambda numbers: {"all": numbers}):
            columns = {name: chunk.columns[number] for name, number in zip(names, sheet.names, strict=True)}
            if width == 24:
                flags = [pc.if_else(pc.equal(columns[name], "1"), f"{name[3:]}|", "") for name in names[6:]]
                columns["genres"] = pc.binary_join_element_wise(*flags, "")
            yield replace(chunk, columns=columns, roles=roles)

    return replace(sheet, names=names, chunks=chunks, has_header=True)


def _choose(request: Request, source: str, names: list[str], links: bool) -> Roles:
    """Beside the four roles: `categories` for the text, `attribute NAME`, and one for each kind of link."""
    roles = {role: request.find(role, source, names) for role in ("id", "title")}
    others = [name for name in names if name not in roles["id"] + roles["title"]]
    is_amazon = key(roles["id"][0]) in ("asin", "parentasin")
    if "text" in request.given:
        roles |= {"text": request.find("text", source, names), "categories": []}
    else:
        descriptions = [
            name for name in among(DESCRIPTIONS, others) if not (is_amazon and name == "subtitle")
        ]
        roles |= {"text": roles["title"] + descriptions, "categories": among(CATEGORIES, others)}
    if "attributes" in request.given:
        attributes = request.find("attributes", source, names)
    elif is_amazon:
        attributes = among("brand category categories", others)
        if not among("brand", others) and among("parent_asin", names):
            details = [f"{name}.Brand" for name in among("details", others)]
            roles["attribute brand"] = details + among("store", others)
    else:
        tokens = [name for name in others if "token" in recbole_type(name) and name not in roles["text"]]
        attributes = list(dict.fromkeys(among(ATTRIBUTES, others) + tokens))
    for name in attributes:
        label = "category" if is_amazon and key(name) == "categories" else attribute_name(name)
        roles.setdefault(f"attribute {label}", []).append(name)
    if is_amazon:
        roles["amazon"] = roles["id"] + among("main_cat main_category", others)
    for relation, usual in LINKS.items() if links else ():
        roles[relation] = among(usual, others) + [f"{name}.{relation}" for name in among("related", others)]
    return roles


def attribute_name(column: str) -> str:
    """A column's name as that of a relation, a node type and a folder."""
    name = re.sub(r"\W+", "_", bare(column).lower()).strip("_")[:60]
    if not name or name.isdecimal():
        return f"attribute_{name}".rstrip("_")
    return f"{name}_attribute" if name in (*schema.BUILT_IN_RELATIONS, *schema.BUILT_IN_NODE_TYPES) else name


def _build(chunk: Chunk) -> list[pa.Array]:
    roles, size = chunk.roles, chunk.size
    ids = cells.ids(chunk, "id")
    values = functools.cache(lambda name: _values(chunk, name))
    sentences = functools.cache(lambda name: _sentences(chunk, name, is_title=name in roles["title"]))
    title = cells.join_sentences([sentences(name) for name in roles["title"]], size)
    parts = [sentences(name) for name in roles["text"]]
    parts += [_joined(_below_main(chunk, values(name)), size) for name in roles["categories"]]
    text = cells.join_sentences(parts, size)
    if truncated := pc.greater(pc.utf8_length(text), limits.TEXT_CHARACTERS).true_count:
        chunk.counts["texts_truncated"] = truncated

    attributes = []
    for role, names in roles.items():
        if role.startswith("attribute "):
            found = [values(name) for name in names]
            if len(found) == 2 and role == "attribute brand":
                found[1] = _select(found[1], ~np.isin(found[1][0], found[0][0]))  # the store stands in
            attributes += [(role.removeprefix("attribute "), flat) for flat in found]
    links = [(relation, _links(chunk, name)) for relation in LINKS for name in roles.get(relation, ())]
    return [ids, _cut(title), _cut(text), _named_values(attributes, size), _named_values(links, size)]


def _cut(texts: pa.Array) -> pa.Array:
    if (pc.max(pc.binary_length(texts)).as_py() or 0) <= limits.TEXT_CHARACTERS:
        return texts
    return pc.utf8_slice_codeunits(texts, 0, limits.TEXT_CHARACTERS)


def _sentences(chunk: Chunk, name: str, is_title: bool) -> pa.Array:
    """A column as clean text. A title in square brackets is no list."""
    if is_title:
        return markup.clean(cells.texts(chunk, name))
    return _joined(_cleaned(_flatten(cells.lists(chunk, name))), chunk.size)


def _values(chunk: Chunk, name: str) -> Flat:
    """An attribute's distinct clean values for each row."""
    lists = cells.lists(chunk, name)
    rows, values = _flatten(lists)
    is_single = not pa.types.is_nested(cells.array(chunk, name).type)
    if recbole_type(name) == "token_seq":
        # Spaces part RecBole's sequences, but its Amazon and Yelp files list whole names: `'Skin Care', 'Face'`.
        has_names = pc.match_substring_regex(values, r"\||, ").true_count > 0.2 * len(values)
        has_names = chunk.decisions.setdefault(f"names in {name}", has_names)
        separator = r"""^['"]|['"]$|['"]?(\||, )['"]?""" if has_names else r"\s+"
    else:
        separator = (
            r"\|| > " if is_single and not ("amazon" in chunk.roles and "categ" not in key(name)) else ""
        )
    if separator:
        parents, values = _flatten(pc.split_pattern_regex(values, separator))
        rows = rows[parents]
    encoded = values.dictionary_encode()
    distinct = markup.clean(encoded.dictionary)
    distinct = cells.keep(distinct, pc.invert(pc.is_in(distinct, pa.array(_NO_VALUE)))).dictionary_encode()
    codes = distinct.indices.take(encoded.indices).fill_null(-1).to_numpy()
    firsts = np.sort(np.unique(rows * (len(distinct.dictionary) + 1) + codes, return_index=True)[1])
    firsts = firsts[codes[firsts] >= 0]
    return rows[firsts], distinct.dictionary.take(codes[firsts])


def _below_main(chunk: Chunk, categories: Flat) -> Flat:
    """Amazon's categories without the main one, which nearly all items of a file share."""
    if "amazon" not in chunk.roles:
        return categories
    rows, values = categories
    is_below = np.diff(rows, prepend=-1) == 0
    for name in chunk.roles["amazon"][1:]:
        main = markup.clean(cells.texts(chunk, name)).take(rows)
        is_below &= pc.not_equal(values, main).fill_null(True).to_numpy(zero_copy_only=False)
    return _select(categories, is_below)


def _links(chunk: Chunk, name: str) -> Flat:
    rows, values = _flatten(cells.lists(chunk, name))
    if cells.holds(values, b"|"):
        parents, values = _flatten(pc.split_pattern(values, "|"))
        rows = rows[parents]
    return _present((rows, cells.without_empty(values)))


def _flatten(lists: pa.Array) -> Flat:
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    return _present((np.repeat(np.arange(len(lists)), lengths), lists.flatten()))


def _cleaned(flat: Flat) -> Flat:
    return _present((flat[0], markup.clean(flat[1])))


def _present(flat: Flat) -> Flat:
    return _select(flat, flat[1].is_valid().to_numpy(zero_copy_only=False)) if flat[1].null_count else flat


def _select(flat: Flat, mask: np.ndarray) -> Flat:
    return flat[0][mask], flat[1].filter(mask)


def _by_row(rows: np.ndarray, values: pa.Array, size: int) -> pa.Array:
    return pa.ListArray.from_arrays(np.searchsorted(rows, np.arange(size + 1)).astype(np.int32), values)


def _joined(flat: Flat, size: int) -> pa.Array:
    return cells.without_empty(pc.binary_join(_by_row(*flat, size), ". "))


def _named_values(groups: list[tuple[str, Flat]], size: int) -> pa.Array:
    """For each row, its (name, value) pairs, as `schema.NAMED_VALUES`."""
    groups = groups or [("", (np.empty(0, np.int64), pa.array([], pa.string())))]
    rows = np.concatenate([rows for _, (rows, _) in groups])
    order = np.argsort(rows, kind="stable")
    group = np.repeat(np.arange(len(groups), dtype=np.int32), [len(rows) for _, (rows, _) in groups])
    names = pa.array([name for name, _ in groups]).take(group[order])
    values = pa.concat_arrays([values for _, (_, values) in groups]).take(order)
    return _by_row(rows[order], pa.StructArray.from_arrays([names, values], ["name", "value"]), size)
