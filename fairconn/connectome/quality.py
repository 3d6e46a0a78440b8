"""The quality of a cohort's connectomes.

Throughout, `edges` has shape (n_people, n_edges), with NaN where an edge is missing. It may be too large to copy, so
it is read in blocks.
"""

from typing import NamedTuple

import numpy as np

# A connectome is outlying when its likeness is this many robust SDs under the median.
OUTLYING_Z = 4
# A normal distribution's SD, in median absolute deviations.
_SD_PER_MAD = 1.4826
_BLOCK_VALUES = 2**18
_FEWEST_COLUMNS_AT_ONCE = 16
_PEOPLE_AT_ONCE = 64
_FEWEST_TO_CORRELATE = 4
# A centred sum of squares below this share of the raw one is round-off.
_ROUND_OFF = 1e-12


class Likeness(NamedTuple):
    """How each person's connectome compares with the cohort's. Every field has shape (n_people,).

    Attributes
    ----------
    r
        The correlation with the mean connectome, across the edges.
    outlying
        Whether that is outlyingly low.
    missing_share
        The share of the person's edges that are missing.
    """

    r: np.ndarray
    outlying: np.ndarray
    missing_share: np.ndarray


def qc_fc(edges: np.ndarray, motion: np.ndarray) -> np.ndarray:
    """Correlate each edge, across people, with their (n_people,) mean framewise displacement."""
    return _correlate(edges, motion)


def distance_dependence(correlations: np.ndarray, distances: np.ndarray) -> float:
    """Correlate the edges' QC-FC with their lengths. Both have shape (n_edges,)."""
    return _correlate(correlations[:, None], distances).item()


def likeness(edges: np.ndarray) -> Likeness:
    """Compare each person's connectome with the cohort's mean."""
    n_people, n_edges = edges.shape
    sums = np.zeros(n_edges)
    counts = np.zeros(n_edges, int)
    missing_share = np.empty(n_people)
    for start in range(0, n_people, _PEOPLE_AT_ONCE):
        people = slice(start, start + _PEOPLE_AT_ONCE)
        sums += np.nansum(edges[people], axis=0, dtype=float)
        counts += np.isfinite(edges[people]).sum(axis=0)
        missing_share[people] = np.isnan(edges[people]).mean(axis=1)
    mean_connectome = sums / np.where(counts > 0, counts, np.nan)

    r = _correlate(edges.T, mean_connectome)
    below_median = np.nanmedian(r) - r
    outlying = below_median > OUTLYING_Z * _SD_PER_MAD * np.nanmedian(np.abs(below_median))
    return Likeness(r, outlying, missing_share)


def _correlate(columns: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """Compute Pearson's r of each column x with the vector y, over the n rows that both have.

    With S a sum over those rows::

        r = (S_xy - S_x S_y / n) / sqrt((S_xx - S_x^2 / n) (S_yy - S_y^2 / n))

    It is NaN for under four rows, and where x or y is constant.
    """
    has_y = np.isfinite(vector)
    mean_y = vector[has_y].sum() / max(has_y.sum(), 1)
    y = np.where(has_y, vector - mean_y, 0)  # centring protects the precision of the sums
    # These are 0 where y is missing, and x is 0 where it is missing, so each product sums over the rows with both.
    one_y_yy = np.array([has_y, y, y**2])
    one_y = one_y_yy[:2]
    one = one_y_yy[0]

    n, sum_x, sum_y, sum_xx, sum_yy, sum_xy = np.empty((6, columns.shape[1]))
    step = max(_FEWEST_COLUMNS_AT_ONCE, _BLOCK_VALUES // len(vector))
    for start in range(0, columns.shape[1], step):
        block = slice(start, start + step)
        x = columns[:, block].astype(float)
        has_x = np.isfinite(x)
        x[~has_x] = 0
        n[block], sum_y[block], sum_yy[block] = one_y_yy @ has_x.astype(float)
        sum_x[block], sum_xy[block] = one_y @ x
        sum_xx[block] = one @ x**2

    with np.errstate(invalid="ignore", divide="ignore"):
        centred_xx = sum_xx - sum_x**2 / n
        centred_yy = sum_yy - sum_y**2 / n
        centred_xy = sum_xy - sum_x * sum_y / n
        both_vary = (centred_xx > _ROUND_OFF * sum_xx) & (centred_yy > _ROUND_OFF * sum_yy)
        defined = both_vary & (n >= _FEWEST_TO_CORRELATE)
        return np.where(defined, centred_xy / np.sqrt(centred_xx * centred_yy), np.nan)
