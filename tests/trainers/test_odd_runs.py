"""Runs that are too small or too full to learn from still give well-formed lists."""

import pytest

import edgelift
from tests.folders import write_run
from tests.trainers.test_contract import small_name

#: One of each way to sample, to score and to see side edges.
MODELS = [
    "popularity",
    "itemknn",
    "ease",
    "als",
    "fism",
    "murp:shared_by=1",
    "nescl",
    "kgpl",
    "prehash",
    "delf-ef",
]
EVERYTHING = [(user, item) for user in "uv" for item in "abc"]
#: Training, validation and test rows.
RUNS = {
    "one row": ([("u", "a")], [], []),
    "one user": ([("u", "a"), ("u", "b")], [("u", "c")], [("u", "d")]),
    "one item": ([("u", "a")], [("v", "a")], [("w", "a")]),
    "no negatives": (EVERYTHING, [], [("w", "a")]),
    "one row each": ([("u", "a"), ("v", "b")], [], [("u", "b")]),
}


@pytest.mark.parametrize("name", RUNS)
def test_every_unseen_item_is_listed_and_every_test_row_found(name, tmp_path):
    training, valid, test = RUNS[name]
    run = write_run(tmp_path / "run", {"interaction": training, "category": [("a", "X")]}, valid, test)
    rows = training + valid + test
    unseen = {(user, item) for user, _ in rows for _, item in rows} - {*training, *valid}
    models = list(map(small_name, MODELS))
    for model in models:
        listed = edgelift.recommend(run, model=model).to_pylist()
        assert sorted((row["user"], row["item"]) for row in listed) == sorted(unseen), model
    if test:
        found = edgelift.evaluate(run, tmp_path / "out", models, sampled=name == "no negatives", quiet=True)
        assert {values["recall@5"] for values in found.means().values()} == {1}
