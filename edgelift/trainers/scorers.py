"""A fitted model's scores as a product of two matrices, which ranking can exploit."""

from typing import NamedTuple, Protocol

import numpy as np
import scipy.sparse as sp


class Scorer(Protocol):
    def __call__(self, users: np.ndarray, items: np.ndarray | None = None) -> np.ndarray:
        """Fresh float32 scores: users × the catalogue, or shaped like `items`, which has a row a user."""


class Factors(NamedTuple):
    """The dot product of a user's vector and an item's."""

    users: np.ndarray  # float32, users × d
    items: np.ndarray  # float32, items × d

    def __call__(self, users: np.ndarray, items: np.ndarray | None = None) -> np.ndarray:
        if items is None:
            return self.users[users] @ self.items.T
        return np.einsum("ud,uid->ui", self.users[users], self.items[items])


class SparseProduct(NamedTuple):
    """`inputs` × `weights` + `base`. Ranking visits only the items that a user's row reaches."""

    inputs: sp.csr_array  # users × anything
    weights: sp.csr_array  # anything × items
    base: np.ndarray  # float32, one for each item

    def __call__(self, users: np.ndarray, items: np.ndarray | None = None) -> np.ndarray:
        product = self.inputs[users] @ self.weights
        if items is None:
            return product.toarray() + self.base
        rows = np.repeat(np.arange(len(users)), items.shape[1])
        return product[rows, items.ravel()].reshape(items.shape) + self.base[items]
