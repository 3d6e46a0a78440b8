"""Connectome-based predictive modelling: y on the sums of the positive and of the negative edges."""

from collections.abc import Iterator, Sequence

import numpy as np

from fairconn.models.prediction.solution import Solution, Solver
from fairconn.models.prediction.view import View


def _path(view: View, y: np.ndarray, penalties: Sequence[np.ndarray]) -> Iterator[Solution]:
    direction = view.correlate(y)
    sets = np.hstack([direction > 0, direction < 0]).astype(float)
    sums = view.combine(sets)
    slopes = np.linalg.lstsq(sums[: len(y)], y)[0]
    yield Solution(sums @ slopes, np.zeros(1), sets @ slopes)


SOLVER = Solver(_path, selection={"p": 0.01})
