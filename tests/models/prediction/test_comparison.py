"""The test between two pipelines, and the summaries of a map."""

from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from fairconn.models.prediction.comparison import describe_maps, resampled_t


def test_the_resampled_t_is_the_ordinary_one_with_a_wider_error():
    differences = np.random.default_rng(0).normal(0.02, 0.05, 100)
    t = stats.ttest_1samp(differences, 0).statistic * np.sqrt(0.01 / (0.01 + 2 / 9))
    assert resampled_t(differences, test_to_train=1 / 9) == pytest.approx((t, 2 * stats.t.sf(abs(t), 99)))


def test_the_summaries_of_two_maps():
    shares = np.random.default_rng(0).normal(0, 0.01, (12, 50, 2)).astype(np.float32)
    r = shares.sum(axis=1)
    mirrored = np.column_stack([np.arange(6), np.arange(6, 12)])

    table = describe_maps({"main": shares}, ["x", "y"], np.arange(50), mirrored, seed=0)

    expected = {
        "variance": r.var(axis=0, ddof=1),
        "symmetry": stats.pearsonr(r[:6], r[6:]).statistic,
        "profile_distance": np.mean([np.linalg.norm(first - second) for first, second in combinations(r, 2)]),
        "map_distance": np.linalg.norm(r[:, 0] - r[:, 1]),
    }
    values = table.set_index("statistic")["value"]
    for statistic, value in expected.items():
        np.testing.assert_allclose(values[statistic], value, rtol=1e-4)
