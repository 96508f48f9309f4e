import subprocess
import sys

import pandas as pd

from examples import make_catalogue as script
from tests.data.exports.runs import files


def test_the_shop_is_seeded_and_has_cold_items_and_planted_tastes(tmp_path):
    first, again, other = (script.make_catalogue(tmp_path / str(n), 200, 300, seed=n // 2) for n in range(3))
    assert files(first) == files(again) != files(other)
    reviews, items = pd.read_csv(first / "reviews.csv"), pd.read_csv(first / "items.csv")
    assert not reviews.duplicated(["user_id", "item_id"]).any()
    assert set(reviews.item_id) < set(items.item_id)
    by_user = reviews.merge(items).groupby("user_id").category
    assert by_user.agg(lambda bought: bought.value_counts(normalize=True).max()).mean() > 0.6


def test_the_script_can_be_repeated_but_replaces_no_other_data(tmp_path):
    command = [sys.executable, script.__file__, tmp_path, "--users", "50"]
    assert [subprocess.run(command).returncode for _ in range(2)] == [0, 0]
    (tmp_path / "items.csv").write_text("mine")
    assert subprocess.run(command).returncode == 1
    assert (tmp_path / "items.csv").read_text() == "mine"
