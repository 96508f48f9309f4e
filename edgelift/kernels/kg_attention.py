"""KGPL's attention over a knowledge graph and the score that follows it, with their gradients."""

import numpy as np

from edgelift.compute import kernel
from edgelift.kernels.csr import Csr
from edgelift.kernels.rows import ONE, add_row, dot_rows, inlined_kernel, prefetch_row

#: Keeps a node with no neighbour from dividing by zero.
TINY = np.float32(1e-30)
#: Attention logits are held within this, so that their exponentials stay far above `TINY`.
BOUND = np.float32(30)
#: A node's vector is asked for this many entries of a list before it is read.
AHEAD = 12


@kernel
def neighbourhoods(graph: Csr, nodes: np.ndarray) -> Csr:
    """A row for each of `nodes`: the node itself, and then its neighbours with the values of their edges."""
    (offsets, neighbours, values), starts = graph, np.zeros(len(nodes) + 1, np.uint32)
    for row, node in enumerate(nodes):
        starts[row + 1] = starts[row] + 1 + offsets[node + 1] - offsets[node]
    listed, labels = np.empty(starts[-1], np.uint32), np.zeros(starts[-1], np.float32)
    for row, node in enumerate(nodes):
        listed[starts[row]] = node
        for step in range(1, starts[row + 1] - starts[row]):
            listed[starts[row] + step] = neighbours[offsets[node] + step - 1]
            labels[starts[row] + step] = values[offsets[node] + step - 1]
    return Csr(starts, listed, labels)


@kernel
def renumber(ids: np.ndarray, bound: int) -> np.ndarray:
    """The distinct `ids`, which are under `bound`, in order. Each is replaced by its place in that list."""
    places, distinct, count = np.zeros(bound, np.uint32), np.empty(len(ids) + 1, np.int64), 0
    for node in ids:
        places[node] = 1
    for node in range(bound):
        distinct[count], places[node], count = node, count, count + places[node]
    for entry, node in enumerate(ids):
        ids[entry] = places[node]
    return distinct[:count]


@inlined_kernel
def _kept(noise: tuple, entry: int, term: int) -> np.float32:
    """1 if dropout keeps this entry of the first or the second term, else 0: by one half of a 32-bit hash."""
    key, threshold = noise[:2]
    bits = np.uint32(key + entry)
    bits = np.uint32((bits ^ bits >> np.uint32(16)) * np.uint32(0x7FEB352D))
    bits = np.uint32((bits ^ bits >> np.uint32(15)) * np.uint32(0x846CA68B))
    return np.float32(np.uint16((bits ^ bits >> np.uint32(16)) >> np.uint32(16 * term)) >= threshold)


@kernel
def attend(lists: Csr, inputs: tuple, noise: tuple, out: tuple) -> None:
    """s e_i + s′ Σ_j softmax_j(u · r_j) e_j for each row i, j… of `lists`, whose values are relations.

    `inputs` are the vectors u, r and e. Each user has equally many of the rows, one after another. `noise` is
    dropout's key and threshold, s and s′. `out` is the results, and exp(u · r) where a user met a relation.
    """
    (starts, places, labels), (users, relations, rows), (results, affinities) = lists, inputs, out
    size, own_scale, pooled_scale = rows.shape[1], noise[2], noise[3]
    pooled = np.zeros((1, size), np.float32)
    for pair, (user, _) in enumerate(np.ndindex(len(users), len(results) // len(users))):
        total = TINY
        for edge in range(starts[pair] + 1, starts[pair + 1]):
            prefetch_row(rows, places[min(edge + AHEAD, len(places) - 1)])
            relation = np.uint32(labels[edge])
            if not affinities[user, relation]:
                logit = dot_rows(users, user, relations, relation)
                affinities[user, relation] = np.exp(np.minimum(np.maximum(logit, -BOUND), BOUND))
            add_row(pooled, 0, affinities[user, relation], rows, places[edge])
            total += affinities[user, relation]
        own, scale = places[starts[pair]], pooled_scale / total
        for column in range(size):
            first = rows[own, column] * own_scale * _kept(noise, pair * size + column, 0)
            results[pair, column] = first + pooled[0, column] * scale * _kept(noise, pair * size + column, 1)
            pooled[0, column] = 0


@kernel
def attend_gradients(lists: Csr, inputs: tuple, noise: tuple, given: tuple, out: tuple) -> None:
    """Adds the gradients of the inputs of `attend`, `given` that of its result and its affinities."""
    (starts, places, labels), (users, relations, rows), (gradient, affinities) = lists, inputs, given
    (to_users, to_relations, to_rows), size, own_scale, pooled_scale = out, rows.shape[1], noise[2], noise[3]
    to_pooled, to_logits = np.empty((1, size), np.float32), np.zeros(len(relations), np.float32)
    each = len(gradient) // len(users)
    for pair, (user, turn) in enumerate(np.ndindex(len(users), each)):
        start, stop, total, mean = starts[pair] + 1, starts[pair + 1], TINY, np.float32(0)
        for edge in range(start, stop):
            soon = places[min(edge + AHEAD, len(places) - 1)]
            prefetch_row(rows, soon)
            prefetch_row(to_rows, soon)
            total += affinities[user, np.uint32(labels[edge])]
        own, scale = places[starts[pair]], pooled_scale / total
        for column in range(size):
            to_rows[own, column] += gradient[pair, column] * own_scale * _kept(noise, pair * size + column, 0)
        for column in range(size):
            to_pooled[0, column] = gradient[pair, column] * scale * _kept(noise, pair * size + column, 1)
        for edge in range(start, stop):
            relation, other = np.uint32(labels[edge]), places[edge]
            slope = affinities[user, relation] * dot_rows(to_pooled, 0, rows, other)
            add_row(to_rows, other, affinities[user, relation], to_pooled, 0)
            to_logits[relation] += slope
            mean += slope / total
        for edge in range(start, stop):
            to_logits[np.uint32(labels[edge])] -= mean * affinities[user, np.uint32(labels[edge])]
        for label in range(len(relations) if turn == each - 1 else 0):  # once for each user
            if to_logits[label]:
                add_row(to_users, user, to_logits[label], relations, label)
                add_row(to_relations, label, to_logits[label], users, user)
                to_logits[label] = 0


@kernel
def paired_dots(users: np.ndarray, outputs: np.ndarray, out: np.ndarray) -> None:
    """Each user's vector times each of their consecutive rows of `outputs`. `out` is users × rows of each."""
    for pair, where in enumerate(np.ndindex(out.shape)):
        out[where] = dot_rows(users, where[0], outputs, pair)


@kernel
def tanh_dot_gradients(
    users: np.ndarray, outputs: np.ndarray, gradient: np.ndarray, to_users: np.ndarray
) -> None:
    """For `paired_dots` of tanh(x): adds the gradient of `users`, and writes that of x over `outputs`."""
    for pair, ((user, _), slope) in enumerate(np.ndenumerate(gradient)):
        add_row(to_users, user, slope, outputs, pair)
        for column in range(users.shape[1]):
            outputs[pair, column] = (
                slope * users[user, column] * (ONE - outputs[pair, column] * outputs[pair, column])
            )
