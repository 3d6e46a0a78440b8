"""The intervals of accuracy, against SciPy's and statsmodels'."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from fairconn.models.intervals import CROSS_VALIDATED, FIXED_MODEL, mae_interval, r_interval
from fairconn.models.moments import Moments


def width(observed, predicted, families, inflation):
    r = np.corrcoef(observed, predicted)[0, 1]
    return np.ptp(np.arctanh(r_interval(r, Moments.of_predictions(observed, predicted), families, inflation)))


def test_the_interval_of_r_is_fishers_widened_for_cross_validation_and_for_relatives():
    rng = np.random.default_rng(0)
    predicted = rng.standard_normal(2000)
    observed = predicted + rng.standard_normal(2000)
    people = np.arange(2000)

    fishers = np.ptp(np.arctanh(stats.pearsonr(observed, predicted).confidence_interval()))

    assert width(observed, predicted, people, FIXED_MODEL) == pytest.approx(fishers, rel=0.04)
    assert width(observed, predicted, people, CROSS_VALIDATED) == pytest.approx(np.sqrt(2) * fishers, rel=0.04)
    # Four copies of everybody say no more than one.
    copies = np.repeat(people, 4)
    assert width(observed[copies], predicted[copies], copies, FIXED_MODEL) == pytest.approx(fishers, rel=0.04)


def test_the_interval_of_the_error_uses_the_cluster_robust_standard_error():
    rng = np.random.default_rng(0)
    families = np.arange(300) // 3
    errors = rng.exponential(1, 100)[families] + rng.exponential(1, 300)

    low, high = mae_interval(errors, families, FIXED_MODEL)

    fit = sm.OLS(errors, np.ones(300)).fit(cov_type="cluster", cov_kwds={"groups": families, "use_correction": False})
    reach = stats.t.ppf(0.975, 99) * fit.bse.item() / errors.mean()
    assert [low, high] == pytest.approx(errors.mean() * np.exp([-reach, reach]))
