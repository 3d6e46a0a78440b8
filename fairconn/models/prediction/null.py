"""The accuracy that one fold's model reaches on shuffled targets."""

from collections.abc import Callable

import numpy as np

from fairconn.models.prediction.fold import Fold
from fairconn.models.prediction.metrics import CentredDraws, NullScores
from fairconn.models.prediction.solution import FoldFit


def observed_draws(fold: Fold, target: int) -> CentredDraws:
    """Return the deconfounded shuffles of one of the fold's targets, for the test people who have it."""
    present = ~np.isnan(fold.y_test[:, target])
    draws = fold.shuffled(target, slice(fold.n_train, None))
    return CentredDraws.centre(draws[present])


def null_scores(
    fit: FoldFit, weights: np.ndarray, draws_of: Callable[[Fold, int], CentredDraws] = observed_draws
) -> NullScores:
    """Predict and score every shuffle of a fit's targets.

    Parameters
    ----------
    fit : FoldFit
    weights : ndarray of shape (n_targets,)
        This fold's weight for each of the fit's targets, from `fold_weights`.
    draws_of : callable, optional
        `observed_draws`, or a cached version of it where many fits share a fold.

    Returns
    -------
    NullScores
        Arrays of shape (n_targets, n_draws), in single precision and multiplied by the weights.
    """
    fold = fit.view.fold
    shape = (len(fold.columns), fold.problem.n_draws)
    null = NullScores(r=np.zeros(shape, np.float32), nrmsd=np.zeros(shape, np.float32))
    if not fold.problem.n_draws:
        return null

    # In order of penalty, since ridge reuses one operator for consecutive targets that share theirs.
    for target in np.argsort(fit.penalties, kind="stable").tolist():
        if not weights[target]:
            continue
        present = ~np.isnan(fold.y_test[:, target])
        predicted = fit.predict_shuffles(target)
        if not present.all():
            predicted = predicted[present]
        scores = fold.problem.task.score_draws(draws_of(fold, target), predicted)
        null.r[target] = weights[target] * scores.r
        null.nrmsd[target] = weights[target] * scores.nrmsd
    return null
