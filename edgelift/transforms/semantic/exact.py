"""Exact search: every pair is looked at once, for both of its rows."""

import numpy as np

from edgelift.transforms.neighbours import Neighbours
from edgelift.transforms.semantic.codes import centre_of, encode
from edgelift.transforms.semantic.cosine import usable
from edgelift.transforms.semantic.scan import NO_PLACES, scan, tiles


class ExactIndex:
    def __init__(self, vectors: np.ndarray, shard: range, k: int) -> None:
        self._vectors, self._shard, self._k = vectors, shard, k
        rows = usable(vectors, shard)
        self._centre = centre_of(vectors, rows)
        self._members = encode(vectors, rows, self._centre, k)

    def search(self, block: range) -> tuple[np.ndarray, Neighbours]:
        """Compare the shard with itself, or with an earlier block. The lists of both are returned."""
        members, itself = self._members, block == self._shard
        queries = (
            members if itself else encode(self._vectors, usable(self._vectors, block), self._centre, self._k)
        )
        rows = members.rows if itself else np.concatenate([queries.rows, members.rows])
        found = Neighbours.empty(len(rows), self._k)
        query_places, member_places = np.searchsorted(rows, queries.rows), np.searchsorted(rows, members.rows)
        for across in tiles(len(members.rows)):
            part = members.take(across)
            columns = part.columns()
            for down in tiles(across.stop if itself else len(queries.rows)):
                # A tile on the diagonal already holds each pair both ways round.
                back = NO_PLACES if itself and down == across else member_places[across]
                scan(self._vectors, queries.take(down), part, columns, found, query_places[down], back)
        return rows, found
