"""Each person's predictions, reduced to five means over the splits that test them.

With y the observed and p the predicted value, the means are those of y, p, y^2, p^2 and y p. Every loss and every
group's accuracy is made of these, so an audit costs the same however many splits there were.
"""

from dataclasses import dataclass

import numpy as np

# A variance below this share of the mean square is round-off.
_ROUND_OFF = 1e-13


@dataclass(frozen=True)
class Moments:
    """The five means, each as an array of one shape: by target and person, by person, or a group's single value.

    Attributes
    ----------
    stacked : array of shape (5, ...)
        They are kept together so that one matrix product averages all five. Read them by name.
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
    ) -> "Moments":
        """Gather five arrays of one shape."""
        return cls(np.array([observed, predicted, observed_squared, predicted_squared, product]))

    @classmethod
    def of_predictions(cls, observed: np.ndarray, predicted: np.ndarray) -> "Moments":
        """Compute the five terms of single predictions."""
        return cls.stack(
            observed=observed,
            predicted=predicted,
            observed_squared=observed**2,
            predicted_squared=predicted**2,
            product=observed * predicted,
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
    def squared_error(self) -> np.ndarray:
        """The mean of (p - y)^2."""
        return self.observed_squared + self.predicted_squared - 2 * self.product

    @property
    def shift(self) -> np.ndarray:
        """The mean of p - y."""
        return self.predicted - self.observed

    def select(self, *index: int | np.ndarray) -> "Moments":
        """Index all five alike: ``select(target, people)``, or ``select(people)`` among one target's."""
        return Moments(self.stacked[:, *index])

    def mean(self, weights: np.ndarray) -> "Moments":
        """Average the people's moments with (n_people,) weights, which gives a group's."""
        return Moments(self.stacked @ weights / weights.sum())


def _variance(mean: np.ndarray, mean_square: np.ndarray) -> np.ndarray:
    variance = mean_square - mean**2
    return np.where(variance > _ROUND_OFF * mean_square, variance, 0)


def person_moments(
    person: np.ndarray,
    target: np.ndarray,
    observed: np.ndarray,
    predicted: np.ndarray,
    *,
    n_people: int,
    n_targets: int,
) -> Moments:
    """Average the rows of a predictions table, for each target and person.

    Parameters
    ----------
    person, target : integer arrays of shape (n_rows,)
        Whose prediction each row is, and of what, as positions.
    observed, predicted : arrays of shape (n_rows,)
    n_people, n_targets : int

    Returns
    -------
    Moments of shape (n_targets, n_people)
        NaN for a person who was never tested.
    """
    cell = target.astype(np.int64) * n_people + person
    n_cells = n_targets * n_people
    counts = np.bincount(cell, minlength=n_cells)
    with np.errstate(invalid="ignore"):
        terms = Moments.of_predictions(observed, predicted).stacked
        means = np.array([np.bincount(cell, term, n_cells) for term in terms]) / counts
    return Moments(means.reshape(len(terms), n_targets, n_people))
