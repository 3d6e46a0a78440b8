"""Natural cubic splines, by which a continuous confound may have a curved effect."""

import numpy as np

# A spline with two knots is a straight line.
_LEAST_KNOTS = 3
_MOST_KNOTS = 12
# All the splines together may add one column for this many people.
_PEOPLE_PER_COLUMN = 10
# About this many people lie beyond each outer knot, so that no fold has to guess the curve's end from one or two.
_PEOPLE_BEYOND = 4


def count_knots(n_people: int, n_splines: int) -> int:
    """Choose the number of knots for each of a cohort's splines.

    A larger cohort detects a smaller remainder of a curve, so the number grows as the fourth root of its size: 3 knots
    for 20 people, 4 for 100, 6 for 500 and 11 for 5,000. Many splines in a small cohort get fewer.
    """
    wanted = round(1.3 * n_people**0.25)
    spare_columns = n_people // (_PEOPLE_PER_COLUMN * max(n_splines, 1))
    return min(wanted, 2 + spare_columns, _MOST_KNOTS)


def place_knots(values: np.ndarray, n_knots: int, training_sets: list[np.ndarray]) -> list[float]:
    """Spread knots evenly over the ranks of a confound's different values.

    Parameters
    ----------
    values : ndarray of shape (n_people,)
    n_knots : int
    training_sets : list of ndarray of int
        The rows of each set on which the spline will be fitted. The knots lie in the range that all of these cover,
        because a cubic piece that no training person pins down can take any value.

    Returns
    -------
    list of float
        In rising order. It is empty where the values allow only a straight line.
    """
    low = -np.inf
    high = np.inf
    for rows in training_sets:
        ordered = np.sort(values[rows])
        margin = min(_PEOPLE_BEYOND, len(ordered) // 10)
        low = max(low, ordered[margin])
        high = min(high, ordered[-1 - margin])
    distinct = np.unique(values[(values >= low) & (values <= high)])
    n_knots = min(n_knots, len(distinct))
    if n_knots < _LEAST_KNOTS:
        return []
    return np.quantile(distinct, np.linspace(0, 1, n_knots)).tolist()


def spline_basis(values: np.ndarray, knots: list[float]) -> np.ndarray:
    """Return (n_people, n_knots - 1) columns which, with a constant, span the natural cubic splines on some knots.

    With the knots k_1 to k_K scaled to run from 0 to 1, the columns are x and, for j up to K - 2 (Hastie, Tibshirani
    and Friedman 2009, equation 5.4)::

        d_j(x) - d_(K-1)(x)        d_j(x) = ((x - k_j)+^3 - (x - k_K)+^3) / (k_K - k_j)

    Every such spline goes on as a straight line beyond the outer knots.
    """
    span = knots[-1] - knots[0]
    x = (values[:, None] - knots[0]) / span
    scaled_knots = (np.array(knots) - knots[0]) / span
    cubes = (x - scaled_knots).clip(0) ** 3
    d = (cubes[:, :-1] - cubes[:, -1:]) / (1 - scaled_knots[:-1])
    return np.hstack([x, d[:, :-1] - d[:, -1:]])
