"""What a labeller knows of the log's users as a whole."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Self

import numpy as np

from edgelift.transforms.labels.config import CONFIG
from edgelift.transforms.labels.content import table_width
from edgelift.transforms.labels.popularity import decay
from edgelift.transforms.labels.snapshots import Protocol, Snapshot


@dataclass(frozen=True)
class Population:
    protocol: Protocol
    users: int
    #: Those with a pair, and those with more than a profile holds.
    active_users: int
    long_users: int
    #: The sum of `recent_activity` over them.
    activity: float

    @classmethod
    def of(cls, snapshot: Snapshot) -> Self:
        active, long = (int(np.sum(snapshot.lengths > least)) for least in (0, CONFIG.profile_items))
        activity = float(recent_activity(snapshot).sum(dtype=float))
        return cls(snapshot.protocol, snapshot.user_count, active, long, activity)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """From those of several blocks of users."""
        return cls(parts[0].protocol, *map(sum, zip(*(astuple(part)[1:] for part in parts), strict=True)))

    def caps(self, item_counts: np.ndarray) -> list[str]:
        """A sentence for each limit that changes these users' labels."""
        sentences, items, usual = [], CONFIG.profile_items, CONFIG.cooccurrence_width
        if self.long_users:
            which = "random" if self.protocol == "random" else "latest"
            sentences.append(
                f"users with more than {items} items ({self.long_users:,} of them) are scored from their "
                f"{items} {which} ones."
            )
        if hubs := np.count_nonzero(item_counts > (most := CONFIG.cooccurrence_users)):
            sentences.append(
                f"items with more than {most:,} users ({hubs:,} of them) get their neighbours from a sample."
            )
        if (width := table_width(len(item_counts), usual)) < usual:
            sentences.append(f"to bound memory, each item keeps {width} neighbours and not {usual}.")
        return [f"pseudo_label: {sentence}" for sentence in sentences]


def recent_activity(snapshot: Snapshot) -> np.ndarray:
    """Each user's number of pairs, decayed by their age."""
    return snapshot.by_user(np.add, decay(snapshot.last_ages, CONFIG.activity_half_life))
