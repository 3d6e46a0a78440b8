"""Any scikit-learn regressor as a solver."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
lazy from sklearn.base import BaseEstimator, clone

from fairconn.models.prediction.solution import Solution, Solver, Step
from fairconn.models.prediction.view import View


def solver_from_estimator(estimator: BaseEstimator) -> Solver:
    """Return a solver that fits a clone of a scikit-learn regressor to each target of each fold.

    The regressor sees deconfounded edges and targets, and does its own tuning, if any. Its `coef_`,
    if it has one, gives the weights. The solver can be pickled whenever the regressor can.
    """
    return Solver(partial(_path, estimator))


def _path(estimator: BaseEstimator, view: View, y: np.ndarray, steps: Sequence[Step]) -> Iterator[Solution]:
    edges = view.matrix()
    fitted = clone(estimator).fit(edges[: view.fold.n_train], y[:, 0])
    weights = getattr(fitted, "coef_", None)
    if weights is not None:
        weights = np.reshape(weights, (-1, 1))
    yield Solution(fitted.predict(edges).reshape(-1, 1), weights=weights)
