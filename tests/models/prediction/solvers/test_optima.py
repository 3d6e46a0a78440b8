"""Each solver that is refitted reaches the optimum that scikit-learn finds."""

import numpy as np
import pytest
from scipy import stats
from sklearn import linear_model, svm

from fairconn.models.prediction.fitting import fit_fold, get_solver
from tests.models.prediction.simulated import SHAPES, simulate_fold


def svr_objective(edges, y, weights, intercept, cost, epsilon):
    beyond_tube = (np.abs(y - edges @ weights - intercept) - epsilon).clip(0)
    return weights @ weights / 2 + cost * beyond_tube.sum()


def elastic_net_objective(edges, y, weights, alpha, ratio):
    penalty = ratio * np.abs(weights).sum() + (1 - ratio) * weights @ weights / 2
    return ((y - edges @ weights) ** 2).mean() / 2 + alpha * penalty


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("cost", [0.01, 1, 30])
def test_svr_reaches_libsvms_objective(shape, cost):
    simulated = simulate_fold(*SHAPES[shape], missing=0.03, model="svr", svr_c=cost)
    fold = simulated.fold
    residual_edges = simulated.residual_edges

    (fit,) = fit_fold(get_solver("svr"), simulated.view)

    for target, present in enumerate(fold.present.T):
        edges = residual_edges[fold.train[present]]
        y = fold.y_train[present, target]
        epsilon = stats.iqr(y, interpolation="hazen") / 13.49
        libsvm = svm.SVR(kernel="linear", C=cost, epsilon=epsilon, tol=1e-6).fit(edges, y)
        weights = fit.solution.edge_weights(simulated.view)[:, target]
        intercept = fit.solution.intercept[target]
        best = svr_objective(edges, y, libsvm.coef_[0], libsvm.intercept_, cost, epsilon)
        assert svr_objective(edges, y, weights, intercept, cost, epsilon) == pytest.approx(best, rel=1e-3)
        np.testing.assert_allclose(fit.predicted[:, target], residual_edges[fold.test] @ weights + intercept, atol=1e-6)


@pytest.mark.parametrize("ratio", [0.05, 1.0])
def test_elastic_net_reaches_scikit_learns_objective(ratio):
    simulated = simulate_fold(120, 900, model="elastic-net", l1_ratios=[ratio])
    edges = simulated.residual_edges[simulated.fold.train]
    y = simulated.fold.y_train[:, 0]

    fit = next(fit_fold(get_solver("elastic-net"), simulated.view))

    # The objective is that of standardised data.
    weights = fit.solution.weights[:, 0] * edges.std() / y.std()
    edges = edges / edges.std()
    y = y / y.std()
    alpha = fit.penalties[0] / ratio
    theirs = linear_model.ElasticNet(alpha, l1_ratio=ratio, tol=1e-9, max_iter=10**5).fit(edges, y)
    best = elastic_net_objective(edges, y, theirs.coef_, alpha, ratio)
    assert weights.any()
    assert elastic_net_objective(edges, y, weights, alpha, ratio) == pytest.approx(best, rel=5e-4)


@pytest.mark.parametrize(
    ("model", "rule", "n_kept"),
    [("mlr", {"select_top": 12}, 12), ("mlr", {}, 300), ("cpm", {"select_share": 0.1}, 30)],
)
def test_least_squares_models_on_the_selected_edges(model, rule, n_kept):
    simulated = simulate_fold(90, 300, **rule)
    fold = simulated.fold
    edges = simulated.residual_edges
    y = fold.y_train[:, 0]
    r = stats.pearsonr(edges[fold.train], y[:, None], axis=0).statistic
    chosen = np.argsort(-np.abs(r))[:n_kept]
    design = edges[:, chosen]
    if model == "cpm":
        design = design @ np.column_stack([r[chosen] > 0, r[chosen] < 0])
    expected = linear_model.LinearRegression().fit(design[fold.train], y).predict(design[fold.test])

    fit = next(fit_fold(get_solver(model), simulated.view))

    np.testing.assert_allclose(fit.predicted[:, 0], expected, atol=1e-6)
