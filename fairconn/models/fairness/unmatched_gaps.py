"""The two questions that are asked of everybody in both groups, matched or not.

error
    Are the errors larger for one group? Each person's mean absolute error is regressed on the group and the confounds.
    It is not adjusted for the observed score, which would make the answer depend on the groups' means.
calibration
    Does a prediction mean the same in both? The observed value is regressed on the group, the confounds, and the
    prediction and its square.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fairconn.models.fairness.gap import LEAST_FAMILIES, NotEstimable
from fairconn.models.fairness.permuted import Exchange, PermutedEffect, Regression, permuted_effects
from fairconn.models.inference import GroupDesign
from fairconn.models.moments import Moments

UNMATCHED_METRICS = ("error", "calibration")
_LEAST_PEOPLE = 10
# What is left of an outcome is round-off if its SD is under this share of the observed values'.
_ROUND_OFF = 1e-7


@dataclass(frozen=True)
class BothGroups:
    """The two groups' people who have one target.

    Attributes
    ----------
    moments : Moments of shape (n_sample,)
    focal : boolean array of shape (n_sample,)
    confounds : array of shape (n_sample, n_terms)
    exchange : Exchange
    """

    moments: Moments
    focal: np.ndarray
    confounds: np.ndarray
    exchange: Exchange


class UnmatchedGap(NamedTuple):
    """The answer to one question, in the target's units. The fields are as in `Gap`.

    For ``error``, each group's value is its mean absolute error. For ``calibration``, it is the mean of observed less
    predicted, so a positive gap means that the focal group scores higher at the same prediction.
    """

    focal: float
    reference: float
    gap: float
    adjusted_gap: float
    ci_low: float
    ci_high: float
    p: float
    standard_error: float
    freedom: int
    is_at_floor: bool


class MeanDifference(NamedTuple):
    """How much higher the focal group's observed values are, beyond the confounds, and the test of that."""

    mean_difference: float
    mean_difference_p: float


def measure_unmatched_gaps(groups: BothGroups, n_draws: int, seed: int) -> dict[str, UnmatchedGap | NotEstimable]:
    """Estimate and test each of `UNMATCHED_METRICS`, or say why that cannot be done."""
    shortage = _check_size(groups)
    if shortage is not None:
        return dict.fromkeys(UNMATCHED_METRICS, shortage)
    moments = groups.moments
    prediction = moments.predicted - moments.predicted.mean()
    with_prediction = np.column_stack([groups.confounds, prediction, prediction**2])
    regressions = {
        "error": _regression(moments.absolute_error, groups, groups.confounds),
        "calibration": _regression(moments.observed, groups, with_prediction),
    }
    values = {"error": moments.absolute_error, "calibration": -moments.shift}

    estimable = {metric: each for metric, each in regressions.items() if isinstance(each, Regression)}
    effects = permuted_effects(list(estimable.values()), groups.exchange, n_draws, seed)
    gaps: dict[str, UnmatchedGap | NotEstimable] = {}
    for metric, regression in regressions.items():
        if isinstance(regression, NotEstimable):
            gaps[metric] = regression
        else:
            gaps[metric] = _as_gap(effects.pop(0), values[metric], groups.focal)
    return gaps


def measure_mean_difference(groups: BothGroups) -> MeanDifference | None:
    """Compare the groups' observed values. A difference makes gaps between matched people, even in a fair model."""
    design = None if _check_size(groups) else GroupDesign.of(groups.focal, groups.confounds)
    if design is None:
        return None
    effect = design.effect(groups.moments.observed[:, None], groups.exchange.families)
    return MeanDifference(effect.estimate.item(), effect.p.item())


def _check_size(groups: BothGroups) -> NotEstimable | None:
    focal = groups.focal
    n_people = min(focal.sum(), (~focal).sum())
    if n_people < _LEAST_PEOPLE:
        return NotEstimable(f"one group has {n_people} people; {_LEAST_PEOPLE} are needed")
    families = groups.exchange.families
    n_families = min(len(np.unique(families[focal])), len(np.unique(families[~focal])))
    if n_families < LEAST_FAMILIES:
        return NotEstimable(f"one group's people come from {n_families} families; {LEAST_FAMILIES} are needed")
    return None


def _regression(outcome: np.ndarray, groups: BothGroups, covariates: np.ndarray) -> Regression | NotEstimable:
    design = GroupDesign.of(groups.focal, covariates)
    if design is None:
        return NotEstimable("the people are too few for the confounds, or these determine the group")
    residuals = outcome - design.basis @ (design.basis.T @ outcome)
    if residuals.std() <= _ROUND_OFF * groups.moments.observed.std() or not np.ptp(groups.moments.observed):
        return NotEstimable("the observed values are constant, or the predictions are a copy of them")
    return Regression(outcome, design)


def _as_gap(tested: PermutedEffect, values: np.ndarray, focal: np.ndarray) -> UnmatchedGap:
    return UnmatchedGap(
        focal=values[focal].mean(),
        reference=values[~focal].mean(),
        gap=values[focal].mean() - values[~focal].mean(),
        adjusted_gap=tested.effect.estimate.item(),
        ci_low=float(tested.interval.low),
        ci_high=float(tested.interval.high),
        p=tested.p,
        standard_error=tested.effect.error.item(),
        freedom=tested.effect.freedom,
        is_at_floor=tested.is_at_floor,
    )
