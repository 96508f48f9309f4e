import apache_beam as beam
import pandas as pd
import pyarrow as pa
import pytest
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.testing.util import assert_that, equal_to

from edgelift.transforms.ptransforms import ItemKnnEdges, SemanticEdges
from tests.pipeline.helpers import run, weights


def check(elements, transform, expected):
    with beam.Pipeline(FnApiRunner()) as pipeline:
        edges = pipeline | beam.Create(elements) | transform | beam.FlatMap(lambda table: table.to_pylist())
        rounded = edges | beam.Map(lambda edge: (edge["src"], edge["dst"], round(edge["weight"], 4)))
        assert_that(rounded, equal_to([(*pair, round(weight, 4)) for pair, weight in expected.items()]))


def test_item_knn_from_dicts_and_tables():
    rows = [{"buyer": user, "item": item} for user, item in ["1A", "1A", "1B", "2A", "2B", "3A", "3C", "4D"]]
    elements = [*rows[:3], {"buyer": None, "item": "C"}, pa.Table.from_pylist(rows[3:])]
    expected = {("A", "B"): 0.816497, ("B", "A"): 0.816497, ("A", "C"): 0.57735, ("C", "A"): 0.57735}
    check(elements, ItemKnnEdges(user="buyer"), expected)


@pytest.mark.parametrize("encoder", ["tfidf", "minilm"])
def test_semantic_edges_equal_those_of_a_run(encoder, tmp_path):
    titles = ["red <b>wool</b> scarf", "blue wool scarf", "steel frying pan", "iron frying pan, red", None]
    items = pd.DataFrame({"item": list("abcde"), "title": titles})
    graph = run(
        [("u", "a")],
        tmp_path,
        items=items.dropna(),
        relations="semantic",
        k=2,
        recipe="paper",
        encoder=encoder,
    )
    assert weights(graph, "semantic")["a", "b"] > 0.3
    check([pa.Table.from_pandas(items)], SemanticEdges(2, encoder, text="title"), weights(graph, "semantic"))


@pytest.mark.parametrize("transform", [ItemKnnEdges(), SemanticEdges(encoder="tfidf")])
def test_nothing_in_gives_nothing_out(transform):
    check([], transform, {})
