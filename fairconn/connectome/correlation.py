"""Connectivity matrices. A region whose series is missing or flat has NaN in its row and column."""

from collections.abc import Iterable

import numpy as np

from fairconn.models.fisher import fisher_z


def usable_series(series: np.ndarray) -> np.ndarray:
    """Say which columns of (n_frames, n_series) have a value in every frame, and vary."""
    complete = np.isfinite(series).all(axis=0)
    varies = (series != series[:1]).any(axis=0)
    return complete & varies


def connectivity(series: np.ndarray, kind: str = "pearson", ridge: float = 0.1) -> np.ndarray:
    """Correlate every pair of regions.

    With S the covariance of the series, Pearson's correlation is ``S_ij / sqrt(S_ii S_jj)``. The partial correlation
    is FSLNets' ridge estimate::

        P    = inverse(S / rms(diag S) + ridge I)
        r_ij = -P_ij / sqrt(P_ii P_jj)

    Parameters
    ----------
    series : array of shape (n_frames, n_regions)
    kind : {"pearson", "partial"}
    ridge : float
        The partial correlation's penalty.

    Returns
    -------
    array of shape (n_regions, n_regions)
        With 1 on the diagonal. A region whose series has a gap, or is flat, has NaN in its row and column.
    """
    usable = usable_series(series)
    centred = series[:, usable].astype(float)
    centred -= centred.mean(axis=0)
    products = centred.T @ centred
    if kind == "partial" and usable.any():
        products = -_ridge_precision(products, ridge)
    scale = np.sqrt(np.abs(products.diagonal()))
    correlations = (products / np.outer(scale, scale)).clip(-1, 1)
    np.fill_diagonal(correlations, 1.0)
    if usable.all():
        return correlations
    matrix = np.full((len(usable), len(usable)), np.nan)
    matrix[np.ix_(usable, usable)] = correlations
    return matrix


def _ridge_precision(covariance: np.ndarray, ridge: float) -> np.ndarray:
    scaled = covariance / np.sqrt(np.mean(covariance.diagonal() ** 2))
    precision = np.linalg.inv(scaled + ridge * np.eye(len(scaled)))
    return (precision + precision.T) / 2  # round-off leaves the inverse slightly asymmetric


def mean_over_runs(values: Iterable[np.ndarray]) -> np.ndarray:
    """Take the plain mean of each entry over the runs that have it. An entry that no run has is NaN."""
    runs = np.stack(list(values))
    n_runs = np.isfinite(runs).sum(axis=0, dtype=runs.dtype)
    with np.errstate(invalid="ignore"):
        return np.nansum(runs, axis=0) / n_runs


def average_matrices(matrices: Iterable[np.ndarray]) -> np.ndarray:
    """Average correlation matrices as Fisher z, with equal weights, and return r."""
    mean = np.tanh(mean_over_runs(fisher_z(matrix) for matrix in matrices))
    # The clipped diagonal becomes exactly 1 again, and stays NaN for a region that no run has.
    np.fill_diagonal(mean, np.sign(mean.diagonal()))
    return mean
