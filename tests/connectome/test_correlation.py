"""Connectivity matrices, against their formulas."""

import numpy as np

from fairconn.connectome.correlation import connectivity


def test_ridge_partial_correlation():
    series = np.random.default_rng(0).standard_normal((90, 6)) * np.arange(1, 7)
    covariance = np.cov(series.T)
    scaled = covariance / np.sqrt(np.mean(np.diag(covariance) ** 2))
    precision = np.linalg.inv(scaled + 0.1 * np.eye(6))
    expected = -precision / np.sqrt(np.outer(np.diag(precision), np.diag(precision)))
    np.fill_diagonal(expected, 1)

    np.testing.assert_allclose(connectivity(series, "partial"), expected)
