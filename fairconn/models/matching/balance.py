"""How alike two groups are before and after matching."""

from typing import NamedTuple

import numpy as np

from fairconn.models.inference import family_inflation, two_sided_p
from fairconn.models.matching.base import Matched

# The largest standardised mean difference at which a variable counts as balanced.
BALANCED = 0.1
_LEAST_PAIRS_TO_TEST = 3


class Balance(NamedTuple):
    """The balance of each variable. Every field has shape (n_variables,), and is NaN where it is undefined.

    A standardised mean difference (SMD) is always in the SD pooled before matching::

        sqrt((focal variance + reference variance) / 2)

    Attributes
    ----------
    smd_before, smd_after
        The focal group's mean less the reference group's.
    variance_ratio_before, variance_ratio_after
        The focal group's variance over the reference group's.
    smd_unmatched_focal, smd_unmatched_reference
        The mean of a group's people who were left out, less that of those who were kept.
    p
        Of a paired t test that allows for relatives. It needs pairs that are drawn once.
    """

    smd_before: np.ndarray
    smd_after: np.ndarray
    variance_ratio_before: np.ndarray
    variance_ratio_after: np.ndarray
    smd_unmatched_focal: np.ndarray
    smd_unmatched_reference: np.ndarray
    p: np.ndarray

    @property
    def largest_smd(self) -> float:
        """The largest absolute difference that matching leaves in any variable."""
        return np.fmax.reduce(np.abs(self.smd_after))


class _Summary(NamedTuple):
    mean: np.ndarray
    variance: np.ndarray


def measure_balance(values: np.ndarray, focal: np.ndarray, matched: Matched, families: np.ndarray) -> Balance:
    """Compare the groups on each variable, before and after matching.

    Parameters
    ----------
    values : array of shape (n_people, n_variables)
    focal : boolean array of shape (n_people,)
    matched : Matched
    families : array of shape (n_people,)
    """
    in_focal = focal.astype(float)
    in_reference = 1 - in_focal
    with np.errstate(invalid="ignore", divide="ignore"):
        focal_before = _summarise(values, in_focal)
        focal_after = _summarise(values, in_focal * matched.weights)
        focal_left_out = _summarise(values, in_focal * (1 - matched.weights))
        reference_before = _summarise(values, in_reference)
        reference_after = _summarise(values, in_reference * matched.weights)
        reference_left_out = _summarise(values, in_reference * (1 - matched.weights))
        pooled_sd = np.sqrt((focal_before.variance + reference_before.variance) / 2)
        return Balance(
            smd_before=_ratio(focal_before.mean - reference_before.mean, pooled_sd),
            smd_after=_ratio(focal_after.mean - reference_after.mean, pooled_sd),
            variance_ratio_before=_ratio(focal_before.variance, reference_before.variance),
            variance_ratio_after=_ratio(focal_after.variance, reference_after.variance),
            smd_unmatched_focal=_ratio(focal_left_out.mean - focal_after.mean, pooled_sd),
            smd_unmatched_reference=_ratio(reference_left_out.mean - reference_after.mean, pooled_sd),
            p=_paired_p(values, matched, families),
        )


def _summarise(values: np.ndarray, weights: np.ndarray) -> _Summary:
    """Take each column's weighted mean and variance. With weights of 0 and 1, the variance divides by n - 1."""
    mean = weights @ values / weights.sum()
    variance = weights @ (values - mean) ** 2 / (weights.sum() - weights.max())
    return _Summary(mean, variance)


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide, with NaN in place of an infinite result."""
    ratio = numerator / denominator
    return np.where(np.isfinite(ratio), ratio, np.nan)


def _paired_p(values: np.ndarray, matched: Matched, families: np.ndarray) -> np.ndarray:
    pairs = matched.pairs
    n_pairs = len(pairs.focal)
    if n_pairs < _LEAST_PAIRS_TO_TEST or matched.repeat.max() > 1:
        return np.full(values.shape[1], np.nan)
    differences = pairs.differences(values)
    t = differences.mean(axis=0) / differences.std(axis=0, ddof=1) * np.sqrt(n_pairs)
    inflation = family_inflation(differences, families[pairs.focal], families[pairs.reference])
    return two_sided_p(t / inflation, n_pairs - 1)
