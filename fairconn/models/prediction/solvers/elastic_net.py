"""The elastic net.

With a threshold t and a mix `ratio`, it minimises::

    |y - X w|^2 / 2n + t |w|_1 + t (1 - ratio) / ratio |w|^2 / 2

y has unit variance and the edges have unit variance on average, so one grid of thresholds fits all data.
At the optimum, an edge has weight 0 unless its gradient |x' (y - X w)| / n reaches t. So scikit-learn
solves on a working set of edges, which grows until no other edge's gradient does.
"""

import warnings
from collections.abc import Iterator, Sequence

import numpy as np
lazy from sklearn import config_context
lazy from sklearn.exceptions import ConvergenceWarning
lazy from sklearn.linear_model import enet_path

from fairconn.models.prediction.solution import Grid, Penalty, Solution, Solver, Step
from fairconn.models.prediction.view import View
from fairconn.settings.group import Prediction

THRESHOLDS = np.geomspace(1, 0.002, 36)

# Multiples of the threshold. An edge whose gradient is over the first breaks optimality. One that is over the
# second is about to enter, and one that is over the third is worth keeping for the next threshold.
_VIOLATING = 1.0001
_ABOUT_TO_ENTER = 0.9
_WORTH_KEEPING = 0.8
# In one round the working set may double, or gain this many edges.
_LEAST_GROWTH = 100
_DUALITY_GAP = 1e-4  # scikit-learn's own default
_MOST_ITERATIONS = 1_000_000


class _WorkingSet:
    """The edges that may have a weight, and the standardised fit on them.

    Attributes
    ----------
    edges : ndarray of int, of shape (n_working,)
        Their positions in the view.
    values : ndarray of shape (n_working, n_rows)
        Their deconfounded values, divided by `edge_sd`.
    weights : ndarray of shape (n_working,)
    gradients : ndarray of shape (n_edges,)
        The absolute gradient of the squared error, for every edge of the view.
    """

    def __init__(self, view: View, y: np.ndarray) -> None:
        self.view = view
        self.n_train = len(y)
        self.target_sd = y.std() or 1.0
        self.edge_sd = np.sqrt(view.sums_of_squares.mean() / self.n_train) or 1.0
        self.y = y[:, 0] / self.target_sd
        self.edges = np.empty(0, int)
        self.values = np.empty((0, len(view.fold.rows)))
        self.weights = np.empty(0)
        self.gradients = self._gradients(self.y)

    def _gradients(self, residual: np.ndarray) -> np.ndarray:
        return np.abs(self.view.correlate(residual[:, None])[:, 0]) / (self.edge_sd * self.n_train)

    def outside_above(self, limit: float) -> np.ndarray:
        """Return the edges outside the set whose gradient is above a limit."""
        above = self.gradients > limit
        above[self.edges] = False
        return np.flatnonzero(above)

    def add(self, candidates: np.ndarray) -> None:
        """Add the candidates with the largest gradients, at weight 0."""
        steepest_first = np.argsort(-self.gradients[candidates], kind="stable")
        entering = candidates[steepest_first[: max(_LEAST_GROWTH, len(self.edges))]]
        self.edges = np.concatenate([self.edges, entering])
        self.weights = np.pad(self.weights, (0, len(entering)))
        self.values = np.vstack([self.values, self.view.matrix(entering).T / self.edge_sd])

    def solve(self, penalty: Penalty) -> None:
        """Fit the set's weights, starting from the present ones, and update every edge's gradient."""
        training_values = self.values[:, : self.n_train]
        self.weights = _coordinate_descent(np.asfortranarray(training_values.T), self.y, penalty, self.weights)
        self.gradients = self._gradients(self.y - self.weights @ training_values)

    def drop_idle(self, limit: float) -> None:
        """Drop the edges that have no weight, unless their gradient is above a limit."""
        kept = (self.weights != 0) | (self.gradients[self.edges] > limit)
        self.edges = self.edges[kept]
        self.values = self.values[kept]
        self.weights = self.weights[kept]

    def solution(self) -> Solution:
        """Return the fit in the data's own units."""
        weights = np.zeros((self.view.n_edges, 1))
        weights[self.edges, 0] = self.weights * self.target_sd / self.edge_sd
        fitted = (self.weights @ self.values)[:, None] * self.target_sd
        return Solution(fitted, intercept=np.zeros(1), weights=weights)


def _grids(settings: Prediction) -> list[Grid]:
    grids: list[Grid] = []
    for ratio in settings.l1_ratios:
        grids.append([Penalty(threshold, l1_ratio=ratio) for threshold in THRESHOLDS])
    return grids


def _path(view: View, y: np.ndarray, steps: Sequence[Step]) -> Iterator[Solution]:
    working = _WorkingSet(view, y)
    for (penalty,) in steps:
        threshold = penalty.strength
        # An empty set is solved as it is. Any other must be solved again, and takes in the likely edges first.
        if len(working.edges):
            working.add(working.outside_above(_ABOUT_TO_ENTER * threshold))
            working.solve(penalty)
        violating = working.outside_above(_VIOLATING * threshold)
        while len(violating):
            working.add(violating)
            working.solve(penalty)
            violating = working.outside_above(_VIOLATING * threshold)
        working.drop_idle(_WORTH_KEEPING * threshold)
        yield working.solution()


def _coordinate_descent(edges: np.ndarray, y: np.ndarray, penalty: Penalty, start: np.ndarray) -> np.ndarray:
    """Return scikit-learn's weights for (n_train, n_working) edges in Fortran order."""
    with config_context(skip_parameter_validation=True), warnings.catch_warnings():
        warnings.simplefilter("error", ConvergenceWarning)
        _, weights, _ = enet_path(
            edges,
            y,
            l1_ratio=penalty.l1_ratio,
            alphas=[penalty.strength / penalty.l1_ratio],
            coef_init=start,
            precompute=False,
            check_input=False,
            copy_X=False,
            tol=_DUALITY_GAP,
            max_iter=_MOST_ITERATIONS,
        )
    return weights[:, 0]


SOLVER = Solver(_path, _grids)
