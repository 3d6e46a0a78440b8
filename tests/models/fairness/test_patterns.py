"""The similarity of patterns, against the same correlation taken edge by edge."""

import numpy as np
import pytest

from fairconn.models import audit, cross_predict
from tests import naive


def test_pattern_similarity_equals_the_edgewise_formula(cohort, edges):
    people = cohort.people
    confounds = people[["age"]]
    options = {"model": "ridge", "confound_shape": "linear", "repeats": 1, "folds": 3, "permutations": 0}
    result = cross_predict(edges, people[["signal"]], confounds, **options)

    tables = audit(result, people, ("group", "B", "A"), patterns=True)

    matched_focal = tables["matches"]["focal_id"].to_numpy(int)
    similarities = []
    for split, penalty in zip(result.study.splits, result.results.penalties.ravel(), strict=True):
        train = np.setdiff1d(np.arange(len(people)), split.test)
        x = naive.residualise(edges, confounds.to_numpy(), train)
        y = naive.residualise(people["signal"].to_numpy(), confounds.to_numpy(), train)
        kernel = x @ x.T / (x[train] ** 2).sum(axis=1).mean()
        learned = x[train].T @ naive.kernel_ridge(kernel, y, train, train, penalty)
        tested = np.intersect1d(split.test, matched_focal)
        association = x[tested].T @ (y[tested] - y[tested].mean())
        similarities.append(np.corrcoef(learned, association)[0, 1])
    assert tables["pattern_similarity"]["focal"].item() == pytest.approx(np.mean(similarities), abs=1e-5)
