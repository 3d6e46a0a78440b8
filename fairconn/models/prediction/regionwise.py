"""Prediction from one region's edges at a time (Wu et al. 2021). Blocks of regions run apart."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from fairconn.models.inference import fdr, permutation_p
from fairconn.models.prediction.accuracy import (
    PermutationTests,
    fold_columns,
    is_undecided,
    pooled_scores,
    pools_of_splits,
)
from fairconn.models.prediction.features import Features, count_regions, edge_numbers
from fairconn.models.prediction.fitting import fit_fold
from fairconn.models.prediction.fold import Fold, Problem
from fairconn.models.prediction.metrics import NullScores, Scores, fold_weights, standard_scores
from fairconn.models.prediction.null import null_scores, observed_draws
from fairconn.models.prediction.solution import Solver
from fairconn.models.prediction.splits import Split
from fairconn.models.prediction.view import View
from fairconn.models.prediction.whole_brain import training_rows

# The most targets whose shuffles are kept while the regions of one fold are fitted.
_CACHED_TARGETS = 256


@dataclass(frozen=True)
class RegionResults:
    """The results of some regions. Every field is an array, so that one .npz file holds them.

    Attributes
    ----------
    r, pcod, nrmsd, mae : ndarray of shape (n_regions, n_targets)
        The pooled scores; see `Summary`.
    within_fold_r : ndarray of shape (n_regions, n_targets)
        The statistic that is tested.
    fold_mean_r, fold_mean_pcod, fold_mean_nrmsd, fold_mean_mae : ndarray of shape (n_regions, n_targets)
        The plain means over the splits.
    p_r, p_nrmsd : ndarray of shape (n_regions, n_targets)
        The permutation p-values of r and of nRMSD.
    largest_null : ndarray of shape (n_blocks, n_targets, n_draws)
        For each shuffle, the largest `within_fold_r` over the regions of a block.
    shares : ndarray of shape (n_regions, n_people, n_targets)
        Each person's part of r, for resampling. They sum to r over the people.
    """

    r: np.ndarray
    pcod: np.ndarray
    nrmsd: np.ndarray
    mae: np.ndarray
    within_fold_r: np.ndarray
    fold_mean_r: np.ndarray
    fold_mean_pcod: np.ndarray
    fold_mean_nrmsd: np.ndarray
    fold_mean_mae: np.ndarray
    p_r: np.ndarray
    p_nrmsd: np.ndarray
    largest_null: np.ndarray
    shares: np.ndarray

    @classmethod
    def join(cls, parts: Sequence[RegionResults]) -> Self:
        """Combine the results of consecutive blocks of regions."""
        joined = {}
        for field in fields(cls):
            joined[field.name] = np.concatenate([getattr(block, field.name) for block in parts])
        return cls(**joined)

    @property
    def undecided(self) -> np.ndarray:
        """Whether each region's test of each target needs more draws, for r or for nRMSD."""
        smallest_p = 1 / (1 + self.largest_null.shape[-1])
        return is_undecided(self.p_r, smallest_p) | is_undecided(self.p_nrmsd, smallest_p)

    def table(self, regions: Sequence[str], targets: Sequence[str]) -> pd.DataFrame:
        """Tabulate the accuracy of each region for each target, in the atlas's order.

        `q` controls the false discovery rate over the targets within a region. `p_fwe` controls the
        family-wise error over the regions within a target.
        """
        p_fwe = permutation_p(self.within_fold_r, self.largest_null.max(axis=0))
        fold_mean = Scores(self.fold_mean_r, self.fold_mean_pcod, self.fold_mean_nrmsd, self.fold_mean_mae)
        return pd.DataFrame(
            {
                "region": np.repeat(regions, len(targets)),
                "target": np.tile(targets, len(regions)),
                "r": self.r.ravel(),
                "p": self.p_r.ravel(),
                "q": np.apply_along_axis(fdr, 1, self.p_r).ravel(),
                "p_fwe": p_fwe.ravel(),
                "inv_nrmsd": 1 / self.nrmsd.ravel(),
                "p_inv_nrmsd": self.p_nrmsd.ravel(),
                "q_inv_nrmsd": np.apply_along_axis(fdr, 1, self.p_nrmsd).ravel(),
                "pcod": self.pcod.ravel(),
                "mae": self.mae.ravel(),
            }
            | fold_columns(self.within_fold_r, fold_mean)
        )


def predict_region_block(
    model: Solver, features: Features, problem: Problem, splits: Sequence[Split], regions: Sequence[int]
) -> RegionResults:
    """Cross-validate a model on the edges of each region in turn.

    Parameters
    ----------
    model : Solver
    features : Features
        Its edges must be the upper triangle of a matrix, row by row.
    problem : Problem
    splits : sequence of Split
        All of the study's splits.
    regions : sequence of int
        The positions in the matrix of this block's regions.
    """
    edge_matrix = edge_numbers(count_regions(features.n_edges))
    n_tested = sum(len(split.test) for split in splits)
    sums = _RegionSums(
        observed=np.full((n_tested, problem.n_targets), np.nan),
        predicted=np.full((len(regions), n_tested, problem.n_targets), np.nan),
        scores=Scores.unscored(len(splits), len(regions), problem.n_targets),
        weights=np.zeros((len(splits), 1, problem.n_targets)),
        null=NullScores.zeros(len(regions), problem.n_targets, problem.n_draws),
    )

    first_row = 0
    for number, split in enumerate(splits):
        rows = slice(first_row, first_row + len(split.test))
        first_row = rows.stop
        fold = Fold(problem, training_rows(problem, split), split.test)
        # The shuffled targets are the same for every region of a fold.
        cached_draws = lru_cache(maxsize=_CACHED_TARGETS)(observed_draws)
        for position, region in enumerate(regions):
            region_edges = np.delete(edge_matrix[region], region)
            for fit in fit_fold(model, View(features, fold, region_edges)):
                targets = fit.view.fold.columns
                observed = fit.view.fold.y_test
                scores = problem.task.score(observed, fit.predicted)
                weights = fold_weights(observed, scores)
                sums.observed[rows, targets] = observed
                sums.predicted[position][rows, targets] = fit.predicted
                sums.scores.store((number, position, targets), scores)
                sums.weights[number, 0, targets] = weights
                sums.null.add((position, targets), null_scores(fit, weights, cached_draws))
    return _sum_up(sums, problem, splits)


class _RegionSums(NamedTuple):
    """What the fits of a block have given. The observed values and the folds' weights are the same for every region."""

    observed: np.ndarray  # (n_tested, n_targets)
    predicted: np.ndarray  # (n_regions, n_tested, n_targets)
    scores: Scores  # (n_splits, n_regions, n_targets)
    weights: np.ndarray  # (n_splits, 1, n_targets)
    null: NullScores  # (n_regions, n_targets, n_draws), summed over the splits with those weights


def _sum_up(sums: _RegionSums, problem: Problem, splits: Sequence[Split]) -> RegionResults:
    """Turn each split's predictions and scores into each region's accuracy and tests."""
    pools = pools_of_splits(splits)
    people = np.concatenate([split.test for split in splits])
    pooled = Scores.unscored(len(sums.predicted), problem.n_targets)
    shares = np.zeros((len(sums.predicted), problem.n_people, problem.n_targets), np.float32)
    for position, predicted in enumerate(sums.predicted):
        pooled.store(position, pooled_scores(problem.task, sums.observed, predicted, pools))
        for rows in pools:
            np.add.at(shares[position], people[rows], _shares_of_r(sums.observed[rows], predicted[rows]) / len(pools))

    # In place, since these are among the largest arrays of a block.
    total_weight = sums.weights.sum(axis=0).clip(1)[..., None]
    np.divide(sums.null.r, total_weight, out=sums.null.r)
    np.divide(sums.null.nrmsd, total_weight, out=sums.null.nrmsd)
    within_folds = sums.scores.weighted_mean(sums.weights)
    tests = PermutationTests.of(within_folds, sums.null)
    fold_mean = sums.scores.mean_over_splits()
    return RegionResults(
        r=pooled.r,
        pcod=pooled.pcod,
        nrmsd=pooled.nrmsd,
        mae=pooled.mae,
        within_fold_r=within_folds.r,
        fold_mean_r=fold_mean.r,
        fold_mean_pcod=fold_mean.pcod,
        fold_mean_nrmsd=fold_mean.nrmsd,
        fold_mean_mae=fold_mean.mae,
        p_r=tests.p_r,
        p_nrmsd=tests.p_nrmsd,
        largest_null=sums.null.r.max(axis=0, keepdims=True),
        shares=shares,
    )


def _shares_of_r(observed: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Return each row's term of the sum that is r, of shape (n_rows, n_targets)."""
    present = ~np.isnan(observed)
    return (standard_scores(observed, present) * standard_scores(predicted, present)).astype(np.float32)
