"""Item metadata: a title, the text to embed, attributes and links to other items."""

import functools
import re
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from edgelift.data import markup, schema
from edgelift.data.readers import cells, limits, published
from edgelift.data.readers.columns import ITEM, Request, Roles, among, bare, key, listing, recbole_type
from edgelift.data.readers.rows import Rows, convert
from edgelift.data.readers.sheets import Chunk
from edgelift.data.readers.sources import Source, open_sheet
from edgelift.errors import EdgeliftError

# Beside an `id`, a column called `artist` or `product` is an attribute or a title.
ID = " > id > ".join(ITEM.rsplit(" > ", 1)) + " > handle"
TITLE = (
    "title > product_title item_title movie_title book_title > product_name item_name > name"
    " > track_name song_name artist_name prod_name app_name"
)
DESCRIPTIONS = (
    "short_description description descriptions product_description item_description long_description desc"
    " detail_desc body_html body text content summary overview synopsis plot abstract feature features"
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

_NO_VALUE = ("(no genres listed)",)

#: Values with the row that each belongs to, in the order of the rows.
Flat = tuple[np.ndarray, pa.Array]


def read_items(source: Source, columns: Mapping[str, str] = {}, links: bool = True) -> Iterator[Rows]:
    """Read one file or table as batches of `schema.ITEMS`. An id that is repeated is yielded each time.

    Links are most of Amazon's metadata: without `links`, they are skipped unparsed.
    """
    request = Request("items", USUAL, ("id",), "--item-columns", columns)
    sheet = open_sheet(source, request)
    if not sheet.has_header and "id" not in request.given:
        if not (named := published.movielens_items(sheet)):
            raise EdgeliftError(
                f"{sheet.name} has no header that names the item's id; it starts with "
                f"{listing(sheet.sample[0], 6)}. Number the columns from 1, as in --item-columns "
                "id=1,title=2,attributes=3."
            )
        sheet = named
    yield from convert(sheet, lambda names: _choose(request, sheet.name, names, links), _build, schema.ITEMS)


def _choose(request: Request, source: str, names: list[str], links: bool) -> Roles:
    """Beside `id`, `title` and `text`: `categories` for the text, `attribute NAME`, and each kind of link.

    Amazon's metadata also has the role `amazon`: its id, and then its main category if it has one.
    """
    roles = {role: request.find(role, source, names) for role in ("id", "title")}
    others = [name for name in names if name not in roles["id"] + roles["title"]]
    is_plain_id = "id" in request.given or among("parent_asin asin item_id product_id", roles["id"])
    if not is_plain_id and (rivals := among("id", others)):  # `artist_id` may be the item's id, or not
        both = listing(rivals + roles["id"])
        raise EdgeliftError(f"{source}: any of {both} could be the id. Choose with --item-columns id=NAME.")
    if "text" in request.given:
        roles |= {"text": request.find("text", source, names), "categories": []}
        if not roles["title"] and "title" not in request.given:
            roles["title"] = roles["text"][:1]
    else:
        roles |= {
            "text": roles["title"] + among(DESCRIPTIONS, others),
            "categories": among(CATEGORIES, others),
        }
    if among("asin parent_asin", roles["id"]):
        roles["amazon"] = roles["id"] + among("main_cat main_category", others)
    if "attributes" in request.given:
        roles |= _attribute_roles(request.find("attributes", source, names), "amazon" in roles)
    else:
        roles |= _usual_attributes(others, roles)
    related = among("related", others)
    found = {
        link: among(usual, others) + [f"{name}.{link}" for name in related] for link, usual in LINKS.items()
    }
    is_used = any(columns for role, columns in (roles | found).items() if role != "id")
    if not is_used and not request.given.keys() - {"id"} and any(map(key, others)):
        raise EdgeliftError(
            f"{source} has no title, text or attribute column with a usual name; found {listing(names)}. "
            "Name them, as in --item-columns text=a+b,attributes=c+d, or give `text=` to use the ids alone."
        )
    return roles | found if links else roles


def _usual_attributes(names: list[str], roles: Roles) -> Roles:
    if "amazon" not in roles:
        tokens = [name for name in names if "token" in recbole_type(name) and name not in roles["text"]]
        return _attribute_roles(list(dict.fromkeys(among(ATTRIBUTES, names) + tokens)), is_amazon=False)
    brand = [f"{name}.Brand" for name in among("details", names)] + among("store", names)
    is_2023 = among("parent_asin", roles["id"]) and brand
    found = _attribute_roles(among("brand category categories", names), is_amazon=True)
    return {"attribute brand": brand} | found if is_2023 else found


def _attribute_roles(names: list[str], is_amazon: bool) -> Roles:
    roles: Roles = {}
    for name in names:
        label = "category" if is_amazon and key(name) == "categories" else attribute_name(name)
        roles.setdefault(f"attribute {label}", []).append(name)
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
    return _joined(_cleaned(_flatten(cells.lists(cells.array(chunk, name)))), chunk.size)


def _values(chunk: Chunk, name: str) -> Flat:
    """An attribute's distinct clean values for each row."""
    column = cells.array(chunk, name)
    rows, values = _flatten(cells.lists(column))
    is_single = not pa.types.is_nested(column.type)
    if recbole_type(name) == "token_seq":
        # Spaces part RecBole's sequences, but its Amazon files list whole names: `'Skin Care', 'Face'`.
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
    rows, values = _flatten(cells.lists(cells.array(chunk, name)))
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
