"""Each person's predictions, reduced to six means over the splits that test them.

With y the observed and p the predicted value, the means are those of y, p, y^2, p^2, y p and |p - y|. Every loss
and every group's accuracy is made of these, so an audit costs the same however many splits there were.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

N_MOMENTS = 6
# A variance below this share of the mean square is round-off.
_ROUND_OFF = 1e-13


@dataclass(frozen=True)
class Moments:
    """The six means, each as an array of one shape: by target and person, by person, or a group's single value.

    Attributes
    ----------
    stacked : array of shape (6, ...)
        They are kept together so that one matrix product averages all six. Read them by name.
    """

    stacked: np.ndarray

    @classmethod
    def stack(
        cls,
        *,
        observed: np.ndarray,
        predicted: np.ndarray,
        observed_squared: np.ndarray,
        predicted_squared: np.ndarray,
        product: np.ndarray,
        absolute_error: np.ndarray,
    ) -> Moments:
        """Gather six arrays of one shape."""
        return cls(np.array([observed, predicted, observed_squared, predicted_squared, product, absolute_error]))

    @classmethod
    def of_predictions(cls, observed: np.ndarray, predicted: np.ndarray) -> Moments:
        """Compute the six terms of single predictions."""
        return cls.stack(
            observed=observed,
            predicted=predicted,
            observed_squared=observed**2,
            predicted_squared=predicted**2,
            product=observed * predicted,
            absolute_error=np.abs(predicted - observed),
        )

    @property
    def observed(self) -> np.ndarray:
        """The mean of y."""
        return self.stacked[0]

    @property
    def predicted(self) -> np.ndarray:
        """The mean of p."""
        return self.stacked[1]

    @property
    def observed_squared(self) -> np.ndarray:
        """The mean of y^2."""
        return self.stacked[2]

    @property
    def predicted_squared(self) -> np.ndarray:
        """The mean of p^2."""
        return self.stacked[3]

    @property
    def product(self) -> np.ndarray:
        """The mean of y p."""
        return self.stacked[4]

    @property
    def absolute_error(self) -> np.ndarray:
        """The mean of |p - y|."""
        return self.stacked[5]

    @property
    def tested(self) -> np.ndarray:
        """Whether there is any prediction."""
        return ~np.isnan(self.observed)

    @property
    def observed_variance(self) -> np.ndarray:
        """The variance of y. Round-off counts as no variance."""
        return _variance(self.observed, self.observed_squared)

    @property
    def predicted_variance(self) -> np.ndarray:
        """The variance of p. Round-off counts as no variance."""
        return _variance(self.predicted, self.predicted_squared)

    @property
    def covariance(self) -> np.ndarray:
        """The covariance of y and p."""
        return self.product - self.observed * self.predicted

    @property
    def correlation(self) -> np.ndarray:
        """Pearson's r of y and p, and NaN if either is constant."""
        variances = self.observed_variance * self.predicted_variance
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.where(variances > 0, self.covariance / np.sqrt(variances), np.nan)

    @property
    def squared_error(self) -> np.ndarray:
        """The mean of (p - y)^2."""
        return self.observed_squared + self.predicted_squared - 2 * self.product

    @property
    def shift(self) -> np.ndarray:
        """The mean of p - y."""
        return self.predicted - self.observed

    def standardised(self, pooled: Moments) -> Moments:
        """Give the people's moments with y and p as z-scores, by the means and SDs in `pooled`.

        The absolute error cannot be worked out from the others, and is NaN.
        """
        mean_y = pooled.observed
        mean_p = pooled.predicted
        sd_y = np.sqrt(pooled.observed_variance)
        sd_p = np.sqrt(pooled.predicted_variance)
        return Moments.stack(
            observed=(self.observed - mean_y) / sd_y,
            predicted=(self.predicted - mean_p) / sd_p,
            observed_squared=(self.observed_squared - 2 * mean_y * self.observed + mean_y**2) / sd_y**2,
            predicted_squared=(self.predicted_squared - 2 * mean_p * self.predicted + mean_p**2) / sd_p**2,
            product=(self.product - mean_y * self.predicted - mean_p * self.observed + mean_y * mean_p) / (sd_y * sd_p),
            absolute_error=np.full(self.observed.shape, np.nan),
        )

    def select(self, *index: int | np.ndarray) -> Moments:
        """Index all six alike: ``select(target, people)``, or ``select(people)`` among one target's."""
        return Moments(self.stacked[:, *index])

    def mean(self, weights: np.ndarray) -> Moments:
        """Average the people's moments with (n_people,) weights, which gives a group's."""
        return Moments(self.stacked @ weights / weights.sum())


def _variance(mean: np.ndarray, mean_square: np.ndarray) -> np.ndarray:
    variance = mean_square - mean**2
    return np.where(variance > _ROUND_OFF * mean_square, variance, 0)


def person_moments(rows: pd.DataFrame, *, n_people: int, n_targets: int) -> Moments:
    """Average the rows of a predictions table, for each target and person.

    Parameters
    ----------
    rows : DataFrame
        With `person` and `target` as positions, `observed` and `predicted`.
    n_people, n_targets : int

    Returns
    -------
    Moments of shape (n_targets, n_people)
        NaN for a person who was never tested.
    """
    cell = np.asarray(rows["target"], np.int64) * n_people + np.asarray(rows["person"])
    n_cells = n_targets * n_people
    counts = np.bincount(cell, minlength=n_cells)
    with np.errstate(invalid="ignore"):
        terms = Moments.of_predictions(np.asarray(rows["observed"]), np.asarray(rows["predicted"])).stacked
        means = np.array([np.bincount(cell, term, n_cells) for term in terms]) / counts
    return Moments(means.reshape(len(terms), n_targets, n_people))
