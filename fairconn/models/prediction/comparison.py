"""Comparing pipelines that ran on the same splits, and describing accuracy maps."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from fairconn.models.inference import fdr, two_sided_p
from fairconn.models.prediction.metrics import Scores, mean_of_scored

_RESAMPLES = 200


def resampled_t(differences: np.ndarray, test_to_train: float) -> tuple[float, float]:
    """The corrected resampled t (Nadeau and Bengio 2003) of per-split differences, and its p.

    The correction counts twice, because any two people meet twice: each trains the other's prediction.
    Counted once, it rejects too often where the signal is weak.
    """
    differences = differences[np.isfinite(differences)]
    if len(differences) < 2 or not np.ptp(differences):
        return np.nan, np.nan
    t = differences.mean() / np.sqrt(differences.var(ddof=1) * (1 / len(differences) + 2 * test_to_train))
    return t, float(two_sided_p(t, len(differences) - 1))


def compare_pipelines(scores: Mapping[str, Scores], test_to_train: float) -> pd.DataFrame:
    """Every pair of pipelines, on r and nRMSD averaged over the targets. FDR runs within a metric."""
    rows = []
    for metric in ("r", "nrmsd"):
        means = {name: mean_of_scored(getattr(values, metric), axis=1) for name, values in scores.items()}
        for first, second in combinations(means, 2):
            differences = means[first] - means[second]
            rows.append(
                (
                    first,
                    second,
                    metric,
                    float(mean_of_scored(differences)),
                    *resampled_t(differences, test_to_train),
                )
            )
    table = pd.DataFrame(rows, columns=["first", "second", "metric", "difference", "t", "p"])
    return table.assign(q=table.groupby("metric")["p"].transform(fdr))


def _describe(accuracy: np.ndarray, mirrored: np.ndarray) -> np.ndarray:
    symmetry = np.full(accuracy.shape[1], np.nan)
    if len(mirrored) > 3:
        left, right = (side - side.mean(axis=0) for side in accuracy[mirrored.T])
        symmetry = (left * right).sum(axis=0) / np.sqrt((left**2).sum(axis=0) * (right**2).sum(axis=0)).clip(1e-30)
    between_maps = pdist(accuracy.T).mean() if accuracy.shape[1] > 1 else np.nan
    return np.concatenate([accuracy.var(axis=0, ddof=1), symmetry, [pdist(accuracy).mean(), between_maps]])


def describe_maps(
    shares: Mapping[str, np.ndarray],
    targets: Sequence[str],
    families: np.ndarray,
    mirrored: np.ndarray,
    seed: int,
) -> pd.DataFrame:
    """Wu et al.'s summaries of each strategy's maps, and each one's difference from the first strategy's.

    `shares` are (regions, people, targets) parts of r, and `mirrored` is (pairs, 2) regions. The intervals come
    from reweighting families. They are wide on purpose: each weight has variance 2, since people also train.
    """
    weights = np.random.default_rng([seed, 11]).gamma(0.5, 2, (_RESAMPLES, families.max() + 1))[:, families]
    weights = np.vstack([np.ones(len(families)), weights / weights.mean(axis=1, keepdims=True)]).astype(np.float32)
    values = {
        name: np.array([_describe(accuracy, mirrored) for accuracy in (weights @ parts).swapaxes(0, 1).astype(float)])
        for name, parts in shares.items()
    }
    errors = {name: found[1:].std(axis=0) for name, found in values.items()}
    # A correlation over few pairs is no surer than its usual standard error, whatever resampling says.
    symmetry = slice(len(targets), 2 * len(targets))
    floors = dict.fromkeys(values, 1 / np.sqrt(max(len(mirrored) - 3, 1)))
    first, *others = values
    for name in others:
        difference = values[f"{name} - {first}"] = values[name] - values[first]
        errors[f"{name} - {first}"], floors[f"{name} - {first}"] = (
            difference[1:].std(axis=0),
            np.hypot(floors[name], floors[first]),
        )
    statistics = ["variance"] * len(targets) + ["symmetry"] * len(targets) + ["profile_distance", "map_distance"]
    tables = []
    for name, found in values.items():
        half = 1.96 * errors[name]
        half[symmetry] = np.maximum(half[symmetry], 1.96 * floors[name])
        columns = {"value": found[0], "ci_low": found[0] - half, "ci_high": found[0] + half}
        tables.append(
            pd.DataFrame(
                {"strategy": name, "statistic": statistics, "target": [*targets, *targets, None, None]} | columns
            )
        )
    return pd.concat(tables).dropna(subset="value")
