"""Ridge's closed-form held-out errors against refitting."""

import numpy as np
import pytest

from fairconn.models import cross_predict
from fairconn.models.prediction.fold import Fold
from fairconn.models.prediction.kernel import Kernel
from fairconn.models.prediction.ridge import PENALTIES
from fairconn.models.prediction.tuning import held_out_errors
from fairconn.models.prediction.view import View
from tests import naive
from tests.models.prediction.simulated import SHAPES, simulate_fold


def refitted_errors(kernel, covariates, y, penalty, held_out):
    """The held-out residuals of kernel ridge regression with unpenalised covariates."""
    kept = ~held_out
    inverse = np.linalg.inv(kernel[np.ix_(kept, kept)] + penalty * np.eye(kept.sum()))
    slopes = np.linalg.pinv(covariates[kept].T @ inverse @ covariates[kept]) @ covariates[kept].T @ inverse @ y[kept]
    dual = inverse @ (y[kept] - covariates[kept] @ slopes)
    return y[held_out] - covariates[held_out] @ slopes - kernel[np.ix_(held_out, kept)] @ dual


@pytest.mark.parametrize("shape", ["few edges", "many edges"])
@pytest.mark.parametrize("inner_folds", [0, 4])
@pytest.mark.parametrize("lone_level", [False, True])
def test_closed_form_tuning_equals_refitting_with_covariates(shape, inner_folds, lone_level):
    simulated = simulate_fold(*SHAPES[shape], inner_folds=inner_folds)
    problem = simulated.fold.problem
    alone = np.zeros(problem.n_people, bool)
    if lone_level:
        alone[40] = True
        problem.confounds[:, -1] = alone
    fold = Fold(problem, simulated.fold.train, simulated.fold.test)
    penalties = PENALTIES[2:13:2]

    edges = naive.residualise(simulated.edges, problem.confounds[:, 1:], fold.train)[fold.train]
    edges[alone[fold.train]] = np.nan  # the only member of a level has no residual edges
    kernel = np.nan_to_num(np.corrcoef(edges))
    y = fold.y_train / fold.y_train.std(axis=0)
    expected = np.zeros((len(penalties), problem.n_targets))
    for row, penalty in enumerate(penalties):
        for label in np.unique(fold.tuning_labels):
            held_out = fold.tuning_labels == label
            errors = refitted_errors(kernel, problem.confounds[fold.train], y, penalty, held_out)
            # A level that nobody trains on has no prediction, and does not count.
            expected[row] += (errors[~alone[fold.train][held_out]] ** 2).sum(axis=0)

    errors = held_out_errors(Kernel(View(simulated.view.features, fold), correlation=True), fold.y_train, penalties)
    np.testing.assert_allclose(errors, expected, rtol=2e-3)


def test_tuning_does_not_overfit_noise():
    rng = np.random.default_rng(0)
    edges = rng.standard_normal((200, 1500))
    targets = rng.standard_normal((200, 8))
    confounds = rng.standard_normal((200, 3))

    accuracy = cross_predict(edges, targets, confounds, repeats=1, permutations=0).accuracy

    assert accuracy["pcod"].mean() > -0.02
    assert accuracy["median_penalty"].median() > 5


def test_edges_that_carry_nothing_give_the_errors_of_the_confounds_alone():
    simulated = simulate_fold(90, 20)
    fold = simulated.fold
    one_edge = simulated.view.restricted(np.array([0]))  # of which nothing is left once a person's mean is taken off
    y = fold.y_train / fold.y_train.std(axis=0)
    no_kernel = np.zeros((fold.n_train, fold.n_train))
    expected = np.zeros(fold.problem.n_targets)
    for label in np.unique(fold.tuning_labels):
        errors = refitted_errors(no_kernel, fold.problem.confounds[fold.train], y, 1, fold.tuning_labels == label)
        expected += (errors**2).sum(axis=0)

    errors = held_out_errors(Kernel(one_edge, correlation=True), fold.y_train, PENALTIES)

    np.testing.assert_allclose(errors, np.tile(expected, (len(PENALTIES), 1)), rtol=1e-4)
