"""The scores of folds that are too small or constant, and the table of accuracy."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fairconn.models.inference import Interval, fdr
from fairconn.models.prediction.accuracy import PermutationTests, accuracy_table
from fairconn.models.prediction.metrics import NullScores, Scores, score


def test_a_constant_prediction_has_r_0_and_a_degenerate_fold_has_no_score():
    varied = [1.0, -2, 3, 0]
    observed = np.column_stack([varied, [2.0, 2, 2, 2], [1.0, 2, np.nan, np.nan]])
    predicted = np.column_stack([np.zeros(4), varied, varied])

    scores = score(observed, predicted)

    np.testing.assert_array_equal(scores.r, [0, np.nan, np.nan])
    np.testing.assert_array_equal(scores.pcod, [0, np.nan, np.nan])
    np.testing.assert_array_equal(scores.mae, [1.5, np.nan, np.nan])


def test_a_target_is_predictable_only_with_a_small_q_and_an_r_above_015():
    r = np.array([0.5, 0.1, 0.3])
    null_r = np.zeros((3, 99))
    null_r[2, :9] = 0.4
    scores = Scores(r=r, pcod=r**2, nrmsd=np.ones(3), mae=np.ones(3))

    tests = PermutationTests.of(scores, NullScores(null_r, np.ones((3, 99))))

    table = accuracy_table(["strong", "weak", "chance"], np.full(3, 50), scores, Interval(r, r), tests)

    np.testing.assert_allclose(table["p"], [0.01, 0.01, 0.1])
    np.testing.assert_allclose(table["q"], [0.015, 0.015, 0.1])
    assert table["predictable"].tolist() == [True, False, False]

    within_fold_r = np.array([0.1, 0.16, 0.3])
    table = accuracy_table(["strong", "weak", "chance"], np.full(3, 50), scores, Interval(r, r), tests, within_fold_r)
    assert table["predictable"].tolist() == [True, True, False]


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30))
def test_fdr_is_benjamini_hochberg(p):
    np.testing.assert_allclose(fdr([*p, np.nan])[:-1], stats.false_discovery_control(p), atol=1e-12)
