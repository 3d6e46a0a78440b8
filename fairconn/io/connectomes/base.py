"""What every reader of one person's file returns."""

from typing import NamedTuple

import numpy as np

GIGABYTE = 2**30
LARGEST_BYTES = GIGABYTE


class Array(NamedTuple):
    """One file's numbers, as the file arranges them.

    Attributes
    ----------
    values : array of shape (n_rows, n_columns) or (n_edges,)
        Time series, a square matrix, or one triangle of a matrix. NaN is missing.
    names : tuple of str, or None
        The regions' names, if the file has them.
    by_column : bool
        True where the file itself shows that its columns are the regions, as a header does.
    is_fisher_z : bool
        True where the format is known to hold Fisher z.
    """

    values: np.ndarray
    names: tuple[str, ...] | None = None
    by_column: bool = False
    is_fisher_z: bool = False
