"""The gap between two matched groups on one target, and what lies behind it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fairconn.models.fairness import moments as m
from fairconn.models.inference import Effect, family_inflation, group_effect, permutation_p
from fairconn.models.matching.base import Matched

LEAST_PAIRS = 10
_LEAST_FAMILIES = 5
# A positive gap means that the focal group is predicted worse, or over-predicted more.
_SIGNS = np.array([-1, -1, 1])
_NOT_ADJUSTED = np.array([0, np.inf, 0])  # the adjusted gap in r is of another quantity than the plain one


@dataclass(frozen=True)
class Sample:
    """The two groups' people who have one target. `covariates` are the matching variables but the target."""

    rows: np.ndarray
    focal: np.ndarray
    covariates: np.ndarray
    families: np.ndarray
    matched: Matched
    n_pairs: int

    @property
    def kept(self) -> np.ndarray:
        return self.matched.weights > 0

    def mean(self, moments: np.ndarray, side: np.ndarray | bool = True) -> np.ndarray:
        weights = self.matched.weights * side
        return moments @ weights / weights.sum()

    def effect(self, outcomes: np.ndarray, *more: np.ndarray) -> Effect | None:
        """The group's coefficient among the matched people, beside the matching variables and `more`."""
        kept, covariates = self.kept, np.column_stack([self.covariates, *more])
        return group_effect(
            outcomes[kept],
            self.focal[kept],
            covariates[kept],
            self.families[kept],
            self.matched.weights[kept],
        )

    def obstacle(self, moments: np.ndarray) -> str:
        """Why no gap can be estimated; empty if one can."""
        sizes = f"{self.focal.sum()} focal and {(~self.focal).sum()} reference people"
        if self.n_pairs < LEAST_PAIRS:
            return f"{self.n_pairs} pairs from {sizes}; {LEAST_PAIRS} are needed"
        families = min(len(np.unique(self.families[self.kept & side])) for side in (self.focal, ~self.focal))
        if families < _LEAST_FAMILIES:
            return f"one group's matched people come from {families} families; {_LEAST_FAMILIES} are needed"
        return "" if m.spread(self.mean(moments))[0] > 0 else "the matched people all have one observed value"


def plain_gaps(focal: np.ndarray, reference: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The paper's differences between two groups' mean moments, with the metrics on the last axis."""
    return (m.group_values(focal, variance) - m.group_values(reference, variance)).T * _SIGNS


def measure_gap(sample: Sample, moments: np.ndarray) -> dict[str, Any]:
    """Columns with one entry for each of GAP_METRICS, or only a `reason`. `moments` is (5, the sample's people)."""
    if reason := sample.obstacle(moments):
        return {"reason": reason}
    pooled, sides = (
        sample.mean(moments),
        [sample.mean(moments, side) for side in (sample.focal, ~sample.focal)],
    )
    variance, centred = m.spread(pooled)[0], moments[m.OBSERVED] - pooled[m.OBSERVED]
    effect = sample.effect(m.losses(moments, pooled), centred, centred**2)
    if effect is None:
        return {
            "reason": f"{sample.n_pairs} pairs are too few for the matching variables, or these determine the group"
        }
    size = (np.abs(effect.estimate) + effect.error) / [1, 1, np.sqrt(variance)]
    if not (size > 1e-9).any():  # a p-value would test round-off
        return {"reason": "the predictions are constant, or a copy of the observed values"}
    if not sample.matched.testable:
        effect = effect._replace(error=effect.error * np.nan)
    return {
        "focal": m.group_values(sides[0], variance),
        "reference": m.group_values(sides[1], variance),
        "gap": plain_gaps(sides[0], sides[1], variance),
        "adjusted_gap": effect.estimate,
        "ci_low": effect.interval[0],
        "ci_high": effect.interval[1],
        "p": effect.p,
        "detectable_gap": effect.detectable,
        "reason": ["the predictions are constant" if np.isnan(value) else None for value in effect.estimate],
    }


def swap_test(
    sample: Sample, moments: np.ndarray, adjusted: np.ndarray, swaps: int, seed: int
) -> dict[str, np.ndarray]:
    """The paper's label swap, with one swap for each pair held across the splits.

    Swaps treat the pairs as independent, so the null is widened by what relatives add. They also treat a
    pair as identical, so a COD or shift gap counts only as far as it survives the adjustment.
    """
    focal, reference = (moments[:, side] for side in sample.matched.pairs.T)
    variance, n_pairs = m.spread(sample.mean(moments))[0], focal.shape[1]
    rng, moved = np.random.default_rng([seed, 5]), []
    for start in range(0, swaps, 1000):
        swapped = rng.integers(2, size=(n_pairs, min(1000, swaps - start)), dtype=bool)
        moved.append((reference - focal) @ swapped / n_pairs)
    focal, reference, change = focal.mean(axis=1), reference.mean(axis=1), np.hstack(moved)
    null = plain_gaps(focal[:, None] + change, reference[:, None] - change, variance).T
    influence = m.influences(moments, sample.mean(moments))[sample.matched.pairs]
    null *= family_inflation(influence[:, 0] - influence[:, 1], sample.families[sample.matched.pairs])[:, None]
    scale = np.array([1, 1, np.sqrt(variance)])
    observed = np.minimum(np.abs(plain_gaps(focal, reference, variance)), np.abs(adjusted) + _NOT_ADJUSTED) / scale
    half = np.quantile(np.abs(null), 0.95, axis=1)
    return {
        "p_swap": permutation_p(observed, np.abs(null) / scale[:, None]),
        "null_low": -half,
        "null_high": half,
    }


def constant_gap(sample: Sample, moments: np.ndarray, constant: float) -> np.ndarray:
    """The plain gaps of a predictor that gives everybody one value."""
    flat = moments.copy()
    flat[m.PREDICTED], flat[m.PREDICTED_2], flat[m.PRODUCT] = (
        constant,
        constant**2,
        constant * moments[m.OBSERVED],
    )
    return plain_gaps(sample.mean(flat, sample.focal), sample.mean(flat, ~sample.focal), m.spread(sample.mean(flat))[0])


def diagnose(sample: Sample, moments: np.ndarray) -> dict[str, float]:
    """The calibration gap, on everybody, and Levene's test of the matched people's spread."""
    observed, found = moments[m.OBSERVED], dict[str, float]()
    covariates = np.column_stack([sample.covariates, moments[m.PREDICTED]])
    if calibration := group_effect(
        observed[:, None], sample.focal, covariates, sample.families, np.ones(len(observed))
    ):
        values = (calibration.estimate, *calibration.interval, calibration.p)
        names = ("calibration_gap", "calibration_ci_low", "calibration_ci_high", "calibration_p")
        found |= {name: value[0] for name, value in zip(names, values, strict=True)}
    kept, sides = sample.kept, (sample.focal, ~sample.focal)
    medians = [np.median(observed[kept & side]) for side in sides]
    deviations = np.abs(observed - np.where(sample.focal, *medians))[kept, None]
    levene = group_effect(
        deviations, sample.focal[kept], deviations[:, :0], sample.families[kept], sample.matched.weights[kept]
    )
    variances = [m.spread(sample.mean(moments, side))[0] for side in sides]
    ratio = float(variances[0] / variances[1]) if variances[1] else np.nan
    return found | {"variance_ratio": ratio, "levene_p": levene.p[0] if levene else np.nan}


def decompose(sample: Sample, moments: np.ndarray) -> dict[str, np.ndarray]:
    """For the focal and the reference group: mse = shift^2 + both variances - 2 covariance."""
    means = np.column_stack([sample.mean(moments, side) for side in (sample.focal, ~sample.focal)])
    spread = dict(zip(("observed_variance", "predicted_variance", "covariance"), m.spread(means), strict=True))
    return {
        "mse": m.squared_error(means),
        "shift_squared": (means[m.PREDICTED] - means[m.OBSERVED]) ** 2,
    } | spread


def bin_predictions(sample: Sample, moments: np.ndarray) -> dict[str, np.ndarray]:
    """Means over bins of at least five matched people by observed value, so that no one person shows."""
    rows = []
    for group, side in (("focal", sample.focal), ("reference", ~sample.focal)):
        values = moments[:2, sample.kept & side]
        ordered = values[:, np.argsort(values[0], kind="stable")]
        rows += [
            (group, part.shape[1], *part.mean(axis=1))
            for part in np.array_split(ordered, np.clip(values.shape[1] // 5, 1, 12), axis=1)
        ]
    return dict(zip(("group", "n", "observed", "predicted"), map(np.array, zip(*rows, strict=True)), strict=True))
