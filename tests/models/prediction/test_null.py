"""The scores of shuffled targets against refitting each shuffle."""

import numpy as np
import pytest
from scipy import stats

from fairconn.models.prediction import metrics
from fairconn.models.prediction.fitting import fit_fold, get_solver
from fairconn.models.prediction.null import null_scores
from fairconn.models.prediction.solution import Penalty
from fairconn.models.prediction.view import View
from tests import naive
from tests.models.prediction.simulated import N_TARGETS, SHAPES, simulate_fold


def significant_edges(edges, y, freedom, p=0.01):
    r = stats.pearsonr(edges, y, axis=0).statistic
    t = np.abs(r) * np.sqrt(freedom / (1 - r**2))
    return np.flatnonzero(2 * stats.t.sf(t, freedom) < p)


@pytest.mark.parametrize("model", ["krr", "ridge", "svr", "cpm"])
@pytest.mark.parametrize("shape", ["few edges", "many edges"])
def test_null_predictions_are_refits_with_the_penalty_held(model, shape):
    simulated = simulate_fold(*SHAPES[shape], missing=0.04, draws=4)
    solver = get_solver(model)
    fit = next(fit_fold(solver, simulated.view))
    fold = fit.view.fold
    train = fold.train[fold.present[:, 0]]
    edges = naive.residualise(simulated.edges, simulated.confounds, train)
    shuffles = naive.residualise(fold.problem.shuffled[0].astype(float), simulated.confounds, train)
    shuffles[np.isnan(fold.problem.targets[:, 0])] = np.nan
    tolerance = 0.03 if model == "svr" else 1e-3

    null = null_scores(fit, weights=np.ones(N_TARGETS))

    for draw in range(4):
        y = shuffles[:, [draw]]
        view = View(simulated.view.features, fold)
        if model == "cpm":  # the constant, three confounds and the edge each take a degree of freedom
            view = view.restricted(significant_edges(edges[train], y[train], freedom=len(train) - 5))
        refit = next(solver.path(view, y[fold.train], [[Penalty(fit.penalties[0])]]))
        expected = metrics.score(y[fold.test], refit.values[fold.n_train :])
        np.testing.assert_allclose(null.r[0, draw], expected.r, atol=tolerance)
        np.testing.assert_allclose(null.nrmsd[0, draw], expected.nrmsd, atol=tolerance)
