"""Accuracy of predictions that were not cross-validated here: a saved model's, or somebody else's."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fairconn.models.cohort import Cohort
from fairconn.models.intervals import CROSS_VALIDATED, FIXED_MODEL, r_intervals
from fairconn.models.moments import Moments, person_moments
from fairconn.models.prediction import metrics
from fairconn.models.prediction.accuracy import (
    PermutationTests,
    accuracy_table,
    explained_variance,
    find_pools,
    pooled_scores,
)
from fairconn.models.prediction.features import Features
from fairconn.models.prediction.fitted import FittedModel
from fairconn.models.prediction.fold import Fold, Problem
from fairconn.models.prediction.metrics import NullScores, Scores
from fairconn.models.study import Study

SEEN_IN_TRAINING = "were in the saved model's training set, or are related to somebody who was"


def find_seen(model: FittedModel, features: Features, families: np.ndarray, *, lookalikes: bool) -> np.ndarray:
    """Mark the people whom a model has trained on, and their relatives. A model without sketches knows nobody."""
    if model.sketches is None:
        return np.zeros(len(families), bool)
    is_seen = model.sketches.recognise(features, model.edge_means, lookalikes=lookalikes)
    return np.isin(families, families[is_seen])


def refit_confounds(moments: Moments, confounds: np.ndarray) -> Moments:
    """Take the new cohort's own confound fit out of a saved model's observed and predicted values.

    A fit from another cohort leaves some of the confounds in both, and that alone makes them correlate. The absolute
    errors stay as they are, since they are what a user of the model would get.

    Parameters
    ----------
    moments : Moments of shape (n_targets, n_people)
        Of one prediction for each person.
    confounds : ndarray of shape (n_people, 1 + n_terms)
    """
    sides = np.stack([moments.observed, moments.predicted], axis=2)
    for target, tested in enumerate(moments.tested):
        design = confounds[tested]
        sides[target, tested] -= design @ np.linalg.lstsq(design, sides[target, tested], 1e-9)[0]
    refitted = Moments.of_predictions(sides[..., 0], sides[..., 1])
    refitted.absolute_error[:] = moments.absolute_error
    return refitted


def score_applied(study: Study, observed: np.ndarray, predicted: np.ndarray) -> pd.DataFrame:
    """Score a saved model on a new cohort.

    `r`, `pcod` and `inv_nrmsd` are beyond the confounds as they act in the new cohort, and r is what is tested. The
    predictions are fixed, so the null only shuffles the targets. The other columns describe the model as it was
    saved, in the targets' own units.

    Parameters
    ----------
    study : Study
        The new cohort, with its targets' shuffles.
    observed, predicted : ndarray of shape (n_people, n_targets)
        Both are deconfounded by the saved model's own confound fit. NaN in `observed` is missing.
    """
    problem = study.problem
    as_saved = problem.task.score(observed, predicted)
    moments = refit_confounds(Moments.of_predictions(observed.T, predicted.T), problem.confounds)
    scores = replace(problem.task.score(moments.observed.T, moments.predicted.T), mae=as_saved.mae)

    tests = _test_fixed_predictions(problem, moments.predicted)
    undecided = np.flatnonzero(tests.undecided)
    if study.may_draw_more and len(undecided):
        longer = study.with_more_draws(undecided)
        tests.store(undecided, _test_fixed_predictions(longer, moments.predicted[undecided]))

    interval = r_intervals(scores.r, moments, problem.families, FIXED_MODEL)
    table = accuracy_table(study.targets, moments.tested.sum(axis=1), scores, interval, tests)
    raw = problem.targets
    predicted_raw = predicted + (raw - observed)
    return table.drop(columns=["p_inv_nrmsd", "q_inv_nrmsd"]).assign(
        partial_r=scores.r,
        r_as_saved=as_saved.r,
        **explained_variance(raw, observed, predicted),
        slope=_slope(raw, predicted_raw),
        bias=np.nanmean(predicted_raw - raw, axis=0),
    )


def _slope(observed: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Regress each column of observed values on its predictions. A calibrated model has the slope 1."""
    pooled = Moments(np.nanmean(Moments.of_predictions(observed, predicted).stacked, axis=1))
    return pooled.covariance / np.where(pooled.predicted_variance > 0, pooled.predicted_variance, np.nan)


def _test_fixed_predictions(problem: Problem, predicted: np.ndarray) -> PermutationTests:
    """Correlate (n_targets, n_people) deconfounded predictions with each target, and with its shuffles."""
    everybody = Fold.of_everybody(problem)
    tested = Scores.unscored(problem.n_targets)
    null = NullScores.zeros(problem.n_targets, problem.n_draws)
    for target in range(problem.n_targets):
        shuffles = everybody.shuffled(target, slice(None))
        # The target and its shuffles go through one product, so that they share their round-off.
        columns = np.column_stack([predicted[target], everybody.y_train[:, target], shuffles])
        standard = metrics.standard_scores(columns, everybody.present[:, [target]])
        correlations = standard[:, 0] @ standard[:, 1:]
        tested.r[target] = correlations[0]
        null.r[target] = correlations[1:]
    return PermutationTests.of(tested, null)


def score_table(cohort: Cohort, rows: pd.DataFrame, families: np.ndarray) -> pd.DataFrame:
    """Score somebody else's predictions. Without the model there is no null, and so no p.

    Parameters
    ----------
    cohort : Cohort
    rows : DataFrame
        The columns `person` and `target` as positions in the cohort, `repeat`, `observed` and `predicted`.
    families : ndarray of shape (n_people,)

    Returns
    -------
    DataFrame
        The accuracy table.
    """
    n_targets = len(cohort.target_names)
    scores = Scores.unscored(n_targets)
    for target, target_rows in rows.groupby("target"):
        # The training means are unknown, so the mean of all the observed values stands for them.
        mean = target_rows["observed"].mean()
        observed = target_rows[["observed"]].to_numpy() - mean
        predicted = target_rows[["predicted"]].to_numpy() - mean
        pools = find_pools(target_rows["repeat"].to_numpy(), target_rows["person"].to_numpy())
        scores.store(np.array([target]), pooled_scores(cohort.task, observed, predicted, pools))
    moments = person_moments(rows, n_people=len(cohort), n_targets=n_targets)
    interval = r_intervals(scores.r, moments, families, CROSS_VALIDATED)
    tests = PermutationTests.untested(n_targets)
    return accuracy_table(cohort.target_names, moments.tested.sum(axis=1), scores, interval, tests)
