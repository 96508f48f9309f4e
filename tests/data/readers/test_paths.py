import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from edgelift import EdgeliftError
from edgelift.data.readers import expand
from tests.data.readers.reading import interactions


def test_a_folder_gives_its_shards_and_not_the_markers(write, tmp_path):
    shards = [write("x", f"shards/{name}") for name in ("day=1/part-0.csv", "part-0.csv", "part-1.csv")]
    for name in ("_SUCCESS", ".part-0.csv.crc", "_temporary/part-9.csv", "README.md", "~$open.xlsx"):
        write("x", f"shards/{name}")
    assert expand([str(tmp_path / "shards")]) == shards
    assert expand([str(tmp_path / "shards/*")]) == shards


def test_a_file_named_twice_is_read_once(write, tmp_path):
    first, second = write("x", "a.csv"), write("x", "b.csv")
    assert expand([second, f"{tmp_path}/./*.csv"]) == [second, first.replace("a.csv", "./a.csv")]


def test_brackets_in_a_name_are_no_pattern(write):
    write("x", "sales 1.csv")
    path = write("x", "sales [1].csv")
    assert expand([path]) == [path]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("none.csv", "no such file"), ("*.tsv", "no file matches"), ("", "holds no data files")],
)
def test_nothing_there(tmp_path, name, cause):
    with pytest.raises(EdgeliftError, match=cause):
        expand([str(tmp_path / name)])


def test_a_delta_table_is_refused(write, tmp_path):
    write("{}", "table/_delta_log/0.json")
    write("x", "table/part-0.parquet")
    with pytest.raises(EdgeliftError, match="deleted rows"):
        expand([str(tmp_path / "table")])


def test_partition_folders_are_columns(tmp_path):
    table = pa.table({"user": ["a/b", "c"], "item": ["i", "j"], "split": ["train", "test"]})
    pq.write_to_dataset(table, tmp_path, partition_cols=["split", "user"])
    rows = [row for path in expand([str(tmp_path)]) for row in interactions(path, "user item split")]
    assert sorted(rows) == [("a/b", "i", 0), ("c", "j", 2)]


def test_a_folder_that_only_looks_like_a_partition_is_ignored(write):
    path = write("user,item\nu,i\n", "split=leave-last/seed=1/rows.csv")
    assert interactions(path, "user split time") == [("u", None, None)]
