"""What lies behind a gap between matched people: unequal spread, and the parts of each group's error.

Throughout, `moments` holds one target's moments for each person of the sample.
"""

from typing import NamedTuple

import numpy as np

from fairconn.models.fairness.sample import Sample
from fairconn.models.inference import group_effect
from fairconn.models.moments import Moments

# A bin is a mean over at least this many people, so that no one person shows.
_LEAST_IN_BIN = 5
_MOST_BINS = 12


class Spread(NamedTuple):
    """The matched focal group's observed variance over the reference group's, and Levene's test of it."""

    variance_ratio: float
    levene_p: float


class ErrorParts(NamedTuple):
    """A group's mean squared error: ``mse = shift_squared + observed_variance + predicted_variance - 2 covariance``."""

    mse: np.ndarray
    shift_squared: np.ndarray
    observed_variance: np.ndarray
    predicted_variance: np.ndarray
    covariance: np.ndarray


class Bins(NamedTuple):
    """The number of people in each bin, and their mean observed and predicted values."""

    n: np.ndarray
    observed: np.ndarray
    predicted: np.ndarray


def compare_spread(sample: Sample, moments: Moments) -> Spread:
    """Compare the spread of the matched groups' observed values.

    Levene's test regresses each person's distance from their group's median on the group. Here its error allows
    for relatives.
    """
    kept = sample.kept
    observed = moments.observed[kept]
    focal = sample.focal[kept]
    medians = np.where(focal, np.median(observed[focal]), np.median(observed[~focal]))
    levene = group_effect(
        outcomes=np.abs(observed - medians)[:, None],
        in_group=focal,
        covariates=np.empty((len(observed), 0)),
        families=sample.families[kept],
        weights=sample.matched.weights[kept],
    )
    focal_variance = sample.focal_mean(moments).observed_variance
    reference_variance = sample.reference_mean(moments).observed_variance
    return Spread(
        variance_ratio=float(focal_variance / reference_variance) if reference_variance > 0 else np.nan,
        levene_p=np.nan if levene is None else levene.p.item(),
    )


def decompose_error(group: Moments) -> ErrorParts:
    """Split the mean squared error of a group, given its mean moments."""
    return ErrorParts(
        mse=group.squared_error,
        shift_squared=np.square(group.shift),
        observed_variance=group.observed_variance,
        predicted_variance=group.predicted_variance,
        covariance=group.covariance,
    )


def bin_predictions(people: Moments) -> Bins:
    """Sort some people by their observed value, and average them in bins of at least five."""
    order = np.argsort(people.observed, kind="stable")
    n_bins = np.clip(len(order) // _LEAST_IN_BIN, 1, _MOST_BINS)
    bins = np.array_split(order, n_bins)
    means = Moments(np.column_stack([people.select(members).stacked.mean(axis=1) for members in bins]))
    return Bins(n=np.array([len(members) for members in bins]), observed=means.observed, predicted=means.predicted)
