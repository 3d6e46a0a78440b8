"""The gap between two matched groups on one target, and its tests.

Throughout, `moments` holds one target's moments for each person of the sample.
"""

from typing import NamedTuple

import numpy as np

from fairconn.models.fairness.losses import ByMetric, group_accuracy, influences, person_losses, plain_gaps
from fairconn.models.fairness.sample import Sample
from fairconn.models.inference import Effect, family_inflation, group_effect, permutation_p
from fairconn.models.matching.base import Pairing
from fairconn.models.moments import Moments

LEAST_PAIRS = 10
LEAST_FAMILIES = 5
# A gap and its error, free of units, that together stay below this are round-off.
_ROUND_OFF = 1e-9
# Keeps the swaps apart from the other random numbers that come from the same seed.
_SWAP_STREAM = 5
_SWAPS_AT_ONCE = 1000
_NULL_COVERAGE = 0.95


class Gap(NamedTuple):
    """How much worse the focal group is predicted, or how much more it is over-predicted.

    Attributes
    ----------
    focal, reference
        Each matched group's accuracy.
    gap
        Their plain difference.
    adjusted_gap
        The group's coefficient when each person's loss is regressed on the group, the matching variables, the other
        confounds, and the observed value and its square.
    ci_low, ci_high, p
        Its 95% interval and p-value; NaN for a matching method whose test is not valid.
    standard_error, freedom
        Its standard error, and the degrees of freedom of that.
    reason
        For each metric, why it has no gap, or None if it has one.
    """

    focal: ByMetric
    reference: ByMetric
    gap: ByMetric
    adjusted_gap: ByMetric
    ci_low: ByMetric
    ci_high: ByMetric
    p: ByMetric
    standard_error: ByMetric
    freedom: int
    reason: list[str | None]


class NotEstimable(NamedTuple):
    """Why there is no gap on any metric."""

    reason: str


class SwapTest(NamedTuple):
    """The plain gap's p-value from label swaps, and the range that holds 95% of the swapped gaps."""

    p_swap: ByMetric
    null_low: ByMetric
    null_high: ByMetric


def measure_gap(sample: Sample, moments: Moments) -> Gap | NotEstimable:
    """Estimate and test the gap on each metric, or say why that cannot be done."""
    shortage = _check_size(sample)
    if shortage is not None:
        return shortage
    pooled = sample.pooled_mean(moments)
    variance = pooled.observed_variance
    if not variance > 0:
        return NotEstimable("the matched people all have one observed value")

    effect = _regress_losses(sample, moments, pooled)
    if effect is None:
        return NotEstimable(
            f"{sample.n_pairs} pairs are too few for the matching variables, or these determine the group"
        )
    size = (np.abs(effect.estimate) + effect.error) / _units(pooled)
    if not (size > _ROUND_OFF).any():  # a p-value would test round-off
        return NotEstimable("the predictions are constant, or a copy of the observed values")
    if not sample.matched.testable:
        effect = effect._replace(error=np.full_like(effect.error, np.nan))

    focal = sample.focal_mean(moments)
    reference = sample.reference_mean(moments)
    interval = effect.interval
    return Gap(
        focal=group_accuracy(focal, variance),
        reference=group_accuracy(reference, variance),
        gap=plain_gaps(focal, reference, variance),
        adjusted_gap=ByMetric(*effect.estimate),
        ci_low=ByMetric(*interval.low),
        ci_high=ByMetric(*interval.high),
        p=ByMetric(*effect.p),
        standard_error=ByMetric(*effect.error),
        freedom=effect.freedom,
        reason=["the predictions are constant" if np.isnan(estimate) else None for estimate in effect.estimate],
    )


def _check_size(sample: Sample) -> NotEstimable | None:
    if sample.n_pairs < LEAST_PAIRS:
        return NotEstimable(
            f"{sample.n_pairs} pairs from {sample.focal.sum()} focal and {sample.reference.sum()} reference people; "
            f"{LEAST_PAIRS} are needed"
        )
    focal_families = np.unique(sample.families[sample.kept & sample.focal])
    reference_families = np.unique(sample.families[sample.kept & sample.reference])
    n_families = min(len(focal_families), len(reference_families))
    if n_families < LEAST_FAMILIES:
        return NotEstimable(f"one group's matched people come from {n_families} families; {LEAST_FAMILIES} are needed")
    return None


def _regress_losses(sample: Sample, moments: Moments, pooled: Moments) -> Effect | None:
    """Fit ``loss ~ group + matching variables + other confounds + y + y^2`` among the matched people."""
    losses = np.column_stack(person_losses(moments, pooled))
    centred = moments.observed - pooled.observed
    covariates = np.column_stack([sample.covariates, sample.other_confounds, centred, centred**2])
    kept = sample.kept
    return group_effect(
        outcomes=losses[kept],
        in_group=sample.focal[kept],
        covariates=covariates[kept],
        families=sample.families[kept],
        weights=sample.matched.weights[kept],
    )


def _units(pooled: Moments) -> np.ndarray:
    """Give what each metric is divided by to be free of units, so that one tolerance suits every target."""
    no_unit = np.array(1.0)
    return np.array(ByMetric(pcod=no_unit, r=no_unit, shift=np.sqrt(pooled.observed_variance)))


def swap_test(sample: Sample, moments: Moments, adjusted_gap: ByMetric, n_swaps: int, seed: int) -> SwapTest:
    """Test the plain gap by the label swap of Li et al., with one swap for each pair held across the splits.

    Swaps treat the pairs as independent, so the null is widened by what relatives add. They also treat a pair's
    members as identical, so a COD or shift gap counts only as far as it survives the adjustment.
    """
    pairs = sample.matched.pairs
    pooled = sample.pooled_mean(moments)
    plain_gap, swapped_gaps = _plain_and_swapped_gaps(moments, pairs, pooled.observed_variance, n_swaps, seed)

    influence_differences = pairs.differences(np.column_stack(influences(moments, pooled)))
    inflation = family_inflation(influence_differences, sample.families[pairs.focal], sample.families[pairs.reference])
    null = np.abs(swapped_gaps) * inflation[:, None]  # (n_metrics, n_swaps)

    observed = ByMetric(
        pcod=np.minimum(np.abs(plain_gap.pcod), np.abs(adjusted_gap.pcod)),
        # The adjusted gap in r is of another quantity than the plain one, so it sets no limit.
        r=np.abs(plain_gap.r),
        shift=np.minimum(np.abs(plain_gap.shift), np.abs(adjusted_gap.shift)),
    )
    units = _units(pooled)
    p = permutation_p(np.array(observed) / units, null / units[:, None])
    half_width = np.quantile(null, _NULL_COVERAGE, axis=1)
    return SwapTest(p_swap=ByMetric(*p), null_low=ByMetric(*-half_width), null_high=ByMetric(*half_width))


def _plain_and_swapped_gaps(
    moments: Moments, pairs: Pairing, shared_variance: np.ndarray, n_swaps: int, seed: int
) -> tuple[ByMetric, ByMetric]:
    """Give the gaps of the pairs as they are, and the (n_swaps,) gaps when each pair is swapped at random.

    With s_i = 1 for a swapped pair, the focal group's mean moments gain, and the reference group's lose::

        sum over pairs i of s_i (reference_i - focal_i) / n_pairs
    """
    n_pairs = len(pairs.focal)
    focal = moments.select(pairs.focal).stacked
    reference = moments.select(pairs.reference).stacked
    rng = np.random.default_rng([seed, _SWAP_STREAM])
    batches = []
    for start in range(0, n_swaps, _SWAPS_AT_ONCE):
        batch_size = min(_SWAPS_AT_ONCE, n_swaps - start)
        swapped = rng.integers(2, size=(n_pairs, batch_size), dtype=bool)
        batches.append((reference - focal) @ swapped / n_pairs)
    gained = np.hstack(batches)

    focal_mean = focal.mean(axis=1)
    reference_mean = reference.mean(axis=1)
    plain_gap = plain_gaps(Moments(focal_mean), Moments(reference_mean), shared_variance)
    swapped_focal = Moments(focal_mean[:, None] + gained)
    swapped_reference = Moments(reference_mean[:, None] - gained)
    return plain_gap, plain_gaps(swapped_focal, swapped_reference, shared_variance)


def constant_gap(sample: Sample, moments: Moments, constant: float) -> ByMetric:
    """Compute the plain gaps of a predictor that gives everybody the same value."""
    n_people = len(sample.rows)
    flat = Moments.stack(
        observed=moments.observed,
        predicted=np.full(n_people, constant),
        observed_squared=moments.observed_squared,
        predicted_squared=np.full(n_people, constant**2),
        product=constant * moments.observed,
        absolute_error=np.abs(constant - moments.observed),
    )
    shared_variance = sample.pooled_mean(flat).observed_variance
    return plain_gaps(sample.focal_mean(flat), sample.reference_mean(flat), shared_variance)
