"""Small simulated problems, for testing the solvers and the cross-validation on plain arrays."""

from dataclasses import dataclass

import numpy as np

from fairconn.models.prediction.features import prepare_features
from fairconn.models.prediction.fold import Fold, Problem
from fairconn.models.prediction.view import View
from fairconn.settings.group import MODELS, Prediction
from tests import naive

# The numbers of people and edges that lead to each of the kernel's three decompositions.
SHAPES = {"few edges": (90, 20), "many edges": (90, 300), "single precision": (480, 600)}
# Every model, and edge selection both with a closed form and without.
VARIANTS = [{"model": model} for model in MODELS] + [{"select_top": 20}, {"model": "svr", "select_p": 0.05}]
N_TARGETS = 3
N_TEST = 20


@dataclass(frozen=True)
class SimulatedFold:
    """A fold's view, with the raw edges and confounds from which an oracle can start."""

    view: View
    edges: np.ndarray
    confounds: np.ndarray

    @property
    def fold(self):
        return self.view.fold

    @property
    def residual_edges(self):
        """Everybody's edges, less the confound fit of the training people."""
        return naive.residualise(self.edges, self.confounds, self.fold.train)


def simulate_fold(n_people, n_edges, missing=0.0, weighted=False, draws=0, **settings):
    """Three targets that depend on ten edges and a confound. The first `N_TEST` people are tested."""
    rng = np.random.default_rng(n_people + n_edges)
    confounds = np.column_stack([rng.standard_normal((n_people, 2)), rng.integers(2, size=n_people)])
    edges = 0.3 + 0.2 * (rng.standard_normal((n_people, n_edges)) + confounds @ rng.standard_normal((3, n_edges)))
    signal = edges[:, :10] @ rng.standard_normal((10, N_TARGETS))
    targets = 50 + signal + confounds[:, :1] + 0.3 * rng.standard_normal((n_people, N_TARGETS))
    targets[rng.random(targets.shape) < missing] = np.nan
    families = rng.integers(n_people // 2, size=n_people)
    shuffled = rng.standard_normal((N_TARGETS, n_people, draws), np.float32)
    shuffled[np.isnan(targets.T)] = 0

    problem = make_problem(targets, confounds, families, shuffled, **settings)
    train = np.arange(N_TEST, n_people)
    weights = rng.uniform(0.3, 3, len(train)) if weighted else None
    fold = Fold(problem, train, test=np.arange(N_TEST), weights=weights)
    return SimulatedFold(View(prepare_features(edges), fold), edges, confounds)


def make_problem(targets, confounds=None, families=None, shuffled=None, sites=None, **settings):
    """By default there are no confounds, no relatives and no shuffles."""
    n_people, n_targets = targets.shape
    if confounds is None:
        confounds = np.empty((n_people, 0))
    if families is None:
        families = np.arange(n_people)
    if shuffled is None:
        shuffled = np.empty((n_targets, n_people, 0), np.float32)
    with_constant = np.column_stack([np.ones(n_people), confounds])
    return Problem(targets, with_constant, families, sites, shuffled, Prediction(**settings))
