"""Gromov's δ: how far a graph's distances are from a tree's.

Four nodes pair off in three ways. Their δ is half the gap between the two largest sums of distances.
Kernels work with the gap itself, which is a whole number.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from edgelift.analysis.adjacency import Adjacency
from edgelift.analysis.distances import BATCH, Component
from edgelift.analysis.far_apart import Allowance, widest_gap
from edgelift.analysis.intervals import mean_interval
from edgelift.analysis.network import Network
from edgelift.analysis.settings import Settings
from edgelift.compute import blocks, kernel, map_threads

QUADRUPLES = 1_000_000
FEWEST_BATCHES, USUAL_BATCHES, MOST_BATCHES = 8, 32, 1024
QUADRUPLES_PER_BATCH = 125_000
SMALL_BATCH = 32


@dataclass(frozen=True)
class Hyperbolicity:
    """δ and the diameter of a graph's largest component. Bounds are certain; the interval is at 95%."""

    delta_mean: float
    delta_mean_interval: list[float] | None
    delta_max: float  # a lower bound, unless it is exact
    delta_max_is_exact: bool
    delta_max_upper_bound: float
    relative_delta: float  # 2 × delta_max / diameter
    diameter: int  # a lower bound, unless it is exact
    diameter_is_exact: bool
    diameter_upper_bound: int
    samples: int
    batches: int
    distribution: list[int]  # the sampled quadruples with a δ of 0, 0.5, 1 and so on
    component_nodes: int
    component_share: float


class Sample(NamedTuple):
    counts: np.ndarray  # batches × gaps
    longest: int  # the longest distance met

    @property
    def distribution(self) -> list[int]:
        return np.trim_zeros(self.counts.sum(axis=0), "b").tolist()

    @property
    def mean(self) -> float:
        return float(self._totals.sum() / max(self.counts.sum(), 1))

    @property
    def interval(self) -> list[float] | None:
        """Quadruples of one batch share nodes, so only the batches count as independent draws."""
        if not len(self.counts):
            return [0.0, 0.0]
        sizes = self.counts.sum(axis=1)
        ends = mean_interval(self.mean + (self._totals - self.mean * sizes) / sizes.mean())
        return ends and [max(min(ends[0], self.mean), 0.0), max(ends[1], self.mean)]

    @property
    def _totals(self) -> np.ndarray:
        return self.counts @ np.arange(self.counts.shape[1]) / 2


def delta_hyperbolicity(
    graph: Any,
    *,
    exact: bool = False,
    samples: int | None = None,
    time_limit: float | None = None,
    bipartite: bool | None = None,
    seed: int = 0,
    workers: int | None = None,
) -> Hyperbolicity:
    """δ of a networkx graph, a SciPy matrix or an edge table (see `Network.of`).

    The largest δ is searched for where that is quick, or with `exact` for up to `time_limit` seconds.
    `samples` sets the number of random quadruples, and skips that search.
    """
    settings = Settings(exact=exact, samples=samples, time_limit=time_limit, seed=seed, workers=workers)
    return measure_hyperbolicity(Network.of(graph, bipartite=bipartite).adjacency, settings)


def measure_hyperbolicity(graph: Adjacency, settings: Settings) -> Hyperbolicity:
    component = Component.largest(graph)
    sample = sample_gaps(component, settings.samples or QUADRUPLES, settings)
    diameter, most = component.diameter(sample.longest, settings.budget / 4, settings.workers)
    low = max(len(sample.distribution) - 1, 0)
    high = most - most % 2
    if settings.samples is None and low < high:
        low, high = widest_gap(component, low, high, Allowance.of(settings), settings.workers)
    return Hyperbolicity(
        delta_mean=sample.mean,
        delta_mean_interval=sample.interval,
        delta_max=low / 2,
        delta_max_is_exact=settings.samples is None and low == high,
        delta_max_upper_bound=high / 2,
        relative_delta=low / diameter,
        diameter=diameter,
        diameter_is_exact=diameter == most,
        diameter_upper_bound=most,
        samples=sum(sample.distribution),
        batches=len(sample.counts),
        distribution=sample.distribution,
        component_nodes=len(component.nodes),
        component_share=len(component.nodes) / graph.node_count,
    )


def sample_gaps(component: Component, samples: int, settings: Settings) -> Sample:
    """Draw batches of random nodes, find the distances within each, and draw quadruples from those.

    Every quadruple is uniform over the component, and no table larger than a batch's is ever held.
    """
    if len(component.nodes) < 4:
        return Sample(np.zeros((0, 1), np.int64), 0)
    random = np.random.default_rng(settings.seed)
    batches = _draw_batches(component, samples, settings.budget, random)
    seeds = random.bit_generator.spawn(len(batches))

    def count(batch: int) -> tuple[np.ndarray, int]:
        nodes = batches[batch]
        table = component.distances(nodes, nodes)
        counts = np.zeros(2 * component.radius + 1, np.int64)
        left = samples // len(batches) + (batch < samples % len(batches))
        while left:
            draws = seeds[batch].random_raw(min(2 * left + 64, 1 << 15))
            left = _count_gaps(table, draws.view(np.uint16), left, counts)
        return counts, int(table.max())

    counts, longest = zip(*map_threads(count, range(len(batches)), settings.workers), strict=True)
    return Sample(np.array(counts), max(longest))


def _draw_batches(
    component: Component, samples: int, budget: float, random: np.random.Generator
) -> np.ndarray:
    """Batches × nodes. They overlap as little as they can, so the interval errs on the wide side."""
    costly = component.is_long and FEWEST_BATCHES * component.steps() > budget
    size = min(SMALL_BATCH if costly else BATCH, len(component.nodes))
    affordable, disjoint = budget / component.steps(size), len(component.nodes) // size
    cheap = min(affordable / 8, disjoint, USUAL_BATCHES)
    asked = min(samples / QUADRUPLES_PER_BATCH, affordable * samples / QUADRUPLES / 4, MOST_BATCHES)
    count = min(int(max(FEWEST_BATCHES, cheap, asked)), samples)
    rounds = blocks(count, disjoint)
    return np.vstack([random.choice(component.nodes, (len(each), size), replace=False) for each in rounds])


@kernel
def _count_gaps(table: np.ndarray, draws: np.ndarray, left: int, counts: np.ndarray) -> int:
    """Count up to `left` quadruples of distinct nodes, and return how many are still wanted."""
    size = len(table)
    for start in range(0, len(draws), 4):
        a, b = draws[start] * size >> 16, draws[start + 1] * size >> 16
        c, d = draws[start + 2] * size >> 16, draws[start + 3] * size >> 16
        first, second, third = table[a, b] + table[c, d], table[a, c] + table[b, d], table[a, d] + table[b, c]
        largest, least = max(first, second, third), min(first, second, third)
        distinct = (a != b) & (a != c) & (a != d) & (b != c) & (b != d) & (c != d)
        counts[2 * largest + least - first - second - third] += distinct
        left -= distinct
        if not left:
            break
    return left
