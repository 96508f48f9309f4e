"""The exact cost of moving a random walk's step from one end of an edge to the other.

Take an edge from x to its hub y, with degrees dx ≤ dy. Give each neighbour of x the mass dy, each
neighbour of y the room dx, and each end an `idle` mass of at most dx. After cancelling, the sources are
the neighbours of x, and the sinks are neighbours of y. Every distance between them is 1, 2 or 3, so

    cost = mass + (mass that a maximum flow at distance 1 leaves) + (mass that a second flow leaves).

The second flow continues the first. Sources on the stuck side of the first one's minimum cut may now go
distance 2, but only across the cut, and the other sources stay on their own side (Kao, Lam, Sung and Ting's
decomposition of weighted matching). In a bipartite graph no distance is 2, and the second flow adds nothing.

No distance matrix is built. What a node can reach depends on y alone, so it is found once for all of y's
edges, as bits over y's neighbours.
"""

from typing import Any

import numpy as np

from edgelift.analysis import flow
from edgelift.analysis.adjacency import Adjacency
from edgelift.analysis.flow import NOBODY, OUT_OF_SPACE, STUCK, fill_piece, saturate
from edgelift.compute import kernel

#: The entries that list a node's sinks at distance 1 (`start`, `stop`) and 2 (`far_start`, `far_stop`; 0
#: until needed), and its `place` among the hub's neighbours. They hold while `mark` is the present hub's.
REACH = np.dtype(
    [(name, np.uint32) for name in ("mark", "start", "stop", "far_start", "far_stop")]
    + [("place", np.int32), ("bits", np.int64)]
)
FAR_ENTRIES = 1 << 22  # 48 MB for remembered distance-2 sinks
FIRST_SPACE = 8  # lanes and pieces for each neighbour of the widest hub; more are made if they run out


def transport_costs(
    graph: Adjacency, hubs: np.ndarray, others: np.ndarray, idle: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The cost for each edge and each of its idle masses (edges × any number), and each edge's triangles.

    Edges of one hub should be consecutive.
    """
    costs, triangles = np.empty(idle.shape, np.int64), np.empty(len(hubs), np.int64)
    widest = int(graph.degrees[hubs].max(initial=0))
    word_count = widest // 64 + 1
    near_entries = int(np.minimum(graph.degrees, word_count).sum())
    entries = np.empty(near_entries + FAR_ENTRIES, flow.ENTRY)
    sources, words = np.zeros(widest + 1, flow.SOURCE), np.zeros(word_count, flow.WORD)
    touched = np.empty(graph.node_count + 1, np.uint32)
    done, space = 0, FIRST_SPACE * widest + 2
    while done < len(hubs):
        done += _solve_edges(
            *(graph.offsets, graph.neighbours, graph.is_bipartite),
            *(hubs[done:], others[done:], idle[done:], costs[done:], triangles[done:]),
            *(np.zeros(graph.node_count, REACH), touched, entries, np.empty(space, flow.LANE)),
            *(sources, words, np.empty(space, flow.PIECE)),
        )
        space *= 4
    return costs, triangles


@kernel
def _solve_edges(
    offsets: np.ndarray,
    neighbours: np.ndarray,
    bipartite: bool,
    hubs: np.ndarray,
    others: np.ndarray,
    idle: np.ndarray,
    costs: np.ndarray,
    triangles: np.ndarray,
    reach: np.ndarray,
    touched: np.ndarray,
    entries: np.ndarray,
    lanes: np.ndarray,
    all_sources: np.ndarray,
    all_words: np.ndarray,
    pieces: np.ndarray,
) -> int:
    """Returns the number of edges solved before `lanes` or `pieces` ran out."""
    used: Any = np.int64(0)  # with a plain 0, numba would compile the functions that take it twice
    for edge in range(len(hubs)):
        x, y = others[edge], hubs[edge]
        dx, dy = offsets[x + 1] - offsets[x], offsets[y + 1] - offsets[y]
        if not edge or y != hubs[edge - 1]:
            used = _find_near_sinks(offsets, neighbours, y, edge + 1, reach, touched, entries)
        around, sources, words = (
            neighbours[offsets[x] : offsets[x + 1]],
            all_sources[: dx + 1],
            all_words[: (dy + 63) >> 6],
        )
        for column in range(idle.shape[1]):
            stay = idle[edge, column]
            if column and stay == idle[edge, column - 1]:
                costs[edge, column] = costs[edge, column - 1]
                continue
            # y is next to every sink, so it can fill whatever room the others leave: it needs no lane.
            lane_count: Any = np.int64(0)
            shared = 0
            for source in range(1, dx + 1):
                node = reach[around[source - 1]]
                shared += node.place >= 0
                sources[source].excess = 0 if around[source - 1] == y else dy - dx * (node.place >= 0)
                if sources[source].excess:
                    _fill_lane(lanes[lane_count], source, node.start, node.stop)
                    lane_count += 1
            triangles[edge] = shared
            costs[edge, column] = dx * (dy - shared) - stay
            if not lane_count:
                continue
            for word in words:
                word.open = -1

            count = _free_room(entries, reach[x], dx, dy, stay, pieces)
            count = saturate(entries, lanes[:lane_count], sources, words, pieces, count)
            left = _excess(sources)
            costs[edge, column] += left
            if left and not bipartite and count != OUT_OF_SPACE:
                lane_count, used = _add_far_lanes(
                    offsets,
                    neighbours,
                    around,
                    y,
                    reach,
                    touched,
                    entries,
                    used,
                    lanes,
                    lane_count,
                    sources,
                    words,
                )
                if lane_count == OUT_OF_SPACE:
                    return edge
                count = saturate(entries, lanes[:lane_count], sources, words, pieces, count)
                left = _excess(sources)
            if count == OUT_OF_SPACE:
                return edge
            costs[edge, column] += left
    return len(hubs)


@kernel
def _find_near_sinks(
    offsets: np.ndarray,
    neighbours: np.ndarray,
    y: int,
    mark: int,
    reach: np.ndarray,
    touched: np.ndarray,
    entries: np.ndarray,
) -> int:
    """List, for every node, its neighbours among those of y. Returns the number of entries used."""
    sinks = neighbours[offsets[y] : offsets[y + 1]]
    word_count = (len(sinks) + 63) >> 6
    used = 0
    for word in range(word_count):
        count = 0
        for bit in range(min(64, len(sinks) - 64 * word)):
            sink = sinks[64 * word + bit]
            for other in neighbours[offsets[sink] : offsets[sink + 1]]:
                touched[count] = other
                count += reach[other].bits == 0
                reach[other].bits |= 1 << bit
        for other in touched[:count]:
            node = reach[other]
            if node.mark != mark:
                node.mark, node.start, node.stop, node.far_stop, node.place = mark, used, used, 0, -1
                used += min(offsets[other + 1] - offsets[other], word_count - word)
            entries[node.stop].word, entries[node.stop].bits, node.bits = word, node.bits, 0
            node.stop += 1
    for place in range(len(sinks)):
        node = reach[sinks[place]]
        if node.mark != mark:
            node.mark, node.start, node.stop = mark, 0, 0
        node.place = place
    return used


@kernel
def _free_room(entries: np.ndarray, x: np.record, dx: int, dy: int, idle: int, pieces: np.ndarray) -> int:
    """Make the first pieces: room dx at the neighbours of y that x lacks, and dx - idle at x itself."""
    count = (dy + 63) >> 6
    for word in range(count):
        fill_piece(pieces[word], word, -1 if dy >= 64 * word + 64 else ~(-1 << (dy & 63)), dx, NOBODY)
    for place in range(x.start, x.stop):
        pieces[entries[place].word].bits ^= entries[place].bits
    word, bit = x.place >> 6, 1 << (x.place & 63)
    pieces[word].bits ^= bit
    fill_piece(pieces[count], word, bit, dx - idle, NOBODY)
    return count + (idle < dx)


@kernel
def _add_far_lanes(
    offsets: np.ndarray,
    neighbours: np.ndarray,
    around: np.ndarray,
    y: int,
    reach: np.ndarray,
    relays: np.ndarray,
    entries: np.ndarray,
    used: int,
    lanes: np.ndarray,
    count: int,
    sources: np.ndarray,
    words: np.ndarray,
) -> tuple[int, int]:
    """Turn the first flow's lanes into the second's. Returns the new numbers of lanes and of entries."""
    for word in words:
        word.open, word.offered = word.reached, 0
    for lane in lanes[:count]:
        lane.narrow = sources[lane.source].level != STUCK
        if lane.narrow:
            continue
        source = around[lane.source - 1]
        node, relay_count = reach[source], 0
        if node.place >= 0:  # through y, every sink is within 2
            node.far_start, node.far_stop = reach[y].start, reach[y].stop
        if not node.far_stop:
            for place in range(offsets[source], offsets[source + 1]):
                relays[relay_count] = neighbours[place]
                relay_count += reach[neighbours[place]].mark == node.mark
        if not node.far_stop and used + len(words) <= len(entries):
            for relay in range(relay_count):
                for place in range(reach[relays[relay]].start, reach[relays[relay]].stop):
                    words[entries[place].word].offered |= entries[place].bits
            node.far_start = used
            for number in range(len(words)):
                entries[used].word, entries[used].bits = number, words[number].offered
                used += words[number].offered != 0
                words[number].offered = 0
            node.far_stop = used
        if count + max(relay_count, 1) > len(lanes):
            return OUT_OF_SPACE, used
        if node.far_stop:
            _fill_lane(lanes[count], lane.source, node.far_start, node.far_stop)
            count += 1
            continue
        for relay in range(relay_count):  # no space to merge them: slower, but memory stays linear
            _fill_lane(lanes[count], lane.source, reach[relays[relay]].start, reach[relays[relay]].stop)
            count += 1
    return count, used


@kernel
def _fill_lane(lane: np.record, source: int, start: int, stop: int) -> None:
    lane.source, lane.start, lane.stop, lane.narrow = source, start, stop, True


@kernel
def _excess(sources: np.ndarray) -> int:
    total = 0
    for source in sources[1:]:
        total += source.excess
    return total
