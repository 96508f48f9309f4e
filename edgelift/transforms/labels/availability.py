"""Which items may be labels, and which of those with no rows are new arrivals rather than dead stock."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from edgelift.data.metadata import UNKNOWN_TIME
from edgelift.transforms.labels.config import CONFIG
from edgelift.transforms.labels.snapshots import Clock, window_ages


@dataclass(frozen=True)
class Availability:
    offered: np.ndarray
    #: Windows since each item was listed, below 0 for one still to come; NaN where unknown.
    listing_ages: np.ndarray | None = None

    @classmethod
    def of(cls, clock: Clock, sold: np.ndarray, offered: np.ndarray, listed: np.ndarray | None) -> Self:
        """Where the log has no dates, the listing times of the `sold` items serve as the clock."""
        if listed is None:
            return cls(offered)
        known = listed != UNKNOWN_TIME
        times = np.sort(listed[known & sold]) if clock.times is None else clock.times
        if not len(times):
            return cls(offered)
        ages = np.where(known, window_ages(times, listed), np.nan)
        if clock.times is not None:
            ages[known] -= np.maximum(listed[known] - times[-1], 0) / max(window_duration(times), 1)
        return cls(offered, ages.astype(np.float32))

    def at(self, now: float) -> Self:
        """As it looked `now` windows before the end of the log."""
        return (
            self
            if self.listing_ages is None
            else type(self)(self.offered, self.listing_ages - np.float32(now))
        )

    @property
    def arrivals(self) -> np.ndarray:
        """The offered items that were listed lately, will be within a window, or have no listing time."""
        if self.listing_ages is None:
            return self.offered
        return self.offered & ~((self.listing_ages > CONFIG.max_listing_age) | (self.listing_ages < -1))

    def live_share(self, sold: np.ndarray) -> float:
        """Without dates to learn from, how far a never-sold item is believed to be an arrival.

        A few are plausible. Where they outnumber the sold items, most must be dead stock.
        """
        undated = self.offered if self.listing_ages is None else self.offered & np.isnan(self.listing_ages)
        return min(1.0, CONFIG.plausible_arrivals * sold.sum() / max(np.sum(undated & ~sold), 1)) ** 2


def window_duration(times: np.ndarray) -> int:
    """The microseconds that the last window of a log's rows spans."""
    return int(times.max() - np.quantile(times, 1 - CONFIG.window_share, method="lower"))
