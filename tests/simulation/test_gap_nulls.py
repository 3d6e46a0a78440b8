"""A quick, seeded part of the fairness tests' validation."""

import pandas as pd
import pytest

from fairconn.simulation.gap_nulls import PUBLISHED_TEST, gap_draws, summarise
from fairconn.simulation.scenarios import Scenario


@pytest.mark.slow
def test_gap_tests_hold_where_the_published_one_does_not():
    scenario = Scenario("quick", 80, 160, mean=0.4, spread=1.2, confounds=0.4, skewed=True, families=True)

    draws = pd.concat(gap_draws(scenario, seed, methods=["optimal"]) for seed in range(60))

    rates = summarise(draws).set_index("test")
    assert (rates["draws"] == 600).all()
    assert rates.loc[PUBLISHED_TEST, "false_alarms"] > 0.2
    assert rates.drop(PUBLISHED_TEST)["false_alarms"].between(0.02, 0.075).all()
