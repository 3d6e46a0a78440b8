"""The command `fairconn-validate`, with one seed in each cell."""

import pytest

from fairconn.simulation.prediction_nulls import CHECKS
from tests.helpers import fairconn, read_tsv


@pytest.mark.slow
def test_the_validation_command_covers_every_cell(tmp_path):
    fairconn(tmp_path, "--draws", 10, "--nprocs", 1, command="fairconn-validate")

    assert set(read_tsv(tmp_path / "prediction.tsv")["check"]) == set(CHECKS)
    assert read_tsv(tmp_path / "fairness.tsv").query("test == 'pcod'")["power"].count() >= 45
