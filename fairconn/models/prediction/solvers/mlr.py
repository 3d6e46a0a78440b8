"""Multiple linear regression: least squares, with the smallest weights where they are not unique."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import linalg

from fairconn.models.prediction.selection import TopEdges
from fairconn.models.prediction.solution import Solution, Solver, Step
from fairconn.models.prediction.view import View

# Directions of the edges that are weaker than this share of the strongest count as round-off.
_RANK_TOLERANCE = 1e-6


def _path(view: View, y: np.ndarray, steps: Sequence[Step]) -> Iterator[Solution]:
    edges = view.matrix()  # centred on the training rows, like y, so the intercept is 0
    training_edges = edges[: view.fold.n_train]
    weights, *_ = linalg.lstsq(training_edges, y, cond=_RANK_TOLERANCE, check_finite=False, lapack_driver="gelsy")
    yield Solution(edges @ weights, intercept=np.zeros(y.shape[1]), weights=weights)


SOLVER = Solver(_path, default_selection=TopEdges(count=500))
