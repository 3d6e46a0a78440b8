"""Accuracy with its 95% interval, overall or within a group of people.

An interval is for the accuracy on new people from the same population.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from fairconn.models.inference import Interval, clustered_squares
from fairconn.models.moments import Moments

# No accuracy is given for fewer people than this, because the report may be shared.
LEAST_DESCRIBED = 5
# In cross-validation any two people meet twice, each training the other's prediction. That can double the variance.
CROSS_VALIDATED = 2.0
# A model that was fitted on another cohort is fixed.
FIXED_MODEL = 1.0

_UPPER_QUANTILE = 0.975
_LARGEST_R = 1 - 1e-12
_GROUP_COLUMNS = ("column", "group", "target", "n", "r", "r_ci_low", "r_ci_high", "mae", "mae_ci_low", "mae_ci_high")


class Group(NamedTuple):
    """Some people: the column that defines them, their name, and a mask of shape (n_people,)."""

    column: str
    name: str
    members: np.ndarray


def r_interval(r: float, moments: Moments, families: np.ndarray, inflation: float) -> Interval:
    """Give the interval of a correlation between observed and predicted values.

    With u and v the z-scores of the two, a person's influence on r is ``u v - r (u^2 + v^2) / 2``. On Fisher's scale::

        variance = inflation * max(1 / (n - 3), sum over families of (sum of influences)^2 / (n (1 - r^2))^2)

    The first term is Fisher's. The second is larger where there are relatives or long tails.

    Parameters
    ----------
    r : float
    moments : Moments of shape (n_tested,)
    families : ndarray of shape (n_tested,)
    inflation : float
        `CROSS_VALIDATED` or `FIXED_MODEL`.
    """
    n_people = len(families)
    if n_people < LEAST_DESCRIBED or np.isnan(r):
        return Interval(np.array(np.nan), np.array(np.nan))
    r = float(np.clip(r, -_LARGEST_R, _LARGEST_R))
    variance = 1 / (n_people - 3)
    pooled = moments.mean(np.ones(n_people))
    if pooled.observed_variance > 0 and pooled.predicted_variance > 0:
        z = moments.standardised(pooled)
        influence = z.product - r * (z.observed_squared + z.predicted_squared) / 2
        variance = max(variance, _variance_of_mean(influence, families) / (1 - r**2) ** 2)
    reach = _quantile(families) * np.sqrt(inflation * variance)
    z_of_r = np.array(np.arctanh(r))
    return Interval(np.tanh(z_of_r - reach), np.tanh(z_of_r + reach))


def mae_interval(errors: np.ndarray, families: np.ndarray, inflation: float) -> Interval:
    """Give the interval of the mean of the people's absolute errors, on the log scale since these are skewed."""
    mean = errors.mean()
    relative_error = np.sqrt(inflation * _variance_of_mean(errors, families)) / mean if mean else 0
    factor = np.exp(_quantile(families) * relative_error)
    return Interval(mean / factor, mean * factor)


def _variance_of_mean(values: np.ndarray, families: np.ndarray) -> float:
    return float(clustered_squares(values - values.mean(), families)) / len(values) ** 2


def _quantile(families: np.ndarray) -> float:
    """Return Student's t with one degree of freedom less than there are families; NaN for a single family."""
    return special.stdtrit(len(np.unique(families)) - 1, _UPPER_QUANTILE)


def r_intervals(r: np.ndarray, moments: Moments, families: np.ndarray, inflation: float) -> Interval:
    """Give each target's `r_interval`, from (n_targets, n_people) moments with NaN for those who were never tested."""
    ends = []
    for target, tested in enumerate(moments.tested):
        ends.append(r_interval(r[target], moments.select(target, tested), families[tested], inflation))
    return Interval(*np.array(ends).T)


def levels_of(column: pd.Series) -> list[Group]:
    """Make a group of each level of a column."""
    return [Group(str(column.name), str(level), (column == level).to_numpy()) for level in sorted(set(column.dropna()))]


def accuracy_by_group(
    groups: Iterable[Group], targets: Sequence[str], moments: Moments, families: np.ndarray, inflation: float
) -> pd.DataFrame:
    """Tabulate each group's size, r and mean absolute error, over all of its people's predictions.

    Parameters
    ----------
    groups : iterable of Group
    targets : sequence of str
    moments : Moments of shape (n_targets, n_people)
    families : ndarray of shape (n_people,)
    inflation : float
        `CROSS_VALIDATED` or `FIXED_MODEL`.
    """
    tested = moments.tested
    rows = []
    for group in groups:
        for target, name in enumerate(targets):
            members = np.flatnonzero(group.members & tested[target])
            accuracy = _describe(moments.select(target, members), families[members], inflation)
            rows.append((group.column, group.name, name, len(members), *accuracy))
    return pd.DataFrame(rows, columns=list(_GROUP_COLUMNS))


def _describe(moments: Moments, families: np.ndarray, inflation: float) -> list[float]:
    """Give r and then the mean absolute error, each with the ends of its interval."""
    if len(np.unique(families)) < LEAST_DESCRIBED:  # one person's sessions are one family
        return [np.nan] * 6
    pooled = moments.mean(np.ones(len(families)))
    r = float(pooled.correlation)
    r_low, r_high = r_interval(r, moments, families, inflation)
    mae_low, mae_high = mae_interval(moments.absolute_error, families, inflation)
    return [r, float(r_low), float(r_high), float(pooled.absolute_error), float(mae_low), float(mae_high)]
