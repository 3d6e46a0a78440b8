"""How alike two groups are before and after matching."""

import numpy as np

from fairconn.models.inference import family_inflation, two_sided_p
from fairconn.models.matching.base import Matched

BALANCED = 0.1


def _moments(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = weights @ values / weights.sum()
    return mean, weights @ (values - mean) ** 2 / (weights.sum() - weights.max())


def measure_balance(
    values: np.ndarray, focal: np.ndarray, matched: Matched, families: np.ndarray
) -> dict[str, np.ndarray]:
    """Columns with one entry for each variable in (people, variables).

    Every standardised difference is in the SD pooled before matching. `smd_unmatched_focal` is those left
    out less those kept. The paired test needs pairs that are drawn once.
    """
    with np.errstate(invalid="ignore", divide="ignore"):
        sides = (focal * 1.0, ~focal * 1.0)
        before, after, left_out = (
            [_moments(values, side * weights) for side in sides]
            for weights in (1, matched.weights, 1 - matched.weights)
        )
        spread = np.sqrt((before[0][1] + before[1][1]) / 2)
        found = {
            "smd_before": (before[0][0] - before[1][0]) / spread,
            "smd_after": (after[0][0] - after[1][0]) / spread,
            "variance_ratio_before": before[0][1] / before[1][1],
            "variance_ratio_after": after[0][1] / after[1][1],
            "smd_unmatched_focal": (left_out[0][0] - after[0][0]) / spread,
            "smd_unmatched_reference": (left_out[1][0] - after[1][0]) / spread,
            "p": np.full(values.shape[1], np.nan),
        }
        if len(matched.pairs) > 2 and matched.repeat.max() == 1:
            differences = values[matched.pairs[:, 0]] - values[matched.pairs[:, 1]]
            t = differences.mean(axis=0) / differences.std(axis=0, ddof=1) * np.sqrt(len(differences))
            found["p"] = two_sided_p(t / family_inflation(differences, families[matched.pairs]), len(differences) - 1)
    return {name: np.where(np.isfinite(column), column, np.nan) for name, column in found.items()}
