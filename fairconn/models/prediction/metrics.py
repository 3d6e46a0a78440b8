"""Accuracy on one test fold, and its means over folds."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np

# A fold with fewer people than this is not scored.
LEAST_TESTED = 3

# A column whose spread is under this share of its size is constant, up to round-off.
_CONSTANT = 1e-12
# Sums of squares are raised to this before they divide, so that a constant has r = 0.
_LEAST_SUM_OF_SQUARES = 1e-20

Index = int | np.ndarray | tuple[int | np.ndarray, ...]


@dataclass(frozen=True)
class Scores:
    """The accuracy of predictions. The arrays have one shape, with the targets on the last axis.

    NaN marks a fold that could not be scored.

    Attributes
    ----------
    r : ndarray
        Pearson's correlation between observed and predicted values.
    pcod : ndarray
        The predictive coefficient of determination: 1 - the squared error over that of the training mean.
    nrmsd : ndarray
        The root mean squared deviation, divided by the standard deviation of the observed values.
    mae : ndarray
        The mean absolute error, in the target's units.
    """

    r: np.ndarray
    pcod: np.ndarray
    nrmsd: np.ndarray
    mae: np.ndarray

    @classmethod
    def unscored(cls, *shape: int) -> Self:
        """Return scores of this shape that are all NaN, for `store` to fill."""
        return cls(
            r=np.full(shape, np.nan),
            pcod=np.full(shape, np.nan),
            nrmsd=np.full(shape, np.nan),
            mae=np.full(shape, np.nan),
        )

    @property
    def inverse_nrmsd(self) -> np.ndarray:
        """One over nRMSD, so that more is better, as in Wu et al."""
        with np.errstate(divide="ignore"):
            return 1 / self.nrmsd

    def store(self, index: Index, scores: Scores) -> None:
        """Write other scores into each array at `index`."""
        self.r[index] = scores.r
        self.pcod[index] = scores.pcod
        self.nrmsd[index] = scores.nrmsd
        self.mae[index] = scores.mae

    def mean_over_splits(self) -> Scores:
        """Return the plain mean over the splits, on the first axis, that could be scored."""
        # Side by side, the splits are summed in the same order whether there is one target or many.
        side_by_side = np.stack([self.r, self.pcod, self.nrmsd, self.mae], axis=1)
        r, pcod, nrmsd, mae = mean_of_scored(side_by_side)
        return Scores(r, pcod, nrmsd, mae)

    def weighted_mean(self, weights: np.ndarray) -> Scores:
        """Return the mean over the splits, on the first axis, with the weights of `fold_weights`."""
        side_by_side = np.stack([self.r, self.pcod, self.nrmsd, self.mae], axis=1)
        with np.errstate(invalid="ignore"):
            weighted = side_by_side * weights[:, None]
            totals = np.nansum(weighted, axis=0)
            r, pcod, nrmsd, mae = totals / weights.sum(axis=0)
        return Scores(r, pcod, nrmsd, mae)


@dataclass(frozen=True)
class NullScores:
    """The accuracy of predictions of shuffled targets. Both arrays have the draws on the last axis.

    Attributes
    ----------
    r, nrmsd : ndarray
        As in `Scores`.
    """

    r: np.ndarray
    nrmsd: np.ndarray

    @classmethod
    def zeros(cls, *shape: int) -> Self:
        """Return scores of this shape that are all 0, for `add` to sum into."""
        return cls(r=np.zeros(shape), nrmsd=np.zeros(shape))

    def add(self, index: Index, scores: NullScores) -> None:
        """Add other scores to each array at `index`."""
        self.r[index] += scores.r
        self.nrmsd[index] += scores.nrmsd


@dataclass(frozen=True)
class CentredDraws:
    """The shuffles of one target among the test people who have it, prepared for `score_draws`.

    Attributes
    ----------
    values : ndarray of shape (n_test, n_draws)
        Each draw, less its mean.
    mean, sum_of_squares : ndarray of shape (n_draws,)
        Each draw's mean, and its sum of squares about that mean.
    """

    values: np.ndarray
    mean: np.ndarray
    sum_of_squares: np.ndarray

    @classmethod
    def centre(cls, draws: np.ndarray) -> Self:
        """Centre (n_test, n_draws) shuffles in place."""
        mean = draws.mean(axis=0)
        draws -= mean
        sum_of_squares = np.einsum("ij,ij->j", draws, draws).clip(_LEAST_SUM_OF_SQUARES)
        return cls(draws, mean, sum_of_squares)


def standard_scores(values: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Centre each column and bring it to unit length, over the people who are present.

    The sum of the products of two such columns is their correlation.

    Parameters
    ----------
    values : ndarray of shape (n_people, n_columns)
    present : ndarray of bool, of shape (n_people, n_columns) or (n_people, 1)

    Returns
    -------
    ndarray of shape (n_people, n_columns)
        0 for the people who are not present, and throughout a constant column.
    """
    values = np.where(present, values, 0)
    mean = values.sum(axis=0) / present.sum(axis=0).clip(1)
    centred = (values - mean) * present
    length = np.linalg.norm(centred, axis=0)
    varies = length > _CONSTANT * np.linalg.norm(values, axis=0)
    return centred / np.where(varies, length, np.inf)


def score(observed: np.ndarray, predicted: np.ndarray) -> Scores:
    """Score the predictions of one test fold.

    With errors e = predicted - y, and a training mean of 0::

        pcod  = 1 - sum(e^2) / sum(y^2)
        nrmsd = sqrt(sum(e^2) / sum((y - mean(y))^2))
        mae   = mean(|e|)

    Parameters
    ----------
    observed, predicted : ndarray of shape (n_test, n_targets)
        Deconfounded values, whose training mean is 0. NaN in `observed` is missing.

    Returns
    -------
    Scores
        Arrays of shape (n_targets,). A constant prediction has r = 0. A target that under three of
        the people have, or that has one observed value, is NaN.
    """
    present = ~np.isnan(observed)
    n_present = present.sum(axis=0)
    observed = np.nan_to_num(observed)
    errors = np.where(present, predicted - observed, 0)
    squared_error = (errors**2).sum(axis=0)
    standard_observed = standard_scores(observed, present)
    centred_length = (standard_observed * observed).sum(axis=0)

    with np.errstate(invalid="ignore", divide="ignore"):
        r = (standard_observed * standard_scores(predicted, present)).sum(axis=0)
        pcod = 1 - squared_error / (observed**2).sum(axis=0)
        nrmsd = np.sqrt(squared_error) / centred_length
        mae = np.abs(errors).sum(axis=0) / n_present

    can_be_scored = (n_present >= LEAST_TESTED) & standard_observed.any(axis=0)
    return Scores(*np.where(can_be_scored, [r, pcod, nrmsd, mae], np.nan))


def fold_weights(observed: np.ndarray, scores: Scores) -> np.ndarray:
    """Return one fold's weight for each target, which is 0 where it could not be scored.

    By chance, an r among n people has the variance 1 / (n - 1). So a site of four must not count as one of 200 does.
    """
    return np.where(np.isfinite(scores.r), (~np.isnan(observed)).sum(axis=0) - 1, 0)


def score_draws(observed: CentredDraws, predicted: np.ndarray) -> NullScores:
    """Score the predictions of all the shuffles of one target, as `score` would score each.

    With y and p centred, so that no array of errors is needed::

        r       = sum(p y) / sqrt(sum(p^2) sum(y^2))
        nrmsd^2 = (sum(y^2) + sum(p^2) - 2 sum(p y) + n (difference of the means)^2) / sum(y^2)

    Parameters
    ----------
    observed : CentredDraws
    predicted : ndarray of shape (n_test, n_draws)
        It is centred in place.

    Returns
    -------
    NullScores
        Arrays of shape (n_draws,).
    """
    n_test = len(predicted)
    predicted_mean = np.full(n_test, 1 / n_test, predicted.dtype) @ predicted
    predicted -= predicted_mean
    products = np.einsum("ij,ij->j", predicted, observed.values)
    predicted_squares = np.einsum("ij,ij->j", predicted, predicted)

    r = products / np.sqrt(predicted_squares.clip(_LEAST_SUM_OF_SQUARES)) / np.sqrt(observed.sum_of_squares)
    squared_bias = n_test * (predicted_mean - observed.mean) ** 2
    squared_error = observed.sum_of_squares + predicted_squares - 2 * products + squared_bias
    nrmsd = np.sqrt(squared_error.clip(0) / observed.sum_of_squares)
    return NullScores(r, nrmsd)


def mean_of_scored(values: np.ndarray, axis: int = 0) -> np.ndarray:
    """Return the mean of the values that are not NaN, and NaN without a warning where there are none."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        return np.nanmean(values, axis=axis)
