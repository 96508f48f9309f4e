import random
from collections import Counter

import networkx as nx
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgelift import EdgeliftError
from edgelift.data import schema
from edgelift.data.interactions import Rules, prepare, without_text

ROWS = st.lists(
    st.fixed_dictionaries(
        {
            "user": st.sampled_from("uvwxy"),
            "item": st.sampled_from("abcdef"),
            "time": st.integers(0, 3),
            "rating": st.sampled_from([None, 1, 5]),
            "review": st.sampled_from([None, "good", "nice", "very good"]),
        }
    ),
    min_size=1,
    max_size=40,
)


def prepared(rows, catalogue=None, linked=None, **rules):
    ids = [pa.array(each, pa.string()) if each else None for each in (catalogue, linked)]
    return prepare(without_text(pa.Table.from_pylist(rows, schema.INTERACTIONS)), Rules(**rules), *ids)


def listed(result):
    users, items = result.users.to_pylist(), result.items.to_pylist()
    rows = result.rows.drop_columns("row").set_column(1, "time", result.rows["time"].cast(pa.int64()))
    return [row | {"user": users[row["user"]], "item": items[row["item"]]} for row in rows.to_pylist()]


def pairs(text):
    return [{"user": word[0], "item": word[1]} for word in text.split()]


@given(ROWS, st.sampled_from(["none", "leave-last", "temporal", "random"]))
def test_the_order_of_the_rows_changes_nothing(rows, split):
    shuffled = random.Random(0).sample(rows, len(rows))
    assert listed(prepared(rows, split=split)) == listed(prepared(shuffled, split=split))


@given(ROWS)
def test_the_earliest_copy_of_a_pair_is_kept(rows):
    earliest = {}
    for row in rows:
        pair = row["user"], row["item"]
        earliest[pair] = min(row["time"], earliest.get(pair, 9))
    result = prepared(rows)
    assert {(row["user"], row["item"]): row["time"] for row in listed(result)} == earliest
    assert result.dropped.get("duplicate", 0) == len(rows) - len(earliest)


@given(ROWS, st.integers(1, 4))
def test_k_core_equals_networkx(rows, k):
    core = nx.k_core(nx.Graph((row["user"], row["item"]) for row in rows), k)
    if not core:
        with pytest.raises(EdgeliftError, match=f"--k-core {k} keeps no row"):
            prepared(rows, k_core=k)
        return
    kept = listed(prepared(rows, k_core=k))
    assert {frozenset((row["user"], row["item"])) for row in kept} == set(map(frozenset, core.edges))


@given(ROWS)
def test_leave_last_holds_out_the_two_latest_of_three_or_more(rows):
    kept = listed(prepared(rows, split="leave-last"))
    for user in {row["user"] for row in kept}:
        own = [row for row in kept if row["user"] == user]
        held_out = [1, 2] if len(own) >= 3 else []
        assert [row["split"] for row in own] == [0] * (len(own) - len(held_out)) + held_out
        assert [row["time"] for row in own] == sorted(row["time"] for row in own)
        assert [row["position"] for row in own] == list(range(len(own)))


@pytest.mark.parametrize("split", ["temporal", "random"])
def test_shares_are_exact(split):
    rows = [{"user": f"u{n % 37}", "item": f"i{n}", "time": n // 3} for n in range(1000)]
    kept = listed(prepared(rows, split=split))
    assert Counter(row["split"] for row in kept) == {0: 640, 1: 160, 2: 200}
    by_time = [row["split"] for row in sorted(kept, key=lambda row: (row["time"], row["split"]))]
    assert (by_time == sorted(by_time)) == (split == "temporal")


def test_ties_fall_by_the_seed_and_not_by_id():
    rows = [{"user": f"u{user}", "item": item, "time": 0} for user in range(300) for item in "abc"]
    tested = [
        [row["item"] for row in listed(prepared(rows, split="leave-last", seed=seed)) if row["split"] == 2]
        for seed in (0, 1)
    ]
    assert tested[0] != tested[1]
    assert all(70 < count < 130 for count in Counter(tested[0]).values())


def test_a_held_out_copy_never_replaces_a_training_row():
    rows = [
        {"user": "u", "item": "a", "time": 1, "split": 2},
        {"user": "u", "item": "a", "time": 5, "split": 0},
    ]
    result = prepared(rows)
    assert result.split == "given"
    assert [(row["time"], row["split"]) for row in listed(result)] == [(5, 0)]


def test_filters_count_their_rows_and_fix_the_catalogue():
    rows = [
        row | {"rating": rating} for row, rating in zip(pairs("ua ub uc ud"), [5, 2, None, 4], strict=True)
    ]
    result = prepared(rows, catalogue=["b", "x", "y"], linked=["a", "b", "x"], min_rating=4)
    assert result.dropped == {"no_rating": 1, "below_min_rating": 1, "unlinked_item": 1}
    assert result.items.to_pylist() == ["a", "b", "x"]
    assert prepared(rows, catalogue=["x"], k_core=1).items.to_pylist() == list("abcd")


def test_histories_leave_out_users_who_are_only_held_out():
    rows = [row | {"split": split} for row, split in zip(pairs("ua vb wb wa"), [0, 2, 0, 1], strict=True)]
    users, histories = prepared(rows).histories()
    assert users.to_pylist() == ["u", "w"]
    assert histories.matrix.toarray().tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"split": "leave-last"}, "time=NAME"),
        ({"split": "temporal"}, "time=NAME"),
        ({"split": "given"}, "needs --test"),
        ({"min_rating": 3}, "rating=NAME"),
        ({"split": "random", "shares": (0, 0.5, 0.5)}, "no training row"),
    ],
)
def test_rules_that_cannot_apply_are_errors(rules, message):
    with pytest.raises(EdgeliftError, match=message):
        prepared(pairs("ua ub"), **rules)
