"""Connectome-based predictive modelling (Shen et al. 2017).

The selected edges are summed into two network strengths: of those that rise with the target, and
of those that fall. The target is regressed on the two.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from fairconn.models.prediction.selection import SignificantEdges
from fairconn.models.prediction.solution import Solution, Solver, Step
from fairconn.models.prediction.view import View


def _path(view: View, y: np.ndarray, steps: Sequence[Step]) -> Iterator[Solution]:
    covariances = view.correlate(y)
    networks = np.hstack([covariances > 0, covariances < 0]).astype(float)  # (n_edges, 2)
    network_strengths = view.combine(networks)
    slopes, *_ = np.linalg.lstsq(network_strengths[: view.fold.n_train], y)
    yield Solution(network_strengths @ slopes, intercept=np.zeros(1), weights=networks @ slopes)


SOLVER = Solver(_path, default_selection=SignificantEdges(p=0.01))
