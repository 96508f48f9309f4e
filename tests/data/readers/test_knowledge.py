import pytest

from edgelift import EdgeliftError
from edgelift.data.readers import read_links, read_triples
from tests.data.readers.reading import gather, tuples

TRIPLES = [("e1", "type", "3"), ("e2", "genre", "007")]


@pytest.mark.parametrize(
    "text",
    [
        "e1\ttype\t3\r\ne2\tgenre\t007\r\n",
        "e1 type 3 .\ne2 genre 007 .\n",
        "2\ne1,type,3,\ne2,genre,007,\n",
        "head_id:token\trelation_id:token\ttail_id:token\ne1\ttype\t3\ne2\tgenre\t007\n",
        "Subject,Object,Predicate,weight\ne1,3,type,1\ne2,007,genre,1\n",
        "von,kante,nach\ne1,type,3\ne2,genre,007\n",
        '{"h": "e1", "r": "type", "t": 3}\n{"h": "e2", "r": "genre", "t": "007"}\n',
    ],
)
def test_triples(write, text):
    assert tuples(gather(read_triples(write(text))), "head relation tail") == TRIPLES


def test_a_first_triple_made_of_words_is_no_header(write):
    path = write("Dune\ttype\tnovel, long\nUp\tgenre\tfamily film\n")
    assert tuples(gather(read_triples(path)), "tail") == [("novel, long",), ("family film",)]


@pytest.mark.parametrize(
    "text",
    ["1\te1\n2\te2\n", "entity_id,item_id\ne1,1\ne2,2\n", "movie,thing\n1,e1\n2,e2\n",
     "org_id remap_id freebase_id\na 1 e1\nb 2 e2\n"],
)  # fmt: skip
def test_links(write, text):
    assert tuples(gather(read_links(write(text))), "item entity") == [("1", "e1"), ("2", "e2")]


def test_the_wrong_number_of_columns(write):
    with pytest.raises(EdgeliftError, match="3 columns `head`, `relation`, `tail`"):
        gather(read_triples(write("1\te1\n2\te2\n")))
    with pytest.raises(EdgeliftError, match="2 columns `item`, `entity`"):
        gather(read_links(write("e1\ttype\t3\n")))


@pytest.mark.parametrize(
    ("reader", "name", "count"),
    [
        (read_triples, "lastfm-kg/kg.txt", 15_518),
        (read_triples, "ml-100k/ml-100k.kg", 91_631),
        (read_links, "lastfm-kg/item_index2entity_id.txt", 3_846),
        (read_links, "ml-100k/ml-100k.link", 1_598),
    ],
)
def test_real_files(data, reader, name, count):
    lines = [tuple(line.split("\t")) for line in (data / name).read_text().splitlines()]
    rows = gather(reader(str(data / name)))
    assert tuples(rows, " ".join(rows.table.column_names)) == lines[-count:]
