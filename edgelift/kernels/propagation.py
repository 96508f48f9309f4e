"""The loops of a graph convolution: dropping edges, normalising, and multiplying by a dense matrix."""

import numpy as np

from edgelift.compute import kernel, summing_kernel
from edgelift.kernels.csr import Csr
from edgelift.kernels.lanes import LANES, add_scaled, store, zeros


def dropped(graph: Csr, keys: np.ndarray, share: float, whole_nodes: bool) -> Csr:
    """A symmetric matrix without a `share` of its edges, or of its nodes. `keys` has a random uint32 a node.

    An edge's fate follows from its ends' keys, so both of its directions have the same.
    """
    offsets, columns, values = map(np.empty_like, graph)
    _drop(graph, keys, np.uint32(share * 2**32), whole_nodes, offsets, columns, values)
    return Csr.from_arrays(offsets, columns[: offsets[-1]], values[: offsets[-1]])


@kernel
def _drop(
    graph: Csr,
    keys: np.ndarray,
    least: np.uint32,
    whole_nodes: bool,
    offsets: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
) -> None:
    offsets[0] = count = np.uint64(0)
    for row in range(len(keys)):
        own = keys[row]
        if own >= least or not whole_nodes:
            shift = np.uint32(0) if whole_nodes else own
            for entry in range(graph.offsets[row], graph.offsets[row + 1]):
                column = graph.columns[entry]
                columns[count], values[count] = column, graph.values[entry]
                count += np.uint64(np.uint32(shift + keys[column]) >= least)
        offsets[row + 1] = count


@summing_kernel
def normalised_values(graph: Csr) -> np.ndarray:
    """The entries of D^(−1/2) A D^(−1/2)."""
    offsets, columns, values = graph
    scales, scaled = np.empty(len(offsets) - 1, np.float32), np.empty(len(values), np.float32)
    for row in range(len(scales)):
        degree = np.float32(0)
        for entry in range(offsets[row], offsets[row + 1]):
            degree += values[entry]
        scales[row] = 1 / np.sqrt(max(degree, np.float32(1e-12)))
    for row in range(len(scales)):
        for entry in range(offsets[row], offsets[row + 1]):
            scaled[entry] = scales[row] * values[entry] * scales[columns[entry]]
    return scaled


@kernel
def multiply_add(matrix: Csr, dense: np.ndarray, base: np.ndarray, out: np.ndarray) -> None:
    """out = matrix @ dense + base, where `base` may be empty. The width is a multiple of `LANES`."""
    (offsets, columns, values), width = matrix, dense.shape[1]
    for row in range(len(out)):
        for start in range(0, width, LANES):
            total = zeros()
            for entry in range(offsets[row], offsets[row + 1]):
                total = add_scaled(dense, np.int64(columns[entry]) * width + start, values[entry], total)
            if len(base):
                total = add_scaled(base, row * width + start, np.float32(1), total)
            store(out, row * width + start, total)
