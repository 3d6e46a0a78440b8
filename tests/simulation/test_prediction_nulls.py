"""A quick, seeded part of the prediction tests' validation."""

import pandas as pd
import pytest

from fairconn.simulation.prediction_nulls import prediction_draws, summarise


@pytest.mark.slow
@pytest.mark.parametrize(
    "check", ["krr, site as a confound", "krr, held-out sites", "cpm", "saved model on a new cohort"]
)
def test_confounded_noise_is_called_predictable_at_the_nominal_rate(check):
    rates = summarise(pd.concat(prediction_draws(check, seed) for seed in range(60)))

    assert (rates["draws"] == 600).all()
    assert rates["false_alarms"].between(0.01, 0.075).all()
