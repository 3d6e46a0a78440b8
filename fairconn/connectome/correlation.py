"""Connectivity matrices. A region whose series is missing or flat has NaN in its row and column."""

from collections.abc import Iterable

import numpy as np

# One perfect correlation would otherwise be an infinite edge.
LARGEST_R = 1 - 1e-6


def connectivity(series: np.ndarray, kind: str = "pearson", ridge: float = 0.1) -> np.ndarray:
    """The (regions, regions) correlations of (frames, regions).

    `partial` is FSLNets' ridge partial correlation: the inverse of S / rms(diag S) + ridge I, normalised.
    """
    usable = np.isfinite(series).all(axis=0) & (series != series[:1]).any(axis=0)
    centred = series[:, usable].astype(float)
    centred -= centred.mean(axis=0)
    products = centred.T @ centred
    if kind == "partial" and usable.any():
        scaled = products / np.sqrt(np.mean(products.diagonal() ** 2))
        products = -np.linalg.inv(scaled + ridge * np.eye(len(scaled)))
        products = (products + products.T) / 2
    spread = np.sqrt(np.abs(products.diagonal()))
    correlations = (products / np.outer(spread, spread)).clip(-1, 1)
    np.fill_diagonal(correlations, 1.0)
    if usable.all():
        return correlations
    matrix = np.full((len(usable), len(usable)), np.nan)
    matrix[np.ix_(usable, usable)] = correlations
    return matrix


def fisher_z(r: np.ndarray) -> np.ndarray:
    return np.arctanh(np.clip(r, -LARGEST_R, LARGEST_R))


def mean_over_runs(values: Iterable[np.ndarray]) -> np.ndarray:
    """The plain mean of each entry over the runs that have it."""
    stack = np.stack(list(values))
    with np.errstate(invalid="ignore"):
        return np.nansum(stack, axis=0) / np.isfinite(stack).sum(axis=0, dtype=stack.dtype)


def average_matrices(matrices: Iterable[np.ndarray]) -> np.ndarray:
    """Average correlations as Fisher z, with equal weights, and return r."""
    mean = np.tanh(mean_over_runs(map(fisher_z, matrices)))
    np.fill_diagonal(mean, np.sign(mean.diagonal()))
    return mean
