"""Per-item statistics of a snapshot: time-decayed popularity, age, and the same for an item's neighbours."""

import numpy as np
import scipy.sparse as sp

from edgelift.transforms.labels.config import CONFIG
from edgelift.transforms.labels.snapshots import Snapshot

#: The first columns of `item_statistics`. Only these are averaged over neighbours and over a user's items.
TREND, COUNT, AGE, AUDIENCE = range(4)
SUMMARY = slice(4)
#: The smallest age that is told from 0 on a log scale.
MOMENT = 0.02
#: How long a user's first visit lasts.
FIRST_VISIT = 0.1
#: Named float32 columns with a value for each item, summed over its pairs, but for OLDEST: their largest age.
ItemSums = dict[str, np.ndarray]
OLDEST = "oldest"


def decay(ages: np.ndarray, half_life: float) -> np.ndarray:
    """Exponential decay, floored so that old rows never vanish into denormal numbers."""
    return np.exp2(-np.minimum(ages / np.float32(half_life), 30))


def item_sums(snapshot: Snapshot) -> ItemSums:
    """All that `item_statistics` needs. Those of several blocks of users are joined by `add_sums`."""
    ages, protocol = snapshot.first_ages, snapshot.protocol
    activity = snapshot.per_pair(np.log(np.maximum(snapshot.lengths, 1), dtype=np.float32))
    recency = decay(ages, 4)
    sums = {
        "count": snapshot.item_sums(),
        "activity": snapshot.item_sums(activity),
        "recent activity": snapshot.item_sums(activity * recency),
        "recency": snapshot.item_sums(recency),
        # Repeats and strong events, which the counts of first-time pairs do not show.
        "demand": snapshot.item_sums(snapshot.strengths * decay(snapshot.last_ages, 1)),
    }
    for half_life in CONFIG.popularity_half_lives if protocol != "random" else ():
        sums[f"decayed {half_life}"] = snapshot.item_sums(decay(ages, half_life))
    if protocol == "date":
        sums[OLDEST] = np.zeros(snapshot.item_count, np.float32)
        np.maximum.at(sums[OLDEST], snapshot.items, ages)
        weights = _returning_weights(snapshot)
        for half_life in CONFIG.returning_half_lives:
            sums[f"decayed returning {half_life}"] = snapshot.item_sums(weights * decay(ages, half_life))
    else:  # An item that comes late in its users' histories is likely to be new.
        sums["earliness"] = snapshot.item_sums(
            (snapshot.steps_back + 0.5) / snapshot.per_pair(snapshot.lengths)
        )
    return sums


def add_sums(totals: ItemSums, items: np.ndarray, sums: ItemSums) -> None:
    """Add the sums of further users, which are given for some distinct `items` only."""
    for name, column in sums.items():
        totals[name][items] = (np.maximum if name == OLDEST else np.add)(totals[name][items], column)


def item_statistics(sums: ItemSums) -> np.ndarray:
    """Items × statistics, on log scales: the four named above, then popularity at each half-life."""
    counts, decayed = sums["count"], [sums[name] for name in sums if name.startswith("decayed")]
    trend = decayed[1] + decayed[2] / 4 if decayed else counts
    age = np.log(sums[OLDEST] + MOMENT) if OLDEST in sums else (sums["earliness"] + 1) / (counts + 2)
    audience = (sums["recent activity"] + pair_mean(sums, "activity")) / (sums["recency"] + 1)
    logs = [np.log(column + 0.1) for column in (trend, counts, sums["demand"], *decayed)]
    return np.column_stack([*logs[:2], age, audience, *logs[2:]]).astype(np.float32, copy=False)


def pair_mean(sums: ItemSums, name: str) -> float:
    """The mean over all pairs of what was summed."""
    return float(sums[name].sum(dtype=float) / max(sums["count"].sum(dtype=float), 1))


def _returning_weights(snapshot: Snapshot) -> np.ndarray:
    """Labels are for users who come back, one list each: a first visit counts 0, and a busy user less."""
    ages = snapshot.first_ages
    joined, activity = (
        snapshot.by_user(np.maximum, ages),
        np.maximum(snapshot.by_user(np.add, decay(ages, 1)), 1),
    )
    return (snapshot.per_pair(joined) - ages > FIRST_VISIT) / np.sqrt(snapshot.per_pair(activity))


def sold_summaries(statistics: np.ndarray, sold: np.ndarray) -> np.ndarray:
    """For each `sold` item, 1 and its summary statistics; zeros for the others."""
    return np.column_stack([np.ones(len(sold), np.float32), statistics[:, SUMMARY]]) * sold[:, None]


def neighbour_means(table: sp.csr_array, summaries: np.ndarray) -> np.ndarray:
    """The log of each item's total weight to sold neighbours in a table, and their mean statistics."""
    sums = table @ summaries
    totals = sums[:, :1] + 1e-3
    return np.column_stack([np.log(totals), sums[:, 1:] / totals])


def column_totals(rows: sp.csr_array, centred: np.ndarray) -> np.ndarray:
    """For each term or attribute: its smoothed size, then the sums of its items' `centred` values."""
    totals = rows.T @ np.column_stack([np.ones(len(centred), np.float32), centred])
    totals[:, 0] += 1
    return totals


def target_encoding(rows: sp.csr_array, centred: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """The smoothed mean of `centred` values over the other items that share each of an item's terms.

    It tells, for example, that items with this year in their title are the ones that have begun to sell.
    `rows` and `centred` may be a block of the items that `column_totals` was given.
    """
    weighted = sp.csr_array((rows.data / totals[rows.indices, 0], rows.indices, rows.indptr), rows.shape)
    own = sp.csr_array((weighted.data * rows.data, rows.indices, rows.indptr), rows.shape).sum(axis=1)
    return ((weighted @ totals)[:, 1:] - own[:, None] * centred).astype(np.float32)
