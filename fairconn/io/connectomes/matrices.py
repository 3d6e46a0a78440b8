"""Ready-made connectivity matrices: triangles made square, and checks that they are what they are said to be."""

from functools import lru_cache

import numpy as np

from fairconn.errors import InputError
from fairconn.io.connectomes.source import File
from fairconn.models.prediction.features import count_regions

# Text files round their numbers, so neither symmetry nor the bound of 1 is exact.
_LARGEST_ASYMMETRY = 1e-3
_LARGEST_CORRELATION = 1.001
# Rounding and missing edges can take a true correlation matrix's smallest eigenvalue a little under 0.
_LOWEST_EIGENVALUE = -0.1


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
    values : array of shape (n_regions, n_regions) or (n_edges,)
        A symmetric matrix, a matrix with one triangle filled, or the upper triangle row by row.
    are_correlations : bool
        True for r, which cannot be over 1, and False for Fisher z.

    Returns
    -------
    float32 array of shape (n_regions, n_regions)
        NaN for infinite values and for regions without signal. The diagonal carries nothing.
    """
    matrix = _from_upper_triangle(values) if values.ndim == 1 else values.astype(np.float32)
    matrix[np.isinf(matrix)] = np.nan
    np.fill_diagonal(matrix, 0)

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
        largest = np.abs(without_nan).max()
        if largest > _LARGEST_CORRELATION:
            raise InputError(
                f"{file} holds {largest:.3g}, which is no correlation. For Fisher z, add --matrix-values z."
            )

    # Some tools write zeros for a region without signal.
    without_signal = ~without_nan.any(axis=0)
    matrix[without_signal, :] = np.nan
    matrix[:, without_signal] = np.nan
    return matrix


def check_triangle_order(file: File, correlations: np.ndarray) -> None:
    """Refuse a vector of correlations that is plainly the lower triangle, row by row, and not the upper.

    Only in the right order do correlations make a matrix without negative eigenvalues.
    """
    correlations = np.nan_to_num(correlations)
    as_upper = _from_upper_triangle(correlations)
    n_regions = len(as_upper)
    as_lower = np.eye(n_regions)
    as_lower[np.tril_indices(n_regions, -1)] = correlations  # eigvalsh reads the lower triangle alone

    # The diagonal of `as_upper` is 0. Ones there would add 1 to every eigenvalue.
    smallest_as_upper = np.linalg.eigvalsh(as_upper)[0] + 1
    if smallest_as_upper < _LOWEST_EIGENVALUE and np.linalg.eigvalsh(as_lower)[0] > _LOWEST_EIGENVALUE:
        raise InputError(
            f"{file} is a lower triangle, row by row. Give square matrices, or the upper triangle row by row."
        )


def _from_upper_triangle(edges: np.ndarray) -> np.ndarray:
    n_regions = count_regions(len(edges))
    matrix = np.zeros((n_regions, n_regions), np.float32)
    matrix.ravel()[upper_triangle(n_regions)] = edges
    return matrix + matrix.T
