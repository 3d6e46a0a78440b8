"""The three metrics of a gap: a group's accuracy on each, and each person's loss."""

from typing import NamedTuple

import numpy as np

from fairconn.models.moments import Moments

# The step of the numerical derivative in `influences`.
_STEP = 1e-4


class ByMetric(NamedTuple):
    """A number, or an array of them, for each metric.

    Attributes
    ----------
    pcod
        The predictive coefficient of determination (COD).
    r
        Pearson's correlation of observed and predicted.
    shift
        Predicted less observed, in the target's units.
    """

    pcod: np.ndarray
    r: np.ndarray
    shift: np.ndarray


GAP_METRICS = ByMetric._fields


def group_accuracy(group: Moments, shared_variance: np.ndarray) -> ByMetric:
    """Score a group's predictions p of the observed values y.

    ::

        pcod  = 1 - mean((p - y)^2) / shared_variance
        r     = cov(y, p) / sqrt(var(y) var(p))
        shift = mean(p - y)

    Parameters
    ----------
    group : Moments
        The group's mean moments, or those of many groups at once.
    shared_variance : float
        The variance of y over both groups, so that a group does not score better by being more varied.
    """
    with np.errstate(invalid="ignore", divide="ignore"):
        return ByMetric(
            pcod=1 - group.squared_error / shared_variance,
            r=group.correlation,
            shift=group.shift,
        )


def plain_gaps(focal: Moments, reference: Moments, shared_variance: np.ndarray) -> ByMetric:
    """Take the differences of Li et al. between two groups' accuracies, without any adjustment.

    A positive gap means that the focal group is predicted worse, or over-predicted more.
    """
    focal_accuracy = group_accuracy(focal, shared_variance)
    reference_accuracy = group_accuracy(reference, shared_variance)
    return ByMetric(
        pcod=reference_accuracy.pcod - focal_accuracy.pcod,
        r=reference_accuracy.r - focal_accuracy.r,
        shift=focal_accuracy.shift - reference_accuracy.shift,
    )


def person_losses(people: Moments, pooled: Moments) -> ByMetric:
    """Compute each person's losses, averaged over the splits that test them.

    With z(y) and z(p) the z-scores of observed and predicted over both groups::

        pcod:   (p - y)^2 / var(y)       whose mean over both groups is 1 - pcod
        r:      (z(y) - z(p))^2 / 2      whose mean over both groups is 1 - r
        shift:  p - y

    Parameters
    ----------
    people : Moments of shape (n_people,)
    pooled : Moments
        The mean moments of both groups together.
    """
    return ByMetric(
        pcod=people.squared_error / pooled.observed_variance,
        r=_correlation_loss(people, pooled),
        shift=people.shift,
    )


def _correlation_loss(people: Moments, pooled: Moments) -> np.ndarray:
    """Give ``(z(y) - z(p))^2 / 2``. Constant predictions have no z-scores, and give NaN."""
    if not pooled.predicted_variance > 0:
        return np.full(len(people.observed), np.nan)
    z = people.standardised(pooled)
    return z.squared_error / 2


def influences(people: Moments, pooled: Moments) -> ByMetric:
    """Estimate how each person moves their group's accuracy, to first order.

    This is the derivative of `group_accuracy`, from the pooled moments in the direction of the person's.
    """
    start = pooled.stacked[:, None]
    nudged = Moments(start + _STEP * (people.stacked - start))
    before = group_accuracy(pooled, pooled.observed_variance)
    after = group_accuracy(nudged, pooled.observed_variance)
    return ByMetric(
        pcod=(after.pcod - before.pcod) / _STEP,
        r=(after.r - before.r) / _STEP,
        shift=(after.shift - before.shift) / _STEP,
    )
