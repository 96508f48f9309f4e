"""Models that are solved rather than trained by gradient steps. None needs torch.

They see `Dataset.rows`: weighted pseudo-labels beside the interactions, and side edges as further rows.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, NamedTuple

import numpy as np
import scipy.sparse as sp
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from scipy.linalg import lapack
from threadpoolctl import threadpool_limits

from edgelift.compute import available_cores, blocks, kernel, map_threads
from edgelift.errors import EdgeliftError
from edgelift.trainers import model
from edgelift.trainers.dataset import Dataset
from edgelift.trainers.model import Model, Monitor, Scorer
from edgelift.trainers.store import Arrays
from edgelift.transforms.neighbours import Neighbours, insert

EASE_ITEM_LIMIT = 30_000


class Ladder(NamedTuple):
    """The values of a setting that validation may choose, and the one that it tries first."""

    values: tuple[float, ...]
    start: float


#: Side rows compete with real users for one solution, and on small data a full share can do great harm.
SIDE_LADDER = {"side_share": Ladder((0.01, 0.03, 0.1, 0.3, 1.0), 0.3)}


class SolvedSettings(model.Settings, frozen=True):
    side_share: NonNegativeFloat | None = None  # type: ignore[assignment]


class Solved(Model):
    """Each setting in `ladders` that the user leaves open is selected on validation, one after the other."""

    seeded = False
    ladders: ClassVar[dict[str, Ladder]] = {}

    @abstractmethod
    def solve(self) -> None: ...

    @abstractmethod
    def score(self, users: np.ndarray) -> np.ndarray:
        """Users × items."""

    @classmethod
    def selects(cls, settings: Any) -> bool:
        return any(getattr(settings, name) is None for name in cls.ladders)

    def fit(self, monitor: Monitor) -> None:
        monitor.progress(0, 1)
        names = [name for name in self.ladders if getattr(self.settings, name) is None]
        self._solve_with({name: self.ladders[name].start for name in names})
        names = [name for name in names if name != "side_share" or self.data.groups.nnz]
        if names and monitor.validate:
            score = monitor.validate(self)
            for name in names:
                score = self._climb(name, score, monitor.validate)
        monitor.progress(1, 1)

    def _solve_with(self, values: dict[str, float]) -> None:
        self.settings = self.settings.model_copy(update=values)
        self.solve()

    def _climb(self, name: str, best_score: float, validate: Callable[[Model], float]) -> float:
        """Go up a ladder while validation improves; if the first step does not, go down instead."""
        values, start = self.ladders[name]
        best, rung = dict(vars(self)), values.index(start)
        for direction in values[rung + 1 :], values[:rung][::-1]:
            for value in direction:
                self._solve_with({name: value})
                if (score := validate(self)) <= best_score:
                    break
                best_score, best = score, dict(vars(self))
            vars(self).update(best)
            if getattr(self.settings, name) != start:
                break
        return best_score

    @contextmanager
    def scoring(self) -> Iterator[Scorer]:
        def score(users: np.ndarray, items: np.ndarray | None = None) -> np.ndarray:
            scores = self.score(users)
            return scores if items is None else np.take_along_axis(scores, items, axis=1)

        yield score

    def state(self) -> Arrays:
        """Nothing: the selected setting is what took the time, and the solution can be gigabytes."""
        return {}

    def restore(self, state: Arrays) -> None:
        self.solve()


class Popularity(Solved):
    """An item's score is its number of interactions plus the weight of its pseudo-labels."""

    def solve(self) -> None:
        self.counts = self.data.positives.sum(axis=0).astype(np.float32)

    def score(self, users: np.ndarray) -> np.ndarray:
        return np.tile(self.counts, (len(users), 1))

    def parameter_count(self) -> int:
        return len(self.counts)


class ItemKnn(Solved):
    """μ_i + Σ_j W_ij (x_uj − μ_j), as the BARS benchmark has it.

    Row i of W holds item i's `neighbours` largest cosines, scaled to sum to 1, and μ is an item's mean.
    With `normalise=false` the score is the plain Σ_j cos_ij x_uj.
    """

    class Settings(SolvedSettings, frozen=True):
        neighbours: PositiveInt | None = None
        normalise: bool = True

    ladders = SIDE_LADDER | {"neighbours": Ladder((10, 30, 100, 300), 100)}

    def solve(self) -> None:
        rows = self.data.rows(self.settings.side_share)
        items, neighbours, cosines = _nearest_columns(
            rows, min(self.settings.neighbours, self.data.items)
        ).pairs()
        if self.settings.normalise:
            cosines = (cosines / np.bincount(items, cosines)[items]).astype(np.float32)
        self.weights = sp.csr_array((cosines, (neighbours, items)), shape=(self.data.items,) * 2)
        means = self.data.positives.mean(axis=0).astype(np.float32) * self.settings.normalise
        self.offsets = means - means @ self.weights

    def score(self, users: np.ndarray) -> np.ndarray:
        scores = (self.data.positives[users] @ self.weights).toarray()
        scores += self.offsets
        return scores

    def parameter_count(self) -> int:
        return self.weights.nnz


def _nearest_columns(matrix: sp.csr_array, k: int) -> Neighbours:
    """Each column's `k` nearest other columns by cosine. Unlike the `item_knn` relation, it heeds weights."""
    lengths = np.sqrt(matrix.power(2).sum(axis=0))
    unit = (matrix @ sp.diags_array(1 / np.maximum(lengths, np.float32(1e-12)))).astype(np.float32).tocsr()
    columns = unit.T.tocsr()
    best = Neighbours.empty(matrix.shape[1], k)

    def search(block: range) -> None:
        cosines = columns[block.start : block.stop] @ unit
        _keep_best(
            block.start,
            cosines.indptr.astype(np.int64),
            cosines.indices.astype(np.int64),
            cosines.data,
            *best,
        )

    map_threads(search, blocks(matrix.shape[1], 512))
    return best


@kernel
def _keep_best(
    first: int,
    offsets: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    best: np.ndarray,
    scores: np.ndarray,
) -> None:
    for row in range(first, first + len(offsets) - 1):
        for place in range(offsets[row - first], offsets[row - first + 1]):
            if columns[place] != row and values[place] >= scores[row, -1]:
                insert(best[row], scores[row], columns[place], values[place])


class Ease(Solved):
    """Steck's EASE: x_u B, where B = I − P / diag(P) and P = (XᵀX + λI)⁻¹. P is dense, items × items."""

    class Settings(SolvedSettings, frozen=True):
        regularisation: PositiveFloat | None = None

    ladders = SIDE_LADDER | {"regularisation": Ladder((3.0, 10.0, 30.0, 100.0, 300.0, 1e3, 3e3), 100.0)}

    @classmethod
    def check(cls, data: Dataset, settings: Any) -> None:
        if data.items > EASE_ITEM_LIMIT:
            raise EdgeliftError(
                f"`ease` inverts a dense matrix, so it takes at most {EASE_ITEM_LIMIT:,} items; "
                f"this run has {data.items:,}. Use `als` or `itemknn`, or run with --k-core."
            )

    def solve(self) -> None:
        rows, count = self.data.rows(self.settings.side_share), self.data.items
        columns = rows.T.tocsr()
        self.weights = gram = np.empty((count, count), np.float32)
        for block in blocks(count, 1024):
            gram[block.start : block.stop] = (columns[block.start : block.stop] @ rows).toarray()
        gram[np.diag_indices(count)] += self.settings.regularisation
        # LAPACK works in place on the transposed view, and fills one triangle.
        _, failed = lapack.spotrf(gram.T, overwrite_a=True, clean=False)
        if failed or lapack.spotri(gram.T, overwrite_c=True)[1]:
            raise EdgeliftError("`ease` met a singular matrix. Raise it with ease:regularisation=VALUE.")
        for block in blocks(count, 256):
            start, stop = block.start, block.stop
            corner = np.tril(gram[start:stop, start:stop])
            gram[start:stop, start:stop] = corner + np.tril(corner, -1).T
            gram[start:stop, stop:] = gram[stop:, start:stop].T
        gram /= -gram.diagonal().copy()
        np.fill_diagonal(gram, 0)

    def score(self, users: np.ndarray) -> np.ndarray:
        return self.data.positives[users] @ self.weights

    def parameter_count(self) -> int:
        return self.weights.size


class Als(Solved):
    """Hu, Koren and Volinsky's factorisation, by the `implicit` library. Confidence is α × weight."""

    class Settings(SolvedSettings, frozen=True):
        dimension: PositiveInt = 128
        regularisation: PositiveFloat = 60.0
        alpha: PositiveFloat | None = None
        iterations: PositiveInt = 8

    seeded = True
    ladders = SIDE_LADDER | {"alpha": Ladder((3.0, 8.0, 20.0, 60.0, 150.0), 60.0)}

    def solve(self) -> None:
        from implicit.cpu.als import AlternatingLeastSquares

        settings = self.settings
        with threadpool_limits(1, "blas"):
            als = AlternatingLeastSquares(
                factors=settings.dimension,
                regularization=settings.regularisation,
                alpha=settings.alpha,
                iterations=settings.iterations,
                random_state=self.seed,
                num_threads=available_cores(),
            )
            rows = self.data.rows(settings.side_share)
            als.fit(sp.csr_matrix((rows.data, rows.indices, rows.indptr), rows.shape), show_progress=False)
        self.restore({"users": als.user_factors[: self.data.users], "items": als.item_factors})

    def score(self, users: np.ndarray) -> np.ndarray:
        return self.users[users] @ self.items.T

    def state(self) -> Arrays:
        return {"users": self.users, "items": self.items}

    def restore(self, state: Arrays) -> None:
        self.users, self.items = state["users"], state["items"]

    def parameter_count(self) -> int:
        return self.users.size + self.items.size
