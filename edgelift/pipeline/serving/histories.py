"""A history that a run never saw, in the form that its stored users have."""

from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from edgelift.data import schema
from edgelift.data.arrays import group_starts, number_ids, values
from edgelift.data.events import Events
from edgelift.data.graph import Graph
from edgelift.data.splits import step_starts
from edgelift.data.texts import whole
from edgelift.errors import EdgeliftError, escape_controls
from edgelift.pipeline.serving.arguments import as_ids, as_list, find_sorted
from edgelift.transforms.labels.snapshots import Clock, Snapshot, Timeline


class HistoryReader:
    def __init__(self, graph: Graph, stored: Snapshot) -> None:
        self._path, self._ids = graph.path, whole(graph.nodes("item")["id"])
        self._empty = stored.select(np.array([0]), latest=0)
        self._clock = Clock.of(
            graph.events("train", "valid"), stored.protocol, graph.manifest["settings"]["seed"]
        )

    def read(self, items: Any, times: Any, baskets: Any, weights: Any, skip_unknown: bool) -> Snapshot:
        """The snapshot of one user. The arguments are those of `Recommender.recommend`."""
        ids = as_ids("items", as_list("items", items))
        places = find_sorted(ids, self._ids)
        if len(unknown := ids.filter(places < 0)) and not skip_unknown:
            raise EdgeliftError(
                f"{self._path} has no item `{escape_controls(unknown[0].as_py())}`; its ids are like "
                f"`{escape_controls(self._ids[0].as_py())}`. To leave such items out, pass skip_unknown=True."
            )
        columns = {"user_index": np.zeros(len(ids), np.int32), "item_index": places}
        if times is not None:
            columns["time"] = _times(as_list("times", times, len(ids)))
        if baskets is not None:
            columns["basket"] = number_ids(as_ids("baskets", as_list("baskets", baskets, len(ids))))[1]
        if weights is not None:
            columns["weight"] = _weights(as_list("weights", weights, len(ids)))
        rows = pa.table(columns).filter(places >= 0)
        return self._snapshot(rows if times is None else rows.sort_by("time")) if len(rows) else self._empty

    def _snapshot(self, rows: pa.Table) -> Snapshot:
        is_dated = "time" in rows.column_names
        moments = values(rows, "time", 0) if is_dated else np.arange(len(rows))
        starts = step_starts(group_starts(moments), rows["user_index"].to_numpy(), values(rows, "basket", -1))
        rows = rows.append_column("step", pa.array(np.cumsum(starts)))
        events = Events.from_table(rows, (1, len(self._ids)))
        if not is_dated:  # They count as later than all of the log.
            events = replace(events, times=np.full(len(rows), np.iinfo(np.int64).max))
        clock = self._clock if "weight" in rows.column_names else replace(self._clock, usual_weight=1.0)
        return Timeline.of(events, clock).snapshot()


def _times(given: list[Any]) -> pa.Array:
    """In UTC, which is assumed where no zone is given. Numbers are refused, since they have no unit."""
    remedy = "`times` takes a datetime, or an ISO 8601 string such as '2024-10-01T09:30', for every item"
    try:
        times = pa.array([datetime.fromisoformat(time) if isinstance(time, str) else time for time in given])
    except (ValueError, TypeError, OverflowError, pa.ArrowException) as error:
        raise EdgeliftError(f"{remedy}: {escape_controls(str(error))}.") from None
    if given and (
        times.null_count or not (pa.types.is_timestamp(times.type) or pa.types.is_date(times.type))
    ):
        raise EdgeliftError(f"{remedy}, and no number or missing value.")
    return pc.cast(times, options=pc.CastOptions(schema.TIME, allow_time_truncate=True))


def _weights(given: list[Any]) -> np.ndarray:
    limits = np.finfo(np.float32)
    for weight in given:
        if not isinstance(weight, int | float | np.number) or not limits.tiny <= weight < 1e30:
            raise EdgeliftError(f"`weights` has {weight!r}, but takes only finite numbers above 0.")
    return np.array(given, np.float32)
