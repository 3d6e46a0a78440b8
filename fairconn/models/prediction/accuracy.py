"""A study's accuracy: the scores of its folds summed up, their permutation tests, and the table of both."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from fairconn.models.inference import ALPHA, Interval, fdr, permutation_p
from fairconn.models.prediction.metrics import NullScores, Scores
from fairconn.models.prediction.splits import Split
from fairconn.models.tasks import Task

# A target is called predictable when its r is above this, and its q is at most 0.05.
LEAST_PREDICTABLE_R = 0.15


class Summary(NamedTuple):
    """Three ways to sum up the folds. Each has arrays of shape (n_targets,).

    Attributes
    ----------
    pooled : Scores
        Of all of a repeat's predictions together, and averaged over the repeats. This is the accuracy that is reported.
    within_folds : Scores
        The folds' scores, each weighted by its number of people less one. This is what the permutations test. Where
        the signal is weak, the folds choose different penalties, and pooling lets a few of them outweigh the rest.
    fold_mean : Scores
        The plain mean of the folds' scores, as in the papers.
    """

    pooled: Scores
    within_folds: Scores
    fold_mean: Scores


def find_pools(repeats: np.ndarray, people: np.ndarray) -> list[np.ndarray]:
    """Group the rows of some predictions into the pools that are scored: one for each repeat.

    Where a repeat tests only some of the people, as when sites are held out, all the rows are one pool.
    """
    pools = [np.flatnonzero(repeats == repeat) for repeat in np.unique(repeats)]
    n_people = len(np.unique(people))
    if all(len(np.unique(people[pool])) == n_people for pool in pools):
        return pools
    return [np.arange(len(people))]


def pools_of_splits(splits: Sequence[Split]) -> list[np.ndarray]:
    """Give `find_pools` of the test people of some splits, split after split."""
    repeats = np.repeat([split.repeat for split in splits], [len(split.test) for split in splits])
    return find_pools(repeats, np.concatenate([split.test for split in splits]))


def pooled_scores(task: Task, observed: np.ndarray, predicted: np.ndarray, pools: Sequence[np.ndarray]) -> Scores:
    """Score each pool of some (n_rows, n_targets) predictions, and take the mean."""
    scores = Scores.unscored(len(pools), observed.shape[1])
    for number, rows in enumerate(pools):
        scores.store(number, task.score(observed[rows], predicted[rows]))
    return scores.mean_over_splits()


@dataclass(frozen=True)
class PermutationTests:
    """The tests of some targets' accuracy. Each array has the targets on its last axis, and is NaN without draws.

    Attributes
    ----------
    p_r, p_nrmsd : ndarray
        The one-sided p-values of r and of nRMSD.
    null_r_95 : ndarray
        The r that 95% of the draws stay under.
    smallest_p : ndarray
        The p of a statistic that no draw reaches.
    """

    p_r: np.ndarray
    p_nrmsd: np.ndarray
    null_r_95: np.ndarray
    smallest_p: np.ndarray

    @classmethod
    def of(cls, tested: Scores, null: NullScores) -> Self:
        """Compare some scores with those of the shuffled targets, which have the draws on one more axis."""
        n_draws = null.r.shape[-1]
        return cls(
            p_r=permutation_p(tested.r, null.r),
            p_nrmsd=permutation_p(-tested.nrmsd, -null.nrmsd),  # a smaller deviation is the better one
            null_r_95=np.quantile(null.r, 0.95, axis=-1) if n_draws else np.full(tested.r.shape, np.nan),
            smallest_p=np.full(tested.r.shape, 1 / (1 + n_draws)),
        )

    @classmethod
    def untested(cls, n_targets: int) -> Self:
        """Return the tests of targets that were not permuted."""
        return cls.of(Scores.unscored(n_targets), NullScores.zeros(n_targets, 0))

    def store(self, targets: np.ndarray, others: PermutationTests) -> None:
        """Replace some targets' tests."""
        for name, values in vars(self).items():
            values[targets] = getattr(others, name)

    @property
    def undecided(self) -> np.ndarray:
        """Whether each target needs more draws, for r or for nRMSD."""
        return is_undecided(self.p_r, self.smallest_p) | is_undecided(self.p_nrmsd, self.smallest_p)


def is_undecided(p: np.ndarray, smallest_p: np.ndarray | float) -> np.ndarray:
    """Mark the targets, on the last axis, that no draw reached and that the false discovery rate still rejects."""
    return (p <= smallest_p) & (np.apply_along_axis(fdr, -1, p) > ALPHA)


def accuracy_table(
    targets: Sequence[str],
    counts: np.ndarray,
    scores: Scores,
    interval: Interval,
    tests: PermutationTests,
    within_fold_r: np.ndarray | None = None,
) -> pd.DataFrame:
    """Tabulate each target's accuracy and its permutation tests.

    Parameters
    ----------
    targets : sequence of str
    counts : ndarray of shape (n_targets,)
        How many people have each target.
    scores : Scores
    interval : Interval
        Of r.
    tests : PermutationTests
    within_fold_r : ndarray of shape (n_targets,), optional
        It counts for `predictable` where it is the higher, since the pooled r of a weak signal reads low.

    Returns
    -------
    DataFrame
        One row for each target. The false discovery rate (`q`) is controlled over the targets. `predictable` is
        missing for a target that was not tested, or that too few permutations leave undecided.
    """
    q = fdr(tests.p_r)
    judged_r = scores.r if within_fold_r is None else np.fmax(scores.r, within_fold_r)
    predictable = pd.array((q <= ALPHA) & (judged_r > LEAST_PREDICTABLE_R), "boolean")
    predictable[np.isnan(q) | is_undecided(tests.p_r, tests.smallest_p)] = pd.NA
    return pd.DataFrame(
        {
            "target": targets,
            "n": counts,
            "r": scores.r,
            "pcod": scores.pcod,
            "inv_nrmsd": scores.inverse_nrmsd,
            "mae": scores.mae,
            "p": tests.p_r,
            "q": q,
            "predictable": predictable,
            "p_inv_nrmsd": tests.p_nrmsd,
            "q_inv_nrmsd": fdr(tests.p_nrmsd),
            "null_r_95": tests.null_r_95,
            "r_ci_low": interval.low,
            "r_ci_high": interval.high,
        }
    )


def fold_columns(within_fold_r: np.ndarray, fold_mean: Scores) -> dict[str, np.ndarray]:
    """Name the statistic that is tested, and the papers' means over the folds, as columns of a table."""
    return {
        "within_fold_r": within_fold_r.ravel(),
        "fold_mean_r": fold_mean.r.ravel(),
        "fold_mean_pcod": fold_mean.pcod.ravel(),
        "fold_mean_inv_nrmsd": fold_mean.inverse_nrmsd.ravel(),
        "fold_mean_mae": fold_mean.mae.ravel(),
    }


def explained_variance(raw: np.ndarray, observed: np.ndarray, predicted: np.ndarray) -> dict[str, np.ndarray]:
    """Give R squared in the targets' own units, of the confounds alone and of confounds and connectivity together.

    ::

        baseline_r2 = 1 - sum(observed^2) / sum((raw - mean(raw))^2)
        total_r2    = 1 - sum((observed - predicted)^2) / sum((raw - mean(raw))^2)

    All three arrays have shape (n_rows, n_targets). `observed` is `raw` less what the confounds predict.
    """
    variance = np.nanvar(raw, axis=0)
    return {
        "baseline_r2": 1 - np.nanmean(observed**2, axis=0) / variance,
        "total_r2": 1 - np.nanmean((observed - predicted) ** 2, axis=0) / variance,
    }


def is_predicted(accuracy: pd.DataFrame) -> np.ndarray:
    """Tell for each row of an accuracy table whether the model beats chance: by its test, or else by its interval."""
    accuracy = accuracy.reindex(columns=["predictable", "q", "r_ci_low"])  # release 0.1.0 stored no interval
    by_interval = accuracy["r_ci_low"] > 0
    return by_interval.where(accuracy["predictable"].isna(), accuracy["q"] <= ALPHA).to_numpy(bool)
