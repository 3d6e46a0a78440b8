"""What fitted kernel ridge models would predict if their test people were scanned again."""

import numpy as np
import pandas as pd

from fairconn.models.prediction.api import CrossPrediction
from fairconn.models.prediction.fitting import fit_fold
from fairconn.models.prediction.fold import Fold
from fairconn.models.prediction.splits import Split
from fairconn.models.prediction.view import View
from fairconn.models.prediction.whole_brain import training_rows
from fairconn.models.study import Study


def predict_rescans(result: CrossPrediction, changes: np.ndarray) -> pd.DataFrame:
    """Apply each split's model, unchanged, to new scans of its test people.

    Parameters
    ----------
    result : CrossPrediction
        Of kernel ridge regression, on one target that everybody has.
    changes : array of shape (n_rescans, n_people, n_edges)
        How each new scan's edges differ from those that `result` was made from.

    Returns
    -------
    DataFrame
        A predictions table whose mean losses are those over all the rescans. Every loss is quadratic in the
        prediction, so two rows stand for them all: one SD below the rescans' mean, and one SD above.
    """
    study = result.study
    predicted = np.hstack([_predict_split(study, split, changes) for split in study.splits])
    mean = predicted.mean(axis=0)
    sd = predicted.std(axis=0)
    rows = result.predictions
    below = rows.assign(predicted=mean - sd)
    # The two rows of a split are told apart by their fold.
    above = rows.assign(predicted=mean + sd, fold=rows["fold"] + rows["fold"].max())
    return pd.concat([below, above])


def _predict_split(study: Study, split: Split, changes: np.ndarray) -> np.ndarray:
    """Give the (n_rescans, n_test) predictions of one split's model."""
    fold = Fold(study.problem, training_rows(study.problem, split), split.test)
    (fit,) = fit_fold(study.solver, View(study.features, fold))
    edges = fit.view.matrix()[fold.n_train :] + changes[:, split.test]
    # The correlation kernel centres each person's edges, and brings them to unit length.
    edges -= edges.mean(axis=2, keepdims=True)
    edges /= np.linalg.norm(edges, axis=2, keepdims=True)
    predicted = edges @ fit.solution.edge_weights(fit.view) + fit.solution.intercept
    return predicted.squeeze(axis=2)
