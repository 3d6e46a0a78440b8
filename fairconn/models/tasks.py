"""Kinds of target, each with its own coding, folds, metrics and loss.

Cross-validation asks the task wherever the answer depends on what the target is. To add a kind of
target, write a class that follows `Task` and add it to `TASKS`.
"""

from typing import Protocol

import numpy as np
import pandas as pd

from fairconn.errors import InputError
from fairconn.models.columns import NO_CLASSES
from fairconn.models.prediction import metrics
from fairconn.models.prediction.metrics import CentredDraws, NullScores, Scores
from fairconn.models.prediction.splits import Split, family_splits


class Task(Protocol):
    """What cross-validation needs to know about a kind of target.

    Attributes
    ----------
    has_squared_loss : bool
        Whether `loss` is the sum of squared errors. Only then can ridge be tuned without refitting.
    """

    has_squared_loss: bool

    def code(self, column: pd.Series) -> np.ndarray:
        """Return a target's values as floats of shape (n_people,), with NaN for missing."""

    def splits(self, families: np.ndarray, targets: np.ndarray, n_folds: int, repeats: int, seed: int) -> list[Split]:
        """Divide the people into folds, once for each repeat, and keep each family whole.

        `families` has one integer code for each person, and `targets` has shape (n_people, n_targets).
        """

    def score(self, observed: np.ndarray, predicted: np.ndarray) -> Scores:
        """Score one test fold. Both arrays have shape (n_test, n_targets), and NaN is missing."""

    def score_draws(self, observed: CentredDraws, predicted: np.ndarray) -> NullScores:
        """Score the (n_test, n_draws) predictions of one target's shuffles, which may be overwritten."""

    def loss(self, observed: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Return what tuning minimises: for each target, a sum over the people who have it."""


class Quantity:
    """A target that is a number on a scale, such as an age or a test score."""

    has_squared_loss = True

    def code(self, column: pd.Series) -> np.ndarray:
        """Return the column as floats, with NaN for missing, and refuse text and infinite values."""
        if column.dtype.kind in "mMc":  # durations, dates and complex numbers, which NumPy would convert silently
            raise InputError(f"The target {column.name!r} holds {column.dtype} values. Give it as plain numbers.")
        try:
            values = column.to_numpy(dtype=float, na_value=np.nan)
        except TypeError, ValueError:
            raise InputError(
                f"The target {column.name!r} holds text, such as {_first_text(column)!r}. Give it as numbers, "
                f"and leave missing values empty. {NO_CLASSES}"
            ) from None
        if np.isinf(values).any():
            raise InputError(f"The target {column.name!r} holds an infinite value. Make it missing.")
        return values

    def splits(self, families: np.ndarray, targets: np.ndarray, n_folds: int, repeats: int, seed: int) -> list[Split]:
        """Divide the families at random. The folds do not depend on the targets' values."""
        return family_splits(families, n_folds, repeats, seed)

    def score(self, observed: np.ndarray, predicted: np.ndarray) -> Scores:
        """Return r, the predictive COD, nRMSD and MAE of one test fold."""
        return metrics.score(observed, predicted)

    def score_draws(self, observed: CentredDraws, predicted: np.ndarray) -> NullScores:
        """Return r and nRMSD for each shuffle of one target."""
        return metrics.score_draws(observed, predicted)

    def loss(self, observed: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Return each target's sum of squared errors."""
        return np.nansum((predicted - observed) ** 2, axis=0)


def _first_text(column: pd.Series) -> str:
    """Return the first value that is not a number, for a message."""
    values = column.dropna().astype(object)
    is_text = pd.to_numeric(values, errors="coerce").isna()
    return str(values.iloc[is_text.argmax()])


QUANTITY: Task = Quantity()

TASKS: dict[str, Task] = {
    "quantity": QUANTITY,
}
