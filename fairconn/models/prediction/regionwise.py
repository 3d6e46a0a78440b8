"""Prediction from one region's edges at a time (Wu et al. 2021). Blocks of regions run apart."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
import pandas as pd

from fairconn.models.inference import fdr, permutation_p
from fairconn.models.prediction import metrics
from fairconn.models.prediction.features import Features, count_regions, edge_numbers
from fairconn.models.prediction.fitting import fit_fold
from fairconn.models.prediction.fold import Fold, Problem
from fairconn.models.prediction.solution import Solver
from fairconn.models.prediction.splits import Split
from fairconn.models.prediction.view import View
from fairconn.models.prediction.whole_brain import training_rows


@dataclass(frozen=True)
class RegionResults:
    """`scores` is (regions, METRICS, targets), and `p` is (regions, 2, targets), for r and nRMSD.

    `largest_null` is (blocks, targets, draws): the largest null r over each block's regions.
    `shares` is (regions, people, targets): each person's part of r, for resampling.
    """

    scores: np.ndarray
    p: np.ndarray
    largest_null: np.ndarray
    shares: np.ndarray

    @classmethod
    def join(cls, parts: Sequence["RegionResults"]) -> "RegionResults":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def table(self, regions: Sequence[str], targets: Sequence[str]) -> pd.DataFrame:
        """In atlas order. FDR runs over the targets within a region, and `p_fwe` over the regions within a target."""
        r, pcod, nrmsd, mae = self.scores.swapaxes(0, 1)
        q = np.apply_along_axis(fdr, 2, self.p)
        columns = {
            **{"r": r, "p": self.p[:, 0], "q": q[:, 0]},
            "p_fwe": permutation_p(r, self.largest_null.max(axis=0)),
            **{
                "inv_nrmsd": 1 / nrmsd,
                "p_inv_nrmsd": self.p[:, 1],
                "q_inv_nrmsd": q[:, 1],
                "pcod": pcod,
                "mae": mae,
            },
        }
        names = {"region": np.repeat(regions, len(targets)), "target": np.tile(targets, len(regions))}
        return pd.DataFrame(names | {name: values.ravel() for name, values in columns.items()})


def predict_region_block(
    model: Solver, features: Features, problem: Problem, splits: Sequence[Split], regions: Sequence[int]
) -> RegionResults:
    n_targets, n_people, draws = problem.shuffled.shape
    numbers = edge_numbers(count_regions(features.edges.shape[1]))
    scores = np.empty((len(splits), len(regions), len(metrics.METRICS), n_targets))
    null = np.zeros((len(regions), 2, n_targets, draws))
    shares = np.zeros((len(regions), n_people, n_targets), np.float32)
    for number, split in enumerate(splits):
        fold = Fold(problem, training_rows(problem, split), split.test)
        for position, region in enumerate(regions):
            for fit in fit_fold(model, View(features, fold, np.delete(numbers[region], region))):
                targets, observed = fit.view.fold.columns, fit.view.fold.y_test
                scores[number, position][:, targets] = found = metrics.score(observed, fit.predicted)
                null[position][:, targets] += metrics.null_scores(fit, np.isfinite(found[0]), regional=True)
                present = ~np.isnan(observed) & np.isfinite(found[0])
                products = metrics.standard_scores(observed, present) * metrics.standard_scores(fit.predicted, present)
                shares[position][np.ix_(split.test, targets)] += products
        metrics.shared_observed_draws.cache_clear()
    scored, means = np.isfinite(scores[:, 0, 0]).sum(axis=0).clip(1), metrics.mean_scores(scores)
    null /= scored[:, None]
    p = np.stack([permutation_p(means[:, 0], null[:, 0]), permutation_p(-means[:, 2], -null[:, 1])], axis=1)
    return RegionResults(means, p, null[:, 0].max(axis=0, keepdims=True), shares / scored.astype(np.float32))
