"""A fold's kernel, with the one eigendecomposition that serves every penalty, target and permutation."""

from functools import cached_property

import numpy as np
from scipy import linalg

from fairconn.models.prediction.view import View

# From this many training people, the decomposition is in single precision. Fits are refined against the exact kernel.
_LARGE = 400
# With fewer edges than this for each training person, it is cheaper to decompose the edges than the kernel.
_THIN = 0.8
# A squared length or an eigenvalue that is under this share of the usual one is round-off.
_ROUND_OFF = 1e-10


class Kernel:
    """K = Z Z', where Z is the view's edges with each row multiplied by `scale`.

    Parameters
    ----------
    view : View
    correlation : bool
        The correlation kernel centres each row and brings it to unit length. The linear one has a
        mean diagonal of 1.

    Attributes
    ----------
    thin : bool
        Whether there are so few edges that Z is kept instead of K, with no more eigenvectors than edges.
    matrix : ndarray
        Z, of shape (n_rows, n_edges), if `thin`. Otherwise K, of shape (n_rows, n_train).
    scale : ndarray of shape (n_rows,)
        Each row's factor, which includes `root_weights`.
    root_weights : ndarray of shape (n_train,)
        The square roots of the training people's weights, or ones.
    typical_diagonal : float
        The mean squared length of the training rows before they are scaled.
    precise : bool
        Whether to decompose in double precision. It may be set before the decomposition is first used.
    """

    def __init__(self, view: View, correlation: bool) -> None:
        n_train = view.fold.n_train
        self.view = view
        self.correlation = correlation
        self.n_train = n_train
        self.thin = view.n_edges < _THIN * n_train
        self.precise = n_train < _LARGE

        if self.thin:
            matrix = view.matrix()
            if correlation:
                matrix = matrix - matrix.mean(axis=1, keepdims=True)
            diagonal = np.einsum("ij,ij->i", matrix, matrix)
        else:
            matrix, diagonal = view.gram(centred=correlation)

        self.typical_diagonal = float(diagonal[:n_train].mean()) or 1.0
        if correlation:
            # The only member of a confound's level has no residual edges, and gets a zero row.
            squared_lengths = np.where(diagonal > _ROUND_OFF * self.typical_diagonal, diagonal, np.inf)
        else:
            squared_lengths = np.full(len(diagonal), self.typical_diagonal)
        self.root_weights = np.ones(n_train) if view.fold.weights is None else np.sqrt(view.fold.weights)
        self.scale = 1 / np.sqrt(squared_lengths)
        self.scale[:n_train] *= self.root_weights

        matrix *= self.scale[:, None]
        if not self.thin:
            matrix *= self.scale[:n_train]
        self.matrix = matrix

    @property
    def eigenvalues(self) -> np.ndarray:
        """The eigenvalues s of K = U diag(s) U' on the training rows, of shape (n_components,)."""
        eigenvalues, _ = self._decomposition
        return eigenvalues

    @property
    def eigenvectors(self) -> np.ndarray:
        """The eigenvectors U, of shape (n_train, n_components)."""
        _, eigenvectors = self._decomposition
        return eigenvectors

    @cached_property
    def eigenvectors32(self) -> np.ndarray:
        """The eigenvectors in single precision, which is enough for tuning and for null draws."""
        return self.eigenvectors.astype(np.float32, copy=False)

    @cached_property
    def _decomposition(self) -> tuple[np.ndarray, np.ndarray]:
        training = self.matrix[: self.n_train]
        if self.thin:
            # Z' Z = V diag(s) V' has the same eigenvalues as K, and U = Z V / sqrt(s).
            values, directions = linalg.eigh(training.T @ training, driver="evd", check_finite=False, overwrite_a=True)
            kept = values > _ROUND_OFF * values[-1]
            return values[kept], training @ (directions[:, kept] / np.sqrt(values[kept]))
        copy = training.astype(float if self.precise else np.float32).T
        values, vectors = linalg.eigh(copy, driver="evd", check_finite=False, overwrite_a=True)
        return values.clip(0).astype(float), np.ascontiguousarray(vectors)

    def apply(self, dual: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
        """Return K @ dual for a slice of the fold's rows. `dual` has shape (n_train, k)."""
        if self.thin:
            return self.matrix[rows] @ (self.matrix[: self.n_train].T @ dual)
        return self.matrix[rows] @ dual

    def shrinkage(self, penalties: np.ndarray) -> np.ndarray:
        """Return g, of shape (n_components, n_penalties), such that p (K + p I)^-1 = U diag(g) U', plus I if thin."""
        eigenvalues = self.eigenvalues[:, None]
        if self.thin:
            return -eigenvalues / (eigenvalues + penalties)
        return penalties / (eigenvalues + penalties)

    def shrink(self, columns: np.ndarray, shrinkage: np.ndarray) -> np.ndarray:
        """Return p (K + p I)^-1 @ columns, where each column has its own column of `shrinkage`."""
        vectors = self.eigenvectors
        spectrum = shrinkage * (vectors.T @ columns.astype(vectors.dtype))
        shrunk = vectors @ spectrum.astype(vectors.dtype)
        if self.thin:
            return shrunk + columns
        return shrunk.astype(float)
