"""Accuracy of predictions that were not cross-validated here."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fairconn.models.prediction import metrics
from fairconn.models.prediction.fold import Fold, Problem
from fairconn.models.prediction.metrics import NullScores, Scores


def score_applied(targets: list[str], observed: np.ndarray, predicted: np.ndarray, problem: Problem) -> pd.DataFrame:
    """Score a saved model on a new cohort.

    The predictions are fixed, so the null only shuffles the targets. A confound fit from another
    cohort leaves some of the confounds in both sides. So the test is of `partial_r`, the correlation
    after the confounds are fitted again here.

    Parameters
    ----------
    targets : list of str
    observed, predicted : ndarray of shape (n_people, n_targets)
        Both are deconfounded by the saved model's own confound fit. NaN in `observed` is missing.
    problem : Problem
        The new cohort's targets, confounds and shuffles.

    Returns
    -------
    DataFrame
        The accuracy table, with `partial_r` and without the test of nRMSD.
    """
    everybody = Fold.of_everybody(problem)
    partial_r = np.empty(problem.n_targets)
    null = NullScores.zeros(problem.n_targets, problem.n_draws)
    for target in range(problem.n_targets):
        confound_part = everybody.basis @ (everybody.confound_operator(target) @ predicted[:, target])
        adjusted_prediction = predicted[:, target] - confound_part
        shuffles = everybody.shuffled(target, slice(None))
        # The target and its shuffles go through one product, so that they share their round-off.
        columns = np.column_stack([adjusted_prediction, everybody.y_train[:, target], shuffles])
        standard = metrics.standard_scores(columns, everybody.present[:, [target]])
        correlations = standard[:, 0] @ standard[:, 1:]
        partial_r[target] = correlations[0]
        null.r[target] = correlations[1:]

    counts = (~np.isnan(observed)).sum(axis=0)
    scores = problem.task.score(observed, predicted)
    table = metrics.accuracy_table(targets, counts, replace(scores, r=partial_r), null)
    table = table.drop(columns=["p_inv_nrmsd", "q_inv_nrmsd"])
    return table.assign(partial_r=partial_r, r=scores.r)


def score_table(targets: list[str], rows: pd.DataFrame) -> pd.DataFrame:
    """Score somebody else's predictions, with the folds of each repeat pooled.

    Without the model there is no null, and so no p.

    Parameters
    ----------
    targets : list of str
    rows : DataFrame
        The columns `target` (a position in `targets`), `person`, `repeat`, `observed` and `predicted`.

    Returns
    -------
    DataFrame
        The accuracy table.
    """
    scores = Scores.unscored(len(targets))
    counts = np.zeros(len(targets), int)
    for target, target_rows in rows.groupby("target"):
        counts[target] = target_rows["person"].nunique()
        scores.store(np.array([target]), _score_repeats(target_rows).mean_over_splits())
    no_draws = NullScores.zeros(len(targets), 0)
    return metrics.accuracy_table(targets, counts, scores, no_draws)


def _score_repeats(rows: pd.DataFrame) -> Scores:
    """Score each repeat of one target, as arrays of shape (n_repeats, 1)."""
    # The training means are unknown, so the mean of all the observed values stands for them.
    mean = rows["observed"].mean()
    repeats = rows.groupby("repeat")
    scores = Scores.unscored(repeats.ngroups, 1)
    for number, (_, repeat) in enumerate(repeats):
        observed = repeat[["observed"]].to_numpy() - mean
        predicted = repeat[["predicted"]].to_numpy() - mean
        scores.store(number, metrics.score(observed, predicted))
    return scores
