"""The edges as one fold sees them: with the confounds taken out, but never copied whole."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fairconn.models.prediction.features import Features, edge_blocks, prepare_features
from fairconn.models.prediction.fold import Fold

# How many sets of sums of squares are kept: enough for a fold and its inner folds.
_REMEMBERED_SUMS = 12
# An edge of which the confounds leave under this share is constant, up to round-off.
_CONSTANT = 1e-10


class Gram(NamedTuple):
    """The products of people's deconfounded edges.

    Attributes
    ----------
    with_training : ndarray of shape (n_rows, n_train)
        Each of the fold's people with each training person.
    diagonal : ndarray of shape (n_rows,)
        Each person with themselves.
    """

    with_training: np.ndarray
    diagonal: np.ndarray


@dataclass(frozen=True)
class View:
    """The deconfounded edges M X of a fold's people, where M = I - B B_train' and B is `fold.edge_basis`.

    X can take gigabytes, so most methods apply M to the other, small factor of a product.

    Attributes
    ----------
    features : Features
    fold : Fold
    chosen : ndarray of int, optional
        The columns of `features` that are in view. By default, all of them.
    replaces : ndarray of int, optional
        Where `features` was made by `with_edges`, the study's edge for which each of its columns stands.
    """

    features: Features
    fold: Fold
    chosen: np.ndarray | None = None
    replaces: np.ndarray | None = None

    @property
    def n_edges(self) -> int:
        """The number of edges in view."""
        return self.features.n_edges if self.chosen is None else len(self.chosen)

    @property
    def edge_positions(self) -> np.ndarray:
        """The positions of this view's edges among the study's."""
        return self._columns if self.replaces is None else self.replaces[self._columns]

    @property
    def _columns(self) -> np.ndarray:
        return np.arange(self.n_edges) if self.chosen is None else self.chosen

    @cached_property
    def _edges(self) -> np.ndarray:
        """X: everybody's values of the edges in view, with the confounds still in them."""
        if self.chosen is None:
            return self.features.edges
        return self.features.edges.T[self.chosen].T

    def restricted(self, edges: np.ndarray) -> View:
        """Return the view of some of these edges, given by their positions in this view."""
        return replace(self, chosen=edges if self.chosen is None else self.chosen[edges])

    def with_edges(self, values: np.ndarray) -> View:
        """Return a view in which these edges have other values, such as harmonised ones.

        This forms a new Gram matrix, and so costs far more than `restricted`.

        Parameters
        ----------
        values : ndarray of shape (n_rows, n_edges)
            For the people of `fold.rows`, with the confounds still in them, like `raw_edges(fold.rows)`.
        """
        everybody = np.full((self.fold.problem.n_people, self.n_edges), np.nan, self.features.edges.dtype)
        everybody[self.fold.rows] = values
        return View(prepare_features(everybody), self.fold, replaces=self.edge_positions)

    def raw_edges(self, people: np.ndarray) -> np.ndarray:
        """Return a copy of some people's edges, neither centred nor deconfounded, of shape (n_people, n_edges)."""
        return self._edges[people] + self.features.edge_means[self._columns]

    def residualise(self, values: np.ndarray) -> np.ndarray:
        """Return M @ values, for values of shape (n_rows, k)."""
        basis = self.fold.edge_basis
        n_train = self.fold.n_train
        return values - basis @ (basis[:n_train].T @ values[:n_train])

    def matrix(self, edges: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return a copy of M X, or of some of its columns, of shape (n_rows, n_edges) and in double precision."""
        basis = self.fold.edge_basis
        n_train = self.fold.n_train
        columns = edges if self.chosen is None else self.chosen[edges]
        # Edge by edge, as they lie in memory.
        by_edge = self.features.edges.T[columns].take(self.fold.rows, axis=1).astype(float)
        by_edge -= by_edge[:, :n_train] @ basis[:n_train] @ basis.T
        return by_edge.T

    def combine(self, weights: np.ndarray) -> np.ndarray:
        """Return M X @ weights, for weights of shape (n_edges, k), at the edges' precision."""
        everybody = self._edges @ weights.astype(self._edges.dtype)
        return self.residualise(everybody[self.fold.rows])

    def loadings(self, values: np.ndarray) -> np.ndarray:
        """Return the (n_people, k) loadings L for which X' L = (M X)_train' values.

        L is M' values on the training rows and 0 on the others. `values` has shape (n_train, k).
        """
        basis = self.fold.edge_basis[: self.fold.n_train]
        loadings = np.zeros((len(self.features.edges), values.shape[1]))
        loadings[self.fold.train] = values - basis @ (basis.T @ values)
        return loadings

    def correlate(self, values: np.ndarray) -> np.ndarray:
        """Return (M X)_train' values, of shape (n_edges, k), at the edges' precision."""
        return self._edges.T @ self.loadings(values).astype(self._edges.dtype)

    @cached_property
    def sums_of_squares(self) -> np.ndarray:
        """Each edge's sum of squares over the training people, after the confounds, of shape (n_edges,).

        Targets that train on the same people share them, through a cache of the latest few.
        """
        basis = self.fold.edge_basis[: self.fold.n_train]
        chosen = None if self.chosen is None else self.chosen.tobytes()
        key = (self.fold.train.tobytes(), basis.tobytes(), chosen)
        cache = self.features.recent_sums
        if key in cache:
            cache[key] = cache.pop(key)  # which makes it the newest
        else:
            cache[key] = self._sum_squares()
        if len(cache) > _REMEMBERED_SUMS:
            oldest = next(iter(cache))
            del cache[oldest]
        return cache[key]

    def _sum_squares(self) -> np.ndarray:
        """Return |x|^2 - |B' x|^2 for each edge x, a block of edges at a time."""
        basis = self.fold.edge_basis[: self.fold.n_train]
        sums = []
        for block in edge_blocks(*self._edges.shape):
            by_edge = self._edges[:, block].T.take(self.fold.train, axis=1).astype(float)
            slopes = by_edge @ basis
            total = np.einsum("ij,ij->i", by_edge, by_edge)
            residual = total - np.einsum("ij,ij->i", slopes, slopes)
            sums.append(np.where(residual > _CONSTANT * total, residual, 0))
        return np.concatenate(sums)

    def gram(self, centred: bool) -> Gram:
        """Return the products of the people's deconfounded edges, M G M', where G = X X'.

        For all the edges, G is the study's one Gram matrix, and the fold needs only an update of low rank::

            M G M' = G - B S' - S B'      S = G B_train - B (B_train' G B_train) / 2

        B and S have shape (n_rows, rank). If `centred`, each person's mean edge m is also taken off
        their edges, which subtracts n_edges (M m) (M m)'.
        """
        fold = self.fold
        n_train = fold.n_train
        if self.chosen is not None:
            edges = self.matrix()
            if centred:
                edges = edges - edges.mean(axis=1, keepdims=True)
            return Gram(edges @ edges[:n_train].T, np.einsum("ij,ij->i", edges, edges))

        gram = self.features.gram.take(fold.train, axis=1).take(fold.rows, axis=0)
        basis = fold.edge_basis
        cross_terms = gram @ basis[:n_train]
        cross_terms -= 0.5 * basis @ (basis[:n_train].T @ cross_terms[:n_train])
        if centred:
            means = self.residualise(self.features.person_means[fold.rows, None]) * np.sqrt(self.n_edges)
        else:
            means = np.zeros((len(fold.rows), 1))
        # All three updates as one product: [B S m] [S B m]'.
        left = np.hstack([basis, cross_terms, means])
        right = np.hstack([cross_terms, basis, means])
        gram -= left @ right[:n_train].T
        diagonal = self.features.gram[fold.rows, fold.rows] - np.einsum("ij,ij->i", left, right)
        return Gram(gram, diagonal)
