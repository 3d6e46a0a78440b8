"""A fold's kernel, with the one eigendecomposition that serves every penalty, target and permutation."""

from functools import cached_property

import numpy as np
from scipy import linalg

from fairconn.models.prediction.view import View

# From this size the decomposition is made in single precision. Fits are refined against the exact kernel.
_LARGE = 400


class Kernel:
    """K = Z Z', where Z is the view's edges with each row times `scale`.

    The correlation kernel centres and normalises each row. The linear one has a mean diagonal of 1.
    With weights, training rows are also multiplied by `root_weights`. K is `vectors` diag(`values`) `vectors`' on
    the training rows; where there are fewer edges than people, `thin` is true and only that many are kept.
    """

    def __init__(self, view: View, correlation: bool) -> None:
        self.view, self.correlation, n_train = view, correlation, view.fold.n_train
        self.thin = view.n_edges < 0.8 * n_train
        if self.thin:
            matrix = view.matrix()
            matrix = matrix - matrix.mean(axis=1, keepdims=True) if correlation else matrix
            diagonal = np.einsum("ij,ij->i", matrix, matrix)
        else:
            matrix, diagonal = view.gram(correlation)
        self.typical_diagonal = float(diagonal[:n_train].mean()) or 1.0
        # The only member of a confound's level has no residual edges, and gets a zero row.
        norms = (
            np.where(diagonal > 1e-10 * self.typical_diagonal, diagonal, np.inf)
            if correlation
            else self.typical_diagonal
        )
        self.scale = np.ones(len(diagonal)) / np.sqrt(norms)
        self.root_weights = np.ones(n_train) if view.fold.weights is None else np.sqrt(view.fold.weights)
        self.scale[:n_train] *= self.root_weights
        matrix *= self.scale[:, None]
        if not self.thin:
            matrix *= self.scale[:n_train]
        self.matrix, self.n_train = matrix, n_train
        self.precise = n_train < _LARGE  # may be set before the decomposition is first used

    @property
    def values(self) -> np.ndarray:
        return self._decomposition[0]

    @property
    def vectors(self) -> np.ndarray:
        return self._decomposition[1]

    @cached_property
    def _decomposition(self) -> tuple[np.ndarray, np.ndarray]:
        train = self.matrix[: self.n_train]
        if self.thin:
            values, right = linalg.eigh(train.T @ train, driver="evd", check_finite=False, overwrite_a=True)
            kept = values > 1e-10 * values[-1]
            return values[kept], train @ (right[:, kept] / np.sqrt(values[kept]))
        copy = train.astype(float if self.precise else np.float32).T
        values, vectors = linalg.eigh(copy, driver="evd", check_finite=False, overwrite_a=True)
        return values.clip(0).astype(float), np.ascontiguousarray(vectors)

    @cached_property
    def quick_vectors(self) -> np.ndarray:
        """In single precision, which is enough for tuning and for null draws."""
        return self.vectors.astype(np.float32, copy=False)

    def apply(self, dual: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
        """K @ dual, for some of the fold's rows."""
        return self.matrix[rows] @ (self.matrix[: self.n_train].T @ dual if self.thin else dual)

    def shrinkage(self, penalties: np.ndarray) -> np.ndarray:
        """(values, penalties) g, such that p (K + p I)^-1 is vectors diag(g) vectors', plus I if thin."""
        return (-self.values[:, None] if self.thin else penalties) / (self.values[:, None] + penalties)

    def damp(self, columns: np.ndarray, shrinkage: np.ndarray) -> np.ndarray:
        """p (K + p I)^-1 @ columns, each with its own penalty's shrinkage."""
        dtype = self.vectors.dtype
        damped = self.vectors @ (shrinkage * (self.vectors.T @ columns.astype(dtype))).astype(dtype)
        return damped + columns if self.thin else damped.astype(float)
