"""Comparing pipelines that ran on the same splits, and describing accuracy maps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from fairconn.models.inference import fdr, two_sided_p
from fairconn.models.prediction.metrics import Scores, mean_of_scored

_RESAMPLES = 200
# Joined to the study's seed, so that resampling has random numbers of its own.
_RESAMPLING_STREAM = 11
# A 95% interval reaches this many standard errors to each side.
_Z_95 = 1.96
# The standard error of a correlation over n pairs is about 1 / sqrt(n - 3), so it needs more than this many.
_PAIRS_SPENT = 3


class ResampledT(NamedTuple):
    """A t statistic, and its two-sided p-value."""

    t: float
    p: float


def resampled_t(differences: np.ndarray, test_to_train: float) -> ResampledT:
    """Test the mean of per-split differences by the corrected resampled t (Nadeau and Bengio 2003).

    The statistic is::

        t = mean / sqrt(variance * (1 / n_splits + 2 * test_to_train))

    The correction counts twice, because any two people meet twice: each trains the other's prediction.
    Counted once, it rejects too often where the signal is weak.

    Parameters
    ----------
    differences : ndarray of shape (n_splits,)
        Splits with NaN are left out.
    test_to_train : float
        The number of test people over the number of training people.

    Returns
    -------
    ResampledT
        NaN if the differences do not vary.
    """
    differences = differences[np.isfinite(differences)]
    n_splits = len(differences)
    if n_splits < 2 or not np.ptp(differences):
        return ResampledT(np.nan, np.nan)
    t = differences.mean() / np.sqrt(differences.var(ddof=1) * (1 / n_splits + 2 * test_to_train))
    return ResampledT(t, float(two_sided_p(t, n_splits - 1)))


def compare_pipelines(scores: Mapping[str, Scores], test_to_train: float) -> pd.DataFrame:
    """Test every pair of pipelines, on r and on nRMSD, each averaged over the targets.

    Parameters
    ----------
    scores : mapping from str to Scores
        Each pipeline's `SplitResults.scores`, on the same splits.
    test_to_train : float
        The number of test people over the number of training people.

    Returns
    -------
    DataFrame
        A row for each metric and pair. `q` controls the false discovery rate within a metric.
    """
    rows = []
    for metric in ("r", "nrmsd"):
        by_split = {name: mean_of_scored(getattr(pipeline, metric), axis=1) for name, pipeline in scores.items()}
        for first, second in combinations(by_split, 2):
            differences = by_split[first] - by_split[second]
            test = resampled_t(differences, test_to_train)
            rows.append((first, second, metric, float(mean_of_scored(differences)), test.t, test.p))
    table = pd.DataFrame(rows, columns=["first", "second", "metric", "difference", "t", "p"])
    return table.assign(q=table.groupby("metric")["p"].transform(fdr))


@dataclass(frozen=True)
class _Summaries:
    """The statistics of one strategy's maps, or their differences between two strategies.

    Attributes
    ----------
    observed : ndarray of shape (n_statistics,)
        In the order of `_statistic_labels`.
    resampled : ndarray of shape (n_resamples, n_statistics)
    least_symmetry_error : float
        A correlation over few pairs is no surer than its usual standard error, whatever resampling says.
    """

    observed: np.ndarray
    resampled: np.ndarray
    least_symmetry_error: float

    def minus(self, other: _Summaries) -> _Summaries:
        return _Summaries(
            self.observed - other.observed,
            self.resampled - other.resampled,
            np.hypot(self.least_symmetry_error, other.least_symmetry_error),
        )


def describe_maps(
    shares: Mapping[str, np.ndarray],
    targets: Sequence[str],
    families: np.ndarray,
    mirrored: np.ndarray,
    seed: int,
) -> pd.DataFrame:
    """Give Wu et al.'s summaries of each strategy's maps, and each one's difference from the first strategy's.

    The intervals come from reweighting families. They are wide on purpose: each weight has variance 2,
    since people also train.

    Parameters
    ----------
    shares : mapping from str to ndarray of shape (n_regions, n_people, n_targets)
        Each strategy's `RegionResults.shares`.
    targets : sequence of str
    families : ndarray of int, of shape (n_people,)
    mirrored : ndarray of int, of shape (n_pairs, 2)
        Pairs of regions that mirror each other across the hemispheres.
    seed : int

    Returns
    -------
    DataFrame
        The `variance` and `symmetry` of each target's map, the mean `profile_distance` between two
        regions, and the mean `map_distance` between two targets, each with a 95% interval.
    """
    weights = _person_weights(families, seed)
    summaries = {strategy: _summarise(parts, weights, mirrored) for strategy, parts in shares.items()}
    first, *others = summaries
    for strategy in others:
        summaries[f"{strategy} - {first}"] = summaries[strategy].minus(summaries[first])

    labels = _statistic_labels(targets)
    is_symmetry = (labels["statistic"] == "symmetry").to_numpy()
    tables = []
    for strategy, summary in summaries.items():
        error = summary.resampled.std(axis=0)
        error[is_symmetry] = np.maximum(error[is_symmetry], summary.least_symmetry_error)
        table = labels.assign(
            value=summary.observed,
            ci_low=summary.observed - _Z_95 * error,
            ci_high=summary.observed + _Z_95 * error,
        )
        table.insert(0, "strategy", strategy)
        tables.append(table)
    return pd.concat(tables).dropna(subset="value")


def _person_weights(families: np.ndarray, seed: int) -> np.ndarray:
    """Return (1 + n_resamples, n_people) weights with a mean of 1. The first row is all ones."""
    rng = np.random.default_rng([seed, _RESAMPLING_STREAM])
    by_family = rng.gamma(shape=0.5, scale=2, size=(_RESAMPLES, families.max() + 1))  # mean 1 and variance 2
    weights = by_family[:, families]
    weights = weights / weights.mean(axis=1, keepdims=True)
    return np.vstack([np.ones(len(families)), weights]).astype(np.float32)


def _summarise(shares: np.ndarray, weights: np.ndarray, mirrored: np.ndarray) -> _Summaries:
    """Compute one strategy's statistics under each row of weights."""
    maps = (weights @ shares).swapaxes(0, 1).astype(float)  # (1 + n_resamples, n_regions, n_targets)
    statistics = np.array([_statistics(accuracy, mirrored) for accuracy in maps])
    least_symmetry_error = 1 / np.sqrt(max(len(mirrored) - _PAIRS_SPENT, 1))
    return _Summaries(statistics[0], statistics[1:], least_symmetry_error)


def _statistic_labels(targets: Sequence[str]) -> pd.DataFrame:
    """Name the values of `_statistics`."""
    labels: list[tuple[str, str | None]] = []
    labels += [("variance", target) for target in targets]
    labels += [("symmetry", target) for target in targets]
    labels += [("profile_distance", None), ("map_distance", None)]
    return pd.DataFrame(labels, columns=["statistic", "target"])


def _statistics(accuracy: np.ndarray, mirrored: np.ndarray) -> np.ndarray:
    """Summarise (n_regions, n_targets) accuracies."""
    n_targets = accuracy.shape[1]
    variance = accuracy.var(axis=0, ddof=1)
    profile_distance = pdist(accuracy).mean()
    map_distance = pdist(accuracy.T).mean() if n_targets > 1 else np.nan
    return np.concatenate([variance, _symmetry(accuracy, mirrored), [profile_distance, map_distance]])


def _symmetry(accuracy: np.ndarray, mirrored: np.ndarray) -> np.ndarray:
    """Return each target's correlation between the accuracies of mirrored regions, or NaN for too few pairs."""
    if len(mirrored) <= _PAIRS_SPENT:
        return np.full(accuracy.shape[1], np.nan)
    left, right = accuracy[mirrored.T]
    left = left - left.mean(axis=0)
    right = right - right.mean(axis=0)
    lengths = np.sqrt((left**2).sum(axis=0) * (right**2).sum(axis=0))
    return (left * right).sum(axis=0) / lengths.clip(1e-30)
