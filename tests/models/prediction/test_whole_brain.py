"""The results of cross-validation: their patterns, and how blocks of splits add up."""

import numpy as np
import pytest
from sklearn import linear_model

from fairconn.models.prediction.features import prepare_features
from fairconn.models.prediction.fitting import get_solver
from fairconn.models.prediction.splits import family_splits
from fairconn.models.prediction.whole_brain import SplitResults, predict_splits, training_rows
from tests import naive
from tests.models.prediction.simulated import make_problem, simulate_fold


def test_patterns_are_the_means_of_each_splits_weights_and_haufe_pattern(cohort, edges):
    y = cohort.people["signal"].to_numpy()
    age = cohort.people[["age"]].to_numpy()
    problem = make_problem(y[:, None], age, inner_folds=3)
    features = prepare_features(edges)
    splits = family_splits(problem.families, n_folds=3, repeats=1, seed=0)

    results = predict_splits(get_solver("ridge"), features, problem, splits)

    weights = []
    haufe = []
    for split, penalty in zip(splits, results.penalties[:, 0], strict=True):
        train = training_rows(problem, split)
        training_edges = naive.residualise(edges, age, train)[train]
        alpha = penalty * (training_edges**2).sum(axis=1).mean()
        model = linear_model.Ridge(alpha).fit(training_edges, naive.residualise(y, age, train)[train])
        fitted = model.predict(training_edges)
        weights.append(model.coef_)
        haufe.append(training_edges.T @ fitted / (fitted**2).sum())
    patterns = results.patterns(features, correlation=False)
    np.testing.assert_allclose(patterns.weights[:, 0], np.mean(weights, axis=0), atol=1e-5)
    np.testing.assert_allclose(patterns.haufe[:, 0], np.mean(haufe, axis=0), atol=1e-5)


@pytest.mark.parametrize("model", ["krr", "cpm"])
def test_blocks_of_splits_that_went_through_files_join_into_the_whole(tmp_path, model):
    view = simulate_fold(90, 45, missing=0.04, draws=5).view
    problem = view.fold.problem
    splits = family_splits(problem.families, n_folds=3, repeats=2, seed=0)
    whole = predict_splits(get_solver(model), view.features, problem, splits)

    blocks = []
    for some_splits in (splits[:2], splits[2:]):
        results = predict_splits(get_solver(model), view.features, problem, some_splits)
        np.savez(tmp_path / "block.npz", **vars(results))
        with np.load(tmp_path / "block.npz") as stored:
            blocks.append(SplitResults(**stored))
    joined = SplitResults.join(blocks)

    np.testing.assert_array_equal(joined.tests().p_r, whole.tests().p_r)
    for name, array in vars(whole).items():
        np.testing.assert_allclose(getattr(joined, name), array, atol=1e-12)
