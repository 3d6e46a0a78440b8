"""What fitted kernel ridge models would predict if their test people were scanned again."""

import numpy as np
import pandas as pd

from fairconn.models.prediction.api import CrossPrediction
from fairconn.models.prediction.fitting import fit_fold
from fairconn.models.prediction.fold import Fold
from fairconn.models.prediction.view import View
from fairconn.models.prediction.whole_brain import training_rows


def predict_rescans(fitted: CrossPrediction, changes: np.ndarray) -> pd.DataFrame:
    """A predictions table with the mean losses of one complete target over (rescans, people, edges) `changes`."""
    study, found = fitted.study, []
    for split in study.splits:
        fold = Fold(study.problem, training_rows(study.problem, split), split.test)
        (fit,) = fit_fold(study.solver, View(study.features, fold))
        edges = fit.view.matrix()[fold.n_train :] + changes[:, split.test]
        edges -= edges.mean(axis=2, keepdims=True)
        edges /= np.linalg.norm(edges, axis=2, keepdims=True)
        found.append(edges @ fit.solution.edge_weights(fit.view) + fit.solution.intercept)
    predicted = np.hstack(found)[..., 0]
    # Every loss is quadratic in the prediction, so two rows with the rescans' mean and SD stand for them all.
    mean, spread = predicted.mean(axis=0), predicted.std(axis=0)
    rows = fitted.predictions
    # The two rows of a split are told apart by their fold.
    above = rows.assign(predicted=mean + spread, fold=rows["fold"] + rows["fold"].max())
    return pd.concat([rows.assign(predicted=mean - spread), above])
