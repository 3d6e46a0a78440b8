"""Every solver against an oracle, a naive refit or scikit-learn's optimum."""

import numpy as np
import pytest
from scipy import stats
from sklearn import linear_model, svm

from fairconn.models import cross_predict
from fairconn.models.prediction import metrics
from fairconn.models.prediction.features import Features, prepare_features
from fairconn.models.prediction.fitting import fit_fold, get_solver
from fairconn.models.prediction.fold import Fold, Problem
from fairconn.models.prediction.kernel import Kernel
from fairconn.models.prediction.null import null_scores
from fairconn.models.prediction.ridge import PENALTIES, Ridge
from fairconn.models.prediction.solution import Penalty
from fairconn.models.prediction.tuning import held_out_errors
from fairconn.models.prediction.view import View
from fairconn.settings.group import Prediction
from tests import naive

SHAPES = {"few edges": (90, 20), "many edges": (90, 300), "single precision": (480, 600)}


def make_view(n_people, n_edges, missing=0.0, weights=False, draws=0, **settings):
    rng = np.random.default_rng(n_people + n_edges)
    confounds = np.column_stack([rng.standard_normal((n_people, 2)), rng.integers(2, size=n_people)])
    edges = 0.3 + 0.2 * (rng.standard_normal((n_people, n_edges)) + confounds @ rng.standard_normal((3, n_edges)))
    y = 50 + edges[:, :10] @ rng.standard_normal((10, 3)) + confounds[:, :1] + 0.3 * rng.standard_normal((n_people, 3))
    y[rng.random(y.shape) < missing] = np.nan
    families, shuffled = (
        rng.integers(n_people // 2, size=n_people),
        rng.standard_normal((3, n_people, draws), np.float32),
    )
    shuffled[np.isnan(y.T)] = 0
    problem = Problem(
        y, np.column_stack([np.ones(n_people), confounds]), families, None, shuffled, Prediction(**settings)
    )
    train, test = np.arange(20, n_people), np.arange(20)
    fold = Fold(problem, train, test, weights=rng.uniform(0.3, 3, len(train)) if weights else None)
    return View(prepare_features(edges), fold), naive.residualise(edges, confounds, train), confounds


def test_kernel_ridge_reproduces_cbig(data):
    oracle = np.load(data / "oracles/cbig_kernel_ridge.npz")
    edges = oracle["features"]
    for number, tested in enumerate(oracle["test_mask"]):
        y, train, test = (
            oracle["residual_y"][number][:, None],
            np.flatnonzero(~tested),
            np.flatnonzero(tested),
        )
        fold = Fold(
            Problem(y, np.ones((len(y), 1)), np.arange(len(y)), None, np.empty((1, len(y), 0)), Prediction()),
            train,
            test,
        )
        fold.edge_basis = fold.edge_basis[:, :0]  # CBIG's kernel is not centred
        kernel = Kernel(View(Features(edges, None, None, None), fold), correlation=True)
        predicted = Ridge(kernel, y[train], oracle["penalty"][[number]]).solution.values[len(train) :]
        np.testing.assert_allclose(predicted[:, 0], oracle["predicted"][test], atol=1e-6)
        scores = metrics.score(y[test] - y[train].mean(), predicted - y[train].mean())
        found = [scores.r[0], scores.pcod[0]]
        np.testing.assert_allclose(found, [oracle["r"][number], oracle["predictive_cod"][number]], atol=1e-6)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("missing", "weights"), [(0, False), (0.04, False), (0.04, True)])
@pytest.mark.parametrize("model", ["krr", "ridge"])
def test_gram_space_fold_equals_a_naive_refit(shape, missing, weights, model):
    view, residual, confounds = make_view(*SHAPES[shape], missing, weights)
    (fit,), fold = fit_fold(get_solver(model), view), view.fold
    linear = residual @ residual.T / (residual[fold.train] ** 2).sum(axis=1).mean()
    for target, raw in enumerate(fold.problem.targets.T):
        seen = ~np.isnan(raw[fold.train])
        y = naive.residualise(raw, confounds, fold.train[seen])
        kernel, own = (
            np.corrcoef(residual) if model == "krr" else linear,
            fold.weights[seen] if weights else None,
        )
        np.testing.assert_allclose(fold.y_test[:, target], y[fold.test], atol=1e-9)
        expected = naive.kernel_ridge(kernel, y, fold.train[seen], fold.test, fit.penalties[target], own)
        np.testing.assert_allclose(fit.predicted[:, target], expected, atol=1e-7)


def test_a_target_that_many_lack_is_fitted_without_them():
    view, _, confounds = make_view(120, 200, missing=0.4)
    for fit in fit_fold(get_solver("ridge"), view):
        raw = view.fold.problem.targets[:, fit.view.fold.columns[0]]
        train = view.fold.train[~np.isnan(raw[view.fold.train])]
        edges, y = (naive.residualise(values, confounds, train) for values in (view.features.edges, raw))
        model = linear_model.Ridge(fit.penalties[0] * (edges[train] ** 2).sum(axis=1).mean()).fit(
            edges[train], y[train]
        )
        np.testing.assert_allclose(fit.predicted[:, 0], model.predict(edges[view.fold.test]), atol=1e-8)


@pytest.mark.parametrize("shape", ["few edges", "many edges"])
@pytest.mark.parametrize("inner_folds", [0, 4])
@pytest.mark.parametrize("lone_level", [False, True])
def test_closed_form_tuning_equals_refitting_with_covariates(shape, inner_folds, lone_level):
    view, _, confounds = make_view(*SHAPES[shape], inner_folds=inner_folds)
    if lone_level:
        view.fold.problem.confounds[:, 3] = confounds[:, 2] = np.arange(90) == 40
        view = View(view.features, Fold(view.fold.problem, view.fold.train, view.fold.test))
    fold, penalties = view.fold, PENALTIES[2:13:2]
    residual = naive.residualise(view.features.edges, confounds, fold.train)[fold.train]
    residual[np.abs(residual).max(axis=1) < 1e-9] = np.nan
    kernel, covariates = np.nan_to_num(np.corrcoef(residual)), fold.problem.confounds[fold.train]
    y, expected = fold.y_train / fold.y_train.std(axis=0), np.zeros((len(penalties), 3))
    for row, penalty in enumerate(penalties):
        for held in (fold.tuning_labels == label for label in np.unique(fold.tuning_labels)):
            inverse, own = (
                np.linalg.inv(kernel[np.ix_(~held, ~held)] + penalty * np.eye((~held).sum())),
                covariates[~held],
            )
            slopes = np.linalg.pinv(own.T @ inverse @ own) @ own.T @ inverse @ y[~held]
            errors = (
                y[held] - covariates[held] @ slopes - kernel[np.ix_(held, ~held)] @ inverse @ (y[~held] - own @ slopes)
            )
            # A level that nobody trains on has no prediction, and does not count.
            expected[row] += (errors[(covariates[held, 3] == 0) | (not lone_level)] ** 2).sum(axis=0)
    np.testing.assert_allclose(held_out_errors(Kernel(view, True), fold.y_train, penalties), expected, rtol=2e-3)


def test_tuning_does_not_overfit_noise():
    rng = np.random.default_rng(0)
    result = cross_predict(
        rng.standard_normal((200, 1500)),
        rng.standard_normal((200, 8)),
        rng.standard_normal((200, 3)),
        repeats=1,
        permutations=0,
    )
    assert result.accuracy["pcod"].mean() > -0.02 and result.accuracy["median_penalty"].median() > 5


@pytest.mark.parametrize("model", ["krr", "ridge", "svr", "cpm"])
@pytest.mark.parametrize("shape", ["few edges", "many edges"])
def test_null_predictions_are_refits_with_the_penalty_held(model, shape):
    view, _, confounds = make_view(*SHAPES[shape], missing=0.04, draws=4)
    fit = next(fit_fold(get_solver(model), view))
    fold, train = fit.view.fold, fit.view.fold.train[fit.view.fold.present[:, 0]]
    y = naive.residualise(fold.problem.shuffled[0].astype(float), confounds, train)
    null = null_scores(fit, np.ones(3, bool))
    found = np.array([null.r[0], null.nrmsd[0]])
    for draw, values in enumerate(y.T):
        own = np.where(fold.present[:, :1], values[fold.train, None], np.nan)
        refitted = View(view.features, fold)
        if model == "cpm":
            residual = naive.residualise(view.features.edges, confounds, train)[train]
            r = stats.pearsonr(residual, own, axis=0).statistic
            refitted = refitted.restricted(
                np.flatnonzero(
                    2 * stats.t.sf(np.abs(r) * np.sqrt((len(train) - 5) / (1 - r**2)), len(train) - 5) < 0.01
                )
            )
        predicted = next(get_solver(model).path(refitted, own, [[Penalty(fit.penalties[0])]])).values[fold.n_train :]
        scores = metrics.score(np.where(np.isnan(fold.y_test[:, :1]), np.nan, values[fold.test, None]), predicted)
        expected = [scores.r[0], scores.nrmsd[0]]
        np.testing.assert_allclose(found[:, draw], expected, atol=0.03 if model == "svr" else 1e-3)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("cost", [0.01, 1, 30])
def test_svr_reaches_libsvms_objective(shape, cost):
    view, residual, _ = make_view(*SHAPES[shape], missing=0.03, model="svr", svr_c=cost)
    (fit,) = fit_fold(get_solver("svr"), view)
    for target, y in enumerate(view.fold.y_train.T):
        edges, y = residual[view.fold.train][~np.isnan(y)], y[~np.isnan(y)]
        tube = stats.iqr(y, interpolation="hazen") / 13.49
        theirs = svm.SVR(kernel="linear", C=cost, epsilon=tube, tol=1e-6).fit(edges, y)
        weights, intercept = fit.solution.edge_weights(view)[:, target], fit.solution.intercept[target]
        ours, best = (
            w @ w / 2 + cost * (np.abs(y - edges @ w - b) - tube).clip(0).sum()
            for w, b in ((weights, intercept), (theirs.coef_[0], theirs.intercept_))
        )
        assert ours == pytest.approx(best, rel=1e-3)
        np.testing.assert_allclose(fit.predicted[:, target], residual[view.fold.test] @ weights + intercept, atol=1e-6)


@pytest.mark.parametrize("ratio", [0.05, 1.0])
def test_elastic_net_reaches_scikit_learns_objective(ratio):
    view, residual, _ = make_view(120, 900, model="elastic-net", l1_ratios=[ratio])
    fit = next(fit_fold(get_solver("elastic-net"), view))
    edges, y = residual[view.fold.train], view.fold.y_train[:, 0]
    weights, alpha = fit.solution.weights[:, 0] * edges.std() / y.std(), fit.penalties[0] / ratio
    edges, y = edges / edges.std(), y / y.std()
    best = linear_model.ElasticNet(alpha, l1_ratio=ratio, tol=1e-9, max_iter=10**5).fit(edges, y).coef_
    ours, theirs = (
        ((y - edges @ w) ** 2).mean() / 2 + alpha * (ratio * np.abs(w).sum() + (1 - ratio) * w @ w / 2)
        for w in (weights, best)
    )
    assert weights.any() and ours == pytest.approx(theirs, rel=5e-4)


@pytest.mark.parametrize(
    ("model", "rule", "count"),
    [("mlr", {"select_top": 12}, 12), ("mlr", {}, 300), ("cpm", {"select_share": 0.1}, 30)],
)
def test_least_squares_models_on_the_selected_edges(model, rule, count):
    view, residual, _ = make_view(90, 300, **rule)
    fit, train = next(fit_fold(get_solver(model), view)), view.fold.train
    y = view.fold.y_train[:, 0]
    r = stats.pearsonr(residual[train], y[:, None], axis=0).statistic
    chosen = np.argsort(-np.abs(r))[:count]
    design = (
        residual[:, chosen] if model == "mlr" else residual[:, chosen] @ np.column_stack([r[chosen] > 0, r[chosen] < 0])
    )
    expected = linear_model.LinearRegression().fit(design[train], y).predict(design[view.fold.test])
    np.testing.assert_allclose(fit.predicted[:, 0], expected, atol=1e-6)
