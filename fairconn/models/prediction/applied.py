"""Accuracy of predictions that were not cross-validated here."""

import numpy as np
import pandas as pd

from fairconn.models.prediction import metrics
from fairconn.models.prediction.fold import Fold, Problem


def score_applied(targets: list[str], observed: np.ndarray, predicted: np.ndarray, problem: Problem) -> pd.DataFrame:
    """A saved model on a new cohort. Its predictions are fixed, so the null only shuffles the targets.

    A confound fit from another cohort leaves some of the confounds in both sides. So the test is of
    `partial_r`, the correlation after these are fitted again here.
    """
    counts, scores = (~np.isnan(observed)).sum(axis=0), metrics.score(observed, predicted)[None]
    fold = Fold(problem, np.arange(len(observed)), np.empty(0, int))
    null, partial = np.zeros((2, *problem.shuffled.shape[::2])), scores.copy()
    for target, present in enumerate(fold.present.T):
        own = predicted[:, target] - fold.basis @ (fold.readout(target) @ predicted[:, target])
        values = np.column_stack([own, fold.y_train[:, target], fold.shuffled(target, slice(None))])
        unit = metrics.standard_scores(values, present[:, None])
        correlations = unit[:, 0] @ unit[:, 1:]
        partial[0, 0, target], null[0, target] = correlations[0], correlations[1:]
    table = metrics.accuracy_table(targets, counts, partial, null).drop(columns=["p_inv_nrmsd", "q_inv_nrmsd"])
    return table.assign(partial_r=table["r"], r=scores[0, 0])


def score_table(targets: list[str], rows: pd.DataFrame) -> pd.DataFrame:
    """Somebody else's predictions, each repeat pooled. Without the model there is no null, and so no p."""
    scores, counts = np.empty((1, len(metrics.METRICS), len(targets))), np.zeros(len(targets), int)
    for target, own in rows.groupby("target"):
        mean, counts[target] = own["observed"].mean(), own["person"].nunique()
        repeats = [part[["observed", "predicted"]].to_numpy() - mean for _, part in own.groupby("repeat")]
        scores[0, :, target] = metrics.mean_scores(
            np.array([metrics.score(*np.hsplit(part, 2))[:, 0] for part in repeats])
        )
    return metrics.accuracy_table(targets, counts, scores, np.zeros((2, len(targets), 0)))
