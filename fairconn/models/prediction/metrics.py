"""Accuracy on one test fold, and its summary over folds."""

import warnings
from functools import lru_cache

import numpy as np
import pandas as pd

from fairconn.models.inference import fdr, permutation_p
from fairconn.models.prediction.fold import Fold
from fairconn.models.prediction.solution import FoldFit

METRICS = ("r", "pcod", "nrmsd", "mae")
LEAST_TESTED = 3
LEAST_PREDICTABLE_R = 0.15


def standard_scores(values: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Columns centred and brought to unit length over the people present, and 0 for the others or if constant."""
    values = np.where(present, values, 0)
    centred = (values - values.sum(axis=0) / present.sum(axis=0).clip(1)) * present
    length = np.linalg.norm(centred, axis=0)
    return centred / np.where(length > 1e-12 * np.linalg.norm(values, axis=0), length, np.inf)


def score(observed: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """(METRICS, targets) for deconfounded (test, targets) values, whose training mean is 0.

    A constant prediction has r = 0. A fold with under three people, or one observed value, is NaN.
    """
    present = ~np.isnan(observed)
    count, observed = present.sum(axis=0), np.nan_to_num(observed)
    errors, scores = np.where(present, predicted - observed, 0), standard_scores(observed, present)
    squared = (errors**2).sum(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        found = [
            (scores * standard_scores(predicted, present)).sum(axis=0),
            1 - squared / (observed**2).sum(axis=0),
            np.sqrt(squared) / (scores * observed).sum(axis=0),
            np.abs(errors).sum(axis=0) / count,
        ]
    return np.where((count >= LEAST_TESTED) & scores.any(axis=0), found, np.nan)


def _observed_draws(fold: Fold, target: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    present = ~np.isnan(fold.y_test[:, target])
    draws = fold.shuffled(target, slice(fold.n_train, None))[present]
    mean = draws.mean(axis=0)
    draws -= mean
    return present, draws, mean, np.einsum("ij,ij->j", draws, draws).clip(1e-20)


@lru_cache(maxsize=256)
def shared_observed_draws(fold: Fold, target: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The same for every region of a fold."""
    return _observed_draws(fold, target)


def null_scores(fit: FoldFit, scored: np.ndarray, regional: bool = False) -> np.ndarray:
    """(2, the fit's targets, draws): r and nRMSD of the shuffled targets, and 0 for those not `scored`."""
    fold = fit.view.fold
    null = np.zeros((2, len(fold.columns), fold.problem.shuffled.shape[2]), np.float32)
    for target in np.argsort(fit.penalties, kind="stable").tolist() if null.size else ():
        if not scored[target]:
            continue
        present, observed, mean, total = (shared_observed_draws if regional else _observed_draws)(fold, target)
        predicted = fit.null(target)
        predicted = predicted if present.all() else predicted[present]
        offset = np.full(len(predicted), 1 / len(predicted), predicted.dtype) @ predicted
        predicted -= offset
        shared, own = np.einsum("ij,ij->j", predicted, observed), np.einsum("ij,ij->j", predicted, predicted)
        null[0, target] = shared / np.sqrt(own.clip(1e-20)) / np.sqrt(total)
        null[1, target] = np.sqrt((total + own - 2 * shared + len(predicted) * (offset - mean) ** 2).clip(0) / total)
    return null


def mean_scores(scores: np.ndarray) -> np.ndarray:
    """The plain mean over the splits, on the first axis, that could be scored."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        return np.nanmean(scores, axis=0)


def accuracy_table(targets: list[str], counts: np.ndarray, scores: np.ndarray, null: np.ndarray) -> pd.DataFrame:
    """From (splits, METRICS, targets) scores, and (2, targets, draws) means of the null's r and nRMSD."""
    r, pcod, nrmsd, mae = mean_scores(scores)
    p, p_nrmsd = permutation_p(r, null[0]), permutation_p(-nrmsd, -null[1])
    q = fdr(p)
    predictable = pd.array((q <= 0.05) & (r > LEAST_PREDICTABLE_R), "boolean")
    predictable[np.isnan(p)] = pd.NA
    with np.errstate(divide="ignore"):
        columns = {"target": targets, "n": counts, "r": r, "pcod": pcod, "inv_nrmsd": 1 / nrmsd, "mae": mae}
    null_r = np.quantile(null[0], 0.95, axis=1) if null.shape[2] else np.nan
    tests = {"p": p, "q": q, "predictable": predictable, "p_inv_nrmsd": p_nrmsd, "q_inv_nrmsd": fdr(p_nrmsd)}
    return pd.DataFrame(columns | tests | {"null_r_95": null_r})
