from dataclasses import astuple, replace

import numpy as np
import pandas as pd
import pytest

from edgelift.transforms.labels.config import CONFIG
from edgelift.transforms.labels.snapshots import Clock, Timeline
from edgelift.transforms.labels.validation import Validation
from tests.transforms.labels import planted
from tests.transforms.labels.planted import dated_events, events_of


def shop(seed):
    """Baskets, repeats and uneven weights."""
    random = np.random.default_rng(seed)
    users, times = (np.repeat(random.integers(0, size, 1500), 3) for size in (200, 400))
    events = dated_events(np.unique(users, return_inverse=True)[1], random.integers(0, 50, 4500), times, 50)
    return replace(events, weights=random.choice(np.float32([1, 1, 1, 4]), 4500))


@pytest.mark.parametrize("seed", range(3))
def test_a_snapshot_equals_a_group_by_of_the_earlier_rows(seed):
    events = shop(seed)
    validation = Validation.of(events, None, seed)
    rows = pd.DataFrame({name: getattr(events, name) for name in ("users", "items", "times", "weights")})
    assert validation.timeline.protocol == "date" and len(validation.folds) == CONFIG.max_folds
    for fold in validation.folds:
        past = rows[fold.past]
        assert past.times.max() < rows.times[~fold.past].min() and not (fold.past & fold.future).any()
        past = past.assign(
            ages=[(past.times >= time).sum() / CONFIG.window_share / len(rows) for time in past.times]
        )
        pairs = past.groupby(["users", "items"])
        snapshot = validation.timeline.snapshot(fold.past, fold.now)
        found = [
            snapshot.matrix(each).toarray()
            for each in (snapshot.first_ages, snapshot.last_ages, snapshot.strengths)
        ]
        places = tuple(map(list, zip(*pairs.groups, strict=True)))
        expected = [pairs.ages.max(), pairs.ages.min(), np.log2(1 + pairs.weights.sum())]
        assert len(snapshot.items) == pairs.ngroups
        np.testing.assert_allclose([each[places] for each in found], expected, atol=1e-4)

        chosen = set(zip(rows.users[fold.future], rows["items"][fold.future], strict=True))
        assert set(zip(*validation.targets(fold, repeats=True).nonzero(), strict=True)) == chosen
        assert set(zip(*validation.targets(fold, repeats=False).nonzero(), strict=True)) == chosen - set(
            pairs.groups
        )


@pytest.mark.parametrize("split", [None, "leave-last"])
def test_rows_set_aside_have_no_say_in_the_base_and_no_basket_is_cut(split):
    events = shop(0)
    validation = Validation.of(events, split, 0)
    aside = ~validation.folds[-1].past
    assert 0 < aside.mean() < 0.5
    assert pd.Series(aside).groupby([events.users, events.times]).nunique().max() == 1
    assert validation.is_set_aside(validation.timeline, events.users[aside], events.items[aside]).all()
    changed = Validation.of(replace(events, items=np.where(aside, 49 - events.items, events.items)), split, 0)
    np.testing.assert_equal(astuple(changed.base()), astuple(validation.base()))


def test_the_protocol_falls_back_from_dates_to_order_to_random_rows():
    def protocol(events, split=None):
        return Validation.of(events, split, 0).timeline.protocol

    dated, histories = shop(0), planted.by_topic()
    assert [protocol(dated, split) for split in ("temporal", "leave-last", "random")] == [
        "date",
        "order",
        "random",
    ]
    # Every user comes once, so no date has a returning user.
    assert protocol(replace(dated, times=dated.users * 1000 + dated.times)) == "order"
    assert protocol(replace(dated, times=dated.times * 0, steps=dated.steps * 0)) == "random"
    assert protocol(events_of(replace(histories, ordered=False))) == "random"


def test_one_stray_date_does_not_move_the_clock():
    events = shop(0)
    strayed = replace(events, times=np.where(events.times == events.times.max(), 10**15, events.times))
    np.testing.assert_array_equal(
        *(Timeline.of(each, Clock.of(each, "date", 0)).ages for each in (events, strayed))
    )
