"""Kernel ridge regression against CBIG's results, a naive refit and scikit-learn."""

import numpy as np
import pytest
from sklearn import linear_model

from fairconn.models.prediction import metrics
from fairconn.models.prediction.features import Features
from fairconn.models.prediction.fitting import fit_fold, get_solver
from fairconn.models.prediction.fold import Fold
from fairconn.models.prediction.kernel import Kernel
from fairconn.models.prediction.ridge import Ridge
from fairconn.models.prediction.view import View
from tests import naive
from tests.models.prediction.simulated import SHAPES, make_problem, simulate_fold


def test_kernel_ridge_reproduces_cbig(data):
    oracle = np.load(data / "oracles/cbig_kernel_ridge.npz")
    features = Features(oracle["features"], None, None, None)
    for number, tested in enumerate(oracle["test_mask"]):
        y = oracle["residual_y"][number][:, None]
        train = np.flatnonzero(~tested)
        test = np.flatnonzero(tested)
        fold = Fold(make_problem(y), train, test)
        fold.edge_basis = fold.edge_basis[:, :0]  # CBIG's kernel is not centred
        kernel = Kernel(View(features, fold), correlation=True)

        predicted = Ridge(kernel, y[train], oracle["penalty"][[number]]).solution.values[len(train) :]
        scores = metrics.score(y[test] - y[train].mean(), predicted - y[train].mean())

        np.testing.assert_allclose(predicted[:, 0], oracle["predicted"][test], atol=1e-6)
        np.testing.assert_allclose(scores.r, oracle["r"][number], atol=1e-6)
        np.testing.assert_allclose(scores.pcod, oracle["predictive_cod"][number], atol=1e-6)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("missing", "weighted"), [(0, False), (0.04, False), (0.04, True)])
@pytest.mark.parametrize("model", ["krr", "ridge"])
def test_a_fold_of_the_gram_matrix_equals_a_naive_refit(shape, missing, weighted, model):
    simulated = simulate_fold(*SHAPES[shape], missing, weighted)
    fold = simulated.fold
    edges = simulated.residual_edges
    kernels = {"krr": np.corrcoef(edges), "ridge": edges @ edges.T / (edges[fold.train] ** 2).sum(axis=1).mean()}

    (fit,) = fit_fold(get_solver(model), simulated.view)

    for target, raw in enumerate(fold.problem.targets.T):
        present = ~np.isnan(raw[fold.train])
        train = fold.train[present]
        y = naive.residualise(raw, simulated.confounds, train)
        weights = fold.weights[present] if weighted else None
        expected = naive.kernel_ridge(kernels[model], y, train, fold.test, fit.penalties[target], weights)
        np.testing.assert_allclose(fold.y_test[:, target], y[fold.test], atol=1e-9)
        np.testing.assert_allclose(fit.predicted[:, target], expected, atol=1e-7)


def test_a_target_that_many_lack_is_fitted_without_them():
    simulated = simulate_fold(120, 200, missing=0.4)
    fold = simulated.fold

    fits = list(fit_fold(get_solver("ridge"), simulated.view))

    assert [fit.view.fold.columns.tolist() for fit in fits] == [[0], [1], [2]]
    for fit, raw in zip(fits, fold.problem.targets.T, strict=True):
        train = fold.train[~np.isnan(raw[fold.train])]
        edges = naive.residualise(simulated.edges, simulated.confounds, train)
        y = naive.residualise(raw, simulated.confounds, train)
        alpha = fit.penalties[0] * (edges[train] ** 2).sum(axis=1).mean()
        expected = linear_model.Ridge(alpha).fit(edges[train], y[train]).predict(edges[fold.test])
        np.testing.assert_allclose(fit.predicted[:, 0], expected, atol=1e-8)
