"""The command `fairconn-validate`, with one seed in each cell."""

import pandas as pd
import pytest

from fairconn.cli import validate
from fairconn.simulation import scenarios
from fairconn.simulation.gap_nulls import TESTED_METHODS
from fairconn.simulation.hard_cases import SCENARIOS
from fairconn.simulation.prediction_nulls import CHECKS
from tests.helpers import fairconn, read_tsv


@pytest.mark.slow
def test_the_validation_command_covers_every_check(tmp_path):
    flags = "--parts", "complications", "prediction", "--draws", 10, "--nprocs", 1
    fairconn(tmp_path, *flags, command="fairconn-validate")

    assert set(read_tsv(tmp_path / "prediction.tsv")["check"]) == set(CHECKS)
    assert set(read_tsv(tmp_path / "complications.tsv")["scenario"]) == set(SCENARIOS)


@pytest.mark.slow
def test_the_matched_gaps_are_validated_under_every_method(tmp_path, monkeypatch):
    # These take every path of the code. The others differ from them only in their numbers.
    chosen = [each for each in scenarios.SCENARIOS if each.name in ("alike", "families", "no signal", "held-out sites")]
    monkeypatch.setattr(scenarios, "SCENARIOS", chosen)

    assert validate.main([str(tmp_path), "--parts", "fairness", "--draws", "10", "--nprocs", "1"]) == 0

    rates = read_tsv(tmp_path / "fairness.tsv").query("test == 'pcod'")
    assert rates["false_alarms"].count() == 4 * len(TESTED_METHODS)
    assert rates[["power", "coverage"]].count().tolist() == [3 * len(TESTED_METHODS)] * 2


@pytest.mark.slow
def test_it_runs_on_a_users_own_cohort(dataset, tmp_path):
    flags = ["--cohort", dataset, "--connectomes", dataset / "connectomes.npz", "--confounds", "age"]
    fairconn(tmp_path, *flags, "--draws", 10, "--nprocs", 1, command="fairconn-validate")

    assert [path.name for path in tmp_path.iterdir()] == ["complications.tsv"]
    rates = read_tsv(tmp_path / "complications.tsv")
    assert set(rates["connectomes"]) == {"your cohort"}
    # The intervals need more new people than this cohort has.
    assert set(rates["scenario"]) == {
        name for name in SCENARIOS if not name.endswith("0 people") or name == "40 people"
    }


def test_a_cohorts_flags_are_refused_without_one(tmp_path, capsys):
    assert validate.main([str(tmp_path), "--families", "family"]) == 64
    assert "--families has no effect without --cohort" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("measure", "test", "passing", "failing"),
    [("false alarms", "error", 45, 46), ("coverage", "r", 552, 551), ("power", "any finding", 540, 539)],
)
def test_a_cell_past_its_limit_fails_the_command(tmp_path, monkeypatch, measure, test, passing, failing):
    cell = {"connectomes": "simulated", "scenario": "made up", "test": test, "measure": measure}
    for count, status in [(passing, 0), (failing, 1)]:
        draws = pd.DataFrame(cell | {"happened": [True] * count + [False] * (600 - count)})
        monkeypatch.setattr(validate, "_run_jobs", lambda name, jobs, cpus, draws=draws: draws)
        assert validate.main([str(tmp_path), "--parts", "complications"]) == status
