"""The edges as one fold sees them: with the confounds taken out, but never copied whole."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairconn.models.prediction.features import Features, edge_blocks
from fairconn.models.prediction.fold import Fold

_REMEMBERED = 12  # a fold and its inner folds


@dataclass(frozen=True)
class View:
    """`chosen` restricts it to some edges. Removing confounds is X -> M X, with M = I - basis basis_train'."""

    features: Features
    fold: Fold
    chosen: np.ndarray | None = None

    @property
    def n_edges(self) -> int:
        return self.features.edges.shape[1] if self.chosen is None else len(self.chosen)

    @property
    def edge_positions(self) -> np.ndarray:
        """The positions of this view's edges among all the edges."""
        return np.arange(self.n_edges) if self.chosen is None else self.chosen

    def raw_edges(self, people: np.ndarray) -> np.ndarray:
        """Return a copy of some people's edges with the confounds still in them."""
        return self._edges[people] + self.features.edge_means[self.edge_positions]

    def restricted(self, edges: np.ndarray) -> "View":
        return View(self.features, self.fold, edges if self.chosen is None else self.chosen[edges])

    def residualise(self, values: np.ndarray) -> np.ndarray:
        """M applied to values over the fold's rows."""
        basis, n_train = self.fold.edge_basis, self.fold.n_train
        return values - basis @ (basis[:n_train].T @ values[:n_train])

    def matrix(self, edges: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(rows, edges), training people first."""
        picked = self.features.edges.T[edges if self.chosen is None else self.chosen[edges]]
        picked, basis = picked.take(self.fold.rows, axis=1).astype(float), self.fold.edge_basis
        picked -= picked[:, : self.fold.n_train] @ basis[: self.fold.n_train] @ basis.T
        return picked.T

    def combine(self, weights: np.ndarray) -> np.ndarray:
        """matrix() @ weights, at the edges' precision."""
        return self.residualise((self._edges @ weights.astype(self._edges.dtype))[self.fold.rows])

    def loadings(self, values: np.ndarray) -> np.ndarray:
        """(people, k) such that edges.T @ loadings is the training edges' product with (training, k) values."""
        basis = self.fold.edge_basis[: self.fold.n_train]
        loadings = np.zeros((len(self.features.edges), values.shape[1]))
        loadings[self.fold.train] = values - basis @ (basis.T @ values)
        return loadings

    @cached_property
    def _edges(self) -> np.ndarray:
        return self.features.edges if self.chosen is None else self.features.edges.T[self.chosen].T

    def correlate(self, values: np.ndarray) -> np.ndarray:
        """(edges, k): the training edges' product with (training, k) values, at the edges' precision."""
        return self._edges.T @ self.loadings(values).astype(self._edges.dtype)

    @cached_property
    def sums_of_squares(self) -> np.ndarray:
        """Of each training edge, after the confounds. Targets that train on the same people share them."""
        basis = self.fold.edge_basis[: self.fold.n_train]
        key = (
            self.fold.train.tobytes(),
            basis.tobytes(),
            None if self.chosen is None else self.chosen.tobytes(),
        )
        recent = self.features.recent_sums
        recent[key] = recent.pop(key) if key in recent else self._sum_squares()
        if len(recent) > _REMEMBERED:
            del recent[next(iter(recent))]
        return recent[key]

    def _sum_squares(self) -> np.ndarray:
        fold, sums = self.fold, []
        for block in edge_blocks(*self._edges.shape):
            part = self._edges[:, block].T.take(fold.train, axis=1).astype(float)
            explained = part @ fold.edge_basis[: fold.n_train]
            total = np.einsum("ij,ij->i", part, part)
            left = total - np.einsum("ij,ij->i", explained, explained)
            sums.append(np.where(left > 1e-10 * total, left, 0))
        return np.concatenate(sums)

    def gram(self, centred: bool) -> tuple[np.ndarray, np.ndarray]:
        """The (rows, training) part of M G M', and its diagonal. `centred` takes off each person's mean edge."""
        fold, n_train = self.fold, self.fold.n_train
        if self.chosen is not None:
            values = self.matrix()
            values = values - values.mean(axis=1, keepdims=True) if centred else values
            return values @ values[:n_train].T, np.einsum("ij,ij->i", values, values)
        gram = self.features.gram.take(fold.train, axis=1).take(fold.rows, axis=0)
        basis = fold.edge_basis
        shared = gram @ basis[:n_train]
        shared -= 0.5 * basis @ (basis[:n_train].T @ shared[:n_train])
        means = self.residualise(self.features.person_means[fold.rows, None]) * np.sqrt(self.n_edges) * centred
        left, right = np.hstack([basis, shared, means]), np.hstack([shared, basis, means])
        gram -= left @ right[:n_train].T
        return gram, self.features.gram[fold.rows, fold.rows] - np.einsum("ij,ij->i", left, right)
