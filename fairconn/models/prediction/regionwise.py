"""Prediction from one region's edges at a time (Wu et al. 2021). Blocks of regions run apart."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Self

import numpy as np
import pandas as pd

from fairconn.models.inference import fdr, permutation_p
from fairconn.models.prediction.features import Features, count_regions, edge_numbers
from fairconn.models.prediction.fitting import fit_fold
from fairconn.models.prediction.fold import Fold, Problem
from fairconn.models.prediction.metrics import NullScores, Scores, standard_scores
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
        The mean scores over the splits; see `Scores`.
    p_r, p_nrmsd : ndarray of shape (n_regions, n_targets)
        The permutation p-values of r and of nRMSD.
    largest_null : ndarray of shape (n_blocks, n_targets, n_draws)
        For each shuffle, the largest r over the regions of a block.
    shares : ndarray of shape (n_regions, n_people, n_targets)
        Each person's part of r, for resampling. They sum to r over the people.
    """

    r: np.ndarray
    pcod: np.ndarray
    nrmsd: np.ndarray
    mae: np.ndarray
    p_r: np.ndarray
    p_nrmsd: np.ndarray
    largest_null: np.ndarray
    shares: np.ndarray

    @classmethod
    def join(cls, parts: Sequence["RegionResults"]) -> Self:
        """Combine the results of consecutive blocks of regions."""
        joined = {}
        for field in fields(cls):
            joined[field.name] = np.concatenate([getattr(block, field.name) for block in parts])
        return cls(**joined)

    def table(self, regions: Sequence[str], targets: Sequence[str]) -> pd.DataFrame:
        """Tabulate the accuracy of each region for each target, in the atlas's order.

        `q` controls the false discovery rate over the targets within a region. `p_fwe` controls the
        family-wise error over the regions within a target.
        """
        p_fwe = permutation_p(self.r, self.largest_null.max(axis=0))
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
    scores = Scores.unscored(len(splits), len(regions), problem.n_targets)
    null = NullScores.zeros(len(regions), problem.n_targets, problem.n_draws)
    shares = np.zeros((len(regions), problem.n_people, problem.n_targets), np.float32)

    for number, split in enumerate(splits):
        fold = Fold(problem, training_rows(problem, split), split.test)
        # The shuffled targets are the same for every region of a fold.
        cached_draws = lru_cache(maxsize=_CACHED_TARGETS)(observed_draws)
        for position, region in enumerate(regions):
            region_edges = np.delete(edge_matrix[region], region)
            for fit in fit_fold(model, View(features, fold, region_edges)):
                targets = fit.view.fold.columns
                observed = fit.view.fold.y_test
                fold_scores = problem.task.score(observed, fit.predicted)
                scored = np.isfinite(fold_scores.r)
                scores.store((number, position, targets), fold_scores)
                null.add((position, targets), null_scores(fit, scored, cached_draws))
                shares[position][np.ix_(split.test, targets)] += _shares_of_r(observed, fit.predicted, scored)

    return _average_splits(scores, null, shares)


def _shares_of_r(observed: np.ndarray, predicted: np.ndarray, scored: np.ndarray) -> np.ndarray:
    """Return each test person's term of the sum that is r, of shape (n_test, n_targets)."""
    present = ~np.isnan(observed) & scored
    return standard_scores(observed, present) * standard_scores(predicted, present)


def _average_splits(scores: Scores, null_sums: NullScores, share_sums: np.ndarray) -> RegionResults:
    """Turn each split's scores, and the sums over the splits, into means and tests."""
    # Whether a split can be scored depends on the target alone, so the first region speaks for all.
    n_scored = np.isfinite(scores.r[:, 0]).sum(axis=0).clip(1)
    means = scores.mean_over_splits()
    # In place, since these are the largest arrays of a block.
    null_r = np.divide(null_sums.r, n_scored[:, None], out=null_sums.r)
    null_nrmsd = np.divide(null_sums.nrmsd, n_scored[:, None], out=null_sums.nrmsd)
    return RegionResults(
        r=means.r,
        pcod=means.pcod,
        nrmsd=means.nrmsd,
        mae=means.mae,
        p_r=permutation_p(means.r, null_r),
        p_nrmsd=permutation_p(-means.nrmsd, -null_nrmsd),
        largest_null=null_r.max(axis=0, keepdims=True),
        shares=share_sums / n_scored.astype(np.float32),
    )
