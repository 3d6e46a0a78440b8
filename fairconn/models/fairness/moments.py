"""Each person's predictions, reduced to five means over their splits. Every loss is a sum of these."""

import numpy as np

OBSERVED, PREDICTED, OBSERVED_2, PREDICTED_2, PRODUCT = range(5)
GAP_METRICS = ("pcod", "r", "shift")


def terms(observed: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return np.array([observed, predicted, observed**2, predicted**2, observed * predicted])


def person_moments(
    person: np.ndarray,
    target: np.ndarray,
    observed: np.ndarray,
    predicted: np.ndarray,
    shape: tuple[int, int],
) -> np.ndarray:
    """(5, targets, people) from the rows of a predictions table; NaN for a person who was never tested."""
    cell, size = target.astype(np.int64) * shape[1] + person, shape[0] * shape[1]
    with np.errstate(invalid="ignore"):
        sums = np.array([np.bincount(cell, values, size) for values in terms(observed, predicted)])
        return (sums / np.bincount(cell, minlength=size)).reshape(5, *shape)


def spread(means: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The variances of observed and predicted, and their covariance. Round-off counts as no variance."""
    variances = [
        means[square] - means[value] ** 2 for value, square in ((OBSERVED, OBSERVED_2), (PREDICTED, PREDICTED_2))
    ]
    observed, predicted = (
        np.where(v > 1e-13 * means[s], v, 0) for v, s in zip(variances, (OBSERVED_2, PREDICTED_2), strict=True)
    )
    return observed, predicted, means[PRODUCT] - means[OBSERVED] * means[PREDICTED]


def squared_error(means: np.ndarray) -> np.ndarray:
    return means[OBSERVED_2] + means[PREDICTED_2] - 2 * means[PRODUCT]


def group_values(means: np.ndarray, variance: np.ndarray | float) -> np.ndarray:
    """Predictive COD on a shared variance, Pearson's r and the mean shift, from a group's mean moments."""
    observed, predicted, covariance = spread(means)
    with np.errstate(invalid="ignore", divide="ignore"):
        r = np.where(observed * predicted > 0, covariance / np.sqrt(observed * predicted), np.nan)
        return np.array([1 - squared_error(means) / variance, r, means[PREDICTED] - means[OBSERVED]])


def losses(moments: np.ndarray, pooled: np.ndarray) -> np.ndarray:
    """(people, GAP_METRICS), on the scale of both groups' `pooled` mean moments."""
    y, p = moments[OBSERVED], moments[PREDICTED]
    mean_y, mean_p, (variance_y, variance_p, _) = pooled[OBSERVED], pooled[PREDICTED], spread(pooled)
    standardised = np.full(len(y), np.nan)
    if variance_p > 0:
        standardised = (
            (moments[OBSERVED_2] - 2 * mean_y * y + mean_y**2) / variance_y
            + (moments[PREDICTED_2] - 2 * mean_p * p + mean_p**2) / variance_p
            - 2 * (moments[PRODUCT] - mean_y * p - mean_p * y + mean_y * mean_p) / np.sqrt(variance_y * variance_p)
        )
    return np.column_stack([squared_error(moments) / variance_y, standardised / 2, p - y])


def influences(moments: np.ndarray, pooled: np.ndarray) -> np.ndarray:
    """(people, GAP_METRICS): how each person moves their group's value, to first order."""
    values = group_values(pooled[:, None] + 1e-4 * (moments - pooled[:, None]), spread(pooled)[0])
    return (values.T - group_values(pooled, spread(pooled)[0])) / 1e-4
