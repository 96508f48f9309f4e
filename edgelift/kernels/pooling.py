"""Weighted sums over a graph's neighbours, and their gradients. Each `out` starts as zeros."""

import numpy as np

from edgelift.compute import kernel
from edgelift.kernels.csr import Csr
from edgelift.kernels.prefetch import AHEAD
from edgelift.kernels.rows import ONE, add_row, dot_rows, prefetch_row


@kernel
def sum_neighbours(graph: Csr, nodes: np.ndarray, hidden: np.ndarray, inputs: tuple, out: tuple) -> None:
    """Σ_j w_j v_j and Σ_j w_j over each node's neighbours j, but for its `hidden` one, if that is not -1."""
    (offsets, neighbours, _), (values, weights), (sums, totals) = graph, inputs, out
    first = np.zeros(len(offsets), np.int64)  # 1 + the place where a node's sums already are
    for place, node in enumerate(nodes):
        if first[node]:
            add_row(sums, place, ONE, sums, first[node] - 1)
            totals[place] = totals[first[node] - 1]
            continue
        first[node] = place + 1
        for edge in range(offsets[node], offsets[node + 1]):
            other = neighbours[edge]
            prefetch_row(values, neighbours[min(edge + AHEAD, len(neighbours) - 1)])
            add_row(sums, place, weights[other], values, other)
            totals[place] += weights[other]
    for place, other in enumerate(hidden):
        if other >= 0:
            add_row(sums, place, -weights[other], values, other)
            totals[place] -= weights[other]


@kernel
def sum_neighbours_gradients(
    graph: Csr, nodes: np.ndarray, hidden: np.ndarray, inputs: tuple, gradients: tuple, out: tuple
) -> None:
    """The gradients of the inputs of `sum_neighbours`, from the `gradients` of its results."""
    (offsets, neighbours, _), (values, weights) = graph, inputs
    (to_sums, to_totals), (to_values, to_weights) = gradients, out
    order, to_sum, to_total = np.argsort(nodes), np.zeros((1, values.shape[1]), np.float32), np.float32(0)
    for turn, place in enumerate(order):
        node = nodes[place]
        add_row(to_sum, 0, ONE, to_sums, place)
        to_total += to_totals[place]
        if hidden[place] >= 0:
            add_row(to_values, hidden[place], -ONE, to_sums, place)
            to_weights[hidden[place]] -= to_totals[place]
        if turn + 1 == len(order) or nodes[order[turn + 1]] != node:
            for edge in range(offsets[node], offsets[node + 1]):
                prefetch_row(to_values, neighbours[min(edge + AHEAD, len(neighbours) - 1)])
                add_row(to_values, neighbours[edge], ONE, to_sum, 0)
                to_weights[neighbours[edge]] += to_total
            to_sum[:], to_total = 0, np.float32(0)
    for other in range(len(values)):
        to_weights[other] += dot_rows(to_values, other, values, other)
        weight = weights[other]
        for column in range(values.shape[1]):
            to_values[other, column] *= weight
