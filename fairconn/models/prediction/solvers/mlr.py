"""Least squares, with the smallest weights where they are not unique."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import linalg

from fairconn.models.prediction.solution import Solution, Solver
from fairconn.models.prediction.view import View


def _path(view: View, y: np.ndarray, penalties: Sequence[np.ndarray]) -> Iterator[Solution]:
    edges = view.matrix()  # centred on the training rows, like y, so the intercept is 0
    weights = linalg.lstsq(edges[: len(y)], y, cond=1e-6, check_finite=False, lapack_driver="gelsy")[0]
    yield Solution(edges @ weights, np.zeros(y.shape[1]), weights)


SOLVER = Solver(_path, selection={"top": 500})
