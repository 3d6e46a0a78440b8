"""Steps that change the edges inside a fold, before the solver sees them.

A transform is fitted on the training rows of a fold and then applied to all its rows. Edge
selection is one. To add another, write a class that follows `FoldTransform`, and add it to
`TRANSFORMS` in `fitting.py`.
"""

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Protocol

import numpy as np
import pandas as pd

from fairconn.models.prediction.view import View


class TrainingRows:
    """All that a transform may learn from. Nothing here depends on a test person's targets or columns.

    Attributes
    ----------
    targets : ndarray of shape (n_train, n_columns)
        Deconfounded targets, or shuffles of one.
    """

    def __init__(self, view: View, targets: np.ndarray) -> None:
        self._view = view
        self.targets = targets

    @property
    def people(self) -> pd.DataFrame | None:
        """The training people's rows of the cohort's table, if the study has one."""
        fold = self._view.fold
        if fold.problem.people is None:
            return None
        return fold.problem.people.iloc[fold.train]

    @property
    def residual_freedom(self) -> int:
        """The number of training people, less the number of confound terms and the constant."""
        fold = self._view.fold
        return fold.n_train - fold.basis.shape[1]

    @property
    def sums_of_squares(self) -> np.ndarray:
        """Each edge's sum of squares after the confounds, of shape (n_edges,)."""
        return self._view.sums_of_squares

    def edges(self) -> np.ndarray:
        """Return a copy of the edges with the confounds still in them, of shape (n_train, n_edges)."""
        return self._view.raw_edges(self._view.fold.train)

    def correlate(self, values: np.ndarray) -> np.ndarray:
        """Return the (n_edges, k) product of the deconfounded edges with (n_train, k) values, without a copy."""
        return self._view.correlate(values)


class FittedTransform(Protocol):
    """What a transform has learned from the training rows of one fold."""

    def apply(self, view: View) -> View:
        """Return a new view of the fold's edges, made by `View.restricted` or `View.with_edges`."""


class FoldTransform(Protocol):
    """A step that is fitted on the training rows of a fold, and gives a new view of the edges."""

    @property
    def uses_target(self) -> bool:
        """Whether it learns from the target. If so, it is fitted anew for each target, inner fold and shuffle."""

    def fit(self, training: TrainingRows) -> Iterator[FittedTransform]:
        """Yield a fit for each column of `training.targets`, or just one if it does not use the target."""


def transformed_views(view: View, transforms: Sequence[FoldTransform], y: np.ndarray) -> Iterator[View]:
    """Fit and apply the transforms, one after another.

    Parameters
    ----------
    view : View
    transforms : sequence of FoldTransform
    y : ndarray of shape (n_train, n_columns)
        Deconfounded targets, or shuffles of one.

    Yields
    ------
    View
        The edges for each column of `y` in turn. Unless a transform uses the target, they are all one view.
    """
    if not transforms:
        yield from repeat(view, y.shape[1])
        return

    first, *later = transforms
    fits = first.fit(TrainingRows(view, y))
    if first.uses_target:
        for column, fitted in enumerate(fits):
            yield from transformed_views(fitted.apply(view), later, y[:, column : column + 1])
    else:
        yield from transformed_views(next(fits).apply(view), later, y)
