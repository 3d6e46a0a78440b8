"""A quick, seeded part of `fairconn-validate`."""

import numpy as np
import pandas as pd
import pytest

from fairconn.models import cross_predict
from fairconn.simulation import gap_nulls, prediction_nulls
from fairconn.simulation.rescans import predict_rescans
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


def test_a_rescan_is_predicted_as_a_changed_test_person_is():
    rng = np.random.default_rng(0)
    edges, age = rng.standard_normal((60, 21)), rng.standard_normal(60)
    y, options = edges[:, 0] + age + rng.standard_normal(60), {"repeats": 1, "folds": 4, "permutations": 0}
    fitted, changes = cross_predict(edges, y, age, **options), np.zeros((3, 60, 21))
    changes[:, 7] = rng.standard_normal((3, 21))
    table = pd.concat(cross_predict(edges + change, y, age, **options).predictions for change in changes)
    found, expected = (
        rows.query("participant_id == 7")["predicted"] for rows in (predict_rescans(fitted, changes), table)
    )
    np.testing.assert_allclose([found.mean(), found.std(ddof=0)], [expected.mean(), expected.std(ddof=0)])
