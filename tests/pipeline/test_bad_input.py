"""Each fault gives one error that names its cause, and no manifest."""

import gzip

import pyarrow as pa
import pytest

from edgelift import EdgeliftError
from tests.pipeline.helpers import result_bytes, run, run_shop

KG = pa.table({"head": ["e1"], "relation": ["r"], "tail": ["e2"]})


def links(item, entity):
    return pa.table({"item": [item], "entity": [entity]})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"items": "nowhere/*.csv"}, r"nowhere/\*\.csv"),
        ({"items": "https://example.org/items.csv"}, "not a local, gs:// or s3:// path"),
        (
            {"items": pa.table({"id": ["x"], "title": ["X"]})},
            "No item of the interactions is in the table of items",
        ),
        ({"columns": "user=shopper"}, "shopper"),
        ({"columns": "buyer=user_id"}, "--columns cannot take 'buyer'"),
        ({"columns": "user"}, "ROLE=COLUMN"),
        ({"min_rating": 6}, "--min-rating 6 keeps no row"),
        ({"k_core": 500}, "--k-core 500 keeps no row"),
        ({"k": 0}, "--k cannot take 0"),
        ({"split": "last"}, "leave-last"),
        ({"shares": "0.5,0.2,0.2"}, "add up to 1"),
        ({"relations": "colour"}, "names `colour`.*brand, category"),
        ({"relations": "kg"}, "needs --kg"),
        ({"relations": "semantic", "items": None, "text": "metadata"}, "no item has text"),
        ({"kg": KG}, "--kg needs --links"),
        ({"kg": KG, "links": "same-ids"}, "with an item's id"),
        ({"kg": KG, "links": links("x", "e1")}, "No item of the interactions is in the table of links"),
        ({"kg": KG, "links": links("P0001", "e9")}, "No triple"),
        ({"linked_only": True}, "needs --links"),
        ({"test": links("u", "i")}, "leave out `--split leave-last`"),
        ({"vectors": pa.table({"item": ["x"], "vector": [[1.0]]})}, "No item of the catalogue"),
        (
            {"vectors": pa.table({"item": ["P0001"] * 2, "vector": [[1.0, 0], [0, 1.0]]})},
            "two different vectors",
        ),
        ({"index": "Nonsense"}, "Nonsense"),
        ({"beam_options": ["--direct_running_mode=multi_threading"]}, "loses rows"),
        ({"beam_options": ["--direct_running_mode", "multi_processing"]}, "refused"),
        ({"beam_options": ["--no_such_option=1"]}, "Beam has no option --no_such_option"),
        ({"beam_options": ["--runner=PrismRunner"]}, "before the `--`"),
        ({"beam_options": ["--num_workers=many"]}, "invalid int value: 'many'"),
        ({"runner": "dataflow"}, "--project"),
    ],
)
def test_options(shop, tmp_path, options, message):
    with pytest.raises(EdgeliftError, match=message) as caught:
        run_shop(shop, tmp_path, **options)
    assert "\n" not in str(caught.value)
    assert not (tmp_path / "manifest.json").exists()


def test_a_cut_gzip(shop, tmp_path):
    whole = gzip.compress((shop / "reviews.csv").read_bytes())
    (path := tmp_path / "cut.csv.gz").write_bytes(whole[: len(whole) // 2])
    with pytest.raises(EdgeliftError, match=r"cut\.csv\.gz"):
        run(path, tmp_path / "out")
    assert not (tmp_path / "out/manifest.json").exists()


@pytest.mark.parametrize("content", ["", "user,item\n"])
def test_no_usable_row(tmp_path, content):
    (path := tmp_path / "empty.csv").write_text(content)
    with pytest.raises(EdgeliftError, match=r"empty\.csv"):
        run(path, tmp_path / "out")


def test_the_encoder_is_checked_before_any_input(tmp_path):
    (model := tmp_path / "model").mkdir()
    with pytest.raises(EdgeliftError, match="encoder"):
        run("missing.csv", tmp_path / "out", encoder=model)


def test_a_config_file_gives_options_that_arguments_override(shop, tmp_path):
    config = tmp_path / "run.toml"
    config.write_text(
        f"k = 3\nk-core = 2\nrelations = ['brand']\nitems = '{shop}/items.csv'\n[columns]\nuser = 'user_id'"
    )
    graph = run(shop / "reviews.csv", tmp_path / "out", config=config, k=2)
    assert (graph.manifest["settings"]["k"], graph.manifest["settings"]["k_core"]) == (2, 2)
    assert graph.relations == ["interaction", "brand"]

    for content, message in {"relation = 1": "Did you mean `relations`", "k =": "not valid TOML.*"}.items():
        config.write_text(content)
        with pytest.raises(EdgeliftError, match=message):
            run(shop / "reviews.csv", tmp_path / "out", config=config)


@pytest.mark.parametrize("name", ["notes.txt", "manifest.json", "edges/theirs.parquet"])
def test_other_peoples_folders_are_left_alone(shop, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("{}")
    with pytest.raises(EdgeliftError, match=f"did not write, such as {name}"):
        run_shop(shop, tmp_path)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [tmp_path / name]


def test_files_added_to_a_run_survive_the_next(shop, tmp_path):
    run_shop(shop, tmp_path, relations="brand")
    (tmp_path / "notes.txt").write_text("mine")
    run_shop(shop, tmp_path, relations="item_knn")
    assert (tmp_path / "notes.txt").read_text() == "mine"
    assert not (tmp_path / "edges/relation=brand").exists()

    (tmp_path / "edges/mine.csv").write_text("mine")
    before = result_bytes(tmp_path)
    with pytest.raises(EdgeliftError, match=r"mine\.csv was not written by edgelift"):
        run_shop(shop, tmp_path, relations="brand")
    assert result_bytes(tmp_path) == before
