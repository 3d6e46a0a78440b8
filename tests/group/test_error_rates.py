"""A quick, seeded part of `fairconn-validate`."""

import pandas as pd
import pytest

from fairconn.simulation import gap_nulls, prediction_nulls
from tests.helpers import fairconn, read_tsv


@pytest.mark.parametrize(
    "check", ["krr, site as a confound", "krr, held-out sites", "cpm", "saved model on a new cohort"]
)
def test_confounded_noise_is_called_predictable_at_the_nominal_rate(check):
    table = prediction_nulls.summarise(pd.concat(prediction_nulls.prediction_draws(check, seed) for seed in range(60)))
    assert (table["draws"] == 600).all() and table["false_alarms"].between(0.01, 0.075).all()


def test_gap_tests_hold_where_the_published_one_does_not():
    scenario = gap_nulls.Scenario("quick", 80, 160, 0.4, 1.2, 0.4, skewed=True, families=True)
    table = gap_nulls.summarise(
        pd.concat(gap_nulls.gap_draws(scenario, seed, methods=["optimal"]) for seed in range(60))
    ).set_index("test")
    assert table.loc[gap_nulls.PUBLISHED_TEST, "false_alarms"] > 0.2
    assert (
        table.drop(gap_nulls.PUBLISHED_TEST)["false_alarms"].between(0.02, 0.075).all()
        and (table["draws"] == 600).all()
    )


def test_the_validation_command_covers_every_cell(tmp_path):
    fairconn(tmp_path, "--draws", 10, "--nprocs", 1, command="fairconn-validate")
    assert set(read_tsv(tmp_path / "prediction.tsv")["check"]) == set(prediction_nulls.CHECKS)
    assert read_tsv(tmp_path / "fairness.tsv").query("test == 'pcod'")["power"].count() >= 45
