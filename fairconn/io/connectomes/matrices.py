"""Ready-made connectivity matrices: half-filled ones made whole, and checks that they are what they are said to be."""

from functools import lru_cache

import numpy as np

from fairconn.errors import InputError
from fairconn.io.connectomes.source import File

# Text files round their numbers, so neither symmetry nor the bound of 1 is exact.
_LARGEST_ASYMMETRY = 1e-3
_LARGEST_CORRELATION = 1.001


@lru_cache(maxsize=2)
def upper_triangle(n_regions: int) -> np.ndarray:
    """Give the positions of the edges in a flattened square matrix: its upper triangle, row by row."""
    return np.flatnonzero(np.triu(np.ones((n_regions, n_regions), bool), 1))


def as_symmetric_matrix(file: File, values: np.ndarray, are_correlations: bool) -> np.ndarray:
    """Make a file's values a full, symmetric matrix, or refuse them.

    Parameters
    ----------
    file : File
        Where the values come from, for messages.
    values : array of shape (n_regions, n_regions)
        A symmetric matrix, or one with one triangle filled.
    are_correlations : bool
        True for r, which cannot be over 1, and False for Fisher z.

    Returns
    -------
    float32 array of shape (n_regions, n_regions)
        NaN for infinite values and for regions without signal. The diagonal carries nothing.
    """
    matrix = values.astype(np.float32)
    np.fill_diagonal(matrix, 0)
    is_missing = ~np.isfinite(matrix)
    without_nan = matrix
    if is_missing.any():
        matrix[is_missing] = np.nan
        without_nan = np.nan_to_num(matrix)

    if np.abs(without_nan - without_nan.T).max() > _LARGEST_ASYMMETRY:
        has_upper = np.triu(without_nan).any()
        has_lower = np.tril(without_nan).any()
        if has_upper and has_lower:
            raise InputError(
                f"{file} is not symmetric, so it is no correlation matrix. For time series, use --timeseries."
            )
        triangle = np.triu(matrix) if has_upper else np.tril(matrix)
        matrix = triangle + triangle.T
        without_nan = np.nan_to_num(matrix)

    if are_correlations:
        check_correlations(file, without_nan)

    # Some tools write zeros for a region without signal.
    without_signal = ~without_nan.any(axis=0)
    matrix[without_signal, :] = np.nan
    matrix[:, without_signal] = np.nan
    return matrix


def check_correlations(file: File, values: np.ndarray) -> None:
    """Refuse values that are said to be correlations, and are over 1."""
    sizes = np.abs(values)
    largest = sizes.max()
    if not np.isfinite(largest):
        largest = sizes[np.isfinite(sizes)].max(initial=0)
    if largest > _LARGEST_CORRELATION:
        raise InputError(f"{file} holds {largest:.3g}, which is no correlation. For Fisher z, add --matrix-values z.")
