import gzip
import json
import subprocess
import sys

import pandas as pd
import pytest

from edgelift import EdgeliftError
from edgelift.data.readers import has_reviews, read_interactions
from tests.data.readers.reading import gather, interactions, json_lines, tuples, utc

USER, ITEM = "A2IBPI20UZIR0U", "0384719342"


def test_awkward_ids_stay_as_they_are(write):
    ids = ["007", "7", "7.0", "1028", "10280", "NA", "null", "1e5"]
    assert interactions(write("user,item\n" + "".join(f"{each},{each}\n" for each in ids))) == [
        (each, each) for each in ids
    ]


def test_ids_that_pandas_saved_as_floats(write):
    rows = gather(read_interactions(write(pd.DataFrame({"user": [7, None, 80], "item": 1}).to_csv())))
    assert (tuples(rows, "user"), rows.dropped) == ([("7",), ("80",)], {"no_id": 1})


def test_anonymous_rows_are_all_counted_and_named(write, small_blocks):
    path = write("user,item,rating\n" + "u,i,5\n,i,5\n,,5\n" * 100)
    rows = gather(read_interactions(path))
    assert (tuples(rows, "user"), rows.dropped) == ([("u",)] * 100, {"no_id": 200})
    assert rows.problems == [f"{path} line {line}: no user" for line in range(2, 302) if line % 3 != 2]


def test_ids_that_a_spreadsheet_rounded_are_not_merged(write):
    with pytest.raises(EdgeliftError, match="a spreadsheet has rounded"):
        interactions(write("user,item\n" + "u,9.78031E+12\n" * 3))


def test_2023_reviews_are_of_the_parent(write):
    review = {"user_id": "U", "parent_asin": "P", "rating": 5.0, "title": "Good", "text": "It fits"}
    variants = [{"asin": "V1", "timestamp": 1600000000123}, {"asin": "V2", "timestamp": 1600000005000}]
    assert interactions(write(json_lines(review | variant for variant in variants)), "item time review") == [
        ("P", utc(2020, 9, 13, 12, 26, 40, 123_000), "Good. It fits"),
        ("P", utc(2020, 9, 13, 12, 26, 45), "Good. It fits"),
    ]


@pytest.mark.parametrize("name", ["sort_timestamp", "sortTimestamp"])
def test_other_names_of_the_2023_time(write, name):
    path = write(json_lines([{"user_id": "U", "parent_asin": "P", name: 1600000005000}]))
    assert interactions(path, "time") == [(utc(2020, 9, 13, 12, 26, 45),)]


def test_every_field_but_the_ids_is_optional(write):
    extras = [{}, {"summary": "Good "}, {"reviewText": "It fits", "summary": ""}]
    path = write(json_lines({"reviewerID": "U", "asin": "A", **extra} for extra in extras))
    assert interactions(path, "review rating") == [(None, None), ("Good", None), ("It fits", None)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("ratings_2014.csv", f"{USER},{ITEM},5.0,978300760\n"),
        ("ratings_2018.csv", f"{ITEM},{USER},5.0,978300760\n"),
        (
            "2023.train.csv",
            f"user_id,parent_asin,rating,timestamp,history\n{USER},{ITEM},5.0,978300760000,B1 B2\n",
        ),
        ("ratings.dat", f"{USER}::{ITEM}::5::978300760\n"),
        ("u.data", f"{USER}\t{ITEM}\t5\t978300760\n"),
        (
            "a.inter",
            f"item_id:token\tuser_id:token\trating:float\ttimestamp:float\n{ITEM}\t{USER}\t5\t978300760\n",
        ),
    ],
)
def test_published_formats_need_no_flag(write, name, text):
    assert interactions(write(text, name), "user item rating time") == [
        (USER, ITEM, 5, utc(2000, 12, 31, 22, 12, 40))
    ]


@pytest.mark.parametrize(
    "text", ["1,2,5,978300760\n3,4,1,978300761\n", "ann,book\nbob,pen\n", "1\t2\n1\t3\n"]
)
def test_any_other_file_without_a_header_asks(write, text):
    with pytest.raises(EdgeliftError, match="--columns user=1,item=2"):
        interactions(write(text))


@pytest.mark.parametrize(
    ("header", "columns", "message"),
    [
        ("user_id,item_id,product_id", {}, "any of `item_id`, `product_id` could be .* --columns item="),
        ("user_id,item_id,ITEM_ID", {}, "could be the item"),
        ("user_id,thing,stars", {}, "no item column; found `user_id`, `thing`, .* --columns item="),
        ("a,b,c", {"user": "a", "item": "d"}, "no column `d`"),
        ("a,b,c", {"user": "a", "item": "4"}, "no column `4`"),
        ("a,b,c", {"user": "a", "item": "a"}, "the same column"),
        ("user,item,c", {"ratting": "c"}, "no key `ratting`"),
        ("user,item,c", {"rating": "c+item"}, "rating takes one column"),
        ("user,item,c", {"time": "c:dym"}, "no column `c:dym`"),
    ],
)  # fmt: skip
def test_a_column_in_doubt_is_an_error(write, header, columns, message):
    path = write(f"{header}\n1,2,3\n")
    for attempt in (lambda: interactions(path, **columns), lambda: has_reviews(path, columns)):
        with pytest.raises(EdgeliftError, match=message):
            attempt()


def test_columns_can_be_named_joined_or_switched_off(write):
    path = write("Shop,Kunde,product_id,sku,score,Pros,Cons\nnorth,7,a,b,high,Cheap,Loud\n")
    found = interactions(path, "user item rating review", user="shop+kunde", rating="", review="pros+cons")
    assert found == [("north|7", "a", None, "Cheap. Loud")]


def test_splits_and_positions(write):
    lines = ["0,Train", "1.0,validation", "2,VAL", ",test", "1.5,test", "3,holdout", "4,"]
    rows = gather(
        read_interactions(write("user,item,position,split\n" + "".join(f"u,i,{x}\n" for x in lines)))
    )
    assert tuples(rows, "position split") == [(0, 0), (1, 1), (2, 1), (None, 2)]
    assert rows.dropped == {"malformed": 3}


def test_has_reviews(write):
    assert has_reviews(write("user,item,review\nu,i,\n"))
    assert has_reviews(write(json_lines([{"user": 1, "item": 2}, {"user": 1, "item": 3, "text": "x"}])))
    assert not has_reviews(write("user,item,title\nu,i,Mug\n"))
    assert not has_reviews(write(""))


def test_reading_imports_nothing_heavy():
    script = "import sys, edgelift.data.readers; print({'apache_beam', 'numba', 'pandas'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("beauty/interactions.tsv.gz", (22_363, 12_101, 198_502)),
        ("videogames/interactions.tsv.gz", (49_156, 17_332, 342_329)),
        ("giftcards-2023/Gift_Cards.jsonl", (8, 6, 10)),
        ("gowalla/train.txt", (29_858, 40_981, 810_128)),
        ("ml-100k/ml-100k.inter", (943, 1_682, 100_000)),
        ("ml-latest-small/ratings.csv", (671, 9_066, 100_004)),
    ],
)
def test_real_files_give_their_published_counts(data, name, counts):
    rows = gather(read_interactions(str(data / name)))
    pairs = rows.table.group_by(["user", "item"]).aggregate([])
    assert (len(pairs["user"].unique()), len(pairs["item"].unique()), len(pairs)) == counts
    assert rows.dropped == {}


@pytest.mark.parametrize(
    "name", ["giftcards-2018/Gift_Cards_5.json.gz", "instruments-2014/reviews_Musical_Instruments_5.json.gz"]
)
def test_real_reviews_match_the_standard_parser(data, name):
    with gzip.open(data / name) as file:
        reviews = [json.loads(line) for line in file]
    found = interactions(str(data / name), "user item rating time review")
    assert [(*row[:3], row[3].timestamp()) for row in found] == [
        (review["reviewerID"], review["asin"], review["overall"], review["unixReviewTime"])
        for review in reviews
    ]
    for row, review in zip(found, reviews, strict=True):
        assert row[4] == ". ".join(
            filter(None, [review.get("summary", "").strip(), review.get("reviewText")])
        )


def test_a_play_count_is_no_rating(data):
    table = gather(read_interactions(str(data / "lastfm-kg/user_artists.dat"))).table
    assert len(table) == table["rating"].null_count == 92_834
