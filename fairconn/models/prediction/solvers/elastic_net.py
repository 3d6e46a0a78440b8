"""The elastic net: |y - Xw|^2 / 2n + t |w|_1 + t (1 - ratio) / ratio |w|^2 / 2.

y has unit variance and the edges have unit variance on average, so one grid of thresholds t fits all data.
scikit-learn solves on a working set of edges, which grows until no other edge breaks optimality.
"""

import warnings
from collections.abc import Iterator, Sequence

import numpy as np

from fairconn.models.prediction.solution import Grid, Penalty, Solution, Solver, Step
from fairconn.models.prediction.view import View
from fairconn.settings.group import Prediction

THRESHOLDS = np.geomspace(1, 0.002, 36)
_GAP = 1e-4  # scikit-learn's own default


def _grids(settings: Prediction) -> list[Grid]:
    return [[Penalty(threshold, l1_ratio=ratio) for threshold in THRESHOLDS] for ratio in settings.l1_ratios]


def _path(view: View, y: np.ndarray, steps: Sequence[Step]) -> Iterator[Solution]:
    n_train, unit = len(y), y.std() or 1.0
    spread = np.sqrt(view.sums_of_squares.mean() / n_train) or 1.0
    target, residual = y[:, 0] / unit, y / unit
    working, columns, weights = np.empty(0, int), np.empty((0, len(view.fold.rows))), np.empty(0)
    pull = np.abs(view.correlate(residual)[:, 0]) / (spread * n_train)
    for (penalty,) in steps:
        threshold = penalty.strength
        ratio = penalty.l1_ratio
        # The first round also takes the edges that are about to enter.
        solved = not len(working)
        while True:
            outside = pull > (1.0001 if solved else 0.9) * threshold
            outside[working] = False
            entering = np.flatnonzero(outside)
            if solved and not len(entering):
                break
            entering = entering[np.argsort(-pull[entering], kind="stable")[: max(100, len(working))]]
            working, weights = np.concatenate([working, entering]), np.pad(weights, (0, len(entering)))
            columns = np.vstack([columns, view.matrix(entering).T / spread])
            weights, solved = (
                _solve(np.asfortranarray(columns[:, :n_train].T), target, threshold, ratio, weights),
                True,
            )
            residual = (target - weights @ columns[:, :n_train])[:, None]
            pull = np.abs(view.correlate(residual)[:, 0]) / (spread * n_train)
        kept = (weights != 0) | (pull[working] > 0.8 * threshold)
        working, columns, weights = working[kept], columns[kept], weights[kept]
        on_edges = np.zeros((view.n_edges, 1))
        on_edges[working, 0] = weights * unit / spread
        yield Solution((weights @ columns)[:, None] * unit, np.zeros(1), on_edges)


def _solve(edges: np.ndarray, target: np.ndarray, threshold: float, ratio: float, start: np.ndarray) -> np.ndarray:
    from sklearn import config_context
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import enet_path

    with config_context(skip_parameter_validation=True), warnings.catch_warnings():
        warnings.simplefilter("error", ConvergenceWarning)
        options = {
            "precompute": False,
            "check_input": False,
            "copy_X": False,
            "tol": _GAP,
            "max_iter": 1_000_000,
        }
        return enet_path(edges, target, l1_ratio=ratio, alphas=[threshold / ratio], coef_init=start, **options)[1][:, 0]


SOLVER = Solver(_path, _grids)
